"""Converting the vector shapes of a drawing or an annotation to the parts of a specimen."""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from engine.core import FloatArray, PartKind, format_count, format_names
from engine.geometry import compute_area, nest_rings
from engine.io.base.limits import MAX_VECTOR_SHAPES, check_file_limit
from engine.io.base.options import ParsedOptions
from engine.io.base.records import DEFAULT_PART_NAMES, SpecimenRecord, add_holes, make_unique_name
from engine.io.base.text import normalise_label

#: Points on a circle or an ellipse.
ELLIPSE_POINT_COUNT = 128


@dataclass(slots=True)
class VectorShape:
    """A curve or a set of points, with the name that the user gave it, if any."""

    points: FloatArray
    kind: PartKind = "closed"
    name: str = ""
    holes: list[FloatArray] = field(default_factory=list)
    #: The name of each point, where they have any.
    labels: list[str] = field(default_factory=list)

    @property
    def area(self) -> float:
        """The area within a closed shape, and 0 for any other."""
        return compute_area(self.points) if self.kind == "closed" and len(self.points) else 0


def make_ellipse(centre: FloatArray, radii: FloatArray | float) -> FloatArray:
    """Return points on an axis-aligned ellipse."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_POINT_COUNT, endpoint=False)
    return centre + radii * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def make_rectangle(corners: FloatArray) -> FloatArray:
    """Return the four corners of an axis-aligned rectangle, from two opposite `corners`."""
    (left, top), (right, bottom) = corners
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def infer_ring_kind(points: FloatArray) -> PartKind:
    """Return "closed" for a curve whose last point repeats its first, and otherwise "open"."""
    return "closed" if len(points) > 3 and (points[0] == points[-1]).all() else "open"


def nest_shapes(rings: list[FloatArray], name: str = "") -> list[VectorShape]:
    """Return a shape for each outer one of `rings`, with those inside it as its holes."""
    check_file_limit(len(rings), MAX_VECTOR_SHAPES, "curves in one shape", "Simplify the drawing.")
    if len(rings) == 1:
        return [VectorShape(rings[0], name=name)]
    return [VectorShape(exterior, "closed", name, holes) for exterior, holes in nest_rings(rings)]


def make_shape_records(
    record: SpecimenRecord,
    shapes: list[VectorShape],
    options: ParsedOptions,
    is_instance: bool = False,
) -> list[SpecimenRecord]:
    """Add each shape to `record` as a part or, with regions="all", to a copy of its own.

    Unnamed closed shapes are sorted by decreasing area. Named single points become the landmarks
    of one part. `is_instance` means that the file declares the shapes to be one specimen.
    """
    options.mark_used("regions", "holes")
    for shape in shapes:
        shape.name = normalise_label(shape.name).strip()
    if len(shapes) > 1:
        shapes = sorted(shapes, key=lambda shape: 0 if shape.name else -shape.area)
        if options.regions == "all" and not is_instance:
            return _split_shapes(record, shapes, options)
        hint = 'Pass regions="all" if each is a specimen.'
        check_file_limit(len(shapes), MAX_VECTOR_SHAPES, "shapes", hint)
        shapes = _resolve_repeated_shape_names(record, shapes, options)
    for shape in _join_single_points(shapes):
        _add_shape(record, shape, options)
    record.curves = tuple(part for part, kind in record.kinds.items() if kind != "points")
    record.corresponds = not record.curves
    return [record]


def _split_shapes(
    template: SpecimenRecord, shapes: list[VectorShape], options: ParsedOptions
) -> list[SpecimenRecord]:
    """Return a copy of `template` for each shape, with the shape's name as its group."""
    records = []
    for number, shape in enumerate(shapes, 1):
        record = deepcopy(template)
        record.id = None if template.id is None else f"{template.id}_{number}"
        if shape.name:
            record.covariates["group"] = shape.name
        _add_shape(record, VectorShape(shape.points, shape.kind, "", shape.holes), options)
        records.append(record)
    return records


def _resolve_repeated_shape_names(
    record: SpecimenRecord, shapes: list[VectorShape], options: ParsedOptions
) -> list[VectorShape]:
    """Return the shapes to keep, and note in `record` the curves that share a name."""
    closed_shapes = [shape for shape in shapes if shape.kind == "closed"]
    repeat_count = len(closed_shapes) - len({shape.name for shape in closed_shapes})
    if repeat_count and options.regions == "largest":
        closed_shapes.sort(key=lambda shape: shape.area)
        largest = {shape.name: shape for shape in closed_shapes}
        shapes = [
            shape for shape in shapes if shape.kind != "closed" or shape is largest[shape.name]
        ]
        record.notes.append(f"{format_count(repeat_count, 'smaller piece')} dropped")
    elif repeat_count and options.regions == "one":
        record.notes.append('in several pieces, each read as a part (regions="largest" keeps one)')
    open_names = [shape.name for shape in shapes if shape.kind == "open" and shape.name]
    if len(set(open_names)) < len(open_names):
        repeated_names = [name for name, count in Counter(open_names).items() if count > 1]
        record.notes.append(
            f"several curves are named {format_names(repeated_names)}, and matched by order"
        )
    return shapes


def _join_single_points(shapes: list[VectorShape]) -> list[VectorShape]:
    """Make one shape of the single points that have names, and one of those that have none."""
    joined: list[VectorShape] = []
    members: dict[bool, list[VectorShape]] = {}
    containers: dict[bool, VectorShape] = {}
    for shape in shapes:
        if shape.kind != "points" or len(shape.points) != 1:
            joined.append(shape)
            continue
        is_named = bool(shape.name)
        if is_named not in containers:
            containers[is_named] = VectorShape(shape.points, "points")
            joined.append(containers[is_named])
        members.setdefault(is_named, []).append(shape)
    for is_named, container in containers.items():
        container.points = np.concatenate([shape.points for shape in members[is_named]])
        container.labels = [shape.name for shape in members[is_named] if is_named]
    return joined


def _add_shape(record: SpecimenRecord, shape: VectorShape, options: ParsedOptions) -> None:
    part = make_unique_name(shape.name or DEFAULT_PART_NAMES[shape.kind], record.parts)
    record.parts[part] = shape.points
    record.kinds[part] = shape.kind
    if shape.labels:
        record.labels[part] = shape.labels
    if options.holes and shape.holes:
        add_holes(record, part, sorted(shape.holes, key=compute_area, reverse=True))
