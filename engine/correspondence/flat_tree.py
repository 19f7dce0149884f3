"""The merge tree as real arrays, with all parts along one sample axis."""

from typing import NamedTuple

import numpy as np

from engine.core import BoolArray, FloatArray, IntArray
from engine.correspondence.merge_tree import MergeTree
from engine.correspondence.sampled_curves import SampledCurves
from engine.geometry import to_complex, to_real


class FlatTree(NamedTuple):
    """The samples are those of each curve, without a repeated start, then the fixed landmarks."""

    points: FloatArray  # (node, sample, space); NaN where a node lacks the part
    warps: FloatArray  # (node, child, sample); NaN for a fixed landmark
    sample_curves: IntArray  # (curve sample,): the index of the curve that each lies on
    children: IntArray  # (node, child)
    cost: FloatArray  # (node,)
    level: IntArray  # (node,)
    leaf_count: IntArray  # (node,)


def flatten_tree(tree: MergeTree) -> FlatTree:
    """Return `tree` as real arrays."""
    curves = tree.curves
    parts, samples = _get_distinct_samples(curves.closed, curves.sample_count)
    curve_points = np.where(curves.has_curve[..., None], curves.points, np.nan)[:, parts, samples]
    points = to_real(np.concatenate([curve_points, curves.fixed_landmarks], axis=1))
    fixed_warps = np.full((len(curves), 2, curves.fixed_landmarks.shape[1]), np.nan)
    warps = np.concatenate([tree.warps[:, :, parts, samples], fixed_warps], axis=2)
    return FlatTree(points, warps, parts, tree.children, tree.cost, tree.level, tree.leaf_count)


def unflatten_tree(tree: FlatTree, closed: BoolArray) -> MergeTree:
    """Undo `flatten_tree`, for curves that are `closed` or open."""
    sample_count = (tree.sample_curves == 0).sum() + closed[0] if len(closed) else 1
    parts, samples = _get_distinct_samples(closed, sample_count)
    node_count = len(tree.points)
    curve_points, fixed_landmarks = np.split(to_complex(tree.points), [len(parts)], axis=1)
    points = np.zeros((node_count, len(closed), sample_count), dtype=complex)
    points[:, parts, samples] = curve_points
    points[:, closed, -1] = points[:, closed, 0]
    warps = np.zeros((node_count, 2, len(closed), sample_count))
    warps[:, :, parts, samples] = tree.warps[..., : len(parts)]
    warps[:, :, closed, -1] = warps[:, :, closed, 0] + 1
    curves = SampledCurves(np.nan_to_num(points), 1.0 - np.isnan(points), fixed_landmarks, closed)
    return MergeTree(curves, tree.children, tree.cost, warps, tree.level, tree.leaf_count)


def _get_distinct_samples(closed: BoolArray, sample_count: int) -> tuple[IntArray, IntArray]:
    """Return the part and the index of every sample but the last of a closed curve."""
    is_distinct = np.ones((len(closed), sample_count), dtype=bool)
    is_distinct[:, -1] = ~closed
    parts, samples = np.nonzero(is_distinct)
    return parts, samples
