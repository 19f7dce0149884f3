"""GeoJSON, and the form of it that QuPath exports, in pixels with y down."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.core import FloatArray, format_names
from engine.io.base.drawing import VectorShape, infer_ring_kind, make_shape_records
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.base.units import PIXEL_UNITS, describe_degrees
from engine.io.formats.json_values import JsonObject, JsonValidator

#: Before version 0.3, QuPath wrote an object's Java class as its id.
_LEGACY_ID = re.compile(r"(?:Path(\w+)|(TMACore))Object")
_QUPATH_PROPERTIES = ("objectType", "object_type", "isLocked")
_VALIDATOR = JsonValidator("GeoJSON")
#: The values of `type`, without any prefix "Multi".
_OBJECT_TYPES = (
    "Feature",
    "FeatureCollection",
    "GeometryCollection",
    "Point",
    "LineString",
    "Polygon",
)


def is_geojson(content: object) -> bool:
    """Return whether parsed JSON is a GeoJSON object, or an array of them as QuPath writes."""
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and str(first.get("type")).removeprefix("Multi") in _OBJECT_TYPES


def read_geojson(content: JsonObject | list[Any], options: ParsedOptions) -> list[SpecimenRecord]:
    """Return a specimen for each feature, or one for a file of single points."""
    features = _list_features(content)
    is_qupath = any(map(_is_from_qupath, features))
    describe_feature = _describe_qupath_object if is_qupath else _describe_feature
    templates = list(map(describe_feature, features))
    names = [str(_get_properties(feature).get("name") or "") for feature in features]
    if len(set(names)) == len(names) and "" not in names:
        for template, name in zip(templates, names, strict=True):
            template.id = name
            template.covariates.pop("name", None)
    shapes_by_feature = list(map(_read_feature_shapes, features, templates))
    if len(features) > 1 and all(map(_is_single_point, shapes_by_feature)):
        return _join_points(templates, [shapes[0] for shapes in shapes_by_feature], names, options)
    records = []
    for template, shapes in zip(templates, shapes_by_feature, strict=True):
        records += _make_feature_records(template, shapes, options)
    filled_records = [record for record in records if record.parts]
    if filled_records and is_qupath:
        _report_object_types(filled_records)
    elif filled_records and not (isinstance(content, dict) and "crs" in content):
        parts = [points for record in filled_records for points in record.parts.values()]
        filled_records[0].file_notes += describe_degrees(np.concatenate(parts), options)
    return records


def _make_feature_records(
    record: SpecimenRecord, shapes: list[VectorShape], options: ParsedOptions
) -> list[SpecimenRecord]:
    # A cell and its nucleus are one specimen, even where each other component would be its own.
    return make_shape_records(
        record, shapes, options, is_instance=any(shape.name for shape in shapes)
    )


def _get_properties(feature: JsonObject) -> JsonObject:
    return _VALIDATOR.get_optional(feature, "properties", dict)


def _is_from_qupath(feature: JsonObject) -> bool:
    properties = _get_properties(feature)
    return (
        any(key in properties for key in _QUPATH_PROPERTIES)
        or isinstance(properties.get("classification"), dict)
        or "nucleusGeometry" in feature
        or bool(_get_object_type(feature))
    )


def _get_object_type(feature: JsonObject) -> str:
    properties = _get_properties(feature)
    legacy = _LEGACY_ID.fullmatch(str(feature.get("id")))
    legacy_type = (legacy[1] or legacy[2]).lower() if legacy else ""
    return str(properties.get("objectType") or properties.get("object_type") or legacy_type)


def _describe_feature(feature: JsonObject) -> SpecimenRecord:
    properties = _get_properties(feature)
    feature_id = feature.get("id", properties.get("id"))
    record = SpecimenRecord(None if feature_id is None else str(feature_id), {}, y_axis="up")
    record.covariates = {
        key: value for key, value in properties.items() if isinstance(value, str | int | float)
    }
    return record


def _describe_qupath_object(feature: JsonObject) -> SpecimenRecord:
    properties = _get_properties(feature)
    feature_id = str(feature.get("id") or "")
    record = SpecimenRecord(None, {}, y_axis="down", units=PIXEL_UNITS, placement={"exif": False})
    if feature_id and not _LEGACY_ID.fullmatch(feature_id):
        record.id = feature_id
    classification = properties.get("classification") or ""
    if isinstance(classification, dict):
        classification = classification.get("names") or classification.get("name") or ""
    if isinstance(classification, list):
        classification = ": ".join(map(str, classification))
    record.covariates = {
        "group": str(classification),
        "name": str(properties.get("name") or ""),
        "object_type": _get_object_type(feature),
    }
    if plane := _VALIDATOR.get_optional(
        _VALIDATOR.get_optional(feature, "geometry", dict), "plane", dict
    ):
        position = [_VALIDATOR.get_optional(plane, axis, int) for axis in "zt"]
        record.placement["position"] = [0, *(index + 1 for index in position)]
    return record


def _report_object_types(records: list[SpecimenRecord]) -> None:
    """Keep the type and plane of each object as covariates, where those differ."""
    positions = [record.placement.get("position", [0, 1, 1]) for record in records]
    for axis, name in enumerate(("slice", "frame"), 1):
        if len({position[axis] for position in positions}) > 1:
            for record, position in zip(records, positions, strict=True):
                record.covariates[name] = position[axis] - 1
    object_types = Counter(record.covariates["object_type"] for record in records)
    if len(object_types) > 1:
        records[0].file_notes.append(
            f"objects of the types {format_names(object_types)} are all read as specimens, and the "
            "coordinate object_type tells them apart"
        )
        return
    for record in records:
        del record.covariates["object_type"]


def _is_single_point(shapes: list[VectorShape]) -> bool:
    return len(shapes) == 1 and shapes[0].kind == "points" and len(shapes[0].points) == 1


def _join_points(
    records: list[SpecimenRecord],
    shapes: list[VectorShape],
    names: list[str],
    options: ParsedOptions,
) -> list[SpecimenRecord]:
    """Make one specimen of single points, which their names or classes identify."""
    if not all(names):
        names = [str(record.covariates.get("group", "")) for record in records]
    first_record = records[0]
    specimen = SpecimenRecord(
        None,
        {},
        y_axis=first_record.y_axis,
        units=first_record.units,
        placement=first_record.placement,
    )
    named_shapes = [
        VectorShape(shape.points, "points", name) for shape, name in zip(shapes, names, strict=True)
    ]
    return make_shape_records(specimen, named_shapes, options, is_instance=True)


def _list_features(content: JsonObject | list[Any]) -> list[JsonObject]:
    """List each feature, followed by those below it in QuPath's hierarchy."""
    if isinstance(content, list):
        content = {"features": content}
    pending = _VALIDATOR.get_objects(content, "features") if "features" in content else [content]
    pending.reverse()
    features = []
    while pending:
        feature = pending.pop()
        if _get_object_type(feature) != "root":
            features.append(feature)
        pending += reversed(_VALIDATOR.get_objects(_get_properties(feature), "childObjects"))
    return features


