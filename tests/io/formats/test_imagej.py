"""ImageJ selections."""

import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

import engine
from engine.core.errors import InputError
from engine.io.reading import read_outlines
from tests.support.shapes import (
    WING_NAMES,
    assert_points,
    compute_outline_area,
    get_pixel,
    get_values,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()


BY_SPECIMEN = [(specimen, point) for specimen in range(4) for point in range(5)]
BY_POINT = sorted(BY_SPECIMEN, key=lambda pair: pair[1])
SHUFFLED = np.random.default_rng(0).permutation(BY_SPECIMEN).tolist()


def test_read_roi_traces_ovals_composites_and_splines(write_input):
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, left=2, top=4, right=22, bottom=14)
    assert compute_outline_area(
        read_outlines(write_input("a.roi", oval.tobytes()))
    ) == pytest.approx(50 * np.pi, rel=1e-3)
    path = [0, 0, 0, 1, 9, 0, 1, 0, 9, 4, 0, 1, 1, 1, 3, 1, 1, 1, 3, 4]
    ring = ImagejRoi(roitype=ROI_TYPE.RECT, shape_roi_size=len(path))
    ring.multi_coordinates = np.array(path, dtype=np.float32)
    assert compute_outline_area(read_outlines(write_input("b.roi", ring.tobytes())), 0, "hole") == 2
    angle = np.arange(8) * np.pi / 4
    spline = ImagejRoi.frompoints(20 + 10 * np.stack([np.cos(angle), np.sin(angle)], axis=1))
    spline.roitype = ROI_TYPE.POLYGON
    spline.options = spline.options | ROI_OPTIONS.SPLINE_FIT
    assert compute_outline_area(
        read_outlines(write_input("c.roi", spline.tobytes()))
    ) == pytest.approx(314, rel=0.01)


def make_point_roi(points, positions=None, counters=None):
    roi = ImagejRoi.frompoints(np.array(points, dtype=np.float32))
    roi.roitype = ROI_TYPE.POINT
    if positions is not None:
        roi.counter_positions = np.array(positions, dtype=np.uint32)
        roi.counters = np.array(counters, dtype=np.uint8)
    return roi.tobytes()


@pytest.mark.parametrize(("order", "uses_counters"), [(BY_POINT, False), (SHUFFLED, True)])
def test_read_roi_points_on_stack_are_specimens(write_input, tmp_path, order, uses_counters):
    specimens, points = np.transpose(order)
    pages = np.full((4, 90, 120), 100, dtype=np.uint8) + np.arange(4, dtype=np.uint8)[:, None, None]
    tifffile.imwrite(tmp_path / "s.tif", pages, imagej=True)
    content = make_point_roi(
        WINGS[specimens, points], specimens + 1, points if uses_counters else 0 * points
    )
    landmarks = engine.read(write_input("s.roi", content))
    assert get_values(landmarks) == ["s_1", "s_2", "s_3", "s_4"]
    assert_points(landmarks, WINGS)
    assert engine.read_image(landmarks, "s_3").rgba[0, 0, 0] == 102


def test_read_roi_set_of_single_points_is_one_specimen(tmp_path):
    for number, wing in enumerate(WINGS):
        with zipfile.ZipFile(tmp_path / f"w{number}.zip", "w") as archive:
            for point in range(5)[:: (-1) ** number]:
                archive.writestr(f"{WING_NAMES[point]}.roi", make_point_roi([wing[point]]))
    landmarks = engine.read(tmp_path)
    assert (get_values(landmarks), get_values(landmarks, "landmark")) == (
        ["w0", "w1", "w2", "w3"],
        WING_NAMES,
    )
    assert_points(landmarks, WINGS)


def test_read_roi_hyperstack_position_selects_page(write_input, tmp_path):
    pages = 100 + np.arange(12, dtype=np.uint8).reshape(2, 3, 2, 1, 1) * np.ones((9, 9), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pages, imagej=True, metadata={"axes": "TZCYX"})
    roi = ImagejRoi.frompoints([[1, 1], [7, 1], [4, 6]], c=1, z=0, t=1)
    assert (
        engine.read_image(engine.read(write_input("a.roi", roi.tobytes())), "a").rgba[0, 0, 0]
        == 107
    )


def test_read_roi_ignores_exif_rotation(write_input):
    pixels = np.zeros((32, 64), dtype=np.uint8)
    pixels[:16, 48:] = 255
    exif = Image.Exif()
    exif[274] = 6
    write_input("a.jpg", pixels, exif=exif)
    displayed_image = engine.read_image(
        engine.read(write_input("a.roi", make_point_roi([(56, 8), (5, 20)]))), "a"
    )
    assert displayed_image.rgba.shape[:2] == (32, 64)
    assert get_pixel(displayed_image, 56, 8) > 200


def test_read_roi_handles_rounded_rectangles_groups_and_text(write_input):
    roi = ImagejRoi(roitype=ROI_TYPE.RECT, right=40, bottom=20, rounded_rect_arc_size=10, group=3)
    outlines = engine.read(write_input("a.roi", roi.tobytes()))
    assert compute_outline_area(outlines) == pytest.approx(800 - 100 + 25 * np.pi, rel=1e-4)
    assert get_values(outlines, "group") == [3]
    text = ImagejRoi(roitype=ROI_TYPE.RECT, subtype=ROI_SUBTYPE.TEXT, right=9, bottom=9, text="a")
    with pytest.raises(InputError, match="text or image overlay"):
        engine.read(write_input("b.roi", text.tobytes()))
