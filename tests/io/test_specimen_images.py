"""Loading a specimen's image."""

import base64
import json

import numpy as np
import pytest
import tifffile
from PIL import Image

import engine
from engine.core.errors import InputWarning
from engine.io.reading import read_outlines
from engine.io.specimen_images import load_specimen_image, read_image
from tests.support.shapes import get_pixel, make_disc, make_heart_labels, make_photograph

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


def make_dot_image():
    pixels = np.full((30, 40), 60, dtype=np.uint8)
    pixels[5, 12] = 255
    return pixels


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tps", "LM=1\n12.5 24.5\nIMAGE=C:\\photos\\dot.png\nSCALE=0.1\n"),
        ("dot.pts", "{\n13 6\n}"),
        (
            "a.json",
            '{"imagePath":"dot.png","shapes":[{"points":[[12.5,5.5]],"shape_type":"point"}]}',
        ),
    ],
)
def test_read_image_landmark_lies_on_its_pixel(write_input, name, text):
    write_input("dot.png", make_dot_image())
    landmarks = engine.read_landmarks(write_input(name, text))
    displayed_image = read_image(landmarks, 0)
    assert (displayed_image.rgba[..., 0] == make_dot_image()).all()
    assert get_pixel(displayed_image, *landmarks["points"].values[0, 0]) == 255


def test_read_image_of_saved_study_stretches_labels(write_input, tmp_path):
    for name in "abc":
        write_input(
            f"masks/{name}.png",
            make_heart_labels() if name == "a" else np.roll(make_heart_labels(), 3, axis=0),
        )
    outlines = read_outlines(tmp_path / "masks", spacing=(2, 3), labels={3: "lv"})
    engine.save(engine.build(outlines, 16, "equal-spacing"), tmp_path / "s.nc")
    displayed_image = read_image(engine.load(tmp_path / "s.nc"), "a")
    assert displayed_image[1:] == (-1, 159, -1.5, 190.5)
    assert np.unique(displayed_image.rgba[..., 0]).tolist() == [0, 85, 170, 255]
    assert read_image(outlines.isel(specimen=0), "a", longest=40).rgba.shape == (32, 40, 4)
    (tmp_path / "masks/a.png").unlink()
    assert read_image(outlines, "a") is None


def test_read_image_pairs_by_name_and_applies_exif(write_input, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    write_input("masks/a_mask.png", make_disc())
    write_input("masks/b_mask.png", make_disc())
    write_input("photos/A.png", np.rot90(make_photograph()), exif=exif)
    with pytest.warns(InputWarning, match="no image file for 'b_mask'"):
        outlines = read_outlines(tmp_path / "masks", images=tmp_path / "photos")
    assert (read_image(outlines, "a_mask").rgba[..., 0] == make_photograph()).all()
    assert (read_image(outlines, "b_mask").rgba[..., 0] == make_disc()).all()


def test_read_image_decodes_image_embedded_in_labelme(write_input):
    data = base64.b64encode(write_input("x/dot.png", make_dot_image()).read_bytes()).decode()
    content = {"imageData": data, "shapes": [{"points": [[0, 0], [4, 0], [0, 4]]}]}
    assert (
        get_pixel(read_image(engine.read(write_input("a.json", json.dumps(content))), "a"), 12, 5)
        == 255
    )


def test_read_image_without_file_returns_none():
    assert read_image(engine.as_landmarks(np.ones((1, 2, 2))), 0) is None


@pytest.mark.parametrize(
    ("name", "dtype", "channel_shape"),
    [
        ("a.png", np.uint8, ()),
        ("a.png", np.uint16, ()),
        ("a.png", np.uint8, (3,)),
        ("a.tif", np.uint16, ()),
        ("a.tif", np.uint16, (3,)),
        ("a.tif", np.float64, ()),
    ],
)
def test_load_specimen_image_returns_stored_pixels(
    write_input, tmp_path, name, dtype, channel_shape
):
    max_value = 200 if dtype == np.uint8 else 4000
    pixels = np.random.default_rng(0).integers(max_value, size=(6, 8, *channel_shape)).astype(dtype)
    if name.endswith(".tif"):
        tifffile.imwrite(tmp_path / name, pixels)
    else:
        write_input(name, pixels)
    image = load_specimen_image(engine.read(write_input("a.pts", "{\n1 1\n}")), "a")
    np.testing.assert_array_equal(image.pixels, pixels, strict=True)
    np.testing.assert_array_equal(image.pixel_to_world, np.eye(2, 3))


def test_load_specimen_image_transform_applies_scale_and_upward_y(write_input):
    write_input("dot.png", make_dot_image())
    landmarks = engine.read(write_input("a.tps", "LM=1\n12.5 24.5\nIMAGE=dot.png\nSCALE=0.1\n"))
    image = load_specimen_image(landmarks, "a")
    ((row, column),) = np.argwhere(image.pixels == 255)
    np.testing.assert_allclose(image.pixel_to_world @ (column, row, 1), (1.25, 2.45))


def test_load_specimen_image_past_last_page_raises(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([make_disc()] * 5))
    outlines = read_outlines(path)
    tifffile.imwrite(path, np.stack([make_disc()] * 2))
    with pytest.raises(engine.InputError, match=r"a\.tif has 2 pages.* page 4"):
        load_specimen_image(outlines, "a_4")