def _read_feature_shapes(feature: JsonObject, record: SpecimenRecord) -> list[VectorShape]:
    shapes = _read_geometry(feature.get("geometry", feature), record, "")
    return shapes + _read_geometry(feature.get("nucleusGeometry"), record, "nucleus")


def _read_geometry(root: object, record: SpecimenRecord, name: str) -> list[VectorShape]:
    """Return the shapes of a geometry, and of the members of a collection."""
    shapes: list[VectorShape] = []
    pending = [] if root is None else [_VALIDATOR.check_type(root, dict, "geometry")]
    while pending:
        geometry = pending.pop()
        if "geometries" in geometry:
            pending += reversed(_VALIDATOR.get_objects(geometry, "geometries"))
        geometry_type = _VALIDATOR.get_required(geometry, "type", str)
        if coordinates := _VALIDATOR.get_optional(geometry, "coordinates", list):
            shapes += _read_coordinates(geometry_type, coordinates, record, name)
    return shapes


def _read_coordinates(
    geometry_type: str, coordinates: list[Any], record: SpecimenRecord, name: str
) -> Iterator[VectorShape]:
    if geometry_type in ("Point", "MultiPoint"):
        positions = [coordinates] if geometry_type == "Point" else coordinates
        yield VectorShape(_read_positions(positions, record), "points", name)
        return
    for member in coordinates if geometry_type.startswith("Multi") else [coordinates]:
        if geometry_type.endswith("Polygon"):
            exterior, *holes = _VALIDATOR.check_type(member, list, "a polygon") or [None]
            hole_rings = [_VALIDATOR.parse_points(hole, "coordinates")[:, :2] for hole in holes]
            yield VectorShape(_read_positions(exterior, record), "closed", name, hole_rings)
        else:
            points = _read_positions(member, record)
            yield VectorShape(points, infer_ring_kind(points), name)


def _read_positions(positions: object, record: SpecimenRecord) -> FloatArray:
    points = _VALIDATOR.parse_points(positions, "coordinates")
    if points.shape[1] > 2 and len(np.unique(points[:, 2])) > 1:
        record.notes.append("z varies, and was dropped")
    return points[:, :2]
