"""Statistics of a frame's pixel values, (row, column), on which segmentation decides."""

from typing import Any

import numpy as np

from engine.core import BoolArray

#: A value fills regions when this fraction of its pixels start uniform 2 × 2 blocks. Other values
#: only blend edges.
MIN_SOLID_FRACTION = 0.25
#: The fraction of the border that a value must cover to be the background with certainty.
MIN_BACKGROUND_FRACTION = 0.75


def get_border_pixels(values: np.ndarray) -> np.ndarray:
    """Return the first and last rows and columns, end to end."""
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def find_distinct_values(values: np.ndarray) -> np.ndarray:
    """Return the sorted distinct values. Only the last pixel of each run is examined."""
    flat = values.ravel()
    run_values = flat[np.append(np.flatnonzero(flat[1:] != flat[:-1]), -1)]
    if values.dtype == np.uint8:
        return np.flatnonzero(np.bincount(run_values)).astype(np.uint8)
    return np.unique(run_values)


def find_most_common(values: np.ndarray) -> tuple[Any, float]:
    """Return the most frequent of one-dimensional `values`, and the fraction that it makes up."""
    if (values == values[0]).all():
        return values[0], 1.0
    distinct_values, counts = np.unique(values, return_counts=True)
    return distinct_values[counts.argmax()], counts.max() / len(values)


def find_uniform_blocks(values: np.ndarray) -> BoolArray:
    """Return (row - 1, column - 1): whether each pixel is the top left of four equal ones."""
    equals_right = values[:, 1:] == values[:, :-1]
    return equals_right[1:] & equals_right[:-1] & (values[1:, 1:] == values[:-1, 1:])


def find_solid_values(values: np.ndarray, distinct_values: np.ndarray) -> BoolArray:
    """Return which of `distinct_values` fill regions."""

    def count_values(pixels: np.ndarray) -> np.ndarray:
        if values.dtype == np.uint8:
            return np.bincount(pixels, minlength=256)[distinct_values]
        return np.bincount(np.searchsorted(distinct_values, pixels), minlength=len(distinct_values))

    is_uniform = find_uniform_blocks(values)
    if np.count_nonzero(is_uniform) < MIN_SOLID_FRACTION * is_uniform.size:
        return np.zeros(len(distinct_values), dtype=bool)
    uniform_counts = count_values(values[:-1, :-1][is_uniform])
    other_counts = count_values(values[:-1, :-1][~is_uniform])
    return uniform_counts * (1 - MIN_SOLID_FRACTION) > other_counts * MIN_SOLID_FRACTION
