"""Reading columns of numbers from text, which means choosing their decimal mark.

The mark matters only to an ambiguous cell, such as 1.234 or 1,234. A cell such as 2,5 or 0.75 has
one reading, and so proves a mark. A file's column has one mark throughout. In a request, each row
is read as if it were the only one.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import inf, nan
from typing import Any

import numpy as np
import polars as pl

from jurybox.checked import Floats
from jurybox.errors import Notice, Problem, notice, quoted
from jurybox.features.schema import Feature
from jurybox.readers.cells import (
    MARKS,
    MISSING_MARKS,
    PADDING,
    Mark,
    is_missing,
    number_readings,
    spelling,
)
from jurybox.readers.frame import FrameTable, as_matrix
from jurybox.readers.table import Table

_TRUTHS = dict.fromkeys(("true", "True", "TRUE"), 1.0)
_TRUTHS |= dict.fromkeys(("false", "False", "FALSE"), 0.0)
_ADVICE = "Set decimal=. or decimal=, to say which is the decimal mark."
_FEW_DECIMALS, _LAST_DIGIT_ZERO = re.compile(r"[^.,]*[.,]\d\d?\D*"), re.compile(r"0\D*$")
_HEAD_CELLS = 20_000
_FAR = 200  # times the training median; the wrong mark moves a value by 1,000


class _Texts:
    """Some distinct cells of text, sorted by what they say about the decimal mark."""

    def __init__(self, cells: Iterable[str | None]) -> None:
        self.readings = {cell: number_readings(cell) for cell in cells if cell is not None}
        self.ambiguous: list[str] = []
        self.proofs: dict[Mark, list[str]] = {}
        for cell, (with_point, with_comma) in self.readings.items():
            if with_point and with_comma:
                self.ambiguous += [cell] * (with_point != with_comma)
            elif with_point or with_comma:
                self.proofs.setdefault("." if with_point else ",", []).append(cell)

    def value(self, cell: str, mark: Mark | None, is_strict: bool, truths: bool) -> float:
        """NaN for a gap, and infinity for what is no number. `is_strict` allows no other mark."""
        own, other = self.readings[cell][:: -1 if mark == "," else 1]
        if reading := own or (None if is_strict else other):
            return float(reading)
        if truths and cell in _TRUTHS:
            return _TRUTHS[cell]
        return nan if is_missing(cell) else inf


def _is_strict(table: Table) -> bool:
    """A given mark rules the other out. Beside true numbers, though, a program may spell 2.5."""
    has_types = table.file is None or table.file.has_types
    return table.reading.decimal == "." or (table.reading.decimal == "," and not has_types)


def _assumed_mark(
    cell: str, trained: Mark | None, beside: Mark | None, separator: str
) -> Mark | None:
    """The mark for an ambiguous cell, from training's and the other columns'; None if none says."""
    has_point = "," not in cell
    if trained and (beside in (None, trained) or (trained == "." and has_point)):
        return trained
    if has_point and separator == ",":
        return "."
    # Where commas are decimal marks, files are saved with semicolons, or perhaps with tabs or bars.
    is_unclear = separator == ";" or (not has_point and separator in ("\t", "|"))
    return beside or (None if is_unclear else ".")


def _assumption(name: str, cell: str, mark: Mark, usual: Mark | None) -> list[Notice]:
    """A warning, unless a point was read as a decimal point with no comma anywhere about."""
    if "," not in cell and usual != ",":
        return []
    value = float(number_readings(cell)[MARKS.index(mark)] or nan)
    message = (
        f"Column {quoted(name)} was read with decimal {'points' if mark == '.' else 'commas'}, "
        f"so {quoted(cell)} is {spelling(value)}. If that is wrong, set decimal."
    )
    return [notice("number_format", message, name)]


def _is_unlikely(value: float, mark: Mark, cell: str, feature: Feature) -> bool:
    """Whether a value is far from training's, and the other mark would bring it near."""
    median, other = abs(feature.median or 0), value * (1000 if mark in cell else 0.001)
    is_near, is_other_near = (median / _FAR < abs(each) < median * _FAR for each in (value, other))
    return is_other_near and not is_near


