"""Detecting curves that cross themselves or each other."""

from collections.abc import Sequence

import numpy as np

from engine.core import BoolArray, FloatArray, IntArray, load_kernels


def find_crossings(points: FloatArray, paths: Sequence[IntArray]) -> BoolArray:
    """Return a symmetric (shape, path, path): true where two paths cross, or one crosses itself.

    `points` is (shape, point, space), and each of `paths` lists point indices in drawing order, so
    a closed one repeats its first index. A segment with a NaN end is ignored. Segments that only
    touch or overlap do not cross, and nor do curves in more than two dimensions.
    """
    crossings = np.zeros((len(points), len(paths), len(paths)), dtype=bool)
    if points.shape[-1] != 2 or not len(paths):
        return crossings
    segments = np.concatenate(
        [
            np.column_stack([path[:-1], path[1:], np.full(len(path) - 1, path_index)])
            for path_index, path in enumerate(paths)
        ]
    )
    load_kernels("engine.geometry.crossing_kernels").mark_crossings(
        np.require(points, np.float64, ["C", "W"]), segments.astype(np.int64), crossings
    )
    return crossings
