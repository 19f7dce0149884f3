"""The top of a merge tree, for drawing."""

from __future__ import annotations

import xarray as xr


def prune_tree(
    tree: xr.Dataset, max_tips: int, root: int | None = None
) -> tuple[list[int], list[int]]:
    """Expand the largest branches of a merge tree until it has `max_tips` tips.

    Parameters
    ----------
    tree : xarray.Dataset
        A study's group ``tree``.
    max_tips : int
        The number of tips at which to stop.
    root : int, optional
        The node to start from; by default, the tree's root.

    Returns
    -------
    tips : list of int
        The nodes that are not expanded, in drawing order.
    forks : list of int
        The expanded nodes, children before their parents.

    Examples
    --------
    >>> tree = engine.merge_tree(engine.datasets.hands(6))
    >>> tips, forks = engine.prune_tree(tree, 4)
    >>> len(tips), len(forks)
    (4, 3)
    """
    children = tree["pair"].values
    leaf_counts = tree["n_leaves"].values
    tips = [len(children) - 1 if root is None else root]
    forks: list[int] = []
    while len(tips) < max_tips and leaf_counts[tips].max() > 1:
        index = int(leaf_counts[tips].argmax())
        forks.insert(0, tips[index])
        tips[index : index + 1] = children[tips[index]].tolist()
    return tips, forks
