"""What kind each column is, and whether it is any use, decided once from all the training rows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from math import inf

import polars as pl

from jurybox.errors import Problem, notice, quoted
from jurybox.features.dates import days, looks_like_date, read_dates, settle_order
from jurybox.features.decimal_marks import NumberColumn
from jurybox.features.levels import in_order, merge_spellings
from jurybox.features.preparing import RARE_ROWS
from jurybox.features.schema import LARGEST, Feature, why_unreadable
from jurybox.features.text import UNSPACED
from jurybox.readers.cells import MISSING_MARKS, is_missing, is_number, spelling
from jurybox.readers.frame import EXACT_INTEGERS, FrameTable

NEARLY_ALL = 0.95  # of its cells make a column numbers or dates, and the rest mistakes
FEW_LEVELS = 32  # up to here every level keeps its own term
MOST_LEVELS = 1000
FEW_ROWS = 30  # A value with no more rows than this may name one thing, and not a kind of thing.
FREE_TEXT = "it is free text"
_BETWEEN_WORDS = re.compile(f" |[{UNSPACED}]{{4}}")


@dataclass(frozen=True)
class Finding:
    """What a column turned out to be."""

    feature: Feature  # its name and kind; `learn` adds what comes from the rows
    left_out: str | None = None  # why it is no use
    names_things: bool = False  # whether its few rows a value look like one customer's


def examine(table: FrameTable, position: int, declared: Feature | None) -> Finding:
    """The column's kind, unless `declared`. A column of numbers becomes floats in the table."""
    name, column = table.name(position), table.column(position)
    if declared and declared.kind == "text":
        return Finding(Feature(name=name, kind="text"))
    if column.dtype == pl.String and declared is None and not _holds_anything(column):
        return Finding(Feature(name=name, kind="category"), "it is empty")
    may_be_numbers = declared is None or declared.kind == "number"
    if may_be_numbers and (found := _numbers(table, position, declared is not None)):
        feature, column = found
        table.frame.replace_column(position, column)
        # A flag that is set or left blank is a category, of one level and (missing).
        is_flag = column.min() == column.max() and 0 < column.null_count() < len(column)
        if declared or not is_flag:
            return Finding(feature, _why_not_numbers(table, position))
    counted = column.value_counts(name="\0rows").rows()
    may_be_dates = declared is None or declared.kind == "date"
    if may_be_dates and (dates := _dates(table, position, counted, declared)):
        return dates
    levels, exact = merge_spellings(counted, declared is not None and declared.exact)
    feature = Feature(name=name, kind="category", exact=exact)
    if len(levels) > 1 and is_identifier(name, column):
        return Finding(feature, "it is an identifier")
    return _examine_levels(feature, levels, table.height)


def _holds_anything(text: pl.Series) -> bool:
    marks = list(MISSING_MARKS)
    return any(
        not part.str.strip_chars().str.to_lowercase().is_in(marks).all()
        for part in (text.head(50), text)
    )


def _numbers(table: FrameTable, position: int, declared: bool) -> tuple[Feature, pl.Series] | None:
    column, feature = table.column(position), Feature(name=table.name(position), kind="number")
    is_open = column.dtype == pl.String and not declared
    if is_open and _is_mostly_words(column):
        return None
    numbers = NumberColumn.of(table, position)
    values = numbers.values
    if is_open and is_code(column, values) and not _is_padded_count(values):
        return None
    if is_open and (share := values.is_finite().sum() / max(values.count(), 1)) < NEARLY_ALL:
        if share > 0.5:
            row = values.is_infinite().arg_true()[0]
            message = (
                f"Column {quoted(feature.name)} is mostly numbers, but was read as text "
                f"because of cells like {quoted(column[row])} in {table.where(row)}."
            )
            table.notices.append(notice("mostly_numbers", message, feature.name))
        return None
    numbers.accept()
    values = values.fill_nan(None) if values.is_nan().any() else values
    if len(bad := (values.abs() > LARGEST).arg_true()):
        raise _unreadable_cell(table, bad[0], position, feature)
    return feature.model_copy(update={"decimal": numbers.mark_to_store()}), values


def _is_mostly_words(text: pl.Series) -> bool:
    """Whether a sample leaves no doubt, which spares reading a million names as numbers."""
    present = text.drop_nulls()
    sample = present.sample(min(len(present), 1000), seed=0).value_counts(name="\0rows").rows()
    words = sum(count for cell, count in sample if not is_number(cell) and not is_missing(cell))
    return words > 0.75 * min(len(present), 1000)


def is_code(text: pl.Series, values: pl.Series) -> bool:
    """Whether text that reads as whole numbers is more than them: 007, or 20 digits."""
    if any(value is not None and not value.is_integer() for value in values.head(3)):
        return False
    finite = values.filter(values.is_finite())
    return bool((finite == finite.floor()).all()) and (
        text.str.contains(r"^\s*0[0-9]+\s*$").any()
        or ((finite.abs() > EXACT_INTEGERS).any() and not text.str.contains("[.eE]").any())
    )


def _is_padded_count(values: pl.Series) -> bool:
    """Whether 07 is an age or a minute among many, and not one of a few codes."""
    return bool((values < 130).all()) and values.n_unique() > FEW_LEVELS


def _unreadable_cell(table: FrameTable, row: int, position: int, feature: Feature) -> Problem:
    reason = why_unreadable(table, row, feature, table.cell(row, position))
    return Problem(
        "unreadable_cell",
        f"{reason} Mend or empty the cell, or name the column in categorical or ignore.",
    )


