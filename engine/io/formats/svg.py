"""SVG drawings, in their own user units, with transforms applied. A file is a specimen."""

import io
import math
import re
from functools import cache
from typing import Any
from xml.etree import ElementTree

import numpy as np

from engine.core import MAX_COORDINATE, MIN_EXTENT, FloatArray, InputError
from engine.io.base.drawing import VectorShape, make_shape_records, nest_shapes
from engine.io.base.errors import make_format_error, translate_errors
from engine.io.base.input_file import InputFile
from engine.io.base.limits import MAX_REGIONS, MAX_SVG_BYTES, check_file_limit
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord, make_hole_name
from engine.io.base.text import normalise_label

#: The longest step along a curved segment, as a fraction of the extent of its whole shape.
MAX_STEP_FRACTION = 0.005
#: The fewest steps on a curved segment.
MIN_STEP_COUNT = 4
#: A curve is closed when its ends lie within this fraction of its extent.
MAX_CLOSED_END_FRACTION = 1e-4

_INKSCAPE_LABEL = "{http://www.inkscape.org/namespaces/inkscape}label"
#: The ids that Inkscape, Illustrator, Figma, Sketch and others generate: a word, then numbers.
_GENERATED_ID = re.compile(
    r"(?i)(path|rect|rectangle|circle|ellipse|oval|poly|polygon|polyline|line|shape|svg|svgid"
    r"|xmlid|vector|use|patch|curve|fill|stroke|union|subtract|layer|group|g|combined.shape"
    r"|compound.path|imported.path)([\W_]*[0-9]+)*_?|_[0-9]{6,}"
)
#: Illustrator's suffix that makes a name unique, and its escapes of characters.
_UNIQUE_SUFFIX = re.compile(r"_[0-9]+_$")
_CHARACTER_ESCAPE = re.compile(r"_x([0-9A-F]{2,4})_")
_UNRENDERED_TAGS = ("clipPath", "mask", "marker", "pattern")
#: The attribute in which the label of a shape's layer or group is inherited by it.
_GROUP_NAME_ATTRIBUTE = "data-group-name"
#: The page units that give a scale, in millimetres.
_MILLIMETRES_PER_PAGE_UNIT = {"mm": 1.0, "cm": 10.0, "in": 25.4}
#: Points on a segment from which its length is estimated.
COARSE_SAMPLE_COUNT = 9
#: Without a viewBox, a user unit is a CSS pixel.
_CSS_PIXELS_PER_INCH = 96
_PAGE_LENGTH = re.compile(r"([0-9.eE+]+)\s*([a-z]*)")


def read_svg(input_file: InputFile, options: ParsedOptions) -> list[SpecimenRecord]:
    """Read each visible shape. Closed subpaths within another of the same path are its holes."""
    with translate_errors("SVG"):
        root = ElementTree.fromstring(input_file.read_bytes(MAX_SVG_BYTES))
    check_file_limit(
        _count_expanded_elements(root), MAX_REGIONS, "elements", "Simplify the drawing."
    )
    record = SpecimenRecord(None, {}, y_axis="down")
    _apply_page_units(root, record)
    _prepare_elements(root)
    elements = _list_visible_elements(root)
    names = _name_shapes(elements)
    if len(elements) == 1:
        record.shape_name = names[0] or elements[0].values.get(_GROUP_NAME_ATTRIBUTE, "")
        names = [""]
    shapes = []
    for element, name in zip(elements, names, strict=True):
        curves = [_sample_subpath(segments) for segments in _split_subpaths(element)]
        curves = [(points, is_closed) for points, is_closed in curves if len(points)]
        shapes += nest_shapes([points for points, is_closed in curves if is_closed], name)
        shapes += [
            VectorShape(points, "open", name) for points, is_closed in curves if not is_closed
        ]
    if not shapes:
        raise InputError("has no visible path or shape. Trace the outline as a path.")
    return make_shape_records(record, shapes, options)


def apply_shape_names(records: list[SpecimenRecord]) -> None:
    """Give a file's only shape its own name, where other files have a part of that name."""
    if not any(record.shape_name for record in records):
        return
    all_parts = {part for record in records for part in record.parts}
    for record in records:
        if record.shape_name not in all_parts:
            continue
        first_part = next(iter(record.parts))
        names = {
            first_part: record.shape_name,
            make_hole_name(first_part): make_hole_name(record.shape_name),
        }
        record.parts = {names.get(part, part): points for part, points in record.parts.items()}
        record.kinds = {names.get(part, part): kind for part, kind in record.kinds.items()}
        record.curves = tuple(names.get(part, part) for part in record.curves)


