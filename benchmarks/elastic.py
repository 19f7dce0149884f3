"""Landmarks from fdasrsf's elastic matching of square-root velocity functions (SRVFs)."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from fdasrsf import curve_functions

from benchmarks.timing import measure_time
from engine.core.typing import FloatArray
from engine.geometry.polyline import Polyline
from engine.geometry.procrustes import estimate_pose
from engine.geometry.transforms import compute_centroid_size

#: fdasrsf tries every sample at this interval as the start.
START_INTERVAL = 4
PASS_COUNT = 2


def run_elastic_passes(
    polylines: Sequence[Polyline], landmark_count: int, sample_count: int
) -> Iterator[tuple[FloatArray, float]]:
    """Match to the medoid curve, then to the mean. Yield each pass's arc positions and seconds.

    `polylines` are all anticlockwise, so fdasrsf need not find their direction.
    """
    grid = np.linspace(0, 1, sample_count)
    samples = np.array([polyline.interpolate_points(grid) for polyline in polylines])
    srvfs = [curve_functions.curve_to_q(np.array(points.T), mode="C")[0] for points in samples]
    template = srvfs[_find_medoid(samples[:, :-1])]
    for _ in range(PASS_COUNT):
        timing = measure_time(partial(_match_all, template, srvfs), max_repeats=1)
        matched_srvfs, rotations, warps = map(np.array, zip(*timing.result, strict=True))
        starts = [
            _find_start(template, srvf, rotation)
            for srvf, rotation in zip(srvfs, rotations, strict=True)
        ]
        # Space the landmarks evenly on average, as the engine does.
        mean_warp = (warps - warps[:, :1]).mean(axis=0)
        parameters = np.interp(np.arange(landmark_count) / landmark_count, mean_warp, grid)
        positions = [
            np.interp(parameters, grid, warp) - start / (sample_count - 1)
            for warp, start in zip(warps, starts, strict=True)
        ]
        yield np.array(positions), timing.seconds
        template = curve_functions.project_curve(matched_srvfs.mean(axis=0))


def _match_all(template: FloatArray, srvfs: Sequence[FloatArray]) -> list[tuple[FloatArray, ...]]:
    """Return the matched SRVF, the rotation and the warp of each of `srvfs`."""
    return [
        curve_functions.find_rotation_and_seed_unique(template, srvf, closed=1) for srvf in srvfs
    ]


def _find_start(template: FloatArray, srvf: FloatArray, rotation: FloatArray) -> int:
    """Recover the start index, which fdasrsf does not return, from the rotation that it gave."""
    starts = range(0, srvf.shape[1] + 1, START_INTERVAL)
    rotations = [
        curve_functions.find_best_rotation(template, curve_functions.shift_f(srvf, start))[1]
        for start in starts
    ]
    return starts[np.abs(np.array(rotations) - rotation).sum(axis=(1, 2)).argmin()]


def _find_medoid(shapes: FloatArray) -> int:
    """Return the index of the shape nearest to the others, each at its best pose and start."""
    shapes = shapes / compute_centroid_size(shapes)[:, None, None]
    total_distances = np.zeros(len(shapes))
    for shape in shapes:
        shifted = np.array([np.roll(shape, start, axis=0) for start in range(len(shape))])
        for index, target in enumerate(shapes):
            residuals = estimate_pose(shifted, target).apply_inverse(shifted) - target
            total_distances[index] += (residuals**2).sum(axis=(1, 2)).min()
    return int(total_distances.argmin())
