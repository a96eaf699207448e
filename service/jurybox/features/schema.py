"""The columns that a model expects, and reading a table by their stored rules.

The result is a matrix with a column for each feature, in the schema's order. It holds a number, a
date's days since 1970, the index of a category's level, or a number that stands for a text. A gap
stays a gap, as NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf, nan
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from jurybox.checked import Floats, Ints, Mask, Plain, require
from jurybox.compiled import compiled
from jurybox.errors import Problem, listed, quoted
from jurybox.features.dates import iso_date, read_dates
from jurybox.features.levels import Names, Spellings
from jurybox.features.text import TextNumbers
from jurybox.readers.cells import Mark
from jurybox.readers.table import DateOrder, Table, Translate

Kind = Literal["number", "date", "category", "text"]
NEW_LEVEL = -1.0  # the cell of a level that training did not see
LARGEST = 1e100  # so that sums of squares cannot overflow


class Feature(Plain):
    """One column: the rule that reads its cells, and what training saw in it."""

    name: str
    kind: Kind
    decimal: Mark | None = None  # the mark that training read, if there were commas about
    date_order: DateOrder | None = None
    levels: list[str] = []  # the common ones
    rare_levels: list[str] = []  # indexed after `levels`
    exact: bool = False  # whether letter case tells levels apart

    median: FiniteFloat | None = None
    commonest: str | None = None
    has_missing: bool = False
    open_ended: bool = False  # whether training had rare levels, so that new ones are no surprise

    @property
    def is_category(self) -> bool:
        """Whether its cells stand for levels, and have no order."""
        return self.kind == "category"

    def example(self) -> Any:
        """A typical value, rounded so that it is nobody's own."""
        if self.is_category:
            return self.commonest
        if self.kind == "text":
            return "some text"
        typical = self.median or 0.0
        if self.kind == "date":
            return iso_date(typical)[:8] + "15"
        rounded = float(f"{typical:.4g}" if 1900 < typical < 2100 else f"{typical:.2g}")
        return int(rounded) if rounded.is_integer() and abs(rounded) < 2**53 else rounded


class _LevelIndex(dict[Any, float]):
    """A category's cell in the matrix, for each way to write it; infinity for a new level."""

    def __init__(self, feature: Feature) -> None:
        levels = feature.levels + feature.rare_levels
        super().__init__({level: float(index) for index, level in enumerate(levels)})
        self._spellings = Spellings(self | {"": nan}, feature.exact)
        self[None] = nan

    def __missing__(self, cell: Any) -> float:
        return self._spellings.get(cell, inf)


class Binding(NamedTuple):
    """Where a table has each feature."""

    positions: list[int]  # in the schema's order
    numbers: Sequence[int]  # of the features whose kind is number
    others: list[int]  # of the dates, the categories and then the texts


@dataclass(slots=True)
class Encoded:
    """A table as a matrix. The counts are by feature, and leave out those that would be 0."""

    matrix: Floats
    texts: dict[float, str]  # by the numbers that stand for them in the matrix
    missing: dict[str, int]
    unseen: dict[str, int]
    bad_rows: dict[int, str]  # why each could not be read


