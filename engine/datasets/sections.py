"""Cross-sections: the left ventricle, and the nerve capillary whose lumen may close."""

from __future__ import annotations

import numpy as np
import xarray as xr

from engine.core import ComplexArray
from engine.datasets.synthesis import (
    DEFAULT_MAX_ROTATION,
    SyntheticShapes,
    draw_deviates,
    interpolate_closed_spline,
    make_dataset,
    make_generator,
)

#: A ventricle in the apical view, anticlockwise from the middle of the mitral valve.
VENTRICLE_CONTROL_POINTS = (
    np.array([0, 24, 37, 47, 55, 53, 40, 22, 0, -20, -34, -43, -45, -43, -36, -24])
    + 1j * np.array([-2, 0, 3, 18, 60, 110, 156, 188, 200, 188, 156, 110, 60, 20, 5, 1])
) / 200
VENTRICLE_KEYS = {"lateral_hinge": 2, "apex": 8, "septal_hinge": 14}
VENTRICLE_SAMPLE_COUNT = 160
VENTRICLE_LENGTH_MM = 85.0

CAPILLARY_SAMPLE_COUNTS = {"membrane": 120, "lumen": 60}
CAPILLARY_RADIUS_UM = 4.0
#: Fraction of capillaries with no lumen in Rogers and Graham's set.
CLOSED_LUMEN_FRACTION = 15 / 38


def ventricles(
    n: int = 66, seed: int = 0, *, turn: float = DEFAULT_MAX_ROTATION, truth: bool = False
) -> xr.Dataset:
    """Generate outlines of the left ventricle in the apical view.

    Parameters
    ----------
    n : int, default 66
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
        Outlines in the groups "healthy" and "dilated". ``key_points`` (specimen, key, space) holds
        the apex and the hinges of the mitral valve.

    Examples
    --------
    >>> engine.datasets.ventricles(4)["key"].values.tolist()
    ['lateral_hinge', 'apex', 'septal_hinge']
    """
    rng = make_generator(n, seed)
    is_dilated = np.arange(n) % 2 == 1
    width, taper, bend, tilt, septum, valve = draw_deviates(rng, 6, n, 1)
    dilation = is_dilated[:, None] + 0.25 * draw_deviates(rng, n, 1)
    x = VENTRICLE_CONTROL_POINTS.real
    y = VENTRICLE_CONTROL_POINTS.imag
    warped_x = x * (1 + 0.07 * width + 0.1 * taper * (y - 0.4) + 0.3 * dilation * np.sin(2.4 * y))
    warped_x += 0.05 * bend * y**2 + 0.018 * septum * (x < 0) * np.exp(-(((y - 0.3) / 0.2) ** 2))
    warped_y = y + 0.1 * tilt * x * (1 - y) + 0.014 * valve * np.exp(-(x**2 + y**2) / 0.02)
    curves, sample_indices = interpolate_closed_spline(
        warped_x + 1j * warped_y, VENTRICLE_CONTROL_POINTS, VENTRICLE_SAMPLE_COUNT
    )
    shapes = SyntheticShapes(
        {
            "outline": curves * (1 + 0.1 * dilation)
            + 0.002 * _draw_radial_noise(rng, n, curves.shape[1], 8)
        },
        {name: sample_indices[control] for name, control in VENTRICLE_KEYS.items()},
        np.where(is_dilated, "dilated", "healthy"),
        id_prefix="ventricle",
        unit_length=VENTRICLE_LENGTH_MM,
        units="mm",
    )
    return make_dataset(shapes, rng, turn, truth)


def capillaries(
    n: int = 38, seed: int = 0, *, turn: float = DEFAULT_MAX_ROTATION, truth: bool = False
) -> xr.Dataset:
    """Generate outlines of nerve capillaries, some of which have no lumen.

    Disease rounds the membrane and narrows the lumen, which is absent in the 15 worst of every 38.

    Parameters
    ----------
    n : int, default 38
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
        Outlines of the parts "membrane" and "lumen", in the groups "control" and "diabetic".
        ``key_points`` (specimen, key, space) holds the bulge over the cell's nucleus.

    Examples
    --------
    >>> engine.datasets.capillaries()["present"].sum("specimen").values.tolist()
    [38, 23]
    """
    rng = make_generator(n, seed)
    is_diabetic = np.arange(n) % 2 == 1
    disease = is_diabetic[:, None] - 0.5 + 0.45 * draw_deviates(rng, n, 1)
    is_closed = (-disease[:, 0]).argsort().argsort() < round(CLOSED_LUMEN_FRACTION * n)
    ovality, bulge, offset_x, offset_y = draw_deviates(rng, 4, n, 1)
    outer, inner = (np.exp(2j * np.pi * np.arange(k) / k) for k in CAPILLARY_SAMPLE_COUNTS.values())
    flattening = 0.17 - 0.07 * disease + 0.025 * ovality
    nucleus = (0.2 + 0.035 * bulge) * np.exp(-((np.angle(outer * np.exp(-1j)) / 0.45) ** 2))
    membrane = (
        outer * (1 + nucleus)
        + flattening * outer.conj()
        + 0.02 * _draw_radial_noise(rng, n, len(outer), 5)
    )
    lumen = (
        inner + 1.3 * flattening * inner.conj() + 0.04 * _draw_radial_noise(rng, n, len(inner), 4)
    )
    lumen = (0.27 - 0.13 * disease) * lumen + 0.04 * offset_x + 0.025j * offset_y - 0.05j
    shapes = SyntheticShapes(
        {"membrane": membrane, "lumen": np.where(is_closed[:, None], np.nan, lumen)},
        {"nucleus": int(nucleus[0].argmax())},
        np.where(is_diabetic, "diabetic", "control"),
        id_prefix="capillary",
        unit_length=CAPILLARY_RADIUS_UM,
        units="µm",
    )
    return make_dataset(shapes, rng, turn, truth)


def _draw_radial_noise(
    rng: np.random.Generator, n: int, sample_count: int, max_harmonic: int
) -> ComplexArray:
    """Draw smooth radial displacements of about unit size, up to `max_harmonic`."""
    angle = 2 * np.pi * np.arange(sample_count) / sample_count
    orders = np.arange(2, max_harmonic + 1)[:, None]
    harmonics = np.vstack([np.cos(orders * angle) / orders, np.sin(orders * angle) / orders])
    return 1.5 * draw_deviates(rng, n, len(harmonics)) @ harmonics * np.exp(1j * angle)
