"""The units of coordinates whose file names none."""

import numpy as np

from engine.core import FloatArray
from engine.io.base.options import ParsedOptions

PIXEL_UNITS = "pixels"
#: The units of a file that gives a scale and no unit of length.
SCALED_UNITS = "scaled units"
#: The ratio of width to true width above which unprojected degrees are reported.
MAX_DEGREE_DISTORTION = 1.02


def describe_degrees(points: FloatArray, options: ParsedOptions) -> list[str]:
    """Return a note if `points` resemble longitude and latitude, which distort a shape."""
    latitude = float(np.nanmean(np.abs(points[:, 1])))
    distortion = 1 / np.cos(np.radians(latitude))
    is_in_range = not (np.abs(points) > (180, 90)).any()
    is_fractional = (np.nan_to_num(points) % 0.5).any()
    is_distorted = is_in_range and is_fractional and distortion > MAX_DEGREE_DISTORTION
    if options.spacing is not None or not is_distorted:
        return []
    return [
        f"if x and y are degrees, the shapes are {distortion:.2f} times too wide. Project them, or "
        f"pass spacing=({1 / distortion:.3f}, 1)"
    ]
