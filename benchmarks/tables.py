"""Markdown tables."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real

#: The value in each column, by its heading.
Row = Mapping[str, object]

SIGNIFICANT_DIGITS = 3
#: Magnitude below which a number is written with an exponent.
MIN_FIXED_POINT_VALUE = 1e-4


def format_table(rows: Iterable[Row]) -> str:
    """Return `rows` as a Markdown table. A column that a row lacks is left empty."""
    rows = list(rows)
    if not rows:
        raise ValueError("rows must hold at least one row; got none.")
    headings = dict.fromkeys(heading for row in rows for heading in row)
    columns = [_format_column(heading, [row.get(heading) for row in rows]) for heading in headings]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))


def format_cell(value: object) -> str:
    """Return `value` as text. A fraction is rounded to `SIGNIFICANT_DIGITS`, or to an integer."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if not math.isfinite(number) or abs(number) < MIN_FIXED_POINT_VALUE:
        return f"{number:.{SIGNIFICANT_DIGITS}g}"
    exponent = int(f"{number:.{SIGNIFICANT_DIGITS - 1}e}".partition("e")[2])
    decimal_count = max(0, SIGNIFICANT_DIGITS - 1 - exponent)
    return f"{number:,.{decimal_count}f}"


def _format_column(heading: str, values: list[object]) -> list[str]:
    """Return the heading, the rule and the cells at one width, with numbers aligned right."""
    cells = [heading, *map(format_cell, values)]
    width = max(3, *map(len, cells))
    if any(isinstance(value, Real) for value in values):
        cells = [cell.rjust(width) for cell in cells]
        rule = ":".rjust(width, "-")
    else:
        cells = [cell.ljust(width) for cell in cells]
        rule = "-" * width
    return [cells[0], rule, *cells[1:]]
