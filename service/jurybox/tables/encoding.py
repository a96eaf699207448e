"""A table to a model's matrix, by the stored schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from jurybox.arrays import Floats, Mask
from jurybox.compiled import compiled
from jurybox.errors import Problem, quoted
from jurybox.options import DateOrder
from jurybox.tables.dates import days, settle_order
from jurybox.tables.schema import NO_TERM, Feature, Schema
from jurybox.tables.table import Table

LARGEST = 1e100  # so that sums of squares cannot overflow


@dataclass(slots=True)
class Encoded:
    """`missing` and `unseen` mark cells of the matrix, and are None when all is well."""

    matrix: Floats
    missing: Mask | None = None
    unseen: Mask | None = None
    bad_rows: dict[int, str] = field(default_factory=dict)


def raw_matrix(schema: Schema, table: Table) -> Floats:
    """With NaN for missing cells, +inf for unseen levels, and an infinity for unreadable cells."""
    positions, numbers, table.marks = schema.bind(table.names, table.width)
    if (count := len(numbers)) == len(positions):
        return table.numbers(numbers)
    translators = schema.translators
    if dates := schema.ordered[count : schema.numbers]:
        order = table.reading.date_order
        translators = [*(partial(days_of, each, order) for each in dates), *translators]
    matrix = np.empty((table.height, len(positions)))
    matrix.T[count:] = table.translated(positions[count:], translators)
    if count:
        matrix[:, :count] = table.numbers(numbers)
    return matrix


def days_of(feature: Feature, given: DateOrder | None, cells: Sequence[Any]) -> list[float]:
    distinct = list(dict.fromkeys(cells))
    order = given or feature.date_order or settle_order(distinct, feature.name)
    return list(map({cell: days(cell, order) for cell in distinct}.__getitem__, cells))


def encode(schema: Schema, table: Table, keep_going: bool = False) -> Encoded:
    """The matrix, ready to score. With `keep_going`, unreadable rows are listed and not refused."""
    matrix = raw_matrix(schema, table)
    if table.notices:
        _check_assumed_marks(schema, table, matrix)
    if _is_sound(matrix):
        return Encoded(matrix)
    encoded = Encoded(matrix, np.empty(matrix.shape, bool))
    if not _fill_gaps(matrix, schema.fill, encoded.missing) or table.absent:
        bad = ~(np.abs(matrix) <= LARGEST)
        encoded.unseen = bad.copy()
        encoded.unseen[:, : schema.numbers] = False
        matrix[bad] = NO_TERM
        encoded.bad_rows = _bad_rows(schema, table, bad ^ encoded.unseen, keep_going)
    return encoded


@compiled("b1(f8[:, ::1])", reorder=True)
def _is_sound(matrix: Floats) -> bool:
    """Whether no cell needs attention. NaN and the infinities fail this too."""
    total, cells = 0.0, matrix.ravel()
    for at in range(len(cells)):  # by index, or the loop is not vectorised
        total += cells[at] * cells[at]
    return total < LARGEST**2


@compiled("b1(f8[:, ::1], f8[::1], b1[:, ::1])")
def _fill_gaps(matrix: Floats, fill: Floats, missing: Any) -> bool:
    """Whether that leaves the matrix sound."""
    for row in range(len(matrix)):
        for column in range(len(fill)):
            missing[row, column] = is_gap = matrix[row, column] != matrix[row, column]
            matrix[row, column] = fill[column] if is_gap else matrix[row, column]
    return _is_sound(matrix)


def _bad_rows(schema: Schema, table: Table, bad: Mask, keep_going: bool) -> dict[int, str]:
    positions, reasons = schema.bind(table.names, table.width).positions, dict[int, str]()
    for column, position in enumerate(positions):
        feature = schema.ordered[column]
        for row in table.absent.get(position, ()):
            reason = f"In {table.where(row)}, column {quoted(feature.name)} is absent."
            if not keep_going:
                raise Problem("missing_column", f"{reason} Send null for a value that is missing.")
            reasons.setdefault(row, reason)
    for column in np.flatnonzero(bad.any(axis=0)).tolist():
        cells = table.cells(positions[column])
        for row in np.flatnonzero(bad[:, column]).tolist():
            reason = unreadable(table, row, schema.ordered[column], cells[row])
            if not keep_going:
                raise Problem(
                    "unreadable_cell", f"{reason} Mend it, or set bad_rows=null to skip such rows."
                )
            reasons.setdefault(row, reason)
    return reasons


def unreadable(table: Table, row: int, feature: Feature, cell: Any) -> str:
    place = f"In {table.where(row)}, column {quoted(feature.name)}"
    if cell is None or cell != cell or cell == "":
        return f"{place} is empty, and this model has no value to stand in for it."
    if feature.kind == "number":
        return f"{place} holds {quoted(cell)}, which is not a number within ±1e100."
    order = table.reading.date_order or feature.date_order
    manner = f" in the order {order} (see date_order)" if order else " such as 2024-12-31"
    return f"{place} holds {quoted(cell)}, which is not a date{manner}."


def _check_assumed_marks(schema: Schema, table: Table, matrix: Floats) -> None:
    """Refuse an assumed decimal mark that puts a column far from its training values."""
    assumed = {each.get("column") for each in table.notices if each["code"] == "number_format"}
    for column, position in enumerate(schema.bind(table.names, table.width).numbers):
        median, values = abs(schema.fill[column]), np.abs(matrix[:, column])
        if table.name(position) not in assumed or not median > 0:
            continue
        values = values[np.isfinite(values)]
        if len(values) and not median / 200 < np.median(values) < median * 200:
            raise Problem(
                "ambiguous_value",
                f"Column {quoted(table.name(position))} does not show which is its decimal "
                "mark, and the likely one gives values unlike those in training. "
                "Set decimal=. or decimal=, to say which.",
            )
