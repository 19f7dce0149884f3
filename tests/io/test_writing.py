"""Writing landmarks, tables and results."""

import csv
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import engine
from engine.core.errors import InputError, InputWarning
from engine.io.reading import read_landmarks
from engine.io.writing import write_landmarks
from tests.support.shapes import get_values

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

FILES = [
    ("a.tps", "long"),
    ("a.nts", "long"),
    ("a.csv", "long"),
    ("a.tsv", "wide"),
    ("a.zip", "long"),
]
IDS = [
    "=A1",
    "two\r\nlines",
    "../up",
    "a b",
    "ID=7",
    "LM=3",
    "é%20",
    "'+1",
    "NA",
    "x;=1",
    '"q"',
    "#1",
    "A B",
]


def make_landmarks(shift=0.0, **options):
    points = np.random.default_rng(0).uniform(0, 9, (len(IDS), 6, 2)) + shift
    points[0, 1] = points[1, 4:] = np.nan
    points[2, 0] = 1e-7, 3e20
    return engine.as_landmarks(points, IDS, **options)


@pytest.mark.parametrize("shift", [0, -5])
@pytest.mark.parametrize(("name", "layout"), FILES)
def test_write_landmarks_preserves_values_ids_and_missing_points(tmp_path, name, layout, shift):
    landmarks = make_landmarks(shift, parts=["wall"] * 4 + ["spot"] * 2, units="mm", y_axis="down")
    write_landmarks(landmarks, tmp_path / name, layout=layout)
    xr.testing.assert_allclose(
        restored := engine.read(tmp_path / name), landmarks, rtol=1e-7 * (name == "a.zip"), atol=0
    )
    assert restored.attrs == landmarks.attrs
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["a.tps", "a.nts", "a.csv", "a.zip"])
def test_write_landmarks_preserves_kinds_labels_and_absent_points(tmp_path, name):
    present = np.ones((len(IDS), 6), dtype=bool)
    present[0, 1] = False
    parts = ["wall"] * 4 + ["spot"] * 2
    kind = {"wall": "closed"}
    landmarks = make_landmarks(parts=parts, kind=kind, present=present, labels=list("abcdef"))
    write_landmarks(landmarks, tmp_path / name)
    xr.testing.assert_allclose(read_landmarks(tmp_path / name), landmarks)


@pytest.mark.parametrize(("name", "layout"), FILES)
def test_write_landmarks_preserves_real_point_at_minus_one(tmp_path, name, layout):
    landmarks = engine.as_landmarks([[(-1, -1), (1, 0), (9999, 1)], [(0, 0), (np.nan, 0), (2, 2)]])
    write_landmarks(landmarks, tmp_path / name, layout=layout)
    xr.testing.assert_identical(read_landmarks(tmp_path / name), landmarks)


def test_write_tps_is_readable_by_ktch(tmp_path):
    read_tps = pytest.importorskip("ktch.io").read_tps
    landmarks = make_landmarks(-5, y_axis="down")
    write_landmarks(landmarks, tmp_path / "a.tps")
    actual = read_tps(tmp_path / "a.tps")
    np.testing.assert_array_equal(
        [item.landmarks for item in actual], landmarks["points"] * [1, -1]
    )
    assert actual[3].specimen_name == "a b"


def test_write_tps_missing_option_writes_minus_one(tmp_path):
    write_landmarks(make_landmarks(), tmp_path / "a.tps", missing=-1)
    assert "\n-1.0 -1.0\n" in (tmp_path / "a.tps").read_text()
    xr.testing.assert_equal(read_landmarks(tmp_path / "a.tps"), make_landmarks())
    with pytest.raises(InputError, match="negative"):
        write_landmarks(make_landmarks(-5), tmp_path / "a.tps", missing=-1)


def test_write_roi_set_escapes_path_separators(tmp_path):
    write_landmarks(make_landmarks(), tmp_path / "a.zip")
    members = zipfile.ZipFile(tmp_path / "a.zip").namelist()
    assert len({name.lower() for name in members}) == len(IDS)
    assert not any(set(name) & set("/\\\r\n") or name.startswith(".") for name in members)


def test_write_csv_escapes_formulas(tmp_path):
    table = pd.DataFrame({"=h": ["=A1", "@x", " -2+3", "\t=1"], "n": [-1.5, np.nan, 2, 3]})
    engine.write_csv(table.set_axis(["+a", "b", "c", "d"]), tmp_path / "a.csv")
    with open(tmp_path / "a.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[:3] == [["index", "'=h", "n"], ["'+a", "'=A1", "-1.5"], ["b", "'@x", ""]]
    assert [row[1] for row in rows[3:]] == ["' -2+3", "'\t=1"]


def test_write_landmarks_unknown_suffix_leaves_file_unchanged(write_input):
    with pytest.raises(InputError, match=r"\.tps"):
        write_landmarks(make_landmarks(), path := write_input("a.doc", "mine"))
    assert path.read_text() == "mine"


def test_write_landmarks_mirrored_specimens_warn_or_are_reflected(tmp_path):
    landmarks = engine.as_landmarks(np.ones((2, 3, 2))).assign(mirrored=("specimen", [False, True]))
    with pytest.warns(InputWarning, match="reflect=True"):
        write_landmarks(landmarks, tmp_path / "a.tps")
    write_landmarks(landmarks, tmp_path / "a.tps", reflect=True)
    assert read_landmarks(tmp_path / "a.tps")["points"][:, 0].values.tolist() == [[1, 1], [-1, 1]]


def test_sliders_lists_neighbours_on_curves(tmp_path):
    kind = {"c": "closed", "o": "open"}
    landmarks = engine.as_landmarks(np.ones((1, 7, 2)), parts=list("pcccooo"), kind=kind)
    engine.write_sliders(landmarks, tmp_path / "s.csv")
    assert (tmp_path / "s.csv").read_text() == "before,slide,after\n4,2,3\n2,3,4\n3,4,2\n5,6,7\n"


def test_write_results_writes_all_tables_of_study(tmp_path):
    points = (
        np.random.default_rng(0).normal(size=(9, 6, 2)) * 0.1
        + np.arange(12).reshape(6, 2) ** 2 / 30
    )
    landmarks = engine.as_landmarks(points, groups=list("aaabbbccc"))
    study = engine.set_excluded(engine.build(landmarks, variance=0.5, mirror=False), 8)
    engine.write_results(study, output_directory := tmp_path / "out")
    model = study["model"]
    scores = pd.read_csv(output_directory / "scores.csv").filter(like="mode_")
    assert model.sizes["mode"] < scores.shape[1] == 7
    np.testing.assert_allclose(
        scores.var(), pd.read_csv(output_directory / "variance.csv")["variance"]
    )
    np.testing.assert_allclose(scores["mode_1"], model["scores"][:, 0])
    sizes = np.linalg.norm(points - points.mean(axis=1, keepdims=True), axis=(1, 2))
    np.testing.assert_allclose(
        pd.read_csv(output_directory / "centroid_sizes.csv")["centroid_size"], sizes[:8]
    )
    aligned = read_landmarks(output_directory / "aligned.csv")
    np.testing.assert_array_equal(aligned["points"], model["aligned"])
    assert get_values(aligned, "group") == list("aaabbbcc")
    text = (output_directory / "methods.txt").read_text()
    assert "8 specimens" in text and "1 further specimen was excluded" in text
    assert "variance=0.5" in text and "Hill" not in text
