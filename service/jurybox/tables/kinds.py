"""What kind each column is, decided once from all the training rows."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from math import inf

import polars as pl

from jurybox.description import notice
from jurybox.errors import Problem, quoted
from jurybox.tables.dates import days, looks_like_date, settle_order
from jurybox.tables.encoding import LARGEST, days_of, unreadable
from jurybox.tables.frame import FrameTable, is_code
from jurybox.tables.identifiers import is_identifier
from jurybox.tables.numbers import read_numbers
from jurybox.tables.schema import Feature
from jurybox.tables.text import MISSING_MARKS, folded, in_order, merge_spellings, spelling

NEARLY_ALL = 0.95  # of its cells make a column numbers or dates, and the rest mistakes
FEW_LEVELS = 32  # up to here every level keeps its own term
RARE_ROWS = 5  # past FEW_LEVELS, a level with fewer rows is pooled
MOST_LEVELS = 1000


@dataclass(frozen=True)
class Verdict:
    feature: Feature  # its name and kind; `learn` adds what comes from the rows
    left_out: str | None = None  # why it is no use
    names_things: bool = False  # whether its few rows a value look like one customer's


def judge(table: FrameTable, position: int, declared: Feature | None) -> Verdict:
    """The column's kind, unless `declared`. A column of numbers becomes floats in the table."""
    name, column = table.name(position), table.column(position)
    if column.dtype == pl.String and declared is None and not _holds_anything(column):
        return Verdict(Feature(name=name, kind="category"), "it is empty")
    may_be_numbers = declared is None or declared.kind == "number"
    if may_be_numbers and (found := _numbers(table, position, declared is not None)):
        feature, column = found
        table.frame.replace_column(position, column)
        # A flag that is set or left blank is a category, of one level and (missing).
        is_flag = column.min() == column.max() and 0 < column.null_count() < len(column)
        if declared or not is_flag:
            return Verdict(feature, _why_not_numbers(table, position))
    counted = column.value_counts(name="\0rows").rows()
    may_be_dates = declared is None or declared.kind == "date"
    if may_be_dates and (dates := _dates(table, position, counted, declared)):
        return dates
    levels, exact = merge_spellings(counted, declared is not None and declared.exact)
    feature = Feature(name=name, kind="category", exact=exact)
    if len(levels) > 1 and is_identifier(name, column):
        return Verdict(feature, "it is an identifier")
    return _judge_text(feature, levels, table.height)


def _holds_anything(text: pl.Series) -> bool:
    marks = list(MISSING_MARKS)
    return any(
        not part.str.strip_chars().str.to_lowercase().is_in(marks).all()
        for part in (text.head(50), text)
    )


def _numbers(table: FrameTable, position: int, declared: bool) -> tuple[Feature, pl.Series] | None:
    column = values = table.column(position)
    feature, notation = Feature(name=table.name(position), kind="number"), table.notation
    mark = notation.given or notation.seen
    if column.dtype == pl.String:
        if not declared and column.str.contains(r"\d").sum() == 0:
            return None
        numbers = read_numbers(column, notation)
        values, mark = numbers.values, numbers.mark or mark
        share = values.is_finite().sum() / max(values.count(), 1)
        if not declared and is_code(column, values) and not _is_padded_count(values):
            return None
        if not declared and share < NEARLY_ALL:
            if share > 0.5:
                row = values.is_infinite().arg_true()[0]
                message = (
                    f"Column {quoted(feature.name)} is mostly numbers, but was read as text "
                    f"because of cells like {quoted(column[row])} in {table.where(row)}."
                )
                table.notices.append(notice("mostly_numbers", message, feature.name))
            return None
        table.accept(position, numbers)
    values = values.fill_nan(None) if values.is_nan().any() else values
    if len(bad := (values.abs() > LARGEST).arg_true()):
        raise _mistake(table, bad[0], position, feature)
    if "," in (mark, notation.seen):
        feature = feature.model_copy(update={"decimal": mark})
    return feature, values