def _get_name(attributes: dict[str, str]) -> str:
    """Return the name that the user gave an element, if any."""
    label = attributes.get(_INKSCAPE_LABEL) or attributes.get("data-name") or ""
    name = label or _CHARACTER_ESCAPE.sub(
        lambda match: chr(int(match[1], 16)), _UNIQUE_SUFFIX.sub("", attributes.get("id", ""))
    )
    # A label is the user's own word, unless it only repeats an id or numbers a layer.
    is_generated = _GENERATED_ID.fullmatch(name) and not (label and label.isalpha())
    return "" if is_generated else normalise_label(name).strip()


def _name_shapes(shapes: list[Any]) -> list[str]:
    """Return each shape's name, or else that of its layer where there are several layers."""
    group_names = [shape.values.get(_GROUP_NAME_ATTRIBUTE, "") for shape in shapes]
    has_several_groups = len(set(group_names)) > 1
    return [
        _get_name(shape.values.get("attributes", {})) or (group_name if has_several_groups else "")
        for shape, group_name in zip(shapes, group_names, strict=True)
    ]


def _list_visible_elements(root: ElementTree.Element) -> list[Any]:
    """Return the drawing's shapes as svgelements objects, with their transforms resolved."""
    import svgelements

    with translate_errors("SVG"):
        drawing = svgelements.SVG.parse(io.BytesIO(ElementTree.tostring(root)), on_error="raise")
        elements = list(drawing.elements())
    return [
        element
        for element in elements
        if isinstance(element, svgelements.Shape)
        and element.values.get("visibility") not in ("hidden", "collapse")
        and not (isinstance(element, svgelements.Rect) and _covers_page(element, drawing))
    ]


def _get_tag(element: ElementTree.Element) -> str:
    """Return the tag of `element` without its namespace."""
    return element.tag.rpartition("}")[2]


def _list_links(element: ElementTree.Element) -> list[str]:
    return [value for key, value in element.items() if key.endswith("href")]


def _prepare_elements(root: ElementTree.Element) -> None:
    """Remove what is never drawn, and turn each use of a symbol into a group."""
    namespace = root.tag.removesuffix("svg")
    symbols = {f"#{symbol.get('id')}": symbol for symbol in root.iter(f"{namespace}symbol")}
    for element in list(root.iter()):
        tag = _get_tag(element)
        element[:] = [
            child for child in element if _get_tag(child) not in (*_UNRENDERED_TAGS, "symbol")
        ]
        if tag == "g" and element.get(_INKSCAPE_LABEL) and (name := _get_name(element.attrib)):
            element.set(_GROUP_NAME_ATTRIBUTE, name)
        link = next(iter(_list_links(element)), "")
        if tag == "use" and link in symbols:
            _expand_symbol(element, symbols[link], root)


def _expand_symbol(
    use: ElementTree.Element, symbol: ElementTree.Element, root: ElementTree.Element
) -> None:
    from svgelements import Length, Viewbox

    def pop_length(name: str, default: str, page_side: str) -> float:
        text = use.attrib.pop(name, symbol.get(name, default))
        with translate_errors("SVG"):
            page_length = Length(root.get(page_side, "100")).value(ppi=_CSS_PIXELS_PER_INCH)
            return float(Length(text).value(ppi=_CSS_PIXELS_PER_INCH, relative_length=page_length))

    transform = f"translate({pop_length('x', '0', 'width')}, {pop_length('y', '0', 'height')})"
    if symbol.get("viewBox"):
        size = [pop_length(side, "100%", side) for side in ("width", "height")]
        aspect = symbol.get("preserveAspectRatio")
        with translate_errors("SVG"):
            box = Viewbox(symbol.get("viewBox"))
            transform += Viewbox.viewbox_transform(
                0, 0, *size, box.x, box.y, box.width, box.height, aspect
            )
    use.tag = root.tag.removesuffix("svg") + "g"
    use.set("transform", f"{use.get('transform', '')} {transform}")
    use.extend(child for child in symbol if _get_tag(child) not in _UNRENDERED_TAGS)


def _covers_page(rectangle: Any, drawing: Any) -> bool:
    with translate_errors("SVG"):
        if not (box := rectangle.bbox()):
            return False
        left, top, right, bottom = box
        return bool(right - left >= drawing.width and bottom - top >= drawing.height)


