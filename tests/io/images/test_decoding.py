"""Decoding and calibrating image files."""

import numpy as np
import pytest
import tifffile

import engine
from engine.core.errors import InputError
from engine.io.images.tiff import is_pillow_compatible
from engine.io.reading import read_outlines
from tests.support.shapes import (
    compute_outline_area,
    get_curve,
    make_disc,
    make_heart_labels,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


def test_read_mask_accepts_64_bit_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", make_heart_labels().astype(np.int64))
    assert read_outlines(tmp_path / "a.tif").sizes["part"] == 3


def test_read_mask_applies_pixel_aspect(write_input):
    def extent(path, **options):
        outlines = read_outlines(path, **options)
        return np.ptp(get_curve(outlines), axis=0).tolist(), outlines.attrs["units"]

    assert extent(write_input("a.png", make_disc(), dpi=(72, 72))) == ([40, 40], "pixels")
    assert extent(write_input("b.tif", make_disc(), dpi=(200, 100))) == ([40, 80], "pixels")
    imagej = write_input(
        "c.tif", make_disc(), description="ImageJ=1.54\nunit=micron\n", resolution=4
    )
    assert extent(imagej) == ([10, 10], "micron")
    assert extent(imagej, spacing={"c": (2, 3)}, units="mm") == ([80, 120], "mm")
    with pytest.raises(InputError, match="no scale for '1'"):
        read_outlines([make_disc(), make_disc()], spacing={0: 2})


def test_read_mask_over_pixel_limit_raises(write_input, monkeypatch):
    monkeypatch.setattr("engine.io.images.frames.MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="5,120 pixels, and the limit is 1,000"):
        read_outlines(write_input("a.png", write_input("a.png", make_disc()).read_bytes()[:60]))


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_read_ome_tiff_calibrates_every_page(tmp_path, dtype):
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25}
    tifffile.imwrite(
        tmp_path / "a.ome.tif", np.stack([make_disc()] * 2).astype(dtype), metadata=metadata
    )
    outlines = engine.read(tmp_path / "a.ome.tif")
    assert outlines.attrs["units"] == "µm"
    assert compute_outline_area(outlines, 1) == compute_outline_area(engine.read(make_disc())) / 8


def test_read_imagej_stack_calibrates_every_page(tmp_path):
    options = {"imagej": True, "resolution": (2, 4), "metadata": {"unit": "mm"}}
    tifffile.imwrite(tmp_path / "a.tif", np.stack([make_disc()] * 2), **options)
    outlines = engine.read(tmp_path / "a.tif")
    assert outlines.attrs["units"] == "mm"
    assert compute_outline_area(outlines, 1) == compute_outline_area(engine.read(make_disc())) / 8


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"bigtiff": True}])
@pytest.mark.parametrize(
    ("dtype", "expected"), [("u1", True), ("u2", True), ("f4", True), ("f2", False), ("i8", False)]
)
def test_is_pillow_compatible_follows_tiff_header(tmp_path, options, dtype, expected):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, make_heart_labels().astype(dtype), **options)
    assert is_pillow_compatible(path.read_bytes()) is expected
    assert read_outlines(path).sizes["part"] == 3
