"""Files from other tools, against the values recorded with them."""

import numpy as np
import pytest

import engine
from tests.support.real_data import DATA_DIRECTORY
from tests.support.shapes import get_curve, get_values

pytestmark = [pytest.mark.realdata, pytest.mark.filterwarnings("ignore::engine.InputWarning")]
FORMATS = DATA_DIRECTORY / "formats"
MASKS = DATA_DIRECTORY / "masks"

LANDMARKS = {
    "tps/fly_wings.tps": (58, 12),
    "tps/four_curves.tps": (2, 12),
    "tps/missing_points.tps": (1, 16),
    "tps/wrong_curve_count.tps": (1, 16),
    "tps/lower_case.tps": (6, 4),
    "tps/extra_keys.tps": (1, 1),
    "tps/otoliths.TPS": (20, 11),
    "wide_table/hands.csv": (40, 56),
    "wide_table/fly_wings.csv": (58, 12),
    "wide_table/bee_wings.txt": (17, 9),
    "pts/einstein.pts": (1, 68),
    "pts/tongue.pts": (1, 19),
    "nts/mosquito_wings.nts": (127, 18),
    "nts/tto1.nts": (1, 15),
    "asf/01_01.asf": (1, 73),
}
# The points of each specimen's parts, and the first letter of each part's kind.
OUTLINES = {
    "tps/four_curves.tps": ([[12, 15, 30, 20, 30]] * 2, "poooo"),
    "tps/outlines.tps": ([[200]] * 2, "c"),
    "tps/missing_points.tps": ([[16, 30, 30, 30, 30]], "poooo"),
    "tps/wrong_curve_count.tps": ([[16, 30, 30, 30, 30]], "poooo"),
    "tps/extra_keys.tps": ([[1, 50]], "po"),
    "imagej_roi/polygon.roi": ([[11]], "c"),
    "imagej_roi/polygon-left.roi": ([[6]], "c"),
    "imagej_roi/freehand.roi": ([[230]], "c"),
    "imagej_roi/polyline.roi": ([[8]], "o"),
    "imagej_roi/subpixel_RoiSet.zip": ([[35], [72], [72], [72], [13], [72], [72]], "c"),
    "xy_text/butterfly_wing.txt": ([[84]], "c"),
    "xy_text/IM-0001-0048-icontour-manual.txt": ([[150]], "c"),
    "xy_text/contour.csv": ([[160]], "c"),
    "xy_text/main_foil.csv": ([[100]], "c"),
    "xy_text/e387.dat": ([[60]], "c"),
    "asf/01_01.asf": ([[8, 8, 8, 8, 1, 1, 11, 1, 10, 3, 3, 11]], "ccccppopcooo"),
    "svg/leaf-maple.svg": ([[25]], "c"),
    "labelme/2011_000025.json": ([[27, 11, 6]], "ccc"),
    "geojson/ZAF.geo.json": ([[81, 11]], "cc"),
}


def get_kind_initials(outlines):
    return "".join(kind[0] for kind in outlines["kind"].values)


@pytest.mark.parametrize("name", LANDMARKS)
def test_read_landmarks_gives_recorded_counts(name):
    assert engine.read_landmarks(FORMATS / name)["points"].shape == (*LANDMARKS[name], 2)


@pytest.mark.parametrize("name", OUTLINES)
def test_read_outlines_gives_recorded_counts(name):
    outlines = engine.read_outlines(FORMATS / name)
    assert (get_values(outlines, "n_points"), get_kind_initials(outlines)) == OUTLINES[name]


