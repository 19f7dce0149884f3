"""The kernel behind `find_crossings`. Load it with `load_kernels`."""

import numba
import numpy as np

from engine.core import BoolArray, FloatArray, IntArray

#: Consecutive segments that share one bounding box.
BLOCK_SIZE = 8
#: A point within this fraction of a segment's length from its line is on that line.
COLLINEARITY_TOLERANCE = 1e-9


@numba.njit(cache=True, nogil=True, inline="always")
def _separates_ends(ends: FloatArray, segment: int, other: int) -> bool:
    """Return whether the ends of `other` are on opposite sides of the line through `segment`."""
    x = ends[segment, 0]
    y = ends[segment, 1]
    step_x = ends[segment, 2] - x
    step_y = ends[segment, 3] - y
    start_side = step_x * (ends[other, 1] - y) - step_y * (ends[other, 0] - x)
    end_side = step_x * (ends[other, 3] - y) - step_y * (ends[other, 2] - x)
    tolerance = COLLINEARITY_TOLERANCE * (step_x**2 + step_y**2)
    return start_side * end_side < 0 and min(abs(start_side), abs(end_side)) > tolerance


@numba.njit(cache=True, nogil=True, inline="always")
def _boxes_overlap(boxes: FloatArray, first: int, second: int) -> bool:
    """Compare two rows of `boxes`, each of which is (min x, min y, max x, max y)."""
    return (
        (boxes[first, 0] <= boxes[second, 2])
        & (boxes[second, 0] <= boxes[first, 2])
        & (boxes[first, 1] <= boxes[second, 3])
        & (boxes[second, 1] <= boxes[first, 3])
    )


@numba.njit("(f8[:, :, ::1], i8[:, :], b1[:, :, ::1])", cache=True, nogil=True)
def mark_crossings(points: FloatArray, segments: IntArray, crossings: BoolArray) -> None:
    """Set `crossings` (shape, path, path). A row of `segments` is (start, end, path index)."""
    count = len(segments)
    block_count = (count + BLOCK_SIZE - 1) // BLOCK_SIZE
    ends = np.empty((count, 4))
    # The box of each segment, and then that of each block.
    boxes = np.empty((count + block_count, 4))
    for shape in range(len(points)):
        boxes[count:, :2] = np.inf
        boxes[count:, 2:] = -np.inf
        for segment in range(count):
            row = count + segment // BLOCK_SIZE
            for axis in range(2):
                start = points[shape, segments[segment, 0], axis]
                end = points[shape, segments[segment, 1], axis]
                ends[segment, axis] = start
                ends[segment, axis + 2] = end
                is_missing = np.isnan(start + end)
                boxes[segment, axis] = np.inf if is_missing else min(start, end)
                boxes[segment, axis + 2] = -np.inf if is_missing else max(start, end)
                boxes[row, axis] = min(boxes[row, axis], boxes[segment, axis])
                boxes[row, axis + 2] = max(boxes[row, axis + 2], boxes[segment, axis + 2])
        for block in range(block_count):
            for other_block in range(block, block_count):
                if not _boxes_overlap(boxes, count + block, count + other_block):
                    continue
                other_stop = min((other_block + 1) * BLOCK_SIZE, count)
                for segment in range(block * BLOCK_SIZE, min((block + 1) * BLOCK_SIZE, count)):
                    if not _boxes_overlap(boxes, segment, count + other_block):
                        continue
                    for other in range(max(other_block * BLOCK_SIZE, segment + 1), other_stop):
                        if (
                            _boxes_overlap(boxes, segment, other)
                            and _separates_ends(ends, segment, other)
                            and _separates_ends(ends, other, segment)
                        ):
                            crossings[shape, segments[segment, 2], segments[other, 2]] = True
                            crossings[shape, segments[other, 2], segments[segment, 2]] = True
