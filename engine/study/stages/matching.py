"""Matching one pair of outlines, with all that is needed to draw how it was done."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from engine.core import FloatArray, InputError, PartKind, format_names, limit_blas_threads
from engine.correspondence import (
    TREE_SAMPLE_COUNT,
    CurveSet,
    Matcher,
    MatcherName,
    ResampledSpecimens,
    check_matcher,
    find_mirrored,
    interpolate_periodic,
    make_curve_matcher,
    make_identity_warp,
    match_with_cost_matrices,
    resample_curves,
)
from engine.data import (
    Data,
    MirrorOption,
    as_outlines,
    get_dataset,
    get_outline,
    get_requested_reflection,
    make_space_labels,
    warn_about_reflection,
)
from engine.geometry import estimate_pose, reflect_points
from engine.study.curve_sets import make_curve_set
from engine.study.inputs import ShapeLike
from engine.study.layout import get_curve_kinds, get_part_kinds


def match(
    a: ShapeLike | Data,
    b: ShapeLike | Data,
    matcher: MatcherName | Matcher = "auto",
    *,
    kind: PartKind | Mapping[str, PartKind] | None = None,
    mirror: MirrorOption = "auto",
) -> xr.Dataset:
    """Match one outline to another.

    Parameters
    ----------
    a, b : (n_points, 2) array_like, dict or xarray.Dataset
        Each is one curve, ``{part: curve}``, or an outlines dataset of one specimen.
    matcher : {"auto", "curvature", "shapiro-brady", "sclaroff-pentland"} or callable
        As for `build`; "auto" by default.
    kind : {"closed", "open", "points"} or dict, optional
        As for `as_outlines`.
    mirror : "auto", False or "b", default "auto"
        Whether to reflect `b`. "auto" does so if its mirror image matches clearly better.

    Returns
    -------
    xarray.Dataset
        The coordinates ``along_a`` and ``along_b`` are fractions of a curve's length from its
        first point, as it was given. Several shared curves add the dimension ``part``.

        - ``warp`` (along_a): the matching position on `b`.
        - ``surface`` (along_b, along_a): the cost matrix that the warp crosses.
        - ``a``, ``b`` (along_a, space): the matching points, in their own coordinates.
        - ``aligned`` (along_a, space): those of `b`, aligned to `a`.
        - ``rotation`` in radians, ``scale``, and ``shift`` (space): that alignment.
        - ``mirrored``: whether the x of `b` is negated before it.
        - ``cost``: the cost of the match, in the matcher's own unit.

    Raises
    ------
    InputError
        If `a` and `b` share no curve, or `matcher` does not accept their parts.

    Warns
    -----
    InputWarning
        If `b` is detected as a mirror image.

    See Also
    --------
    match_costs : The cost of every pair in a dataset.

    Examples
    --------
    >>> outline = engine.get_outline(engine.datasets.hands(1), 0)
    >>> round(float(engine.match(outline, 2 * outline)["scale"]), 2)
    0.5
    """
    outlines = _make_pair_outlines(a, b, kind)
    curve_set = make_curve_set(outlines)
    check_matcher(matcher, curve_set)
    parts = np.flatnonzero(curve_set.has_curve.all(axis=0)).tolist()
    if not parts:
        raise InputError("a and b share no curve. Give the same part the same name on both.")
    specimens = resample_curves(curve_set)
    requested = get_requested_reflection(outlines, mirror)
    with limit_blas_threads():
        reflection = find_mirrored(specimens.curves) if requested is None else requested
        mirrored = np.array([False, reflection[0] != reflection[1]])
        if requested is None:
            warn_about_reflection(outlines["specimen"].values[mirrored])
        specimens = specimens.apply_reflection(mirrored)
        curves = specimens.curves.subsample(TREE_SAMPLE_COUNT)
        pair_match, cost_matrices = match_with_cost_matrices(
            make_curve_matcher(matcher), curves[:1], curves[1:]
        )
    grid = make_identity_warp(TREE_SAMPLE_COUNT)
    part_results = [
        _map_to_input(curve_set, specimens, part, pair_match.warps[0, part], cost_matrices[part])
        for part in parts
    ]
    warps, matrices, point_pairs = zip(*part_results, strict=True)
    points = np.stack(point_pairs, axis=1)  # (a or b, part, along_a, space)
    all_points = np.concatenate([points.reshape(2, -1, 2), curve_set.fixed_landmarks], axis=1)
    pose = estimate_pose(*reflect_points(all_points, mirrored)[:, None])
    curve_dims = ("part", "along_a", "space")
    dataset = xr.Dataset(
        {
            "warp": (("part", "along_a"), np.array(warps)),
            "surface": (("part", "along_b", "along_a"), np.array(matrices)),
            "a": (curve_dims, points[0]),
            "b": (curve_dims, points[1]),
            "aligned": (curve_dims, pose.apply(reflect_points(points, mirrored)[1])),
            "mirrored": mirrored[1],
            "cost": pair_match.cost[0],
            "rotation": pose.angle[0],
            "scale": pose.scale[0],
            "shift": ("space", pose.translation[0]),
        },
        coords={
            "part": np.array(list(get_curve_kinds(outlines)))[parts],
            "along_a": grid,
            "along_b": grid,
            "space": make_space_labels(2),
        },
        attrs=outlines.attrs,
    )
    return dataset if len(parts) > 1 else dataset.isel(part=0)


def _map_to_input(
    curve_set: CurveSet,
    specimens: ResampledSpecimens,
    part: int,
    warp: FloatArray,
    cost_matrix: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Resample one part's `warp` and `cost_matrix` at even positions on the input polylines.

    Also returns the matching points (a or b, along_a, space).
    """
    grid = make_identity_warp(len(warp))
    grid_on_a, grid_on_b = specimens.to_sampled_positions(part, grid)
    matched = interpolate_periodic(warp, grid_on_a)
    positions = interpolate_periodic(specimens.arc_positions[1, part], matched)
    points = curve_set.interpolate_points(part, np.stack([grid, positions]))
    cost_matrix = interpolate_periodic(interpolate_periodic(cost_matrix, grid_on_b).T, grid_on_a)
    return curve_set.get_polyline(1, part).wrap_positions(positions), cost_matrix, points


def _make_pair_outlines(a: Any, b: Any, kind: Any) -> xr.Dataset:
    """Return one outlines dataset with the specimens "a" and "b"."""
    kinds: dict[str, Any] = {}
    attrs = {}
    shapes = []
    partial_flags = []
    for name, shape in (("a", a), ("b", b)):
        is_partial = {}
        if isinstance(shape, xr.Dataset | xr.DataTree):
            data = get_dataset(shape, "outlines")
            if data.sizes["specimen"] != 1:
                raise InputError(
                    f"{name} holds the specimens {format_names(data['specimen'].values, 3)}. "
                    "Choose one, with .sel(specimen=...)."
                )
            part_kinds = get_part_kinds(data)
            kinds |= part_kinds
            attrs = data.attrs
            shape = {part: get_outline(data, data["specimen"].item(), part) for part in part_kinds}
            if "partial" in data:
                is_partial = dict(zip(part_kinds, data["partial"].values[0], strict=True))
        shapes.append(shape)
        partial_flags.append(is_partial)
    kind = kinds if kind is None else kind
    return as_outlines(shapes, ["a", "b"], kind=kind, partial=partial_flags).assign_attrs(attrs)
