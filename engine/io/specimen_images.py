"""Loading the image that a specimen was drawn on: as stored, or for display."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from engine.core import FloatArray, InputError, SpecimenId
from engine.data import Data, get_index
from engine.io.base.discovery import find_input_file
from engine.io.base.errors import prefix_errors, translate_errors
from engine.io.base.input_file import InputFile
from engine.io.base.options import ParsedOptions
from engine.io.formats.image_coordinates import apply_transform
from engine.io.formats.labelme import read_labelme_image
from engine.io.images.decoding import decode_stored_frame
from engine.io.images.frames import (
    ImageFrame,
    check_frame_index,
    load_array,
    reduce_colour_depth,
    split_array_frames,
)
from engine.io.images.planes import locate_slice
from engine.io.images.segmentation import MAX_LABEL_COUNT
from engine.io.images.tiff import find_frame_index
from engine.io.images.volume_files import VOLUME_SUFFIXES, load_volume

#: The percentage of a deep image's pixels that are displayed as black, and again as white.
SATURATED_PERCENT = 0.1


class SpecimenImage(NamedTuple):
    """The pixels of a specimen's image as stored, and their position in its coordinates."""

    #: (row, column) for grey or (row, column, 3 or 4) for colour, top row first.
    pixels: np.ndarray
    #: (2, 3): takes (column, row, 1) to (x, y). The centre of the top left pixel is (0, 0).
    pixel_to_world: FloatArray


class Picture(NamedTuple):
    """A specimen's image for display, as `read_image` returns it.

    Parameters
    ----------
    rgba : numpy.ndarray
        Bytes (row, column, 4), top row first.
    left, right : float
        The x of the outer edges of the first and last columns, in the specimen's coordinates.
    top, bottom : float
        The y of the outer edges of the first and last rows.
    """

    rgba: np.ndarray
    left: float
    right: float
    top: float
    bottom: float


def read_image(data: Data, specimen: SpecimenId, longest: int | None = None) -> Picture | None:
    """Return a specimen's image for display, with its position in the specimen's coordinates.

    A mask is its own image, unless it was read with ``images=``. Label images and images of more
    than 8 bits have their contrast stretched.

    Parameters
    ----------
    data : xarray.Dataset or xarray.DataTree
        Outlines or landmarks that were read from files, or a study of them.
    specimen : str or int
        The specimen's id.
    longest : int, optional
        Reduce the image to at most this many pixels on a side.

    Returns
    -------
    Picture or None
        ``rgba`` (row, column, 4), and the ``left``, ``right``, ``top`` and ``bottom`` edges. None
        if the specimen has no image, or its file is not found.

    Raises
    ------
    InputError
        If there is no such specimen, or the image cannot be decoded.

    See Also
    --------
    read_outlines : Its option ``images`` pairs images with specimens.

    Examples
    --------
    >>> np.save("seed.npy", np.pad(np.ones((10, 20), dtype=bool), 5))
    >>> image = engine.read_image(engine.read_outlines("seed.npy"), "seed")
    >>> image.rgba.shape, image.left, image.right
    ((20, 30, 4), -0.5, 29.5)
    """
    image = load_specimen_image(data, specimen)
    if image is None:
        return None
    height, width = image.pixels.shape[:2]
    outer_corners = np.array([(0, 0), (width, height)]) - 0.5
    (left, top), (right, bottom) = apply_transform(outer_corners, image.pixel_to_world).tolist()
    rgba = _convert_to_rgba(image.pixels)
    if longest is not None and max(height, width) > longest:
        from PIL import Image

        thumbnail = Image.fromarray(rgba)
        thumbnail.thumbnail((longest, longest))
        rgba = np.array(thumbnail)
    return Picture(rgba, left, right, top, bottom)


