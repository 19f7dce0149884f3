"""One 2D frame of an image, and the frames of an array."""

import io
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.core import InputError, format_count
from engine.io.base.errors import translate_errors
from engine.io.base.input_file import InputFile
from engine.io.base.limits import MAX_PIXELS, check_file_limit
from engine.io.base.units import PIXEL_UNITS


@dataclass
class ImageFrame:
    """Pixels in display orientation: (row, column), or (row, column, 3 or 4) in colour."""

    pixels: np.ndarray
    #: The colour of each value, (256, 4), where `pixels` holds palette indices.
    palette: np.ndarray | None = None
    spacing: tuple[float, float] | None = None
    units: str = PIXEL_UNITS
    #: What distinguishes it from the other frames of its file: in ids, and in `image_placement`.
    title: str = ""
    placement: dict[str, Any] = field(default_factory=dict)
    is_lossy: bool = False
    #: For a Slicer segmentation: each layer's pixels, and the name of each value in it.
    layers: list[tuple[np.ndarray, dict[int, str]]] = field(default_factory=list)

    def apply_palette(self) -> np.ndarray:
        """Return the pixels as colours, if they are palette indices."""
        return self.pixels if self.palette is None else self.palette[self.pixels]

    def set_stack_index(self, index: int) -> None:
        """Record that this is frame `index` of several."""
        self.title = str(index)
        self.placement = {"page": index}


def check_pixel_count(pixel_count: int) -> None:
    """Raise `InputError` if a frame of `pixel_count` pixels is too large to decode."""
    check_file_limit(pixel_count, MAX_PIXELS, "pixels", "Crop it or scale it down.")


def check_frame_index(index: int, frame_count: int) -> None:
    """Raise `InputError` unless a stack of `frame_count` frames has the frame `index`."""
    if not 0 <= index < frame_count:
        raise InputError(
            f"has {format_count(frame_count, 'page')}, and the specimen was drawn on page {index}, "
            "counting from 0. Give the stack that it was drawn on."
        )


def load_array(input_file: InputFile) -> np.ndarray:
    """Return an array in memory, or the one in a .npy file."""
    with translate_errors("an array of numbers"):
        if input_file.value is None:
            array = np.lib.format.read_array(
                io.BytesIO(input_file.read_bytes()), allow_pickle=False
            )
        else:
            array = np.asarray(input_file.value)
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise InputError("holds no numbers. Give a mask, or rows of x and y.")
    return array


def split_array_frames(array: np.ndarray) -> list[ImageFrame]:
    """Return the frames of (row, column) or (frame, row, column), with or without colour last."""
    if array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    is_colour = array.ndim > 2 and array.shape[-1] in (3, 4)
    frame_ndim = 3 if is_colour else 2
    if array.ndim not in (frame_ndim, frame_ndim + 1):
        raise InputError(
            f"has array shape {array.shape}. Give a mask as (row, column), or a stack of them as "
            "(specimen, row, column)."
        )
    stack = array[None] if array.ndim == frame_ndim else array
    check_pixel_count(math.prod(stack.shape[1:3]))
    frames = [ImageFrame(pixels) for pixels in stack]
    if len(frames) > 1:
        for index, frame in enumerate(frames):
            frame.set_stack_index(index)
    return frames


def split_mask_frames(array: np.ndarray) -> list[ImageFrame]:
    """Return the frames of `array` for segmentation, which takes colours of 8 bits."""
    frames = split_array_frames(array)
    if frames[0].pixels.ndim == 3 and array.dtype != np.uint8:
        # One scale for the whole stack gives a label the same colour in every frame.
        return split_array_frames(reduce_colour_depth(array))
    return frames


def reduce_colour_depth(pixels: np.ndarray) -> np.ndarray:
    """Return colour `pixels` of any type as bytes, scaled so that the largest value is 255."""
    if pixels.dtype == np.uint8:
        return pixels
    return np.nan_to_num(pixels * (255 / max(np.nanmax(pixels), 1))).clip(0).astype(np.uint8)