def _count_expanded_elements(root: ElementTree.Element) -> int:
    """Count the elements, and those that each <use> repeats."""
    elements_by_link = {f"#{element.get('id')}": element for element in root.iter()}

    @cache
    def count_descendants(element: ElementTree.Element) -> int:
        targets = [
            elements_by_link[link] for link in _list_links(element) if link in elements_by_link
        ]
        return 1 + sum(map(count_descendants, [*element, *targets]))

    try:
        return count_descendants(root)
    except RecursionError:
        raise make_format_error(
            "SVG", "its elements are nested too deeply, or in a cycle"
        ) from None


def _apply_page_units(root: ElementTree.Element, record: SpecimenRecord) -> None:
    """Keep the viewBox from moving the points, and take a scale from a page in physical units."""
    box_size = root.get("viewBox", "").replace(",", " ").split()[2:]
    sides = [_PAGE_LENGTH.fullmatch(root.get(name, "")) for name in ("width", "height")]
    units = next((side[2] for side in sides if side and side[2] in _MILLIMETRES_PER_PAGE_UNIT), "")
    unit_length = _MILLIMETRES_PER_PAGE_UNIT.get(units, 1)
    scales = []
    if len(box_size) == 2:
        for side, box_length in zip(sides, box_size, strict=True):
            if side and (side[2] in _MILLIMETRES_PER_PAGE_UNIT) == bool(units):
                side_unit_length = _MILLIMETRES_PER_PAGE_UNIT.get(side[2], 1)
                with translate_errors("SVG"):
                    scales.append(
                        float(side[1]) * side_unit_length / unit_length / float(box_length)
                    )
        width, height = box_size
        root.attrib.update(viewBox=f"0 0 {width} {height}", width=width, height=height)
    elif units:
        scales = [_MILLIMETRES_PER_PAGE_UNIT["in"] / _CSS_PIXELS_PER_INCH / unit_length]
    if not scales or not all(0 < scale < math.inf for scale in scales):
        return
    aspect = root.get("preserveAspectRatio", "")
    if "none" not in aspect:
        scales = [max(scales) if "slice" in aspect else min(scales)]
    if units:
        record.spacing = (scales[0], scales[-1])
        record.units = units.replace("in", "inch")
    elif scales[0] != scales[-1]:
        record.spacing = (1.0, scales[-1] / scales[0])


def _split_subpaths(element: Any) -> list[list[Any]]:
    """Return the transformed segments of each subpath of `element`."""
    from svgelements import Close, Move, Path

    with translate_errors("SVG"):
        segments = list(abs(Path(element)))
    subpaths: list[list[Any]] = [[]]
    for segment in segments:
        if not isinstance(segment, Move):
            subpaths[-1].append(segment)
        if isinstance(segment, Move | Close):
            subpaths.append([])
    return list(filter(None, subpaths))


def _sample_segment(segment: Any, point_count: int) -> FloatArray:
    with translate_errors("SVG"):
        return np.asarray(segment.npoint(np.linspace(0, 1, point_count)), dtype=float)


def _sample_subpath(segments: list[Any]) -> tuple[FloatArray, bool]:
    """Return the points of a subpath, of which a dot has none, and whether it is closed."""
    from svgelements import Linear

    coarse_samples = [_sample_segment(segment, COARSE_SAMPLE_COUNT) for segment in segments]
    extent = float(np.ptp(np.concatenate(coarse_samples), axis=0).max())
    if not extent <= MAX_COORDINATE:
        raise make_format_error("SVG", "a path has a coordinate that is not finite, or too large")
    if extent < MIN_EXTENT:
        return np.empty((0, 2)), False
    samples = [coarse_samples[0][:1]]
    for segment, coarse_points in zip(segments, coarse_samples, strict=True):
        length = np.linalg.norm(np.diff(coarse_points, axis=0), axis=1).sum()
        if not isinstance(segment, Linear):
            step_count = max(math.ceil(length / (MAX_STEP_FRACTION * extent)), MIN_STEP_COUNT)
            samples.append(_sample_segment(segment, step_count + 1)[1:])
        elif length:
            samples.append(coarse_points[-1:])
    points = np.concatenate(samples)
    end_distance = np.abs(points[-1] - points[0]).max()
    if len(points) > 3 and end_distance <= MAX_CLOSED_END_FRACTION * extent:
        return points[:-1], True
    return points, False