def load_specimen_image(data: Data, specimen: SpecimenId) -> SpecimenImage | None:
    """Return a specimen's image with its stored values and type, or None if it is not found.

    A palette and the EXIF orientation are applied. Pillow reduces 16-bit colour PNG to 8 bits.
    """
    dataset = _find_specimen_dataset(data, specimen)
    if "image_placement" not in dataset.coords or "image" not in dataset.coords:
        return None
    index = get_index(dataset, "specimen", specimen)
    path = str(dataset.variables["image"].values[index])
    if (input_file := find_input_file(path)) is None:
        return None
    with prefix_errors(path):
        with translate_errors("an image with this image_placement"):
            placement = json.loads(str(dataset.variables["image_placement"].values[index]))
        if input_file.suffix in VOLUME_SUFFIXES:
            frame, extent = locate_slice(load_volume(input_file, ParsedOptions()), placement)
            placement |= extent
        else:
            frame = _load_frame(input_file, placement)
    pixels = frame.apply_palette()
    return SpecimenImage(pixels, _compute_pixel_to_world(placement, pixels.shape[1::-1]))


def _find_specimen_dataset(data: Data, specimen: SpecimenId) -> xr.Dataset:
    """Return the dataset that holds `specimen`. In a study it may be among the excluded."""
    if isinstance(data, xr.DataTree):
        names = [name for name in ("outlines", "landmarks", "excluded") if name in data.children]
        groups = [data[name].to_dataset() for name in names] or [data.to_dataset()]
        matches = (group for group in groups if specimen in group.indexes.get("specimen", ()))
        return next(matches, groups[0])
    if not isinstance(data, xr.Dataset) or "specimen" not in data.coords:
        raise InputError(f"data must be outlines, landmarks or a study; got {type(data).__name__}.")
    if "specimen" in data.dims:
        return data
    scalars = {name: coord.item() for name, coord in data.coords.items() if not coord.dims}
    return xr.Dataset(coords={name: ("specimen", [value]) for name, value in scalars.items()})


def _load_frame(input_file: InputFile, placement: dict[str, Any]) -> ImageFrame:
    if placement.get("embedded"):
        return read_labelme_image(input_file)
    index = placement.get("page", 0)
    if "position" in placement:
        index = find_frame_index(input_file, placement["position"])
    if input_file.suffix != ".npy":
        return decode_stored_frame(input_file, index, placement.get("exif", True))
    frames = split_array_frames(load_array(input_file))
    check_frame_index(index, len(frames))
    return frames[index]


def _compute_pixel_to_world(placement: dict[str, Any], size: tuple[int, ...]) -> FloatArray:
    """Return the transform (2, 3) of an image of `size` (width, height).

    The image covers the grid that the specimen was drawn on, which may have other pixels.
    """
    grid_size = np.array(placement.get("shape", size))
    steps = grid_size / size * placement["pixel"]
    corner = np.multiply(placement.get("corner", 0), placement["pixel"], dtype=np.float64)
    if placement["y_axis"] != "down":
        corner[1] += steps[1] * size[1]
        steps[1] *= -1
    return np.column_stack([np.diag(steps), corner + steps / 2])


def _convert_to_rgba(pixels: np.ndarray) -> np.ndarray:
    """Return 8-bit RGBA. Labels and deep images, which would look black, are stretched."""
    rgba = np.full((*pixels.shape[:2], 4), 255, dtype=np.uint8)
    if pixels.ndim == 3:
        rgba[..., : pixels.shape[2]] = reduce_colour_depth(pixels)
        if (max_value := int(rgba[..., :3].max())) <= MAX_LABEL_COUNT:
            rgba[..., :3] *= 255 // max(max_value, 1)
        return rgba
    if pixels.dtype != np.uint8 or pixels.max() <= MAX_LABEL_COUNT:
        intensities = np.nan_to_num(pixels.astype(np.float32))
        low, high = np.percentile(intensities, [SATURATED_PERCENT, 100 - SATURATED_PERCENT])
        if high - low <= MAX_LABEL_COUNT:
            low = intensities.min()
            high = intensities.max()
        pixels = ((intensities - low) * (255 / ((high - low) or 1))).clip(0, 255).round()
    rgba[..., :3] = pixels[..., None]
    return rgba
