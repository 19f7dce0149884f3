"""An articulated hand. Lengths are in units of the palm's length, with the wrist at the origin."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import xarray as xr

from engine.core import ComplexArray, FloatArray
from engine.datasets.synthesis import (
    DEFAULT_MAX_ROTATION,
    SyntheticShapes,
    draw_deviates,
    interpolate_closed_spline,
    make_dataset,
    make_generator,
)

SAMPLE_COUNT = 400
PALM_LENGTH_MM = 100.0


class Digit(NamedTuple):
    """A digit at rest. Angles are degrees anticlockwise from the y axis."""

    name: str
    base: complex
    length: float
    half_width: float
    angle: float
    #: Degrees by which it abducts for one standard deviation of spread.
    abduction: float


DIGITS = (
    Digit("little", 0.385 + 0.93j, 0.58, 0.080, -25, -5.0),
    Digit("ring", 0.170 + 1.06j, 0.73, 0.090, -10, -2.2),
    Digit("middle", -0.065 + 1.10j, 0.80, 0.094, 1, 0.0),
    Digit("index", -0.300 + 1.05j, 0.72, 0.094, 13, 2.6),
    Digit("thumb", -0.550 + 0.52j, 0.50, 0.110, 48, 4.0),
)
#: Cross-sections at these fractions of a digit's length, and its relative width at each.
SECTION_POSITIONS = np.array([0.12, 0.38, 0.62, 0.86])
SECTION_WIDTHS = np.array([1.0, 1.0, 0.92, 0.82])
#: The palm's edge from the wrist to the little finger, and from the thumb back to the wrist.
OUTER_EDGE = np.array(
    [0.27 - 0.2j, 0.305 - 0.165j, 0.31 - 0.1j, 0.32 + 0.03j, 0.42 + 0.3j, 0.45 + 0.6j, 0.46 + 0.84j]
)
INNER_EDGE = np.array(
    [-0.5 + 0.24j, -0.33 + 0.03j, -0.31 - 0.1j, -0.305 - 0.165j, -0.27 - 0.2j, -0.18 - 0.205j]
)
THUMB_WEB = np.array([-0.39 + 0.92j, -0.405 + 0.74j, -0.47 + 0.645j])


def hands(
    n: int = 18, seed: int = 0, *, turn: float = DEFAULT_MAX_ROTATION, truth: bool = False
) -> xr.Dataset:
    """Generate outlines of hands whose fingers spread and curl.

    Each has a random position, size, rotation, start and direction.

    Parameters
    ----------
    n : int, default 18
        The number of specimens.
    seed : int, default 0
        The same arguments give the same data.
    turn : float, default 30
        The largest rotation of a specimen, either way, in degrees.
    truth : bool, default False
        Return every vertex as a landmark, in its true correspondence.

    Returns
    -------
    xarray.Dataset
        Outlines in the groups "slender" and "broad". ``key_points`` (specimen, key, space) holds
        the five tips, the four webs and the two sides of the wrist.

    Examples
    --------
    >>> engine.datasets.hands(4)["key_points"].shape
    (4, 11, 2)
    """
    rng = make_generator(n, seed)
    is_broad = np.arange(n) % 2 == 1
    spread, curl, thumb, breadth = draw_deviates(rng, 4, n)
    breadth = 0.5 * breadth + np.where(is_broad, 1, -1)
    digit_noise = draw_deviates(rng, 3, len(DIGITS), n)
    control_points, key_controls = _make_control_points(spread, curl, thumb, breadth, digit_noise)
    zero = np.zeros(1)
    at_rest, _ = _make_control_points(zero, zero, zero, zero, np.zeros((3, len(DIGITS), 1)))
    curves, sample_indices = interpolate_closed_spline(control_points, at_rest[0], SAMPLE_COUNT)
    shapes = SyntheticShapes(
        parts={"outline": curves},
        key_indices={name: sample_indices[index] for name, index in key_controls.items()},
        groups=np.where(is_broad, "broad", "slender"),
        id_prefix="hand",
        unit_length=PALM_LENGTH_MM,
        units="mm",
    )
    return make_dataset(shapes, rng, turn, truth)


def _make_control_points(
    spread: FloatArray,
    curl: FloatArray,
    thumb: FloatArray,
    breadth: FloatArray,
    digit_noise: FloatArray,
) -> tuple[ComplexArray, dict[str, int]]:
    """Return each hand's control points, anticlockwise, and the indices of the key points.

    `digit_noise` is (abduction, flexion or length; digit; specimen).
    """
    ones = np.ones((len(spread), 1))
    sections = [ones * OUTER_EDGE]
    key_indices = {"wrist_outer": 3}

    def count_points() -> int:
        return sum(section.shape[1] for section in sections)

    for index, digit in enumerate(DIGITS):
        abduction_noise, flexion_noise, length_noise = digit_noise[:, index]
        angle = digit.angle + digit.abduction * spread + 0.6 * abduction_noise
        # A curling finger bends toward the thumb, and shortens as it leaves the image plane.
        flexion = 4 * curl + 0.7 * flexion_noise
        if digit.name == "thumb":
            angle = angle + 4 * thumb
            flexion = 7 * thumb - 2 * curl
        length = digit.length * (1 - 0.025 * curl - 0.04 * breadth + 0.015 * length_noise)
        contour = _make_digit_contour(digit, np.radians(angle), np.radians(flexion), length)
        if index:
            web = (digit.base + DIGITS[index - 1].base) / 2 + 0.015j
            sections.append(ones * (THUMB_WEB if digit.name == "thumb" else web))
            key_indices[f"{digit.name}_web"] = count_points() - 1
        key_indices[f"{digit.name}_tip"] = count_points() + contour.shape[1] // 2
        sections.append(contour)
    key_indices["wrist_inner"] = count_points() + 1
    points = np.hstack([*sections, ones * INNER_EDGE, ones * (0.18 - 0.205j)])
    return points + 0.05 * breadth[:, None] * points.real, key_indices


def _make_digit_contour(
    digit: Digit, angle: FloatArray, flexion: FloatArray, length: FloatArray
) -> ComplexArray:
    """Return control points up one side of a digit, round its tip and down the other side."""
    tangents = 1j * np.exp(1j * (angle[:, None] + flexion[:, None] * SECTION_POSITIONS))
    steps = tangents * np.diff(SECTION_POSITIONS, prepend=0)
    midline = digit.base + length[:, None] * np.cumsum(steps, axis=1)
    normals = -1j * tangents * digit.half_width * SECTION_WIDTHS
    tip_angles = np.linspace(0, np.pi, 5)[1:-1]
    tip = midline[:, -1:] + normals[:, -1:] * (np.cos(tip_angles) + 1.25j * np.sin(tip_angles))
    return np.hstack([midline + normals, tip, (midline - normals)[:, ::-1]])
