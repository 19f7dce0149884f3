"""labelme's JSON: the shapes drawn on one image, in pixels with y down."""

import base64
from collections import Counter, defaultdict
from collections.abc import Hashable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from engine.io.base.drawing import VectorShape, make_ellipse, make_rectangle, make_shape_records
from engine.io.base.file_names import make_natural_sort_key
from engine.io.base.input_file import InputFile
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.base.units import PIXEL_UNITS
from engine.io.formats.json_values import JsonObject, JsonValidator, describe_image_size, load_json
from engine.io.images.decoding import decode_stored_frame
from engine.io.images.frames import ImageFrame
from engine.io.images.masks import trace_mask_shapes

_VALIDATOR = JsonValidator("labelme's JSON")
_POLYGON_TYPES = ("polygon", "rectangle", "oriented_rectangle", "rotation")

#: The items of a file's `shapes`, by their `group_id`.
ItemGroups = dict[Hashable, list[JsonObject]]


def is_labelme(content: object) -> bool:
    """Return whether parsed JSON is labelme's."""
    return isinstance(content, dict) and "shapes" in content


def read_labelme(content: JsonObject, stem: str, options: ParsedOptions) -> list[SpecimenRecord]:
    """Return the file as a specimen or, if its group ids are instances, each group."""
    image = str(content.get("imagePath") or "")
    template = SpecimenRecord(None, {}, y_axis="down", units=PIXEL_UNITS, image=image)
    template.placement = describe_image_size(content.get("imageWidth"), content.get("imageHeight"))
    if content.get("imageData"):
        template.placement["embedded"] = True
    items = _VALIDATOR.get_objects(content, "shapes")
    groups: ItemGroups = defaultdict(list)
    for item in items:
        groups[_VALIDATOR.get_id(item, "group_id")].append(item)
    if groups.keys() != {None}:
        if options.regions != "parts" and _are_instances(groups):
            return _read_instances(groups, template, stem, options)
        items = _name_grouped_points(items)
    return make_shape_records(template, _read_shapes(items, template), options)


def read_labelme_image(input_file: InputFile) -> ImageFrame:
    """Return the image that is embedded in a labelme file."""
    content = _VALIDATOR.check_type(load_json(input_file, ParsedOptions()), dict, "the file")
    return _decode_embedded_image(content, "imageData")


def _decode_embedded_image(parent: JsonObject, key: str) -> ImageFrame:
    load_bytes = partial(base64.b64decode, _VALIDATOR.get_required(parent, key, str))
    return decode_stored_frame(InputFile("image.png", load_bytes=load_bytes))


def _is_point(item: JsonObject) -> bool:
    return item.get("shape_type") == "point"


def _are_instances(groups: ItemGroups) -> bool:
    """Return whether group ids identify specimens. They may also number points, or join pieces."""
    numbered_groups = [items for group_id, items in groups.items() if group_id is not None]
    are_all_points = all(map(_is_point, chain.from_iterable(numbered_groups)))
    if are_all_points and all(len(items) == 1 for items in numbered_groups):
        return False
    label_sets = [{str(item.get("label")) for item in items} for items in groups.values()]
    has_shared_label = sum(map(len, label_sets)) > len(set().union(*label_sets))
    return has_shared_label or (len(numbered_groups) > 1 and not are_all_points)


def _read_instances(
    groups: ItemGroups, template: SpecimenRecord, stem: str, options: ParsedOptions
) -> list[SpecimenRecord]:
    records = []
    for group_id in sorted(groups, key=lambda group_id: make_natural_sort_key(str(group_id))):
        record = deepcopy(template)
        record.id = stem if group_id is None else f"{stem}_{group_id}"
        if group_id is None:
            record.notes.append("made of the shapes that have no group_id")
        shapes = _read_shapes(groups[group_id], record)
        if options.regions == "all" and group_id is not None and _are_components(shapes):
            record.covariates["group"] = shapes[0].name
            shapes = [replace(shape, name="") for shape in shapes]
        records += make_shape_records(record, shapes, options, is_instance=group_id is not None)
    return records


def _are_components(shapes: list[VectorShape]) -> bool:
    """Return whether `shapes` are curves of one name and kind."""
    return len({(shape.name, shape.kind) for shape in shapes}) == 1 and shapes[0].kind != "points"


def _name_grouped_points(items: list[JsonObject]) -> list[JsonObject]:
    """Where points share a label and have group ids of their own, add the id to the label."""
    label_counts = Counter(str(item.get("label")) for item in items if _is_point(item))
    group_sizes = Counter(str(item.get("group_id")) for item in items)
    renamed_items = []
    for item in items:
        group_id = item.get("group_id")
        has_unique_group = group_id is not None and group_sizes[str(group_id)] == 1
        if has_unique_group and label_counts[str(item.get("label"))] > 1:
            item = item | {"label": f"{item.get('label')}_{group_id}"}
        renamed_items.append(item)
    return renamed_items


def _read_shapes(items: list[JsonObject], record: SpecimenRecord) -> list[VectorShape]:
    shapes = []
    for item in items:
        points = _VALIDATOR.parse_points(item.get("points"), "points")[:, :2]
        name = "" if item.get("label") is None else str(item["label"])
        match item.get("shape_type") or "polygon":
            case "point" | "points":
                shapes.append(VectorShape(points, "points", name))
            case "line" | "linestrip":
                shapes.append(VectorShape(points, "open", name))
            case "rectangle" if len(points) == 2:
                shapes.append(VectorShape(make_rectangle(points), name=name))
            case "circle":
                if len(points) < 2:
                    raise _VALIDATOR.make_error("a circle must have 2 points; got 1")
                radius = float(np.hypot(*(points[1] - points[0])))
                shapes.append(VectorShape(make_ellipse(points[0], radius), name=name))
            case "mask":
                pixels = _decode_embedded_image(item, "mask").pixels
                if pixels.ndim != 2:
                    raise _VALIDATOR.make_error("a mask must be a grey image")
                shapes += trace_mask_shapes(pixels > 0, np.floor(points[0]), name, record)
            case shape_type:
                if shape_type not in _POLYGON_TYPES:
                    record.notes.append(f"the shape_type {shape_type!r} is read as a polygon")
                shapes.append(VectorShape(points, name=name))
    return shapes
