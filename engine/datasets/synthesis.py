"""What the generators share: smooth curves, random poses, and hiding the correspondence."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy
import xarray as xr

from engine.core import MAX_SPECIMENS, ComplexArray, FloatArray, IntArray, check_count, check_limit
from engine.data import as_landmarks, as_outlines
from engine.geometry import to_real

#: The largest rotation of a specimen, either way, in degrees.
DEFAULT_MAX_ROTATION = 30.0


class SyntheticShapes(NamedTuple):
    """Closed curves whose samples correspond, before they are posed."""

    #: (specimen, sample) for each part, with NaN where it is absent.
    parts: Mapping[str, ComplexArray]
    #: The index of each key point among the samples of the first part.
    key_indices: Mapping[str, int]
    groups: np.ndarray
    id_prefix: str
    #: The typical length of one unit of `parts`, in `units`.
    unit_length: float
    units: str


def make_generator(specimen_count: int, seed: int) -> np.random.Generator:
    """Check `specimen_count`, and return the random generator for `seed`."""
    check_limit(check_count("n", specimen_count), MAX_SPECIMENS, "specimens", "Ask for fewer.")
    return np.random.default_rng(seed)


def draw_deviates(rng: np.random.Generator, *shape: int) -> FloatArray:
    """Draw nearly normal numbers within ±3, so that no specimen of thousands is impossible."""
    return rng.uniform(-1, 1, (3, *shape)).sum(axis=0)


def make_ids(prefix: str, count: int) -> list[str]:
    """Return ids that count from 1 and sort in order."""
    digit_count = max(2, len(str(count)))
    return [f"{prefix}_{number:0{digit_count}}" for number in range(1, count + 1)]


def interpolate_closed_spline(
    control_points: ComplexArray, reference: ComplexArray, sample_count: int
) -> tuple[ComplexArray, IntArray]:
    """Return a spline through each row of `control_points`, and their indices among its samples.

    About `sample_count` samples are placed alike on every row, evenly on the `reference` row.
    """
    chord_lengths = np.abs(np.diff(reference, append=reference[0]))
    knots = np.r_[0, chord_lengths.cumsum()]
    samples_per_chord = np.maximum(np.rint(sample_count * chord_lengths / knots[-1]), 1)
    knot_indices = np.r_[0, samples_per_chord.cumsum()].astype(int)
    periodic_identity = np.eye(len(reference))[np.r_[: len(reference), 0]]
    basis = scipy.interpolate.CubicSpline(knots, periodic_identity, bc_type="periodic")
    parameters = np.interp(np.arange(knot_indices[-1]), knot_indices, knots)
    return control_points @ basis(parameters).T, knot_indices[:-1]


def apply_random_poses(
    shapes: ComplexArray, rng: np.random.Generator, unit_length: float, max_rotation: float
) -> ComplexArray:
    """Translate, rotate and scale each shape at random. One unit becomes about `unit_length`."""
    count = len(shapes)
    log_scale = 0.1 * draw_deviates(rng, count)
    factor = np.exp(log_scale + 1j * np.radians(max_rotation) * rng.uniform(-1, 1, count))
    translation = rng.uniform(2, 3, count) + 1j * rng.uniform(2, 3, count)
    return unit_length * (shapes * factor[:, None] + translation[:, None])


def make_dataset(
    shapes: SyntheticShapes, rng: np.random.Generator, max_rotation: float, truth: bool
) -> xr.Dataset:
    """Pose `shapes`, and return them as outlines or, with `truth`, as landmarks."""
    part_names = list(shapes.parts)
    sample_counts = [curves.shape[1] for curves in shapes.parts.values()]
    joined = np.hstack(list(shapes.parts.values()))
    points = to_real(apply_random_poses(joined, rng, shapes.unit_length, max_rotation))
    ids = make_ids(shapes.id_prefix, len(points))
    if truth:
        parts = np.repeat(part_names, sample_counts)
        data = as_landmarks(points, ids, shapes.groups, parts, kind="closed", units=shapes.units)
    else:
        part_points = np.split(points, np.cumsum(sample_counts)[:-1], axis=1)
        curves = [_randomise_starts(one_part, rng) for one_part in part_points]
        specimens = [dict(zip(part_names, row, strict=True)) for row in zip(*curves, strict=True)]
        data = as_outlines(specimens, ids, shapes.groups, units=shapes.units)
    key_points = points[:, list(shapes.key_indices.values())]
    data = data.assign(key_points=(("specimen", "key", "space"), key_points))
    return data.assign_coords(key=list(shapes.key_indices))


def _randomise_starts(curves: FloatArray, rng: np.random.Generator) -> Sequence[FloatArray | None]:
    """Give each curve a random start and direction. An absent one becomes None."""
    curve_count, sample_count = curves.shape[:2]
    starts = rng.integers(sample_count, size=(curve_count, 1))
    directions = rng.choice([-1, 1], (curve_count, 1))
    indices = (starts + directions * np.arange(sample_count)) % sample_count
    reordered = np.take_along_axis(curves, indices[..., None], axis=1)
    return [None if np.isnan(points[0, 0]) else points for points in reordered]
