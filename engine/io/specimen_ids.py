"""Assigning a unique id to each specimen."""

import re
from collections import Counter

from engine.core import format_names, warn_input
from engine.io.base.file_names import get_base_stem
from engine.io.base.records import SpecimenRecord
from engine.io.base.text import normalise_label, warn_case_variants

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def assign_specimen_ids(records: list[SpecimenRecord]) -> list[str] | list[int]:
    """Return the first of these that is unique: ids, image names, or ids after file names.

    A specimen with no id takes its file's name. Ids that are all integers are converted.
    """
    ids = [record.id or "" for record in records]
    if not _are_usable_ids(ids):
        ids = _make_distinct_ids(records)
    if not "".join(ids).isascii():
        ids = list(map(normalise_label, ids))
        if len(set(ids)) < len(ids):
            ids = _number_duplicates(ids)
    if not all(record.is_own_export for record in records):
        warn_case_variants(ids, "ids")
    return list(map(int, ids)) if all(map(_INTEGER.fullmatch, ids)) else ids


def get_image_stem(record: SpecimenRecord) -> str:
    """Return the base name, without suffix, of the image that a record's file refers to."""
    return get_base_stem(record.image) if record.image and record.image != record.path else ""


def _are_usable_ids(ids: list[str]) -> bool:
    return all(ids) and len(set(ids)) == len(ids)


def _make_distinct_ids(records: list[SpecimenRecord]) -> list[str]:
    counts_by_file = Counter(record.stem for record in records)
    next_indices = Counter[str]()
    image_stems = list(map(get_image_stem, records))
    short_ids = []
    qualified_ids = []
    for record, image_stem in zip(records, image_stems, strict=True):
        index = str(next_indices[record.stem])
        next_indices[record.stem] += 1
        base_stem = record.stem.rpartition("/")[2]
        if len(counts_by_file) == 1 and (len(records) > 1 or not base_stem):
            short_ids.append(record.id or image_stem or index)
            qualified_ids.append(short_ids[-1])
        elif counts_by_file[record.stem] == 1:
            short_ids.append(record.id or base_stem)
            qualified_ids.append(record.stem)
        else:
            short_ids.append(record.id or image_stem or f"{base_stem}_{index}")
            qualified_ids.append(f"{record.stem}_{record.id or index}")
    for ids in (short_ids, image_stems, qualified_ids):
        if _are_usable_ids(ids):
            return ids
    return _number_duplicates(qualified_ids)


def _number_duplicates(names: list[str]) -> list[str]:
    counts = Counter[str]()
    used_names = set(names)
    ids = []
    for name in names:
        counts[name] += 1
        while counts[name] > 1 and f"{name}_{counts[name]}" in used_names:
            counts[name] += 1
        ids.append(name if counts[name] == 1 else f"{name}_{counts[name]}")
    duplicates = [name for name, count in counts.items() if count > 1]
    warn_input(
        f"Duplicate id {format_names(duplicates)}: the later ones now end in _2, _3 and so on."
    )
    return ids
