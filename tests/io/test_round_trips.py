"""What an export keeps, and where its points lie in the tool that owns the format."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import roifile
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import engine
from engine.core.errors import InputWarning
from engine.io.writing import write_landmarks
from tests.support.shapes import (
    WING,
    WING_NAMES,
    assert_points,
    format_rows,
    get_values,
    make_disc,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WRITERS = [
    ("a.tps", "long"),
    ("a.nts", "long"),
    ("a.zip", "long"),
    ("a.csv", "long"),
    ("a.csv", "wide"),
]
LABELS = [
    "tip",
    "1",
    "12",
    "3",
    "x",
    "y",
    "p_0",
    "p_1",
    "q_0",
    "Öl",
    "=A1",
    "a,b",
    "a (mm)",
    "NA",
    "b_x",
]
IDS = ["w1", "a b", "é", "=1+1", "ID=7", "x;y", "a/b", "007"]


@st.composite
def draw_landmarks(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    count = draw(st.integers(2, 7))
    ids = draw(st.lists(st.sampled_from(IDS), min_size=1, max_size=5, unique=True))
    points = rng.uniform(-50, 500, (count, 2)) + rng.normal(0, 3, (len(ids), count, 2))
    points[rng.random(points.shape[:2]) < 0.1] = draw(st.sampled_from([0, -1]))
    points[:, 1:][rng.random((len(ids), count - 1)) < 0.25] = np.nan
    parts = draw(st.none() | st.lists(st.sampled_from("pq"), min_size=count, max_size=count))
    labels = st.lists(st.sampled_from(LABELS), min_size=count, max_size=count, unique=True)
    landmarks = engine.as_landmarks(
        points,
        ids,
        rng.choice(["wild", "mut=1", "Müller"], len(ids)),
        parts,
        np.isfinite(points[..., 0]) | (rng.random(points.shape[:2]) < 0.5),
        labels=draw(st.none() | labels),
        kind=draw(st.sampled_from(["points", "open", "closed"])),
        units=draw(st.sampled_from(["", "mm", "µm", "pixels"])),
        y_axis=draw(st.sampled_from(["up", "down"])),
    )
    masses = np.r_[1.5, np.nan, rng.random(3)][: len(ids)]
    return landmarks.assign_coords(mass=("specimen", masses), age=("specimen", np.arange(len(ids))))


@pytest.mark.parametrize(("name", "layout"), WRITERS)
@settings(max_examples=60)
@given(landmarks=draw_landmarks())
def test_write_then_read_preserves_landmarks(tmp_path_factory, name, layout, landmarks):
    path = tmp_path_factory.mktemp("export") / name
    write_landmarks(landmarks, path, layout=layout)
    actual = engine.read(path)
    if layout == "wide":
        actual = actual.drop_vars(["landmark_part", "landmark_kind"])
        landmarks = landmarks.drop_vars(["landmark_part", "landmark_kind"])
    xr.testing.assert_allclose(actual, landmarks, rtol=1e-7 if name == "a.zip" else 0, atol=0)
    assert actual.attrs == landmarks.attrs


def parse_tps(path):
    """Return the points and the keys of a TPS file, as a tool that ignores comments sees them."""
    lines = path.read_text().splitlines()
    keys = [line.split("=", 1) for line in lines if "=" in line and not line.startswith("COMMENT")]
    return np.loadtxt([line for line in lines if "=" not in line]), keys


def write_labelme(write_input, **fields):
    shapes = [
        {"label": name, "points": [xy], "shape_type": "point"}
        for name, xy in zip(WING_NAMES, WING.tolist(), strict=True)
    ]
    return write_input("w.json", json.dumps({"shapes": shapes, "imagePath": "w.png", **fields}))


@pytest.mark.parametrize("has_image", [True, False])
def test_write_tps_counts_pixels_from_image_bottom(write_input, tmp_path, has_image):
    if has_image:
        write_input("w.png", np.zeros((90, 120), np.uint8))
    path = write_labelme(
        write_input, **({} if has_image else {"imageWidth": 120, "imageHeight": 90})
    )
    landmarks = engine.read(path, spacing=0.1, units="mm")
    write_landmarks(landmarks, tmp_path / "a.tps")
    points, keys = parse_tps(tmp_path / "a.tps")
    assert points.tolist() == (WING * (1, -1) + (0, 90)).tolist()
    assert keys == [["LM", "5"], ["IMAGE", "w.png"], ["ID", "w"], ["SCALE", "0.1"]]
    actual = engine.read(tmp_path / "a.tps")
    xr.testing.assert_identical(
        *(item.drop_vars("image_placement") for item in (actual, landmarks))
    )
    if has_image:
        assert engine.read_image(actual, "w")[1:] == engine.read_image(landmarks, "w")[1:]


def test_write_tps_unknown_image_height_warns(write_input, tmp_path):
    with pytest.warns(InputWarning, match="'w' have the right shape, but will not lie on"):
        write_landmarks(engine.read(write_labelme(write_input)), tmp_path / "a.tps")
    assert parse_tps(tmp_path / "a.tps")[0].tolist() == (WING * (1, -1)).tolist()


def test_write_nts_and_tpsdig_have_y_up(tmp_path):
    points = make_wings(2)
    points[1, 0] = np.nan
    landmarks = engine.as_landmarks(points, y_axis="down")
    write_landmarks(landmarks, tmp_path / "a.nts")
    first_row = (tmp_path / "a.nts").read_text().splitlines()[-2]
    assert (
        np.array(first_row.split(), dtype=float).tolist() == (points[0] * (1, -1)).ravel().tolist()
    )
    write_landmarks(landmarks, tmp_path / "a.tps", missing=-1)
    written = parse_tps(tmp_path / "a.tps")[0]
    assert written[5].tolist() == [-1, -1] and written[:5].min() > 0
    assert np.diff(written[:5], axis=0).tolist() == np.diff(points[0] * (1, -1), axis=0).tolist()
    assert_points(engine.read(tmp_path / "a.tps"), points)


def test_write_tps_non_square_pixels_keep_shape(write_input, tmp_path):
    write_input("w.png", np.zeros((90, 120), np.uint8))
    landmarks = engine.read(write_labelme(write_input), spacing=(2, 3))
    with pytest.warns(InputWarning, match="not square"):
        write_landmarks(landmarks, tmp_path / "a.tps")
    points, keys = parse_tps(tmp_path / "a.tps")
    assert (points * float(keys[-1][1])).tolist() == (WING * (2, -3) + (0, 270)).tolist()
    assert_points(engine.read(tmp_path / "a.tps"), [WING * (2, 3)])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_write_roi_points_lie_on_stored_pixels(write_input, tmp_path, orientation):
    pixels = np.zeros((30, 40), dtype=np.uint8)
    pixels[5, 12] = 255
    exif = Image.Exif()
    exif[274] = orientation
    write_input("a.png", pixels, exif=exif)
    path = write_input("a.tps", "LM=1\n1 1\nIMAGE=a.png\n")
    displayed = engine.read_image(engine.read(path), "a").rgba[..., 0]
    ((row, column),) = np.argwhere(displayed)
    path = write_input(
        "a.tps", f"LM=1\n{column + 0.5} {len(displayed) - row - 0.5}\nIMAGE=a.png\nSCALE=0.25\n"
    )
    landmarks = engine.read(path)
    write_landmarks(landmarks, tmp_path / "a.roi")
    assert roifile.roiread(tmp_path / "a.roi").coordinates().tolist() == [[12, 5]]
    actual = engine.read(tmp_path / "a.roi")
    xr.testing.assert_identical(
        *(item.drop_vars("image_placement") for item in (actual, landmarks))
    )


def test_write_roi_of_mask_landmarks_lies_on_mask(write_input, tmp_path):
    for radius in (16, 18, 20):
        write_input(f"masks/r{radius}.png", make_disc(radius))
    study = engine.build(engine.read(tmp_path / "masks", spacing=0.5), 12, "equal-spacing")
    write_landmarks(study, tmp_path / "a.zip")
    points = roifile.roiread(tmp_path / "a.zip")[2].coordinates()
    np.testing.assert_allclose(np.hypot(*(points - (40.3, 30.6)).T), 20, atol=0.6)


@pytest.mark.parametrize(
    ("stated", "exported"),
    [
        ("photos\\w{}.JPG", "photos\\w{}.JPG"),
        ("C:\\Users\\ana\\w{}.jpg", "w{}.jpg"),
        ("../../home/ana/w{}.jpg", "w{}.jpg"),
    ],
)
def test_write_then_read_keeps_name_of_missing_image(write_input, tmp_path, stated, exported):
    text = "".join(
        f"LM=5\n{format_rows(wing, ' ')}IMAGE={stated.format(index)}\nID={index}\nSCALE=0.013\n"
        for index, wing in enumerate(make_wings())
    )
    engine.save(engine.build(engine.read(write_input("in.tps", text))), tmp_path / "s.nc")
    study = engine.rebuild(engine.load(tmp_path / "s.nc"))
    write_landmarks(study, tmp_path / "out.tps")
    points, keys = parse_tps(tmp_path / "out.tps")
    assert [value for key, value in keys if key == "IMAGE"] == [
        exported.format(number) for number in range(4)
    ]
    assert points.tolist() == make_wings().reshape(-1, 2).tolist()
    assert "ana" not in "".join(get_values(study["landmarks"], "image_placement"))


def test_write_landmarks_omits_absolute_paths(write_input, tmp_path):
    for radius in (16, 18, 20):
        write_input(f"masks/r{radius}.png", make_disc(radius))
    outlines = engine.read(tmp_path / "masks")
    paths = outlines["image"].values
    outlines = outlines.assign_coords(photo=("specimen", paths), specimen=paths)
    study = engine.build(outlines, 12, "equal-spacing")
    written = engine.write_results(study, tmp_path / "out")
    for name, layout in WRITERS:
        write_landmarks(study, path := tmp_path / f"{layout}-{name}", layout=layout)
        written.append(path)
    engine.write_csv(study["model"]["scores"], tmp_path / "scores.csv")
    for path in [*written, tmp_path / "scores.csv"]:
        content = path.read_bytes()
        if path.suffix == ".zip":
            content = b"".join(map(zipfile.ZipFile(path).read, zipfile.ZipFile(path).namelist()))
        assert tmp_path.name.encode() not in content.replace(b"\0", b"")
    assert get_values(engine.read(tmp_path / "long-a.tps"), "photo") == [
        "r16.png",
        "r18.png",
        "r20.png",
    ]


def test_read_version_1_comment_leaves_coordinates_unconverted(write_input):
    comment = 'pdmwidgets {"labels":{"0":"tip"},"units":"mm","y_axis":"down"}'
    roi = roifile.ImagejRoi.frompoints(WING, name="a")
    roi.roitype = roifile.ROI_TYPE.POINT
    roi.properties = {"comment": comment.replace("{", '{"version":1,', 1)}
    for name, content in (
        ("a.tps", f"LM=5\n{format_rows(WING, ' ')}ID=a\nCOMMENT={comment}\n"),
        ("a.nts", f'" {comment}\n1 1L 10 0 DIM=2\na\n{format_rows(WING, " ")}'),
        ("a.roi", roi.tobytes()),
    ):
        landmarks = engine.read(write_input(name, content))
        assert_points(landmarks, [WING])
        assert (get_values(landmarks, "landmark")[0], landmarks.attrs) == (
            "tip",
            {"units": "mm", "y_axis": "down"},
        )


def test_read_export_edited_in_tpsdig_keeps_edits(write_input, tmp_path):
    write_input("w.png", np.zeros((90, 120), np.uint8))
    write_landmarks(
        engine.read(write_labelme(write_input), spacing=0.1, units="mm"), tmp_path / "a.tps"
    )
    text = (tmp_path / "a.tps").read_text()
    rescaled = engine.read(write_input("b.tps", text.replace("SCALE=0.1", "SCALE=2")))
    assert_points(rescaled, [2 * WING])
    assert rescaled.attrs["units"] == "scaled units"
    plain = text[: text.index("COMMENT")].replace("ID=w", "ID=new")
    with pytest.warns(InputWarning, match="no names"):
        extended = engine.read(write_input("c.tps", text + plain), spacing=1)
    assert_points(extended, [WING * (1, -1) + (0, 90)] * 2)


@pytest.fixture(scope="module")
def study():
    landmarks = engine.as_landmarks(
        make_wings(8), list("abcdefgh"), list("pq") * 4, labels=WING_NAMES, y_axis="down"
    )
    return engine.build(landmarks.assign_coords(age=("specimen", np.arange(8.0))), mirror=False)


SHAPES = {
    "landmarks": lambda study: study["landmarks"],
    "one specimen": lambda study: study["landmarks"].to_dataset().isel(specimen=0),
    "aligned": lambda study: study["model"]["aligned"].assign_attrs(y_axis="down"),
    "mean shape": lambda study: study["model"]["mean_shape"].assign_attrs(y_axis="down"),
    "group means": engine.group_means,
    "projected": lambda study: engine.project(study, study["landmarks"]),
    "reconstructed": lambda study: engine.reconstruct(study, study["model"]["scores"]),
    "sampled": lambda study: engine.sample_shapes(study, 3),
    "imputed": engine.impute,
    "adjusted": lambda study: engine.regress_shape(study, "age")["adjusted"],
}


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("name", ["a.tps", "a.nts", "a.zip", "a.csv", "write_csv", "read"])
def test_write_landmarks_accepts_every_shape_result(tmp_path, study, shapes, name):
    data = SHAPES[shapes](study)
    source = data if name == "read" else tmp_path / name.replace("write_csv", "b.csv")
    if name == "write_csv":
        engine.write_csv(data, source)
    elif name != "read":
        write_landmarks(data, source)
    actual = engine.read_landmarks(source)
    points = data if isinstance(data, xr.DataArray) else data["points"]
    assert_points(actual, points.values.reshape(-1, 5, 2), atol=1e-6)
    assert get_values(actual, "landmark") == WING_NAMES
    if "group" in points.coords:
        assert get_values(actual, "group") == points["group"].values.ravel().tolist()
    if "specimen" in points.coords:
        assert get_values(actual) == points["specimen"].values.ravel().tolist()
    assert actual.attrs["y_axis"] == "down"


def test_write_array_without_y_axis_warns(tmp_path, study):
    with pytest.warns(InputWarning, match="no attribute y_axis"):
        write_landmarks(study["model"]["aligned"].drop_attrs(), tmp_path / "a.tps")


def test_write_csv_and_add_covariates_accept_scores(tmp_path, study):
    scores = study["model"]["scores"]
    engine.write_csv(scores, tmp_path / "s.csv")
    table = pd.read_csv(tmp_path / "s.csv")
    assert (table["specimen"].tolist(), table["group"].tolist()) == (
        get_values(scores),
        list("pq") * 4,
    )
    shapes = engine.as_landmarks(make_wings(8), list("hgfedcba"))
    for source in (scores, tmp_path / "s.csv", engine.result_tables(study)["scores"]):
        np.testing.assert_array_equal(
            engine.add_covariates(shapes, source)["mode_1"], scores[::-1, 0]
        )
    sexes = pd.DataFrame({"id": list("hgfedcba"), "sex": list("ffffmmmm")})
    for data in (scores, engine.score_table(study)):
        assert list(engine.add_covariates(data, sexes)["sex"].values) == list("mmmmffff")


def test_write_csv_accepts_statistics(tmp_path, study):
    anova = engine.procrustes_anova(study)
    engine.write_csv(anova, tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["df"].tolist() == get_values(anova, "df")
    habitats = pd.DataFrame({"name": ["q", "p"], "habitat": ["sea", "lake"]})
    assert get_values(engine.add_covariates(engine.group_means(study), habitats), "habitat") == [
        "lake",
        "sea",
    ]
