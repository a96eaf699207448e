"""What kind each column is, decided once from all the training rows."""

import re
from collections import Counter
from dataclasses import dataclass
from math import inf

import polars as pl

from service.description import notice
from service.errors import Problem, quoted
from service.tables.dates import days, looks_like_date, settle_order
from service.tables.encoding import LARGEST, unreadable
from service.tables.frame import FrameTable, is_code
from service.tables.numbers import read_numbers
from service.tables.schema import Feature
from service.tables.text import MISSING_MARKS, folded, in_order, merge_spellings, spelling

NEARLY_ALL = 0.95  # of its cells make a column numbers or dates, and the rest mistakes
FEW_LEVELS = 32  # up to here every level keeps its own term
RARE_ROWS = 5  # past FEW_LEVELS, a level with fewer rows is pooled
MOST_LEVELS = 1000

_ID_WORDS = {"id", "uuid", "guid", "key", "identifier", "userid", "customerid", "rowid"}
_COUNTER_WORDS = {"index", "idx", "row", "rownames", "no", "nr", "num", "number", "serial", "#"}


@dataclass(frozen=True)
class Verdict:
    feature: Feature  # its name and kind; `learn` adds what comes from the rows
    left_out: str | None = None  # why it is no use
    groups_rows: bool = False  # an identifier whose values repeat


def judge(table: FrameTable, position: int, declared: Feature | None) -> Verdict:
    """The column's kind, unless `declared`. A column of numbers becomes floats in the table."""
    name, column = table.name(position), table.column(position)
    if column.dtype == pl.String and declared is None and not _holds_anything(column):
        return Verdict(Feature(name=name, kind="category"), "it is empty")
    if declared is None or declared.kind == "number":
        feature = Feature(name=name, kind="number")
        if (values := _numbers(table, position, feature, declared is not None)) is not None:
            table.frame.replace_column(position, values)
            return _judge_numbers(
                feature, values, unnamed=bool(table.names and not table.names[position])
            )
    counted = column.value_counts(name="\0rows").rows()
    may_be_dates = declared is None or declared.kind == "date"
    if may_be_dates and (dates := _dates(table, position, counted, declared)):
        return dates
    levels, exact = merge_spellings(counted, declared is not None and declared.exact)
    return _judge_text(Feature(name=name, kind="category", exact=exact), levels, table.height)


def _holds_anything(text: pl.Series) -> bool:
    marks = list(MISSING_MARKS)
    return any(
        not part.str.strip_chars().str.to_lowercase().is_in(marks).all()
        for part in (text.head(50), text)
    )


def _numbers(
    table: FrameTable, position: int, feature: Feature, declared: bool
) -> pl.Series | None:
    column = values = table.column(position)
    if column.dtype == pl.String:
        if not declared and column.str.contains(r"\d").sum() == 0:
            return None
        numbers = read_numbers(column, table.notation)
        values = numbers.values
        share = values.is_finite().sum() / max(values.count(), 1)
        if not declared and is_code(column, values):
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
    return values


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


def _name_words(name: str) -> list[str]:
    return re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name) or [""]


def _named_as_id(name: str) -> bool:
    words = _name_words(name)
    return words[-1].lower() in _ID_WORDS or words[0].lower() == "id"


def _repeats_like_an_id(distinct: int, rows: int) -> bool:
    """Whether there are too many values for a code that sorts rows into a few kinds."""
    return distinct >= 0.9 * rows or distinct > 100 or (distinct >= 20 and distinct >= rows / 20)


def _judge_numbers(feature: Feature, values: pl.Series, unnamed: bool) -> Verdict:
    if not (rows := values.count()):
        return Verdict(feature, "it is empty")
    if values.min() == values.max():
        return Verdict(feature, "it is constant")
    words = [word.lower() for word in _name_words(feature.name)]
    is_counter = unnamed or words[-1] in _COUNTER_WORDS or words in (["unnamed"], ["row", "names"])
    if (is_counter or _named_as_id(feature.name)) and (values == values.floor()).all():
        distinct = values.drop_nulls().n_unique()
        if _named_as_id(feature.name) and _repeats_like_an_id(distinct, rows):
            return Verdict(feature, "it is an identifier", groups_rows=distinct < rows)
        # "Price index" and "atomic number" are measurements unless they count the rows off.
        in_sequence = values.drop_nulls().is_sorted() or len(words) == 1 or words[0] == "row"
        dense = values.max() - values.min() < 2 * rows  # type: ignore[operator]
        if distinct == rows and (in_sequence or dense):
            return Verdict(feature, "it is an identifier")
    return Verdict(feature)


def _judge_text(feature: Feature, levels: Counter[str], height: int) -> Verdict:
    rows, distinct = levels.total(), len(levels)
    if distinct + (rows < height) < 2:
        return Verdict(feature, "it is constant" if distinct else "it is empty")
    if _named_as_id(feature.name) and _repeats_like_an_id(distinct, rows):
        return Verdict(feature, "it is an identifier", groups_rows=distinct < rows)
    in_rare_levels = sum(count for count in levels.values() if count < RARE_ROWS)
    if (distinct >= 20 and 2 * distinct > rows) or (
        distinct > FEW_LEVELS and in_rare_levels > 0.8 * rows
    ):
        if sum(level.count(" ") for level in levels) >= 2 * distinct:
            return Verdict(feature, "it is free text")
        repeated = sum(count for count in levels.values() if count > 1)
        reason = f"it looks like an identifier, with {distinct:,} values in {rows:,} rows"
        return Verdict(feature, reason, groups_rows=repeated > 0.75 * height)
    return Verdict(feature)


def learn(table: FrameTable, position: int, feature: Feature) -> Feature:
    """The feature with its median, or its levels, from these rows."""
    column = table.column(position)
    if feature.kind == "date":
        order = feature.date_order
        dates = table.translated(position, lambda cells: [days(cell, order) for cell in cells])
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
