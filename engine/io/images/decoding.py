"""Decoding image files into frames of pixels."""

import io
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from engine.core import InputError
from engine.io.base.errors import translate_errors
from engine.io.base.input_file import InputFile
from engine.io.base.limits import MAX_PIXELS, MAX_VOXELS, check_file_limit
from engine.io.base.text import decode_text
from engine.io.images.calibration import Calibration, get_pixel_aspect, parse_calibrations
from engine.io.images.frames import (
    ImageFrame,
    check_frame_index,
    check_pixel_count,
    split_array_frames,
    split_mask_frames,
)
from engine.io.images.tiff import decode_deep_colour, decode_with_tifffile, is_pillow_compatible

_PILLOW_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "PPM", "WEBP")
_DESCRIPTION_TAG = 270
_ORIENTATION_TAG = 274
_X_RESOLUTION_TAG = 282
_Y_RESOLUTION_TAG = 283
#: EXIF orientations from this one to 8 exchange width and height.
MIN_TRANSPOSED_ORIENTATION = 5


class ImageGeometry(NamedTuple):
    """An image's width and height as stored, and its EXIF orientation from 1 to 8."""

    stored_size: tuple[int, int]
    orientation: int

    @property
    def displayed_size(self) -> tuple[int, int]:
        """The width and height once the orientation is applied."""
        is_transposed = self.orientation >= MIN_TRANSPOSED_ORIENTATION
        return self.stored_size[::-1] if is_transposed else self.stored_size


def read_image_geometry(input_file: InputFile) -> ImageGeometry:
    """Return the size and EXIF orientation of an image, without decoding it."""
    is_on_disk = os.path.isfile(input_file.path)
    with _open_image(
        input_file.path if is_on_disk else io.BytesIO(input_file.read_bytes())
    ) as image:
        # Pillow gives a TIFF's size and pixels with its orientation applied.
        return ImageGeometry(image.size, 1 if image.format == "TIFF" else _get_orientation(image))


def decode_image_frames(input_file: InputFile) -> Iterator[ImageFrame]:
    """Yield every frame of an image file for segmentation, with colours of 8 bits."""
    content = input_file.read_bytes()
    if not is_pillow_compatible(content):
        yield from decode_with_tifffile(content, split_mask_frames)
        return
    image = _open_image(io.BytesIO(content))
    frame_count = _count_frames(image)
    calibrations = _read_calibrations(image, frame_count)
    for index in range(frame_count):
        with translate_errors("an image"):
            image.seek(index)
        frame = convert_pillow_frame(image, calibrations[index] if calibrations else None)
        frame.is_lossy = image.format in ("JPEG", "MPO")
        if frame_count > 1:
            frame.set_stack_index(index)
        yield frame


def decode_stored_frame(input_file: InputFile, index: int = 0, use_exif: bool = True) -> ImageFrame:
    """Return frame `index` of an image file, or its only frame, at its stored bit depth."""
    content = input_file.read_bytes()
    if not is_pillow_compatible(content):
        frames = decode_with_tifffile(content, split_array_frames)
        return frames[_resolve_frame_index(index, len(frames))]
    image = _open_image(io.BytesIO(content))
    index = _resolve_frame_index(index, _count_frames(image))
    if image.mode.startswith("RGB") and (pixels := decode_deep_colour(content, index)) is not None:
        return ImageFrame(pixels)
    with translate_errors("an image"):
        image.seek(index)
    return convert_pillow_frame(image, use_exif=use_exif)


def convert_pillow_frame(
    image: Any, calibration: Calibration | None = None, use_exif: bool = True
) -> ImageFrame:
    """Return the current frame of a Pillow `image`, rotated as its EXIF data says."""
    from PIL import ImageOps

    check_pixel_count(image.width * image.height)
    if calibration is None:
        calibrations = _read_calibrations(image, 1)
        calibration = calibrations[0] if calibrations else get_pixel_aspect(_get_resolution(image))
    spacing, units = calibration
    orientation = _get_orientation(image) if use_exif else 1
    if spacing and orientation >= MIN_TRANSPOSED_ORIENTATION:
        spacing = spacing[::-1]
    with translate_errors("an image"):
        if orientation != 1:
            image = ImageOps.exif_transpose(image)
        palette = _read_palette(image) if image.mode == "P" else None
        mode = _choose_mode(image)
        pixels = np.asarray(image if mode == image.mode else image.convert(mode))
    return ImageFrame(pixels, palette, spacing, units)


def _open_image(file: str | io.BytesIO) -> Any:
    from PIL import Image

    with translate_errors("an image"):
        try:
            return Image.open(file, formats=_PILLOW_FORMATS)
        except Image.UnidentifiedImageError:
            raise InputError("is damaged, or is not an image. Export it again as PNG.") from None
        except Image.DecompressionBombError:
            raise InputError(
                f"has too many pixels: the limit is {MAX_PIXELS:,}. Crop it or scale it down."
            ) from None


def _count_frames(image: Any) -> int:
    with translate_errors("an image"):
        # The further frames of a camera's JPEG are previews.
        frame_count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    pixel_count = frame_count * image.width * image.height
    check_file_limit(pixel_count, MAX_VOXELS, "pixels", "Split the stack.")
    return frame_count


def _resolve_frame_index(index: int, frame_count: int) -> int:
    if frame_count == 1:
        return 0
    check_frame_index(index, frame_count)
    return index


def _choose_mode(image: Any) -> str:
    """Return the Pillow mode whose array is grey values, palette indices, RGB or RGBA."""
    if image.mode == "P" or image.mode.startswith("I"):
        return image.mode
    if image.has_transparency_data:
        return "RGBA"
    if image.mode == "1":
        return "L"
    return "RGB" if len(image.getbands()) > 1 else image.mode


def _read_palette(image: Any) -> np.ndarray:
    """Return the RGBA colour of each index, (256, 4), with any transparency applied."""
    all_indices = image.crop((0, 0, 256, 1))
    all_indices.frombytes(bytes(range(256)))
    return np.asarray(all_indices.convert("RGBA"))[0]


def _get_orientation(image: Any) -> int:
    with translate_errors("an image"):
        return int(image.getexif().get(_ORIENTATION_TAG, 1))


def _get_resolution(image: Any) -> tuple[float, float]:
    """Return the pixels per unit, across and down."""
    tags = getattr(image, "tag_v2", {})
    across, down = image.info.get("dpi") or image.info.get("aspect") or (1, 1)
    with translate_errors("an image"):
        return float(tags.get(_X_RESOLUTION_TAG, across)), float(tags.get(_Y_RESOLUTION_TAG, down))


def _read_calibrations(image: Any, frame_count: int) -> list[Calibration] | None:
    description = getattr(image, "tag_v2", {}).get(_DESCRIPTION_TAG)
    if not isinstance(description, str):
        return None
    # Pillow decodes a tag as Latin-1, and OME-XML is UTF-8.
    text = decode_text(description.encode("latin-1", "replace"), None)
    return parse_calibrations(text, _get_resolution(image), frame_count)