def _dates(
    table: FrameTable, position: int, counted: list[tuple[str, int]], declared: Feature | None
) -> Finding | None:
    name = table.name(position)
    if declared is None:
        sample = table.column(position).drop_nulls()
        cells = sample.gather_every(max(1, len(sample) // 1000))
        present = [cell for cell in cells if not is_missing(cell)]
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
        raise _unreadable_cell(
            table, table.column(position).is_in(bad).arg_true()[0], position, feature
        )
    distinct = len({value for value in values.values() if value == value})
    return Finding(feature, {0: "it is empty", 1: "it is constant"}.get(distinct))


def _why_not_numbers(table: FrameTable, position: int) -> str | None:
    values = table.column(position)
    if values.min() == values.max():
        return "it is constant" if values.count() else "it is empty"
    name = table.names[position] if table.names else table.name(position)
    return "it is an identifier" if is_identifier(name, values) else None


def _examine_levels(feature: Feature, levels: Counter[str], height: int) -> Finding:
    rows, distinct = levels.total(), len(levels)
    if distinct + (rows < height) < 2:
        return Finding(feature, "it is constant" if distinct else "it is empty")
    in_rare_levels = sum(count for count in levels.values() if count < RARE_ROWS)
    if (distinct >= 20 and 2 * distinct > rows) or (
        distinct > FEW_LEVELS and in_rare_levels > 0.8 * rows
    ):
        if len(_BETWEEN_WORDS.findall("".join(levels))) >= 2 * distinct:
            return Finding(feature, FREE_TEXT)
        repeated = sum(count for count in levels.values() if count > 1)
        reason = f"it looks like an identifier, with {distinct:,} values in {rows:,} rows"
        has_letters = any(map(str.isalpha, next(iter(levels))))  # unlike a time of day
        return Finding(feature, reason, has_letters and repeated > 0.75 * height)
    return Finding(feature)


def learn(table: FrameTable, position: int, feature: Feature) -> Feature:
    """The feature with its median, or its levels, from these rows."""
    column = table.column(position)
    if feature.kind == "text":
        return feature
    if feature.kind == "date":
        (dates,) = table.translated(
            [position], [partial(read_dates, table, position, feature.date_order)]
        )
        column = pl.Series(dates, nan_to_null=True)
    if feature.kind != "category":
        return feature.model_copy(
            update={"median": column.median() or 0.0, "has_missing": column.has_nulls()}
        )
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
        rare_levels=sorted(by_count[kept:]),
        has_missing=any(not spelling(cell) for cell, _ in counted),
        exact=exact,
        open_ended=kept < len(levels)
        or list(levels.values()).count(1) > 0.05 * table.height
        or len(levels) > max(FEW_LEVELS, table.height / FEW_ROWS),
        commonest=by_count[0] if kept else None,
    )


_ENTITY = (
    "customer|cust|client|user|member|patient|subject|participant|respondent|person|student|"
    "employee|account|household"
)
_THING = (
    f"{_ENTITY}|passenger|order|transaction|invoice|record|case|sample|session|product|item|row"
)
_ID = re.compile(rf"id .*|(.* )?(id|uuid|guid|key|identifier|({_THING}) ?(id|no|nr|num|number))")
_OF_ENTITY = re.compile(rf"(.* )?({_ENTITY})( ?(id|no|nr|num|number|code|key|name))?")
_INDIVIDUAL = f"{_ENTITY}|device|sensor|machine|speaker|animal"
_OF_INDIVIDUAL = re.compile(
    rf"{_INDIVIDUAL}|(.* )?({_INDIVIDUAL}) ?(id|no|nr|number|code|key|name)"
)
_COUNTER = re.compile(
    r"unnamed|obs|level|index level|row ?names|(.* )?(index|idx|row|no|nr|num|number|serial|#)"
)


def words_of(name: str) -> str:
    """PassengerId, PASSENGER_ID and passenger.id all as "passenger id"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)).lower()


def may_identify(name: str) -> bool:
    """Whether the name is one that a column of identifiers would have."""
    return bool(_ID.fullmatch(words_of(name)) or _OF_ENTITY.fullmatch(words_of(name)))


def names_individuals(name: str) -> bool:
    """Whether the name is one for people or devices, of which new rows will have new ones."""
    return bool(_OF_INDIVIDUAL.fullmatch(words_of(name)))


def is_identifier(name: str, column: pl.Series) -> bool:
    """Only when both its name and its values say so. `name` is empty if the header gives none."""
    words, is_text = words_of(name), column.dtype == pl.String
    is_id, of_entity = _ID.fullmatch(words), _OF_ENTITY.fullmatch(words)
    is_unnamed = not name or name.startswith("...")
    if not (is_id or (of_entity and is_text) or is_unnamed or _COUNTER.fullmatch(words)):
        return False
    values = column.drop_nulls()
    if not is_text and not (values == values.floor()).all():
        return False
    rows, distinct = len(values), values.n_unique()
    if is_id or of_entity:
        # A few values that each cover many rows sort them into kinds, as store_id may.
        many = distinct > 100 or distinct >= max(20, rows / 20) or distinct >= max(10, rows / 5)
        if not is_id:  # a column called customer may just say new or returning
            return distinct > 32
        return many or distinct >= 0.9 * rows or bool(of_entity and distinct >= 10)
    if is_text:
        return False
    # "Price index" and "atomic number" are measurements unless they count the rows off.
    counts_off = (values.diff() == 1).sum() >= 0.9 * (rows - 1)
    is_dense = values.max() - values.min() < 2 * rows  # type: ignore[operator]
    is_bare = " " not in words or words.startswith(("row", "index"))
    return bool(counts_off or (distinct == rows and (is_bare or is_dense or values.is_sorted())))
