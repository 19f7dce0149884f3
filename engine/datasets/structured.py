"""Rogers and Graham's synthetic vectors and kites, and faces like those in their experiment."""

from __future__ import annotations

import numpy as np
import xarray as xr

from engine.data import as_landmarks
from engine.datasets.synthesis import apply_random_poses, draw_deviates, make_generator, make_ids
from engine.geometry import to_real

ELEMENT_COUNT = 10
#: Fraction of faces with a moustache in Rogers and Graham's set.
MOUSTACHE_FRACTION = 9 / 29
FACE_HALF_HEIGHT_MM = 110.0
MAX_FACE_ROTATION = 8.0


def vectors(n: int = 50, seed: int = 0) -> xr.DataArray:
    """Generate Rogers and Graham's table of synthetic vectors.

    Row i is i × (1, 2, …, 10), plus i × uniform noise within ±0.5.

    Parameters
    ----------
    n : int, default 50
        The number of specimens.
    seed : int, default 0
        The same arguments give the same data.

    Returns
    -------
    xarray.DataArray
        (specimen, element). The coordinate ``ideal`` holds the table without the noise.

    Examples
    --------
    >>> engine.datasets.vectors(3).shape
    (3, 10)
    """
    rng = make_generator(n, seed)
    row = np.arange(1, n + 1)
    element = np.arange(1, ELEMENT_COUNT + 1)
    ideal = np.outer(row, element).astype(float)
    dims = ("specimen", "element")
    return xr.DataArray(
        ideal + row[:, None] * rng.uniform(-0.5, 0.5, ideal.shape),
        coords={"specimen": row, "element": element, "ideal": (dims, ideal)},
        dims=dims,
        name="vectors",
    )


def kites(n: int = 50, seed: int = 0) -> xr.Dataset:
    """Generate Rogers and Graham's kites, each round a square that shrinks and then is absent.

    The kite's left corner is at x = r, uniform from 10 to 30. The square's side is 50 − 2r.

    Parameters
    ----------
    n : int, default 50
        The number of specimens.
    seed : int, default 0
        The same arguments give the same data.

    Returns
    -------
    xarray.Dataset
        Landmarks: four of the part "kite" and four of "square", with the covariate ``r``.

    Examples
    --------
    >>> engine.datasets.kites(5)["points"].shape
    (5, 8, 2)
    """
    r = make_generator(n, seed).uniform(10, 30, (n, 1))
    kite = np.array([50j, 50 + 90j, 100 + 50j, 50 + 10j]) + r * [1, 0, 0, 0]
    half_side = np.where(r < 25, 25 - r, np.nan)
    square = 50 + 50j + half_side * np.array([-1 - 1j, -1 + 1j, 1 + 1j, 1 - 1j])
    return as_landmarks(
        to_real(np.hstack([kite, square])),
        make_ids("kite", n),
        np.where(r[:, 0] < 25, "square", "no square"),
        ["kite"] * 4 + ["square"] * 4,
        kind="closed",
    ).assign_coords(r=("specimen", r[:, 0]))


def faces(n: int = 29, seed: int = 0) -> xr.Dataset:
    """Generate landmarks of faces, of which 9 in 29 have a moustache.

    Parameters
    ----------
    n : int, default 29
        The number of specimens.
    seed : int, default 0
        The same arguments give the same data.

    Returns
    -------
    xarray.Dataset
        33 landmarks on the outline, eyes, nostrils and moustache. The groups are "moustache" and
        "shaven"; the first has the squarer jaw.

    Examples
    --------
    >>> engine.datasets.faces(5)["points"].shape
    (5, 33, 2)
    """
    rng = make_generator(n, seed)
    has_moustache = rng.permutation(n)[:, None] < round(MOUSTACHE_FRACTION * n)
    width, jaw, eye_distance, opening, nose, droop, yaw = draw_deviates(rng, 7, n, 1)
    circle = 1j * np.exp(2j * np.pi * np.arange(14) / 14)
    squareness = (0.04 * jaw + 0.12 * has_moustache - 0.12) * np.maximum(-circle.imag, 0)
    eye = 0.13 * np.array([1, 0, -1, 0]) + (0.05 + 0.008 * opening) * np.array([0, 1j, 0, -1j])
    nostril_level = -0.24j - 0.02j * nose
    moustache = np.array([-0.07j, -0.2 - 0.11j, -0.27 - 0.2j, 0.27 - 0.2j, 0.2 - 0.11j])
    parts = {
        "face": 0.72 * circle.real * (1 + 0.04 * width + squareness) + 1j * circle.imag,
        "left_eye": eye + 0.3 + 0.015 * eye_distance + 0.2j,
        "right_eye": eye - 0.3 - 0.015 * eye_distance + 0.2j,
        "left_nostril": nostril_level + np.array([0.03, 0.08 + 0.025j, 0.13]),
        "right_nostril": nostril_level + np.array([-0.03, -0.08 + 0.025j, -0.13]),
        "moustache": np.where(
            has_moustache, nostril_level + moustache - 0.05j * droop * abs(moustache), np.nan
        ),
    }
    part_names = np.repeat(list(parts), [points.shape[1] for points in parts.values()])
    shapes = np.hstack(list(parts.values())) + 0.025 * yaw * (part_names != "face")
    shapes += 0.004 * (draw_deviates(rng, *shapes.shape) + 1j * draw_deviates(rng, *shapes.shape))
    return as_landmarks(
        to_real(apply_random_poses(shapes, rng, FACE_HALF_HEIGHT_MM, MAX_FACE_ROTATION)),
        make_ids("face", n),
        np.where(has_moustache[:, 0], "moustache", "shaven"),
        part_names,
        kind={part: "open" if "nostril" in part else "closed" for part in parts},
        units="mm",
    )
