"""Radial layout of a merge tree. On a circle, the tips have three times the space of a row."""

from typing import NamedTuple

import numpy as np
import xarray as xr

import engine

#: The largest size of a node's shape, as a fraction of the tree's radius.
MAX_NODE_SIZE = 0.2
#: The size of a tip's shape, as a fraction of the distance between tips.
TIP_SIZE_FRACTION = 0.9
#: The size of an internal node's shape, as a fraction of the distance between rings.
RING_SIZE_FRACTION = 0.62
#: The radius of the outermost ring of internal nodes. The tips are at radius 1.
OUTER_RING_RADIUS = 0.79
#: Below 1, this moves the inner rings, which have few nodes, outwards from equal spacing.
RING_RADIUS_EXPONENT = 0.85
#: The gap between a branch and the centre of a node, as a fraction of the node's size.
BRANCH_CLEARANCE = 0.55
#: The largest such gap, as a fraction of the distance between the two nodes.
MAX_CLEARANCE_FRACTION = 0.42


class RadialLayout(NamedTuple):
    """The position and size of each visible node in the unit disc, and the branches between."""

    positions: dict[int, np.ndarray]
    sizes: dict[int, float]
    tips: list[int]
    #: Each branch is a segment (2, 2) from the node in `branch_parents` to one of its children.
    branches: list[np.ndarray]
    branch_parents: list[int]


def compute_radial_layout(tree: xr.Dataset, root: int, max_tips: int) -> RadialLayout:
    """Lay out the subtree under `root`, collapsed to at most `max_tips` tips."""
    children = tree["pair"].values
    tips, forks = engine.prune_tree(tree, max_tips, root)
    tip_spacing = 2 * np.pi / len(tips)
    angles = {tip: np.pi / 2 + (index + 0.5) * tip_spacing for index, tip in enumerate(tips)}
    heights = dict.fromkeys(tips, 0)
    for node in forks:
        angles[node] = sum(angles[child] for child in children[node]) / 2
        heights[node] = 1 + max(heights[child] for child in children[node])

    ring_count = max(heights[root], 2)
    ring_radii = OUTER_RING_RADIUS * np.linspace(1, 0, ring_count) ** RING_RADIUS_EXPONENT
    radius_by_height = [1, *ring_radii]
    radius_by_height[heights[root]] = 0
    positions = {
        node: radius_by_height[heights[node]] * np.array([np.cos(angle), np.sin(angle)])
        for node, angle in angles.items()
    }
    tip_size = min(MAX_NODE_SIZE, TIP_SIZE_FRACTION * tip_spacing)
    fork_size = min(tip_size, RING_SIZE_FRACTION / ring_count)
    sizes = dict.fromkeys(tips, tip_size) | dict.fromkeys(forks, fork_size)

    edges = [(parent, child) for parent in reversed(forks) for child in children[parent]]
    branches = [
        _make_branch(positions[parent], positions[child], sizes[parent], sizes[child])
        for parent, child in edges
    ]
    return RadialLayout(positions, sizes, tips, branches, [parent for parent, _ in edges])


def _make_branch(
    start: np.ndarray, end: np.ndarray, start_size: float, end_size: float
) -> np.ndarray:
    """Return the segment between two nodes, shortened so that it does not touch their shapes."""
    direction = end - start
    clearances = BRANCH_CLEARANCE * np.array([start_size, end_size]) / np.linalg.norm(direction)
    start_clearance, end_clearance = clearances.clip(max=MAX_CLEARANCE_FRACTION)
    return np.array([start + start_clearance * direction, end - end_clearance * direction])
