"""Leaves of many made-up species, which share little but a base and a tip."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np
import xarray as xr

from engine.core import ComplexArray, FloatArray, InputError, check_choice
from engine.datasets.synthesis import SyntheticShapes, draw_deviates, make_dataset, make_generator

LeafForm = Literal["entire", "lanceolate", "heart-shaped", "3-lobed", "5-lobed", "7-lobed"]
FORMS = get_args(LeafForm)
SAMPLE_COUNT = 360
LEAF_LENGTH_MM = 80.0
#: From the base (-π) round to the tip (0) and on.
SAMPLE_ANGLES = np.linspace(-np.pi, np.pi, SAMPLE_COUNT, endpoint=False)
#: Variation within a species, as a fraction of that between species of one form.
WITHIN_SPECIES_VARIATION = 0.3


def leaves(
    n: int = 60,
    seed: int = 0,
    *,
    species: int | LeafForm | Iterable[LeafForm] = 12,
    turn: float = 180.0,
) -> xr.Dataset:
    """Generate a very mixed set of leaf outlines.

    Parameters
    ----------
    n : int, default 60
        The number of specimens.
    seed : int, default 0
        The same arguments give the same data.
    species : int, str or list of str, default 12
        A number of species, which take the forms in turn, or one form for each: "entire",
        "lanceolate", "heart-shaped", "3-lobed", "5-lobed" or "7-lobed".
    turn : float, default 180
        The largest rotation of a specimen, either way, in degrees.

    Returns
    -------
    xarray.Dataset
        Outlines, with the species as ``group``. ``key_points`` (specimen, key, space) holds the
        base and the tip.

    Examples
    --------
    >>> engine.datasets.leaves(2, species=["entire", "3-lobed"])["group"].values.tolist()
    ['entire 1', '3-lobed 1']
    """
    rng = make_generator(n, seed)
    if isinstance(species, int | np.integer):
        forms = [FORMS[index % len(FORMS)] for index in range(min(species, n))]
    else:
        forms = [species] if isinstance(species, str) else list(species)
    if not forms:
        raise InputError(f"species={species!r} names no species. Ask for at least one.")
    blades = np.empty((n, SAMPLE_COUNT), dtype=complex)
    species_names = []
    for index, form in enumerate(forms):
        check_choice("species", form, FORMS)
        species_blades = blades[index :: len(forms)]
        traits = 0.7 * (
            draw_deviates(rng, 3, 1, 1)
            + WITHIN_SPECIES_VARIATION * draw_deviates(rng, 3, len(species_blades), 1)
        )
        species_blades[:] = (
            _make_lobed_blades(int(form[0]), traits)
            if form[0].isdigit()
            else _make_simple_blades(form, traits)
        )
        species_names.append(f"{form} {forms[: index + 1].count(form)}")
    bend, skew, asymmetry = draw_deviates(rng, 3, n, 1)
    x = blades.real
    y = blades.imag
    blades += 0.04 * bend * y**2 + 0.03j * skew * x + 0.03 * asymmetry * np.abs(x)
    shapes = SyntheticShapes(
        parts={"outline": blades},
        key_indices={"base": 0, "tip": SAMPLE_COUNT // 2},
        groups=np.resize(species_names, n),
        id_prefix="leaf",
        unit_length=LEAF_LENGTH_MM,
        units="mm",
    )
    return make_dataset(shapes, rng, turn, truth=False)


def _make_simple_blades(form: str, traits: FloatArray) -> ComplexArray:
    width, ovateness, tip_sharpness = traits
    half_width = {"entire": 0.3, "lanceolate": 0.11, "heart-shaped": 0.42}[form] * np.exp(
        0.15 * width
    )
    y = (1 + np.cos(SAMPLE_ANGLES)) / 2
    tip_exponent = y * (1 + 0.2 * tip_sharpness) + (0.6 if form == "lanceolate" else 0.1)
    x = -half_width * np.sin(SAMPLE_ANGLES) * np.abs(np.sin(SAMPLE_ANGLES)) ** tip_exponent
    x *= 1 - (0.3 + 0.07 * ovateness) * np.cos(SAMPLE_ANGLES)
    if form == "heart-shaped":
        y = y - (0.3 + 0.04 * ovateness) * np.abs(np.sin(SAMPLE_ANGLES)) * (1 - y) ** 2
    return x + 1j * y


def _make_lobed_blades(lobe_count: int, traits: FloatArray) -> ComplexArray:
    """Return blades whose lobes radiate from above the base, and shorten away from the tip."""
    sinus_depth, lobe_angle, lobe_decay = traits
    spacing = {3: 1.05, 5: 0.9, 7: 0.72}[lobe_count] * (1 + 0.04 * lobe_angle)
    lobe_phase = np.abs(SAMPLE_ANGLES) / spacing
    # Past the last lobe the margin runs in to the base without another sinus.
    sinus = np.abs(np.sin(np.pi * np.minimum(lobe_phase, lobe_count / 2))) ** 1.3
    envelope = 0.12 + 0.75 * np.abs(np.cos(SAMPLE_ANGLES / 2)) ** (0.8 + 0.1 * lobe_decay)
    return (
        1j * np.exp(1j * SAMPLE_ANGLES) * envelope * (1 - (0.42 + 0.07 * sinus_depth) * sinus)
        + 0.08j
    )
