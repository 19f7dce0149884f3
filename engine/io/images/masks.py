"""Converting the frames of a mask file to records: small components, holes and borders."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from engine.core import BoolArray, FloatArray, InputError, format_count, format_names
from engine.io.base.drawing import VectorShape
from engine.io.base.errors import prefix_errors
from engine.io.base.input_file import InputFile
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.images.contours import (
    ContourRegion,
    compute_adjacent_fraction,
    find_border_points,
    find_longest_arc,
    trace_regions,
)
from engine.io.images.frames import ImageFrame
from engine.io.images.segmentation import MAX_LABEL_COUNT, LabelImage, segment_frame

#: A component is dropped below this fraction of the largest one's area.
MIN_COMPONENT_FRACTION = 0.1
#: The same where each component is a specimen, as a fraction of the area-weighted median area.
MIN_INSTANCE_FRACTION = 0.02
#: A hole is filled below this fraction of its component's area.
MIN_HOLE_FRACTION = 0.01
#: The area, in pixels, up to which a further component or a hole is always noise.
MAX_NOISE_AREA = 4
#: A hole is another label's outline when that label borders this fraction of it.
MIN_ADJACENT_FRACTION = 0.5

#: The regions of each label, largest first.
RegionsByLabel = dict[Any, list[ContourRegion]]


@dataclass
class MaskComponent:
    """One connected component of a label, without its noise."""

    outline: FloatArray
    is_partial: bool
    #: The holes that become parts.
    holes: list[FloatArray]
    #: The count of those, and of the holes that other labels fill.
    hole_count: int


@dataclass(slots=True)
class MaskRecord(SpecimenRecord):
    """A specimen whose `parts` are filled in by `name_mask_parts`, once all masks are read."""

    #: The components of each label, largest first.
    components: dict[Any, list[MaskComponent]] = field(default_factory=dict)
    #: As in `LabelImage`.
    colours: dict[Any, str] = field(default_factory=dict)
    background: Any = None
    is_background_certain: bool = True
    #: Whether the keys of `components` are names that the file gives.
    has_named_labels: bool = False


class BlankMaskError(InputError):
    """A mask with no object in it."""


def read_mask_frames(
    frames: Iterable[ImageFrame], input_file: InputFile, options: ParsedOptions
) -> list[SpecimenRecord]:
    """Trace each frame. The blank frames of a stack are skipped."""
    options.mark_used("labels", "regions", "holes", "border", "background", "threshold")
    records: list[SpecimenRecord] = []
    blank_count = 0
    label_keys: set[Any] = set()
    for frame in frames:
        with prefix_errors(f"at page {frame.title}") if frame.title else nullcontext():
            layers = [_convert_named_layer(*layer) for layer in frame.layers]
            layers = layers or [segment_frame(frame, options)]
        frame_records = []
        for layer in layers:
            label_keys.update(layer.keys.values())
            frame_records += _LayerTracer(layer, frame, input_file, options).make_records()
        records += frame_records if options.regions == "all" else _join_layers(frame_records)
        blank_count += not frame_records
    if not records and label_keys and options.labels:
        raise InputError(
            f"has none of the values in labels=, only {sorted(label_keys, key=str)[:20]}. "
            "Name those, or omit the file."
        )
    if not records:
        raise BlankMaskError("is blank: it has no object. Draw its mask, or omit it.")
    if blank_count:
        records[0].file_notes.append(f"{format_count(blank_count, 'blank page')} skipped")
    return records


def trace_mask_shapes(
    mask: BoolArray, corner: ArrayLike, name: str, record: SpecimenRecord
) -> list[VectorShape]:
    """Trace the `mask` of an annotation, whose top left corner is at `corner` (x, y)."""
    regions = trace_regions(mask)
    offset = np.add(corner, 0.5)
    shapes = [
        VectorShape(
            region.outline + offset,
            "closed",
            name,
            [hole.outline + offset for hole in region.holes if _is_large_hole(hole, region)],
        )
        for region in regions
        if region.area >= MIN_COMPONENT_FRACTION * regions[0].area
    ]
    traced_count = sum(1 + len(region.holes) for region in regions)
    if sum(1 + len(shape.holes) for shape in shapes) < traced_count:
        record.notes.append("specks or pinholes dropped")
    return shapes


def _is_large_hole(hole: ContourRegion, region: ContourRegion) -> bool:
    return hole.area > max(MIN_HOLE_FRACTION * region.area, MAX_NOISE_AREA)


def _convert_named_layer(pixels: np.ndarray, names: dict[int, str]) -> LabelImage:
    """Key a layer's values by name. `labels=` matches that name, or the value as its colour."""
    values = set(np.unique(pixels).tolist()) - {0}
    ordered_values = [value for value in (*names, *sorted(values)) if value in values]
    keys = {value: names.get(value, f"label_{value}") for value in ordered_values}
    colours = {name: str(value) for value, name in keys.items()}
    return LabelImage(pixels, 0, keys, colours, background_key=0)