class Schema(Plain):
    """A model's features, and the layout of the table that they came from."""

    columns: list[str]  # the training table's, in order
    target: str | None = None
    features: list[Feature] = Field(min_length=1)

    @model_validator(mode="after")
    def _features_are_columns(self) -> Self:
        names = {feature.name for feature in self.features}
        require(len(names) == len(self.features), "features need different names")
        require(names <= set(self.columns) - {self.target}, "features must be among the columns")
        return self

    @cached_property
    def of_kind(self) -> dict[Kind, list[int]]:
        """The features of each kind, by index."""
        found: dict[Kind, list[int]] = {kind: [] for kind in get_args(Kind)}
        for index, feature in enumerate(self.features):
            found[feature.kind].append(index)
        return found

    @cached_property
    def by_kind(self) -> list[int]:
        """All the features by index: numbers, then dates, then categories, then texts."""
        return [index for indices in self.of_kind.values() for index in indices]

    @cached_property
    def is_category(self) -> Mask:
        """For each feature."""
        return np.array([feature.is_category for feature in self.features])

    @cached_property
    def reference(self) -> Floats:
        """A row that says nothing of its case: medians, and levels that training did not see."""
        medians = [feature.median or 0.0 for feature in self.features]
        return np.where(self.is_category, NEW_LEVEL, medians)

    def encode(self, table: Table, takes_gaps: bool = True, keep_going: bool = False) -> Encoded:
        """Read the table. With `keep_going`, unreadable rows are listed and not refused."""
        texts: dict[float, str] = {}
        matrix = self._read(table, self.bind(table.names, table.width), texts)
        encoded = Encoded(matrix, texts, {}, {}, {})
        if _is_ordinary(matrix):
            return encoded
        counts = np.zeros((2, len(self.features)), np.int64)
        unreadable = _count_unusual(matrix, self.is_category, counts)
        missing, unseen = counts.tolist()
        for index in self.by_kind:
            if missing[index]:
                encoded.missing[self.features[index].name] = missing[index]
            if unseen[index]:
                encoded.unseen[self.features[index].name] = unseen[index]
        if unreadable or table.absent or (encoded.missing and not takes_gaps):
            bad = np.abs(matrix) > LARGEST if takes_gaps else ~(np.abs(matrix) <= LARGEST)
            encoded.bad_rows = self._bad_rows(table, bad, keep_going)
            matrix[bad] = 0
        return encoded

    def _read(self, table: Table, binding: Binding, texts: dict[float, str]) -> Floats:
        _, numbers, others = binding
        values = table.typed_numbers(numbers) if numbers else np.empty((table.height, 0))
        if values is None:
            from jurybox.features.decimal_marks import read_numbers  # which loads polars

            values = read_numbers(
                table, numbers, [self.features[at] for at in self.of_kind["number"]]
            )
        if not others:
            return values
        translators = self._level_indexes
        if dates := self.of_kind["date"]:
            orders = [self.features[index].date_order for index in dates]
            readers = map(partial(partial, read_dates, table), others, orders, strict=False)
            translators = [*readers, *translators]
        if count := len(self.of_kind["text"]):
            translators = [*translators, *[partial(map, TextNumbers(texts).__getitem__)] * count]
        matrix = np.empty((table.height, len(self.features)))
        matrix[:, : len(numbers)] = values
        matrix.T[len(numbers) :] = table.translated(others, translators)
        return matrix if self._places is None else matrix.take(self._places, axis=1)

    @cached_property
    def _level_indexes(self) -> list[Translate]:
        categories = (self.features[index] for index in self.of_kind["category"])
        return [partial(map, _LevelIndex(feature).__getitem__) for feature in categories]

    @cached_property
    def _places(self) -> Ints | None:
        """Each feature's place in `by_kind`; None if that is the order that they have."""
        return None if self.by_kind == sorted(self.by_kind) else np.argsort(self.by_kind)

    def _bad_rows(self, table: Table, bad: Mask, keep_going: bool) -> dict[int, str]:
        positions, reasons = self.bind(table.names, table.width).positions, dict[int, str]()
        for feature, position in zip(self.features, positions, strict=True):
            for row in table.absent.get(position, ()):
                reason = f"In {table.where(row)}, column {quoted(feature.name)} is absent."
                if not keep_going:
                    advice = "Send null for a value that is missing."
                    raise Problem("missing_column", f"{reason} {advice}")
                reasons.setdefault(row, reason)
        for index in np.flatnonzero(bad.any(axis=0)).tolist():
            cells = table.cells(positions[index])
            for row in np.flatnonzero(bad[:, index]).tolist():
                unclear = table.ambiguous.get((row, positions[index]))
                reason = unclear or why_unreadable(table, row, self.features[index], cells[row])
                if unclear and not keep_going:
                    raise Problem("ambiguous_value", unclear)
                if not keep_going:
                    advice = "Mend it, or set bad_rows=null to skip such rows."
                    raise Problem("unreadable_cell", f"{reason} {advice}")
                reasons.setdefault(row, reason)
        return reasons

    @cached_property
    def _bindings(self) -> dict[tuple[str, ...] | int, Binding]:
        return {}

    def bind(self, names: tuple[str, ...] | None, width: int) -> Binding:
        """Find the features in a table of these names, or of so many unnamed columns."""
        if (binding := self._bindings.get(names or width)) is None:
            positions = self._positions(names or self.names_of_unnamed(width))
            ordered, count = [positions[at] for at in self.by_kind], len(self.of_kind["number"])
            in_place = ordered[:count] == list(range(count))
            numbers = range(count) if in_place else ordered[:count]
            binding = Binding(positions, numbers, ordered[count:])
            if len(self._bindings) < 64 and width < 4 * len(self.columns) + 64:
                self._bindings[names or width] = binding
        return binding

    def names_of_unnamed(self, width: int) -> Sequence[str]:
        """The columns that rows of so many values are taken to hold."""
        features = [feature.name for feature in self.features]
        layouts = [self.columns, [name for name in self.columns if name != self.target], features]
        for layout in layouts:
            if len(layout) == width:
                return layout
        widths = " or ".join(map(str, sorted({len(layout) for layout in layouts})))
        raise Problem(
            "invalid_rows",
            f"Each row has {width} values, but the model takes {widths}: the columns of its "
            f"training table, or just its features ({listed(features)}).",
        )

    def _positions(self, names: Sequence[str]) -> list[int]:
        columns = Names([name or f"x{at}" for at, name in enumerate(names)])
        found = {feature.name: columns.find(feature.name) for feature in self.features}
        # Of the features `a` and `A`, a column `a` serves only the first.
        owners = {at: name for name, at in found.items() if at is not None}
        owners |= {at: names[at] for at in owners if found.get(names[at]) == at}
        if absent := [name for name, at in found.items() if at is None or owners[at] != name]:
            subject = f"Column {quoted(absent[0])} is"
            raise Problem(
                "missing_column",
                f"{subject if len(absent) == 1 else f'Columns {listed(absent)} are'} absent. "
                f"Send null for a value that is missing.{columns.header_hint()}",
            )
        return [at for at in found.values() if at is not None]


