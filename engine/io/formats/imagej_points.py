"""ImageJ's point selections: the counters of the multi-point tool, and sets of single points."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from itertools import chain

import numpy as np

from engine.core import FloatArray, IntArray
from engine.data import DEFAULT_LANDMARK_PART
from engine.io.base.file_names import strip_suffix
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.base.text import normalise_label

#: The names that the ROI Manager generates from a selection's slice and centre.
GENERATED_NAME = re.compile(r"[0-9]{4,}(-[0-9]+)+")


def assign_points(
    specimens: Sequence[tuple[SpecimenRecord, IntArray]],
    points: FloatArray,
    counters: IntArray,
    options: ParsedOptions,
    part: str = DEFAULT_LANDMARK_PART,
) -> list[SpecimenRecord]:
    """Give each record the `points` in its rows.

    Counters with one point on a specimen identify landmarks. Counters with several are parts or,
    with regions="all", specimens.
    """
    counter_sizes = [np.unique(counters[rows], return_counts=True)[1] for _, rows in specimens]
    has_counters = max(map(len, counter_sizes)) > 1
    are_landmarks = np.median(np.concatenate(counter_sizes)) < 2
    records = []
    for record, rows in specimens:
        if has_counters and not are_landmarks:
            by_counter = {
                counter: points[rows[counters[rows] == counter]]
                for counter in np.unique(counters[rows])
            }
            records += _split_counters(record, by_counter, part, options)
            continue
        record.parts[part] = points[rows]
        if has_counters:
            record.labels[part] = [str(counter) for counter in counters[rows]]
        records.append(record)
    return records


def _split_counters(
    record: SpecimenRecord,
    points_by_counter: dict[int, FloatArray],
    part: str,
    options: ParsedOptions,
) -> list[SpecimenRecord]:
    options.mark_used("regions")
    if options.regions != "all":
        record.parts = {
            f"counter_{counter}": counter_points
            for counter, counter_points in points_by_counter.items()
        }
        record.kinds = dict.fromkeys(record.parts, "points")
        if options.regions != "parts":
            record.file_notes.append(
                'each counter is read as a part (regions="all" gives specimens)'
            )
        return [record]
    records = []
    for counter, points in points_by_counter.items():
        records.append(deepcopy(record))
        records[-1].id = None if record.id is None else f"{record.id}_{counter}"
        records[-1].parts = {part: points}
    return records


def join_single_points(records: list[SpecimenRecord]) -> list[SpecimenRecord]:
    """Make one specimen of the selections of an ROI set, if each is a single point.

    Their names are those of the landmarks. Each slice of a stack is a specimen.
    """
    roi_sets: dict[tuple[str, str], list[SpecimenRecord]] = defaultdict(list)
    for record in records:
        if record.id is None and record.file_name.lower().endswith(".roi"):
            roi_sets[os.path.dirname(record.path), record.stem.rpartition("/")[0]].append(record)
    replacements: dict[int, list[SpecimenRecord]] = {}
    for (directory, stem), members in roi_sets.items():
        point_counts = (len(member.parts.get(DEFAULT_LANDMARK_PART, ())) for member in members)
        if len(members) > 1 and all(count == 1 for count in point_counts):
            replacements |= {id(member): [] for member in members}
            set_name = stem or strip_suffix(os.path.basename(directory))
            replacements[id(members[0])] = _join_roi_set(members, set_name)
    return list(chain.from_iterable(replacements.get(id(record), [record]) for record in records))


def _join_roi_set(members: list[SpecimenRecord], set_name: str) -> list[SpecimenRecord]:
    members_by_frame = defaultdict(list)
    for member in members:
        members_by_frame[str(member.placement)].append(member)
    records = []
    for frame_members in members_by_frame.values():
        names = [normalise_label(member.stem.rpartition("/")[2]) for member in frame_members]
        record = frame_members[0]
        record.parts[DEFAULT_LANDMARK_PART] = np.concatenate(
            [member.parts[DEFAULT_LANDMARK_PART] for member in frame_members]
        )
        if len(members_by_frame) > 1:
            # The ROI Manager adds -1, -2, ... to a name that it has saved already.
            names = [re.sub("-[0-9]+$", "", name) for name in names]
        if not any(map(GENERATED_NAME.fullmatch, names)):
            record.labels[DEFAULT_LANDMARK_PART] = names
        record.stem = set_name
        record.directory = record.directory.rpartition("/")[0]
        records.append(record)
    return records
