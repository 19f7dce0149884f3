"""Reading masks and TPS files, beside Pillow with scikit-image, and beside ktch."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import engine
from benchmarks.tables import Row
from benchmarks.timing import measure_time
from benchmarks.topic import Settings, Topic
from engine.core.typing import FloatArray

#: Width and height of a mask, in pixels.
MASK_SIZE = 512
#: Masks on which the two readers' contours are compared.
VERIFIED_MASK_COUNT = 20
#: The `SCALE=` of each TPS record.
TPS_SCALE = 0.5
REPEAT_COUNT = 3


def compare_mask_readers(settings: Settings) -> Iterator[Row]:
    """Compare `read_outlines` with Pillow and `find_contours`, which must give the same points."""
    for mask_count in settings.select_size((100, 1000), (3,)):
        with tempfile.TemporaryDirectory() as directory:
            paths = _write_masks(Path(directory), mask_count)
            _verify_contours(paths[:VERIFIED_MASK_COUNT])
            yield {
                "Masks": mask_count,
                **_compare_times(
                    partial(engine.read_outlines, directory), partial(_find_peer_contours, paths)
                ),
            }


def compare_tps_readers(settings: Settings) -> Iterator[Row]:
    """Compare `read_landmarks` with ktch's `read_tps`."""
    from ktch.io import read_tps

    sizes = settings.select_size(((1000, 20), (10_000, 20), (10_000, 100)), ((10, 5),))
    for specimen_count, landmark_count in sizes:
        rng = np.random.default_rng(0)
        points = rng.uniform(0, 2000, (specimen_count, landmark_count, 2)).round(5)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "wings.tps")
            _write_tps(path, points)
            np.testing.assert_array_equal(engine.read_landmarks(path)["points"], TPS_SCALE * points)
            yield {
                "Specimens": specimen_count,
                "Landmarks": landmark_count,
                **_compare_times(partial(engine.read_landmarks, path), partial(read_tps, path)),
            }


def _compare_times(read: Callable[[], object], read_with_peer: Callable[[], object]) -> Row:
    """Return the peer's time, and its ratio to the engine's in wall time and in CPU time."""
    timing = measure_time(read, min_repeats=REPEAT_COUNT)
    peer_timing = measure_time(read_with_peer, min_repeats=REPEAT_COUNT)
    return {
        "Peer (s)": peer_timing.seconds,
        "Time ratio": peer_timing.seconds / timing.seconds,
        "CPU time ratio": peer_timing.cpu_seconds / timing.cpu_seconds,
    }


def _write_masks(directory: Path, mask_count: int) -> list[Path]:
    """Write 8-bit PNG masks of one smooth region each, and return their paths in order."""
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    harmonics = np.arange(2, 7)[:, None]
    paths = [directory / f"mask_{index:04}.png" for index in range(mask_count)]
    for path in paths:
        amplitudes = rng.normal(0, 0.05, len(harmonics))
        phases = rng.uniform(0, 2 * np.pi, harmonics.shape)
        radii = 0.3 * (1 + amplitudes @ np.cos(harmonics * angles + phases))
        vertices = MASK_SIZE * (0.5 + radii[:, None] * circle)
        image = Image.new("L", (MASK_SIZE, MASK_SIZE))
        ImageDraw.Draw(image).polygon(vertices.ravel().tolist(), fill=255)
        image.save(path)
    return paths


def _find_peer_contours(paths: Sequence[Path]) -> list[FloatArray]:
    """Return the longest contour of each mask, as (row, column)."""
    from skimage.measure import find_contours

    return [max(find_contours(np.asarray(Image.open(path)), 127.5), key=len) for path in paths]


def _verify_contours(paths: Sequence[Path]) -> None:
    """Raise AssertionError unless both readers find the same points in each mask."""
    outlines = engine.read_outlines(paths)
    contours = _find_peer_contours(paths)
    for specimen, contour in zip(outlines["specimen"].values, contours, strict=True):
        actual = np.unique(engine.get_outline(outlines, specimen), axis=0)
        np.testing.assert_array_equal(actual, np.unique(contour[:, ::-1], axis=0))


def _write_tps(path: Path, points: FloatArray) -> None:
    """Write `points` (specimen, landmark, 2) in tpsDig's layout."""
    with path.open("w") as file:
        for index, specimen_points in enumerate(points.tolist()):
            file.write(f"LM={len(specimen_points)}\n")
            file.writelines(f"{x:.5f} {y:.5f}\n" for x, y in specimen_points)
            file.write(f"IMAGE=wing_{index}.jpg\nID={index}\nSCALE={TPS_SCALE}\n")


TOPIC = Topic(
    tables={"masks": compare_mask_readers, "tps": compare_tps_readers},
    distributions=("pillow", "scikit-image", "ktch"),
)
