"""The size of a pixel, as ImageJ and OME-TIFF record it in a TIFF file's first frame."""

import math
import re
from typing import NamedTuple
from xml.etree import ElementTree

from engine.io.base.errors import make_format_error, translate_errors
from engine.io.base.units import PIXEL_UNITS


class Calibration(NamedTuple):
    """The width and height of a pixel, or None for a square one of unknown size."""

    spacing: tuple[float, float] | None = None
    units: str = PIXEL_UNITS


def parse_calibrations(
    description: str, resolution: tuple[float, float], frame_count: int
) -> list[Calibration] | None:
    """Return the calibration of each frame, or None if the first frame's `description` has none.

    `resolution` is that frame's pixels per unit, across and down.
    """
    if "<OME" in description:
        return _parse_ome(description, frame_count)
    unit = re.search(r"(?s)^ImageJ=.*\nunit=([^\n]+)", description)
    if not unit or unit[1] in ("pixel", "pixels") or not _are_positive(resolution):
        return None
    units = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), unit[1])
    return [Calibration((1 / resolution[0], 1 / resolution[1]), units)] * frame_count


def get_pixel_aspect(resolution: tuple[float, float]) -> Calibration:
    """Return only a pixel's proportions, since dots per inch are seldom true."""
    if not _are_positive(resolution) or math.isclose(*resolution, rel_tol=1e-3):
        return Calibration()
    return Calibration((1.0, resolution[0] / resolution[1]))


def _are_positive(values: tuple[float, float]) -> bool:
    return all(0 < value < math.inf for value in values)


def _parse_ome(description: str, frame_count: int) -> list[Calibration] | None:
    """Read `Pixels` of each image in the file, whose planes follow one another."""
    with translate_errors("OME-TIFF"):
        root = ElementTree.fromstring(description)
    calibrations: list[Calibration] = []
    calibration = Calibration()
    for pixels in root.iterfind(".//{*}Pixels"):
        with translate_errors("OME-TIFF"):
            width = float(pixels.get("PhysicalSizeX", 0))
            height = float(pixels.get("PhysicalSizeY", width))
            sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "CZT"}
        units = pixels.get("PhysicalSizeXUnit", "µm")
        if pixels.get("PhysicalSizeYUnit", units) != units:
            raise make_format_error("OME-TIFF", "PhysicalSizeXUnit and PhysicalSizeYUnit differ")
        is_calibrated = _are_positive((width, height)) and units != "pixel"
        calibration = Calibration((width, height), units) if is_calibrated else Calibration()
        channel_count = len(pixels.findall("{*}Channel")) or sizes["C"]
        plane_count = channel_count * sizes["Z"] * sizes["T"]
        calibrations += [calibration] * min(plane_count, frame_count - len(calibrations))
    calibrations += [calibration] * (frame_count - len(calibrations))
    return calibrations if any(spacing for spacing, _ in calibrations) else None