def _join_layers(records: list[MaskRecord]) -> list[MaskRecord]:
    """Merge the records of a frame's layers into the first."""
    for record in records[1:]:
        if repeated_names := records[0].components.keys() & record.components.keys():
            raise InputError(
                f"has overlapping segments that are both named {format_names(repeated_names)}. "
                "Rename one, or choose segments by their names with labels={name: part}."
            )
        records[0].components |= record.components
        records[0].notes += record.notes
    return records[:1]


@dataclass
class _LayerTracer:
    """Makes the records of one label image."""

    labels: LabelImage
    frame: ImageFrame
    input_file: InputFile
    options: ParsedOptions

    def make_records(self) -> list[MaskRecord]:
        values_by_label = self._group_values()
        regions_by_label = {
            label: regions for label, regions in self._trace_labels(values_by_label) if regions
        }
        if not regions_by_label:
            return []
        if self.options.regions == "all":
            return self._make_instance_records(regions_by_label)
        traced_values = list(chain.from_iterable(values_by_label.values()))
        return [self._make_single_record(regions_by_label, traced_values)]

    def _group_values(self) -> dict[Any, list[Any]]:
        """Return the pixel values of each label, under its name in `labels=` if that is given."""
        requested = self.options.labels or {}
        names = {str(key).lower(): str(name) for key, name in requested.items()}
        values_by_label = defaultdict(list)
        for value, key in self.labels.keys.items():
            if not names:
                values_by_label[key].append(value)
            elif self.labels.coverage is not None and len(names) == 1:
                values_by_label[next(iter(names.values()))] = [value]
            elif name := names.get(str(key).lower(), names.get(self.labels.colours.get(key, ""))):
                values_by_label[name].append(value)
        return values_by_label

    def _trace_labels(
        self, values_by_label: dict[Any, list[Any]]
    ) -> Iterator[tuple[Any, list[ContourRegion]]]:
        pixels = self.labels.values
        are_single_values = all(len(values) == 1 for values in values_by_label.values())
        if len(values_by_label) > MAX_LABEL_COUNT and are_single_values:
            # Trace each of many labels only within its own bounding box.
            sorted_values = np.sort([self.labels.background, *self.labels.keys])
            boxes = scipy.ndimage.find_objects(np.searchsorted(sorted_values, pixels) + 1)
            for label, (value,) in values_by_label.items():
                rows, columns = boxes[np.searchsorted(sorted_values, value)]
                mask = pixels[rows, columns] == value
                yield label, trace_regions(mask, offset=(columns.start, rows.start))
            return
        for label, values in values_by_label.items():
            mask = pixels == values[0] if len(values) == 1 else np.isin(pixels, values)
            yield label, trace_regions(mask, self.labels.coverage)

    def _make_single_record(
        self, regions_by_label: RegionsByLabel, traced_values: list[Any]
    ) -> MaskRecord:
        record = self._make_empty_record()
        largest_area = max(regions[0].area for regions in regions_by_label.values())
        noise_area = min(MAX_NOISE_AREA, MIN_COMPONENT_FRACTION * largest_area)
        dropped_count = 0
        for label, regions in regions_by_label.items():
            min_area = max(MIN_COMPONENT_FRACTION * regions[0].area, noise_area)
            if kept_regions := [region for region in regions if region.area > min_area]:
                record.components[label] = [
                    self._make_component(region, traced_values, record) for region in kept_regions
                ]
            dropped_count += len(regions) - len(kept_regions)
        record.notes += _describe_dropped_components(dropped_count)
        return record

    def _make_instance_records(self, regions_by_label: RegionsByLabel) -> list[MaskRecord]:
        """Return a record for each region, in reading order within each label."""
        areas = np.sort(
            [region.area for regions in regions_by_label.values() for region in regions]
        )
        median_area = areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)]
        min_area = min(max(MIN_INSTANCE_FRACTION * median_area, MAX_NOISE_AREA), areas[-1] / 2)
        has_several_labels = len(regions_by_label) > 1 or len(self.frame.layers) > 1
        records = []
        for label, regions in regions_by_label.items():
            kept_regions = [region for region in regions if region.area > min_area]
            kept_regions.sort(key=lambda region: region.outline.min(axis=0)[::-1].tolist())
            for number, region in enumerate(kept_regions, 1):
                record = self._make_empty_record(
                    str(label) if has_several_labels else "",
                    str(number) if len(kept_regions) > 1 else "",
                )
                record.components[1] = [self._make_component(region, [], record)]
                if self.options.labels or self.frame.layers:
                    record.covariates["group"] = label
                records.append(record)
        records[0].file_notes += _describe_dropped_components(len(areas) - len(records))
        return records

    def _make_empty_record(self, *id_suffixes: str) -> MaskRecord:
        suffix = "_".join(filter(None, (self.frame.title, *id_suffixes)))
        size = self.labels.values.shape[::-1]
        return MaskRecord(
            "_".join(filter(None, (self.input_file.base_stem, suffix))) if suffix else None,
            {},
            y_axis="down",
            spacing=self.frame.spacing,
            units=self.frame.units,
            image=self.input_file.path,
            placement={"corner": -0.5, "shape": size, **self.frame.placement},
            colours=self.labels.colours,
            background=self.labels.background_key,
            is_background_certain=self.labels.is_background_certain,
            has_named_labels=bool(self.frame.layers) and self.options.regions != "all",
        )

    def _make_component(
        self, region: ContourRegion, traced_values: list[Any], record: SpecimenRecord
    ) -> MaskComponent:
        """Remove a region's noise. `traced_values` are those whose outlines the specimen has."""
        component = MaskComponent(region.outline, is_partial=False, holes=[], hole_count=0)
        if self.options.holes:
            open_holes = [hole for hole in region.holes if not self._is_filled(hole, traced_values)]
            component.holes = [hole.outline for hole in open_holes if _is_large_hole(hole, region)]
            component.hole_count = sum(_is_large_hole(hole, region) for hole in region.holes)
            if small_count := len(open_holes) - len(component.holes):
                record.notes.append(f"{format_count(small_count, 'pinhole')} filled")
        is_on_border = find_border_points(region.outline, self.labels.values.shape)
        if is_on_border.any():
            record.notes.append("cut by the image border")
            arc = find_longest_arc(region.outline, is_on_border)
            if self.options.border == "partial" and len(arc) > 2:
                component.outline = arc
                component.is_partial = True
        return component

    def _is_filled(self, hole: ContourRegion, traced_values: list[Any]) -> bool:
        """Return whether `hole` is the outline of another label."""
        if len(traced_values) < 2:
            return False
        fraction = compute_adjacent_fraction(hole.outline, self.labels.values, traced_values)
        return fraction >= MIN_ADJACENT_FRACTION


def _describe_dropped_components(count: int) -> list[str]:
    return [f"{format_count(count, 'speck')} dropped"] if count else []
