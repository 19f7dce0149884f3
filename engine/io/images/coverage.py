"""Segmenting one object from grey levels: a mask with soft edges, or a thresholded photograph.

Both give each pixel's coverage (row, column), which is 0.5 on the edge and more on its light side.
"""

from typing import Any

import numpy as np
import scipy

from engine.core import BoolArray, FloatArray
from engine.io.images.pixel_statistics import MIN_SOLID_FRACTION, find_uniform_blocks

#: Pixels over which an edge may disturb its surroundings: the side of a JPEG block.
JPEG_BLOCK_SIZE = 8
#: How far a mask's two intensities may vary away from its edges, as a fraction of their contrast.
MAX_INTENSITY_DEVIATION = 0.02
#: The fraction of the blocks away from the edges that may exceed that.
MAX_DEVIATING_FRACTION = 0.02
#: The widest soft edge, in pixels between a quarter and three quarters of the contrast.
MAX_EDGE_WIDTH = 5
#: Pixels from which each of the two intensities is estimated, at most.
MAX_INTENSITY_SAMPLE_COUNT = 4096
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def estimate_soft_coverage(pixels: np.ndarray) -> FloatArray | None:
    """Return the coverage of an anti-aliased, blurred or JPEG mask, or None for any other image."""
    has_alpha = pixels.ndim == 3 and pixels.shape[2] == 4 and pixels[..., 3].min() < 128
    intensities = pixels[..., 3].astype(np.float32) if has_alpha else _convert_to_grey(pixels)
    is_light = intensities > (intensities.min() + intensities.max()) / 2
    if is_light.all() or not is_light.any():
        return None
    # Each intensity is taken beyond its median, since a thin object is mostly edge.
    dark = _estimate_percentile(intensities[~is_light], 20)
    light = _estimate_percentile(intensities[is_light], 80)
    coverage = (intensities - dark) / (light - dark)
    is_mask = _has_narrow_edges(intensities, coverage, is_light) and _is_uniform(coverage, is_light)
    return coverage if is_mask else None


def compute_threshold_coverage(pixels: np.ndarray, threshold: float | str) -> FloatArray:
    """Return a coverage that is 0.5 at the grey level `threshold`, or at Otsu's for "auto"."""
    grey = _convert_to_grey(pixels)
    grey_range = float(grey.max() - grey.min()) or 1.0
    is_automatic = threshold == "auto" or threshold is True
    level = _compute_otsu_threshold(grey) if is_automatic else float(threshold)
    return 0.5 + (grey - level) / (2 * grey_range)


def _convert_to_grey(pixels: np.ndarray) -> FloatArray:
    if pixels.ndim == 2:
        return np.nan_to_num(pixels.astype(np.float32))
    return pixels[..., :3] @ _LUMA_WEIGHTS


def _estimate_percentile(values: FloatArray, percent: float) -> np.floating[Any]:
    return np.percentile(values[:: 1 + len(values) // MAX_INTENSITY_SAMPLE_COUNT], percent)


def _has_narrow_edges(intensities: FloatArray, coverage: FloatArray, is_light: BoolArray) -> bool:
    """Return whether intermediate intensities only line the edges, and fill no region."""
    edge_length = np.count_nonzero(is_light[1:] != is_light[:-1])
    edge_length += np.count_nonzero(is_light[:, 1:] != is_light[:, :-1])
    is_intermediate = np.abs(coverage - 0.5) < 0.25
    solid_count = np.count_nonzero(is_intermediate[:-1, :-1] & find_uniform_blocks(intensities))
    return bool(
        np.count_nonzero(is_intermediate) <= MAX_EDGE_WIDTH * edge_length
        and solid_count <= MIN_SOLID_FRACTION * edge_length
    )


def _is_uniform(coverage: FloatArray, is_light: BoolArray) -> bool:
    """Return whether both the object and the background are constant away from the edges."""
    deviates = np.abs(coverage - is_light) > MAX_INTENSITY_DEVIATION
    if np.count_nonzero(deviates) > deviates.size / 2:
        return False
    block_deviates = _reduce_blocks(deviates)
    has_light = _reduce_blocks(is_light)
    has_dark = _reduce_blocks(~is_light)
    is_near_edge = scipy.ndimage.maximum_filter(has_light, 3) & scipy.ndimage.maximum_filter(
        has_dark, 3
    )
    return all(
        np.count_nonzero(block_deviates & blocks)
        <= MAX_DEVIATING_FRACTION * np.count_nonzero(blocks)
        for blocks in (has_light & ~is_near_edge, ~has_light & ~is_near_edge)
    )


def _reduce_blocks(flags: BoolArray) -> BoolArray:
    """Return whether any of `flags` is set in each JPEG block."""
    for axis in (0, 1):
        block_starts = np.arange(0, flags.shape[axis], JPEG_BLOCK_SIZE)
        flags = np.logical_or.reduceat(flags, block_starts, axis=axis)
    return flags


def _compute_otsu_threshold(grey: FloatArray) -> float:
    """Return the level that maximises the variance between the darker and the lighter pixels."""
    counts, bin_edges = np.histogram(grey, 256)
    dark_fractions = counts.cumsum()[:-1] / counts.sum()
    moments = (counts * np.arange(256)).cumsum() / counts.sum()
    class_weights = np.maximum(dark_fractions * (1 - dark_fractions), 1e-12)
    variances = (moments[-1] * dark_fractions - moments[:-1]) ** 2 / class_weights
    return float(bin_edges[1:-1][variances == variances.max()].mean())
