"""StereoMorph's shape files: nested tags, which are not XML, around tab-separated matrices.

Pixel coordinates have y down. The scaled ones are those times `scaling`, with y negated.
"""

import re

import numpy as np

from engine.core import FloatArray, InputError
from engine.data import DEFAULT_LANDMARK_PART
from engine.io.base.drawing import infer_ring_kind
from engine.io.base.errors import UnsupportedFileError
from engine.io.base.input_file import InputFile
from engine.io.base.numbers import is_blank, parse_numbers
from engine.io.base.options import ParsedOptions
from engine.io.base.point_lines import iterate_content_lines, parse_point_lines
from engine.io.base.records import SpecimenRecord, make_unique_name
from engine.io.base.text import normalise_label
from engine.io.base.units import PIXEL_UNITS, SCALED_UNITS

_MATRIX_TAG = re.compile(r"<([^<>/][^<>]*?) type=matrix([^<>]*)>([^<]*)</")


def read_stereomorph(input_file: InputFile, options: ParsedOptions) -> list[SpecimenRecord]:
    """Return the file's specimen, with its named landmarks and a part for each curve."""
    text = input_file.read_text(options)
    if "</shapes>" not in text:
        raise InputError("is a StereoMorph file that does not end in </shapes>. Save it again.")
    if _find_element(text, "landmarks") or _find_element(text, "curves"):
        raise InputError("has StereoMorph shapes in three dimensions. Give those of one view.")
    is_in_pixels = any(_find_element(text, f"{name}.pixel") for name in ("landmarks", "curves"))
    frame = "pixel" if is_in_pixels else "scaled"
    record = SpecimenRecord(None, {}, corresponds=True, y_axis="down" if is_in_pixels else "up")
    for _, labels, points in _read_matrices(text, f"landmarks.{frame}", options):
        record.parts[DEFAULT_LANDMARK_PART] = points
        record.kinds[DEFAULT_LANDMARK_PART] = "points"
        record.labels = {DEFAULT_LANDMARK_PART: labels} if labels else {}
    for name, _, points in _read_matrices(text, f"curves.{frame}", options):
        part = make_unique_name(name, record.parts)
        record.parts[part] = points
        record.kinds[part] = infer_ring_kind(points)
        record.curves += (part,)
    for name, _, _ in _read_matrices(text, "curves.control", options):
        if name not in record.parts:
            record.file_notes.append(
                f"the curve '{name}' has only control points, and was left out"
            )
    if not record.parts:
        raise UnsupportedFileError(
            "is a StereoMorph file with no landmarks or curves. Digitise them first."
        )
    record.units = _read_value(text, "scaling.units") or SCALED_UNITS
    if is_in_pixels:
        _set_scale(record, _read_value(text, "scaling"))
    return [record]


def _set_scale(record: SpecimenRecord, scaling: str) -> None:
    if not scaling:
        record.units = PIXEL_UNITS
        return
    scale = float(parse_numbers([[scaling]], [1])[0, 0])
    if scale <= 0:
        raise InputError(f"has the scaling {scaling}; expected a positive number.")
    record.spacing = (scale, scale)


def _find_element(text: str, name: str) -> tuple[int, int] | None:
    """Return where the element `name` starts and ends in `text`."""
    start = text.find(f"<{name} type=")
    if start < 0:
        return None
    end = text.find(f"</{name}>", start)
    if end < 0:
        raise InputError(f"has <{name}> without </{name}>. Save it again.")
    return start, end + len("</")


def _read_value(text: str, name: str) -> str:
    span = _find_element(text, name)
    value = "" if span is None else text[span[0] : span[1] - len("</")].partition(">")[2].strip()
    return "" if is_blank(value) else value


def _read_matrices(
    text: str, name: str, options: ParsedOptions
) -> list[tuple[str, list[str], FloatArray]]:
    """Return the name, row names and points of the matrix `name`, or of each in the list `name`."""
    span = _find_element(text, name)
    matrices = []
    for match in _MATRIX_TAG.finditer(text, *span) if span else ():
        attributes = dict(re.findall(r"(\S+)=(\S+)", match[2]))
        first_line = 1 + text.count("\n", 0, match.start(3))
        lines = list(iterate_content_lines(match[3], first_line))
        if attributes.get("colnames") == "TRUE":
            lines = lines[1:]
        if attributes.get("ncol") != "2" or attributes.get("nrow") != str(len(lines)):
            raise InputError(
                f"has {len(lines)} rows in <{match[1]}> on line {first_line}, with nrow="
                f"{attributes.get('nrow')} and ncol={attributes.get('ncol')}; expected nrow="
                f"{len(lines)} and ncol=2."
            )
        labels = []
        if attributes.get("rownames") == "TRUE":
            cells = [(number, line.rsplit(maxsplit=2)) for number, line in lines]
            labels = [normalise_label(row[0]) for _, row in cells]
            lines = [(number, " ".join(row[1:])) for number, row in cells]
        points = parse_point_lines(lines, options)
        if np.isfinite(points).any():
            matrices.append((normalise_label(match[1]), labels, points))
    return matrices
