"""TIFF files: what their header requires of a decoder, and those that Pillow cannot decode."""

import io
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from engine.core import InputError
from engine.io.base.errors import make_format_error, translate_errors
from engine.io.base.input_file import InputFile
from engine.io.base.limits import MAX_FILE_BYTES, check_file_limit
from engine.io.images.calibration import parse_calibrations
from engine.io.images.frames import ImageFrame

TIFF_SUFFIXES = (".tif", ".tiff")
_BIGTIFF_SIGNATURES = (b"II+\0", b"MM\0+")
_SIGNATURES = (b"II*\0", b"MM\0*", *_BIGTIFF_SIGNATURES)


def is_pillow_compatible(content: bytes) -> bool:
    """Return False for a TIFF file whose pixel type Pillow lacks, such as NumPy's 64 bits."""
    from PIL import TiffImagePlugin as Tiff

    if not content.startswith(_SIGNATURES):
        return True
    stream = io.BytesIO(content)
    header = stream.read(16 if content.startswith(_BIGTIFF_SIGNATURES) else 8)
    try:
        tags = Tiff.ImageFileDirectory_v2(header)
    except struct.error:  # Older versions of Pillow do not parse a big-endian BigTIFF header.
        return False
    with translate_errors("TIFF"):
        stream.seek(tags.next)
        tags.load(stream)
        compression = tags.get(Tiff.COMPRESSION, 1)
        pixel_type = (
            tags.prefix,
            tags.get(Tiff.PHOTOMETRIC_INTERPRETATION, 0),
            tags.get(Tiff.SAMPLEFORMAT, (1,))[0],
            tags.get(Tiff.BITSPERSAMPLE, (1,))[0],
            tags.get(Tiff.SAMPLESPERPIXEL, 1),
        )
    return compression in Tiff.COMPRESSION_INFO and pixel_type in _list_pillow_pixel_types()


@cache
def _list_pillow_pixel_types() -> set[tuple[Any, ...]]:
    """Return each byte order, colour model, sample format, bit depth and count of samples."""
    from PIL.TiffImagePlugin import OPEN_INFO

    return {
        (byte_order, photometric, sample_formats[0], bit_depths[0], len(bit_depths))
        for byte_order, photometric, sample_formats, _, bit_depths, _ in OPEN_INFO
    }


def decode_with_tifffile(
    content: bytes, split_frames: Callable[[np.ndarray], list[ImageFrame]]
) -> list[ImageFrame]:
    """Return the calibrated frames that `split_frames` makes of the file's first series."""
    from tifffile import TiffFile

    with translate_errors("TIFF"), TiffFile(io.BytesIO(content)) as file:
        series = file.series[0]
        check_file_limit(series.nbytes, MAX_FILE_BYTES, "bytes when unpacked", "Split the stack.")
        array = series.asarray()
        description = file.pages.first.description
        resolution = file.pages.first.resolution
    if not array.size:
        raise make_format_error("TIFF", "it has no pixels")
    frames = split_frames(array)
    calibrations = parse_calibrations(description, resolution, len(frames))
    for frame, calibration in zip(frames, calibrations or (), strict=False):
        frame.spacing, frame.units = calibration
    return frames


def decode_deep_colour(content: bytes, index: int) -> np.ndarray | None:
    """Return frame `index` if it is 16-bit RGB, which Pillow would reduce to 8 bits.

    The result is None for any other frame, and for a compression that tifffile has no codec for.
    """
    import tifffile

    if not content.startswith(_SIGNATURES):
        return None
    with translate_errors("TIFF"), tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages[index if index < len(file.pages) else 0].aspage()
        is_deep_colour = page.bitspersample == 16 and page.photometric == tifffile.PHOTOMETRIC.RGB
        is_plain = page.axes == "YXS" and page.tags.valueof("Orientation", 1) == 1
        if is_deep_colour and is_plain and page.compression in tifffile.TIFF.DECOMPRESSORS:
            return page.asarray()[..., :4]
    return None


def find_frame_index(input_file: InputFile, position: list[int]) -> int:
    """Return the frame of a hyperstack at ImageJ's channel, slice and time, which count from 1."""
    from tifffile import TiffFile

    indices = dict(zip("CZT", np.maximum(position, 1) - 1, strict=True))
    sizes = {}
    if input_file.suffix in TIFF_SUFFIXES:
        with translate_errors("TIFF"), TiffFile(io.BytesIO(input_file.read_bytes())) as file:
            sizes = dict(zip(file.series[0].axes, file.series[0].shape, strict=True))
    axes = [axis for axis in sizes if axis not in "YXS"]
    if len(axes) < 2 or not set(axes) <= indices.keys():
        return int(max(indices.values()))
    if any(indices[axis] >= sizes[axis] for axis in axes):
        raise InputError(f"has the axes {sizes}, and no channel, slice and frame {position}.")
    return int(
        np.ravel_multi_index([indices[axis] for axis in axes], [sizes[axis] for axis in axes])
    )