def _unlikely(place: str) -> str:
    return (
        f"{place} does not show which is its decimal mark, and the likely one gives values "
        f"unlike those in training. {_ADVICE}"
    )


def read_numbers(table: Table, positions: Sequence[int], features: Sequence[Feature]) -> Floats:
    """A new matrix of these columns: NaN where missing, and infinite where unreadable."""
    by_position = dict(zip(positions, features, strict=True))
    if isinstance(table, FrameTable):
        return _of_file(table, by_position)
    return _of_request(table, by_position)


def _of_request(table: Table, features: Mapping[int, Feature]) -> Floats:
    given, columns = table.reading.decimal, {at: table.cells(at) for at in features}
    if any({list, dict} & set(map(type, cells)) for cells in columns.values()):
        raise table.nested_cell(list(columns))
    texts = _Texts({cell for cells in columns.values() for cell in cells if type(cell) is str})
    ambiguous = set() if given else set(texts.ambiguous)
    proven = {cell: mark for mark, cells in texts.proofs.items() for cell in cells}

    @cache
    def mark_in_row(row: int) -> Mark | None:
        marks = {proven.get(cells[row]) for cells in columns.values()}
        return "," if "," in marks else "." if "." in marks else None

    def assume(cell: str, row: int, position: int, notices: list[Notice]) -> float:
        feature, beside = features[position], mark_in_row(row)
        mark = _assumed_mark(cell, feature.decimal, beside, ",") or "."
        value = texts.value(cell, mark, False, True)
        warned = _assumption(table.name(position), cell, mark, feature.decimal or beside)
        # A program that prints a float writes no comma, so a comma is training's kind of writing.
        is_trusted = not warned or (mark == feature.decimal and "," in cell)
        if not is_trusted and _is_unlikely(value, mark, cell, feature):
            place = f"In {table.where(row)}, column {quoted(feature.name)}, {quoted(cell)}"
            table.ambiguous[row, position] = _unlikely(place)
            return inf
        notices += warned
        return value

    is_strict = _is_strict(table)
    known = {cell: texts.value(cell, given, is_strict, True) for cell in texts.readings}
    matrix = np.empty((table.height, len(columns)))
    for at, (position, cells) in enumerate(columns.items()):
        notices: list[Notice] = []
        matrix[:, at] = [
            assume(cell, row, position, notices)
            if cell in ambiguous
            else known[cell]
            if type(cell) is str
            else _as_float(cell)
            for row, cell in enumerate(cells)
        ]
        table.notices += notices[:1]
    return matrix


def _as_float(cell: Any) -> float:
    return nan if cell is None else inf if abs(cell) > 1e300 else float(cell)


def _of_file(table: FrameTable, features: Mapping[int, Feature]) -> Floats:
    columns = plain_columns(table, {at: feature.decimal for at, feature in features.items()})
    for position, feature in features.items():
        if position in columns:
            continue
        column = NumberColumn.of(table, position, feature.decimal, truths=True)
        if column.accept() and column.mark and column.doubtful_row is not None:
            size = float(np.median(column.values.filter(column.values.is_finite()).abs()))
            cell = table.cell(column.doubtful_row, position)
            if _is_unlikely(size, column.mark, cell, feature):
                raise Problem("ambiguous_value", _unlikely(f"Column {quoted(feature.name)}"))
        columns[position] = column.values
    return as_matrix([columns[position] for position in features])