def test_read_tps_gives_recorded_values():
    scaled = engine.read_landmarks(FORMATS / "tps/four_curves.tps")
    assert scaled["points"][0, 0].values == pytest.approx(np.array([1404, 707]) * 0.00389)
    for name in ("missing_points", "wrong_curve_count"):
        landmarks = engine.read_landmarks(FORMATS / f"tps/{name}.tps")
        assert np.flatnonzero(landmarks["points"][0, :, 0].isnull()).tolist() == [7, 8, 13]
    assert get_values(engine.read(FORMATS / "tps/otoliths.TPS"))[0] == "1,0X_PP_04_23_070"
    assert get_values(engine.read(FORMATS / "tps/extra_keys.tps"), "Area") == [25.75]


def test_read_wide_table_pairs_columns():
    table = engine.read(FORMATS / "wide_table/fly_wings.csv")
    tps = engine.read(FORMATS / "tps/fly_wings.tps")
    np.testing.assert_array_equal(table["points"], tps["points"])
    hands = np.loadtxt(FORMATS / "wide_table/hands.csv", delimiter=",")
    points = engine.read(FORMATS / "wide_table/hands.csv")["points"]
    np.testing.assert_array_equal(points[..., 1], hands[:, 56:])
    bees = engine.read(FORMATS / "wide_table/bee_wings.txt")
    assert bees["points"].sel(specimen="Agapostemon")[0].values.tolist() == [
        0.402310659,
        0.112710205,
    ]


def test_read_roi_nts_and_pts_give_recorded_values():
    assert get_curve(engine.read(FORMATS / "imagej_roi/polygon-left.roi"))[:, 0].min() == -2
    assert get_values(engine.read(FORMATS / "nts/mosquito_wings.nts"))[0] == "AN1"
    tongue = engine.read(FORMATS / "pts/tongue.pts")
    assert tongue["points"][0, 0].values == pytest.approx([323.77, 672.85])
    counts = engine.read(FORMATS / "imagej_roi/RoiSet.zip")["n_points"].values.ravel()
    assert (len(counts), counts.sum(), counts[0], counts.min(), counts.max()) == (
        115,
        5304,
        54,
        30,
        58,
    )


def test_read_drawings_gives_recorded_kinds():
    assert get_kind_initials(engine.read(FORMATS / "svg/hand-back-left.svg")) == "c"
    assert get_kind_initials(engine.read(FORMATS / "svg/open_paths.svg")) == "oooo"
    duck = engine.read(FORMATS / "svg/duck.svg")
    assert get_values(duck, "part") == ["outline", "hole"]
    assert np.hypot(*(get_curve(duck, 0, "hole") - (8.5, 6.5)).T) == pytest.approx(1.5)
    assert get_kind_initials(engine.read(FORMATS / "labelme/primitives.json")) == "ccccopoc"


def test_read_annotations_gives_recorded_components():
    coco = engine.read(FORMATS / "coco/annotations.json")["n_points"].values
    pieces = [[41], [4, 41], [9], [27], [11], [6], [25], [19], [16], [15], [6], [3, 4, 9, 9]]
    assert [sorted(row[row > 0]) for row in coco] == pieces
    states = engine.read(FORMATS / "geojson/german_states.geo.json")
    holes = states["part"].str.contains("hole")
    assert (states.sizes["specimen"], get_values(states)[0]) == (16, "Baden-Württemberg")
    assert (states["present"][:, ~holes].sum(), states["present"][:, holes].sum()) == (39, 3)
    assert states["n_points"][0, 0] == 180


@pytest.mark.parametrize(
    ("directory", "present", "border_count"),
    [
        ("acdc_short_axis", {"label_1": 40, "label_2": 60, "label_3": 60}, 0),
        ("jsrt_heart", {"outline": 30}, 0),
        ("mpeg7_bird", {"outline": 20}, 14),
        ("mpeg7_fork", {"outline": 20}, 0),
    ],
)
def test_read_mask_directory_gives_recorded_parts(directory, present, border_count):
    outlines = engine.read(MASKS / directory)
    assert outlines["present"].sum("specimen").to_series().to_dict() == present
    assert (
        sum(map(bool, get_values(outlines, "note") if "note" in outlines else ())) == border_count
    )