@compiled("b1(f8[:, ::1])", reorder=True)
def _is_ordinary(matrix: Floats) -> bool:
    """Whether no cell needs attention. NaN and the infinities fail this too."""
    total, cells = 0.0, matrix.ravel()
    for at in range(len(cells)):  # Only a loop by index is vectorised.
        total += cells[at] * cells[at]
    return total < LARGEST**2


@compiled("i8(f8[:, ::1], b1[::1], i8[:, ::1])")
def _count_unusual(matrix: Floats, is_category: Mask, counts: Ints) -> int:
    """Count each column's gaps and new levels, which become NEW_LEVEL. Gives the unreadable."""
    unreadable = 0
    for row in range(len(matrix)):
        for column in range(len(is_category)):
            cell = matrix[row, column]
            is_new = is_category[column] & (cell == inf)
            counts[0, column] += cell != cell
            counts[1, column] += is_new
            unreadable += (abs(cell) > LARGEST) & ~is_new
            matrix[row, column] = NEW_LEVEL if is_new else cell
    return unreadable


def why_unreadable(table: Table, row: int, feature: Feature, cell: Any) -> str:
    """The sentence that says why a cell is not of its column's kind."""
    place = f"In {table.where(row)}, column {quoted(feature.name)}"
    if cell is None or cell != cell or cell == "":
        return f"{place} is empty, and this model has no value to stand in for it."
    if feature.kind == "number":
        return f"{place} holds {quoted(cell)}, which is not a number within ±1e100."
    order = table.reading.date_order or feature.date_order
    manner = f" in the order {order} (see date_order)" if order else " such as 2024-12-31"
    return f"{place} holds {quoted(cell)}, which is not a date{manner}."
