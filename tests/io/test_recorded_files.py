"""A small file in each tool's layout, against the values that its numbers stand for.

The modules under formats/ and images/ generate files for the other readers.
"""

import struct
from pathlib import Path

import numpy as np
import pytest

import engine
from tests.support.shapes import get_curve, get_values

DATA_DIRECTORY = Path(__file__).parent / "data" / "formats"
MISSING = (np.nan, np.nan)
TPS_OUTLINES = [
    {"landmarks": [(25, 50), (85, 55), MISSING], "curve": [(25, 50), (55, 65), (85, 55)]},
    {"landmarks": [(52, 98), (176, 114), (120, 40)], "curve": [(52, 98), (114, 136), (176, 114)]},
]
#: For each file: its y axis, units, ids, kinds of parts, and the points of each specimen.
EXPECTED = {
    "tpsdig.tps": ("up", "scaled units", [0, 1], ["points", "open"], TPS_OUTLINES),
    "tpsutil.nts": (
        "up",
        "",
        ["wing_01", "wing_02"],
        ["points"],
        [
            {"landmarks": [(100, 200), (340, 220), MISSING]},
            {"landmarks": [(104, 196), (352, 228), (240, 80)]},
        ],
    ),
    "ibug.pts": (
        "down",
        "pixels",
        ["ibug"],
        ["points"],
        [{"landmarks": [(10.5, 20), (40.25, 22), (25, 50.75)]}],
    ),
    "aam_api.asf": (
        "down",
        "",
        ["aam_api"],
        ["closed", "open"],
        [
            {
                "path_0": [(0.25, 0.25), (0.75, 0.25), (0.5, 0.75)],
                "path_1": [(0.125, 0.5), (0.125, 0.875)],
            }
        ],
    ),
    "imagej_xy.txt": (
        "up",
        "",
        ["imagej_xy"],
        ["closed"],
        [{"outline": [(10.5, 20), (40, 20), (40, 50.25), (10.5, 50.25)]}],
    ),
    "inkscape.svg": (
        "down",
        "mm",
        ["inkscape"],
        ["closed", "open"],
        [{"blade": [(30, 20), (90, 20), (80, 50), (40, 60)], "stalk": [(30, 20), (14, 28)]}],
    ),
    "labelme.json": (
        "down",
        "pixels",
        ["labelme"],
        ["closed", "closed", "open", "points"],
        [
            {
                "blade": [(10.5, 20), (40, 22), (25, 50.25)],
                "tag": [(50, 5), (60, 5), (60, 9), (50, 9)],
                "vein": [(25, 22), (26, 35), (25, 48)],
                "landmarks": [(25, 50.25)],
            }
        ],
    ),
    "coco.json": (
        "down",
        "pixels",
        ["oak", "elm"],
        ["closed", "points"],
        [
            {"outline": [(10.5, 20), (40, 22), (25, 50.25)], "landmarks": [(25, 21), (25, 50)]},
            {"outline": [(12, 18), (42, 18), (27, 48)], "landmarks": [(27, 18), MISSING]},
        ],
    ),
    "qupath.geojson": (
        "down",
        "pixels",
        ["gland"],
        ["closed", "closed"],
        [
            {
                "outline": [(100, 100), (160, 100), (160, 140), (100, 140)],
                "hole": [(120, 110), (130, 130), (140, 110)],
            }
        ],
    ),
}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", EXPECTED)
def test_read_outlines_gives_recorded_values(name, line_end):
    content = line_end.join((DATA_DIRECTORY / name).read_bytes().splitlines())
    outlines = engine.read_outlines({name: content})
    y_axis, units, ids, kinds, specimens = EXPECTED[name]
    assert outlines.attrs == {"units": units, "y_axis": y_axis}
    assert get_values(outlines) == ids
    assert get_values(outlines, "kind") == kinds
    for index, parts in enumerate(specimens):
        assert get_values(outlines, "part") == list(parts)
        for part, points in parts.items():
            np.testing.assert_allclose(get_curve(outlines, index, part), points, atol=1e-9)


def test_read_landmarks_from_coco_gives_keypoint_names_and_category():
    landmarks = engine.read_landmarks(DATA_DIRECTORY / "coco.json", curves=False)
    assert get_values(landmarks, "landmark") == ["base", "tip"]
    assert get_values(landmarks, "group") == ["leaf", "leaf"]


@pytest.mark.parametrize(("roi_type", "kind"), [(0, "closed"), (5, "open"), (10, "points")])
def test_read_roi_adds_integer_offsets_to_bounding_box(roi_type, kind):
    # The 64-byte header: signature, version, type, top, left, bottom, right and point count.
    header = struct.pack(">4shBx4hH", b"Iout", 217, roi_type, 20, -2, 50, 28, 3).ljust(64, b"\0")
    x_offsets = struct.pack(">3h", 0, 30, 12)
    y_offsets = struct.pack(">3h", 0, 4, 30)
    outlines = engine.read_outlines({"cell.roi": header + x_offsets + y_offsets})
    assert get_values(outlines, "kind") == [kind]
    assert get_curve(outlines).tolist() == [[-2, 20], [28, 24], [10, 50]]
