"""The time to read and write landmarks in each file format."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

import engine
from benchmarks.tables import Row
from benchmarks.timing import measure_time
from benchmarks.topic import Settings
from engine.core.typing import FloatArray
from engine.geometry.transforms import flatten_points

LANDMARK_COUNT = 64
#: The file name and the table layout of each format that the engine writes.
OUTPUT_FORMATS: dict[str, tuple[str, Literal["long", "wide"]]] = {
    "TPS": ("shapes.tps", "long"),
    "NTS": ("shapes.nts", "long"),
    "Long CSV": ("long.csv", "long"),
    "Wide CSV": ("wide.csv", "wide"),
    "ImageJ ROI": ("shapes.zip", "long"),
}


def measure_formats(settings: Settings) -> list[Row]:
    """Time `write_landmarks` and the readers in each format, for two sizes of file."""
    rows: dict[str, dict[str, object]] = {}
    for specimen_count in settings.select_size((400, 4000), (4,)):
        points = np.random.default_rng(0).uniform(0, 2000, (specimen_count, LANDMARK_COUNT, 2))
        with tempfile.TemporaryDirectory() as directory:
            for name, operation, seconds in _time_formats(points.round(5), Path(directory)):
                row = rows.setdefault(name, {"Format": name})
                row[f"{operation} {specimen_count:,} (s)"] = seconds
    return list(rows.values())


def _time_formats(points: FloatArray, directory: Path) -> Iterator[tuple[str, str, float]]:
    """Yield the format, the operation and the seconds of each write and read."""
    landmarks = engine.as_landmarks(points)
    for name, (file_name, layout) in OUTPUT_FORMATS.items():
        path = directory / file_name
        write = partial(engine.write_landmarks, landmarks, path, layout=layout)
        yield name, "Write", measure_time(write).seconds
        yield name, "Read", measure_time(partial(engine.read_landmarks, path)).seconds
    for name, (file_name, format_text) in INPUT_FORMATS.items():
        path = directory / file_name
        path.write_text(format_text(points))
        yield name, "Read", measure_time(partial(engine.read, path)).seconds


def _format_deeplabcut(points: FloatArray) -> str:
    """Return `points` as DeepLabCut's CSV, which has three header rows."""
    body_parts = [f"part{index}" for index in range(points.shape[1])]
    columns = pd.MultiIndex.from_product(
        [["scorer"], body_parts, ["x", "y"]], names=["scorer", "bodyparts", "coords"]
    )
    return pd.DataFrame(flatten_points(points), columns=columns).to_csv()


def _format_point_rows(header: str, row_template: str, points: FloatArray) -> str:
    """Return a table with one row for each point."""
    rows = (
        row_template.format(specimen=specimen, point=point, x=x, y=y)
        for specimen, specimen_points in enumerate(points.tolist())
        for point, (x, y) in enumerate(specimen_points)
    )
    return "\n".join([header, *rows])


def _format_cellpose(points: FloatArray) -> str:
    """Return `points` as Cellpose's outlines, one to a line."""
    return "\n".join(",".join(map(str, row)) for row in flatten_points(points).astype(int))


def _format_chain_codes(points: FloatArray) -> str:
    """Return SHAPE's chain code of a square for each specimen, with one step for each point."""
    codes = " ".join(np.repeat(list("0642"), points.shape[1] // 4))
    return "".join(f"s{index} 9 9 0.01 289 {codes} -1\n" for index in range(len(points)))


#: The file name and the content of each format that the engine only reads.
INPUT_FORMATS: dict[str, tuple[str, Callable[[FloatArray], str]]] = {
    "DeepLabCut": ("deeplabcut.csv", _format_deeplabcut),
    "napari": (
        "napari.csv",
        partial(
            _format_point_rows,
            "index,shape-type,vertex-index,axis-0,axis-1",
            "{specimen},polygon,{point},{y},{x}",
        ),
    ),
    "ImageJ Results": (
        "results.csv",
        partial(_format_point_rows, " ,Area,Mean,X,Y,Slice", "{point},0,9,{x},{y},{specimen}"),
    ),
    "Cellpose": ("image_cp_outlines.txt", _format_cellpose),
    "SHAPE": ("shapes.chc", _format_chain_codes),
}
