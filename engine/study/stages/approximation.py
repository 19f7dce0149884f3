"""The first stages of a build: matching costs, the merge tree, and the landmarks it projects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypedDict, Unpack

import numpy as np
import xarray as xr

from engine.core import InputError, limit_blas_threads, track_progress
from engine.correspondence import (
    TREE_SAMPLE_COUNT,
    Matcher,
    MatcherName,
    MethodName,
    check_all_pairs_limit,
    check_matcher,
    compute_canonical_order,
    compute_pair_costs,
    make_pair_matcher,
    resample_curves,
)
from engine.data import MirrorOption
from engine.study.build_options import LandmarkCount
from engine.study.building import prepare_build_input
from engine.study.checks import check_alignable
from engine.study.curve_sets import make_curve_set
from engine.study.inputs import OutlinesLike, prepare_input_data
from engine.study.key_points import KeyPoints
from engine.study.runners import StageRunner, create_runner
from engine.study.stages.reflection import resolve_curve_reflection


class ApproximationOptions(TypedDict, total=False):
    """The options of `build` that `approximate_landmarks` takes by keyword."""

    matcher: MatcherName | Matcher | None
    mirror: MirrorOption
    variance: float | None
    scale: bool
    key_points: KeyPoints | None


class MergeTreeOptions(ApproximationOptions, total=False):
    """The options of `build` that `merge_tree` takes by keyword."""

    n_landmarks: LandmarkCount


def match_costs(
    outlines: OutlinesLike,
    matcher: MatcherName | Matcher = "auto",
    *,
    mirror: MirrorOption = "auto",
) -> xr.DataArray:
    """Compute the cost of matching every specimen with every other.

    Parameters
    ----------
    outlines : xarray.Dataset or list of (n_points, 2) array_like
        From 2 to 300 specimens.
    matcher : {"auto", "curvature", "shapiro-brady", "sclaroff-pentland"} or callable
        As for `build`; "auto" by default. Each matcher has its own unit of cost.
    mirror : "auto", False or list of ids, default "auto"
        As for `build`.

    Returns
    -------
    xarray.DataArray
        The costs (specimen, partner): symmetric, 0 on the diagonal, and infinite for two specimens
        that share no part. The coordinate ``mirrored`` (specimen) marks the reflected specimens.

    Raises
    ------
    InputError
        If the number of specimens is out of range, or `matcher` does not accept their parts.

    Warns
    -----
    InputWarning
        If specimens are detected as mirror images.

    See Also
    --------
    match : One match in detail.

    Examples
    --------
    >>> engine.match_costs(engine.datasets.hands(3)).shape
    (3, 3)
    """
    data = prepare_input_data(outlines)
    curve_set = make_curve_set(data)
    ids = data["specimen"].values
    if len(ids) < 2:
        raise InputError("outlines has one specimen, and so no pair to match. Give at least two.")
    check_matcher(matcher, curve_set)
    check_all_pairs_limit(curve_set)
    check_alignable(curve_set, ids)
    curves = resample_curves(curve_set).curves
    order = compute_canonical_order(curves)
    with track_progress("Matching"), limit_blas_threads():
        mirrored = resolve_curve_reflection(data, curves, mirror)
        leaves = curves.apply_reflection(mirrored)[order].subsample(TREE_SAMPLE_COUNT)
        costs = compute_pair_costs(leaves, make_pair_matcher(matcher))
    inverse_order = np.argsort(order)
    costs = costs[np.ix_(inverse_order, inverse_order)]
    labelled = xr.DataArray(costs, {"specimen": ids, "partner": ids}, name="cost")
    return labelled.assign_coords(mirrored=("specimen", mirrored))


def merge_tree(
    outlines: OutlinesLike, method: MethodName = "auto", **options: Unpack[MergeTreeOptions]
) -> xr.Dataset:
    """Compute the merge tree that `build` would make, without landmarks or a model.

    Parameters
    ----------
    outlines : xarray.Dataset or list of (n_points, 2) array_like
        At least three specimens.
    method : {"auto", "hill-taylor", "equal-spacing"}, default "auto"
        As for `build`.
    **options
        Other options of `build`, except `refinement`. `matcher`, `mirror` and `key_points` can
        change the tree.

    Returns
    -------
    xarray.Dataset
        The first nodes are the specimens, a parent follows its children, and the root is last.

        - ``shape`` (node, sample, space): each node's mean shape; NaN where it lacks a part.
        - ``pair`` (node, child): the two children; -1 for a leaf.
        - ``cost`` (node): the cost of matching them; NaN for a leaf.
        - ``warp`` (node, child, sample): each sample's arc position on each child.
        - ``level``, ``n_leaves`` (node): when it was merged, and the specimens under it.

    Raises
    ------
    InputError
        If an option is invalid, or the specimens cannot be aligned.

    Warns
    -----
    InputWarning
        If specimens are detected as mirror images.

    See Also
    --------
    plot_tree : Draw the tree.
    approximate_landmarks : The next stage.

    Examples
    --------
    >>> engine.merge_tree(engine.datasets.hands(4)).sizes["node"]
    7
    """
    return _run_stage(lambda runner: runner.compute_tree(), outlines, method=method, **options)


def approximate_landmarks(
    outlines: OutlinesLike,
    n_landmarks: LandmarkCount = 128,
    method: MethodName = "auto",
    **options: Unpack[ApproximationOptions],
) -> xr.Dataset:
    """Compute the landmarks that `build` projects down its tree, before any refinement.

    Parameters
    ----------
    outlines : xarray.Dataset or list of (n_points, 2) array_like
        At least three specimens.
    n_landmarks : int or dict of {str: int}, default 128
        As for `build`.
    method : {"auto", "hill-taylor", "equal-spacing"}, default "auto"
        As for `build`. It selects the tree and the default matcher.
    **options
        Other options of `build`, except `refinement`. `matcher`, `mirror` and `key_points` can
        change the landmarks.

    Returns
    -------
    xarray.Dataset
        Landmarks: ``points`` (specimen, landmark, space) in the input coordinates; ``present``
        and ``position`` (specimen, landmark); ``mirrored`` (specimen).

    Raises
    ------
    InputError
        If an option is invalid, or the specimens cannot be aligned.

    Warns
    -----
    InputWarning
        If specimens are detected as mirror images.

    See Also
    --------
    refine_landmarks : The next stage.

    Examples
    --------
    >>> engine.approximate_landmarks(engine.datasets.hands(4), 16)["points"].shape
    (4, 16, 2)
    """

    def project_landmarks(runner: StageRunner) -> xr.Dataset:
        return runner.make_landmarks(next(runner.iterate_positions()))

    return _run_stage(
        project_landmarks, outlines, n_landmarks=n_landmarks, method=method, **options
    )


def _run_stage(
    stage: Callable[[StageRunner], xr.Dataset],
    outlines: OutlinesLike,
    key_points: KeyPoints | None = None,
    **options: Any,
) -> xr.Dataset:
    """Set up a build as `build` does, and run only `stage`."""
    if "refinement" in options:
        raise InputError("This stage has no refinement. Use engine.refine_landmarks after it.")
    build_input = prepare_build_input(outlines, options, key_points)
    with track_progress("Building"), limit_blas_threads():
        runner = create_runner(build_input)
        dataset = stage(runner)
    runner.warn_about_detected_reflection()
    return dataset
