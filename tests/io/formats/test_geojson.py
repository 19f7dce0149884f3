"""GeoJSON and QuPath files."""

import json

import numpy as np
import pytest

import engine
from engine.core.errors import InputWarning
from engine.io.reading import read_outlines
from tests.support.shapes import (
    WING,
    WING_NAMES,
    assert_points,
    compute_outline_area,
    get_values,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()
SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4]]


def make_polygon(points):
    return {"type": "Polygon", "coordinates": [[*points.tolist(), points[0].tolist()]]}


def read_features(features, **options):
    features = [{"type": "Feature", **feature} for feature in features]
    return engine.read({"a.geojson": json.dumps(features).encode()}, **options)


@pytest.mark.parametrize("options", [{}, {"regions": "all"}, {"regions": "largest"}])
def test_read_qupath_cells_have_nuclei_and_derived_classes(options):
    properties = {"objectType": "cell", "classification": {"names": ["Tumor", "Positive"]}}
    features = [
        {
            "geometry": make_polygon(wing),
            "nucleusGeometry": make_polygon(wing / 2 + 25),
            "properties": properties,
        }
        for wing in WINGS
    ]
    outlines = read_features(features, **options)
    assert get_values(outlines, "part") == ["outline", "nucleus"]
    assert (
        compute_outline_area(outlines, 2, "nucleus")
        == compute_outline_area(outlines, 2, "outline") / 4
    )
    assert get_values(outlines, "group") == ["Tumor: Positive"] * 4


def test_read_qupath_legacy_ids_are_recognised():
    features = [
        {
            "id": "PathAnnotationObject",
            "geometry": make_polygon(wing),
            "properties": {"classification": {"name": name, "colorRGB": -1}, "isLocked": False},
        }
        for wing, name in zip(WINGS, ["gland", "duct"], strict=False)
    ]
    outlines = read_features(features)
    assert (get_values(outlines), get_values(outlines, "group")) == ([0, 1], ["gland", "duct"])
    assert outlines.attrs == {"units": "pixels", "y_axis": "down"}


def test_read_qupath_hierarchy_gives_objects_and_planes():
    child = {
        "geometry": make_polygon(WING) | {"plane": {"c": -1, "z": 2, "t": 0}},
        "properties": {"objectType": "detection"},
    }
    parent = {"objectType": "annotation", "childObjects": [child]}
    with pytest.warns(InputWarning, match="'annotation', 'detection'"):
        outlines = read_features([{"geometry": make_polygon(2 * WING), "properties": parent}])
    assert get_values(outlines, "object_type") == ["annotation", "detection"]
    assert get_values(outlines, "slice") == [0, 2]


def test_read_qupath_named_points_are_one_specimen():
    features = [
        {
            "geometry": {"type": "Point", "coordinates": xy},
            "properties": {"objectType": "annotation", "name": name},
        }
        for xy, name in zip(WING.tolist(), WING_NAMES, strict=True)
    ]
    landmarks = read_features(features)
    assert (get_values(landmarks), get_values(landmarks, "landmark")) == (["a"], WING_NAMES)
    assert_points(landmarks, [WING])


def test_read_geojson_in_degrees_is_reported():
    with pytest.warns(InputWarning, match=r"2\.00 times too wide.*spacing=\(0\.500, 1\)"):
        read_features([{"geometry": make_polygon((WING - WING.mean(axis=0)) / 100 + (10, 60))}])


def test_read_geojson_gives_parts_and_properties(write_input):
    pieces = [[np.add(SQUARE, 9).tolist()], [np.multiply(SQUARE, 2).tolist()]]
    geometry = {"type": "MultiPolygon", "coordinates": pieces}
    feature = {"type": "Feature", "properties": {"name": "é", "age": 3}, "geometry": geometry}
    path = write_input("a.geojson", json.dumps(feature))
    with pytest.warns(InputWarning, match="piece"):
        assert get_values(read_outlines(path), "part") == ["outline", "outline_2"]
        largest = read_outlines(path, regions="largest")
    assert (compute_outline_area(largest), get_values(largest), get_values(largest, "age")) == (
        64,
        ["é"],
        [3],
    )