def head_proves(table: FrameTable, mark: Mark) -> bool:
    """Whether some column of numbers proves that mark in the first rows of the file."""
    found = table.file.marks_in_head
    if mark not in found:
        head = table.rows(slice(max(20, _HEAD_CELLS // table.width)))
        texts = [head.text(at) for at, dtype in enumerate(head.frame.dtypes) if dtype == pl.String]
        has_mark = pl.concat(texts).str.contains(f"[{mark}][0-9]") if texts else pl.Series([False])
        columns = np.unique(has_mark.arg_true().to_numpy() // head.height).tolist()
        found[mark] = any(_proves(texts[at], mark) for at in columns)
    return found[mark]


def _proves(text: pl.Series, mark: Mark) -> bool:
    texts = _Texts(text.unique())
    if mark == ".":
        return mark in texts.proofs
    # Among words, a cell like 1,5 may well be a list.
    words = [cell for cell in texts.readings if texts.value(cell, mark, False, False) == inf]
    return mark in texts.proofs and text.is_in(words).sum() < 0.1 * len(text)


def _evident_mark(table: FrameTable, position: int, trained: Mark | None) -> Mark | None:
    """The mark with which the column's plain cells can be read, without a look at each of them."""
    file = table.file
    if given := table.reading.decimal:
        return given
    if earlier := file.marks.get(position):
        return min(earlier) if len(earlier) == 1 else None
    if file.separator != ";" and trained != "," and not head_proves(table, ","):
        return "."
    first = _Texts(table.text(position).head(100))
    if len(first.proofs) != 1:
        return None
    ((mark, proofs),) = first.proofs.items()
    return mark if trained in (None, mark) and len(first.ambiguous) < 4 * len(proofs) else None


def _cast(text: pl.Expr, mark: Mark) -> pl.Expr:
    """The plain cells, which are bare digits with that mark, as floats; null for all others."""
    plain = text if mark == "." else text.str.replace_many([".", ","], ["!", "."])
    return plain.cast(pl.Float64, strict=False)


def plain_columns(table: FrameTable, trained: Mapping[int, Mark | None]) -> dict[int, pl.Series]:
    """Those of these columns that hold only plain numbers and gaps, read all at once."""
    file, columns = table.file, table.frame.get_columns()
    found = {at: columns[at] for at in trained if columns[at].dtype == pl.Float64}
    if not (texts := [at for at in trained if at not in found]):
        return found
    new = [at for at in texts if at not in file.marks]
    has_marks = (
        table.frame[:, new].select(pl.all().str.contains("[.,]").any()).row(0) if new else ()
    )
    whole = {at for at, has_mark in zip(new, has_marks, strict=True) if not has_mark}
    marks = {at: "." if at in whole else _evident_mark(table, at, trained[at]) for at in texts}
    for mark in MARKS:
        for is_tidied in (False, True):  # Allowing for spaces and for words like NA costs more.
            if not (left := [at for at in texts if marks[at] == mark and at not in found]):
                break
            cells = table.frame[:, left]
            if is_tidied:
                cell = pl.all().str.strip_chars(PADDING)
                is_gap = cell.str.to_lowercase().is_in(list(MISSING_MARKS))
                cells = cells.select(pl.when(~is_gap).then(cell))
            for at, text, cast in zip(
                left, cells, cells.select(_cast(pl.all(), mark)), strict=True
            ):
                if cast.null_count() == text.null_count():
                    found[at] = cast
                    file.marks |= {} if at in whole else {at: {mark}}
    return found


@dataclass(frozen=True)
class NumberColumn:
    """A file's column, read as numbers."""

    table: FrameTable
    position: int
    trained: Mark | None
    values: pl.Series  # null where missing, and infinite where unreadable
    mark: Mark | None  # the one that it was read with, if anything says
    doubtful_row: int | None  # a cell to point at, if the column does not settle its own mark

    @classmethod
    def of(
        cls, table: FrameTable, position: int, trained: Mark | None = None, truths: bool = False
    ) -> NumberColumn:
        """With `truths`, true and false are 1 and 0."""
        column, given = table.column(position), table.reading.decimal
        if column.dtype != pl.String:
            mark = min(table.file.marks.get(position, ()), default=None)
            return cls(table, position, trained, column, mark, None)
        text, mark, row = table.text(position), _evident_mark(table, position, trained), None
        values = text.to_frame().select(_cast(pl.first(), mark or ".")).to_series()
        texts = _Texts(text.filter(values.is_null()).unique())
        if not given and (not mark or texts.ambiguous or set(texts.proofs) - {mark}):
            texts, values = _Texts(text.unique()), values.clear(len(values))
            mark, row = _settle(table, position, texts, trained)
        is_strict = _is_strict(table)
        read = {cell: texts.value(cell, mark, is_strict, truths) for cell in texts.readings}
        others = text.replace_strict(read, default=None, return_dtype=pl.Float64)
        parts = [table.typed.get(position, values), values, others]
        values = pl.select(pl.coalesce(parts).fill_nan(None).alias(column.name)).to_series()
        marks = table.file.marks.setdefault(position, set())
        marks |= set(texts.proofs) | ({mark} if mark else set())
        return cls(table, position, trained, values, mark, row)

    def mark_to_store(self) -> Mark | None:
        """The mark for new rows to be read with. Where there were no commas, it is left open."""
        table, column = self.table, self.table.column(self.position)
        if len(table.file.marks.get(self.position, ())) > 1:
            return table.reading.decimal
        if table.reading.decimal == "," or head_proves(table, ","):
            return self.mark or table.reading.decimal or ","
        has_commas = column.dtype == pl.String and column.str.contains(",", literal=True).any()
        return self.mark if has_commas or self.mark == "," else None

    def accept(self) -> bool:
        """Refuse an unclear mark, or warn of an assumed one. Gives whether there was a warning."""
        if (row := self.doubtful_row) is None:
            return False
        table = self.table
        name, cell = table.name(self.position), table.cell(row, self.position)
        if self.mark is None:
            raise Problem(
                "ambiguous_value",
                f"In {table.where(row)}, column {quoted(name)}, {quoted(cell)} leaves it unclear "
                f"whether the column's marks are decimal or thousands marks. {_ADVICE}",
            )
        usual = self.trained or ("," if head_proves(table, ",") else None)
        table.notices += (warned := _assumption(name, cell, self.mark, usual))
        return bool(warned)


def _settle(
    table: FrameTable, position: int, texts: _Texts, trained: Mark | None
) -> tuple[Mark | None, int | None]:
    """The column's mark from all its cells; and a row to point at, unless they prove it."""
    text, earlier = table.text(position), table.file.marks.get(position, set())

    def rows(cells: list[str]) -> pl.Series:
        return text.is_in(cells).arg_true()

    if earlier and (new := set(texts.proofs) - earlier):
        return None, rows(texts.proofs[min(new)])[0]  # The rows above were read the other way.
    marks = earlier | set(texts.proofs)
    if not texts.ambiguous:
        return (min(marks) if len(marks) == 1 else None), None
    doubtful = rows(texts.ambiguous)
    if not marks:
        beside = next((mark for mark in reversed(MARKS) if head_proves(table, mark)), None)
        cell = text[doubtful[0]]
        return _assumed_mark(cell, trained, beside, table.file.separator), doubtful[0]
    if len(marks) > 1:
        return None, doubtful[0]
    if earlier:
        return min(marks), None
    # Nothing writes both 12,500 and 45,0 as decimals, so a rare cell like the second is a slip.
    ((mark, proofs),) = texts.proofs.items()
    if (
        len(doubtful) >= 4 * len(rows(proofs))
        and all(_FEW_DECIMALS.fullmatch(cell) for cell in proofs)
        and any(_LAST_DIGIT_ZERO.search(cell) for cell in texts.ambiguous)
    ):
        return None, rows(proofs)[0]
    return mark, None if trained in (None, mark) else doubtful[0]
