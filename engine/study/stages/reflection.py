"""Deciding which specimens to reflect for a single stage, as `build` does."""

import numpy as np
import xarray as xr

from engine.core import BoolArray
from engine.correspondence import SampledCurves, compute_canonical_order, find_mirrored
from engine.data import MirrorOption, get_requested_reflection, warn_about_reflection


def resolve_curve_reflection(
    data: xr.Dataset, curves: SampledCurves, mirror: MirrorOption
) -> BoolArray:
    """Return the specimens of `data` to reflect: as requested, or as detected, with a warning."""
    mirrored = get_requested_reflection(data, mirror)
    if mirrored is None:
        order = compute_canonical_order(curves)
        mirrored = find_mirrored(curves[order])[np.argsort(order)]
        warn_about_reflection(data["specimen"].values[mirrored], data)
    return mirrored