def _is_padded_count(values: pl.Series) -> bool:
    """Whether 07 is an age or a minute among many, and not one of a few codes."""
    return bool((values < 130).all()) and values.n_unique() > FEW_LEVELS


def _mistake(table: FrameTable, row: int, position: int, feature: Feature) -> Problem:
    reason = unreadable(table, row, feature, table.cell(row, position))
    return Problem(
        "unreadable_cell",
        f"{reason} Mend or empty the cell, or name the column in categorical or ignore.",
    )


def _dates(
    table: FrameTable, position: int, counted: list[tuple[str, int]], declared: Feature | None
) -> Verdict | None:
    name = table.name(position)
    if declared is None:
        sample = table.column(position).drop_nulls()
        cells = sample.gather_every(max(1, len(sample) // 1000))
        present = [cell for cell in cells if folded(cell) not in MISSING_MARKS]
        if not present or sum(map(looks_like_date, present)) < NEARLY_ALL * len(present):
            return None
    order = (
        table.reading.date_order
        or (declared and declared.date_order)
        or settle_order(sorted(cell for cell, _ in counted if isinstance(cell, str)), name)
    )
    feature = Feature(name=name, kind="date", date_order=order or None)
    values = {cell: days(cell, feature.date_order) for cell, _ in counted}
    if bad := [cell for cell, value in values.items() if value == -inf]:
        raise _mistake(table, table.column(position).is_in(bad).arg_true()[0], position, feature)
    distinct = len({value for value in values.values() if value == value})
    return Verdict(feature, {0: "it is empty", 1: "it is constant"}.get(distinct))


def _why_not_numbers(table: FrameTable, position: int) -> str | None:
    values = table.column(position)
    if values.min() == values.max():
        return "it is constant" if values.count() else "it is empty"
    name = table.names[position] if table.names else table.name(position)
    return "it is an identifier" if is_identifier(name, values) else None


def _judge_text(feature: Feature, levels: Counter[str], height: int) -> Verdict:
    rows, distinct = levels.total(), len(levels)
    if distinct + (rows < height) < 2:
        return Verdict(feature, "it is constant" if distinct else "it is empty")
    in_rare_levels = sum(count for count in levels.values() if count < RARE_ROWS)
    if (distinct >= 20 and 2 * distinct > rows) or (
        distinct > FEW_LEVELS and in_rare_levels > 0.8 * rows
    ):
        if sum(level.count(" ") for level in levels) >= 2 * distinct:
            return Verdict(feature, "it is free text")
        repeated = sum(count for count in levels.values() if count > 1)
        reason = f"it looks like an identifier, with {distinct:,} values in {rows:,} rows"
        has_letters = any(map(str.isalpha, next(iter(levels))))  # unlike a time of day
        return Verdict(feature, reason, has_letters and repeated > 0.75 * height)
    return Verdict(feature)


def learn(table: FrameTable, position: int, feature: Feature) -> Feature:
    """The feature with its median, or its levels, from these rows."""
    column = table.column(position)
    if feature.kind == "date":
        (dates,) = table.translated([position], [partial(days_of, feature, None)])
        column = pl.Series(dates, nan_to_null=True)
    if feature.kind != "category":
        return feature.model_copy(update={"median": column.median() or 0.0})
    counted = column.value_counts(name="\0rows").rows()
    levels, exact = merge_spellings(counted, feature.exact)
    by_count = sorted(levels, key=lambda level: (-levels[level], level))
    kept = len(levels)
    if kept > FEW_LEVELS:
        kept = min(MOST_LEVELS, sum(count >= RARE_ROWS for count in levels.values()))
    return Feature(
        name=feature.name,
        kind="category",
        levels=in_order(by_count[:kept]),
        pooled=sorted(by_count[kept:]),
        has_missing=any(not spelling(cell) for cell, _ in counted),
        exact=exact,
        open_ended=kept < len(levels) or list(levels.values()).count(1) > 0.05 * table.height,
        commonest=by_count[0] if kept else None,
    )
