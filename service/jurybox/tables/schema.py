"""The columns that a model expects, and where each goes in its matrix.

The matrix has a column for each feature: numbers and dates first, then categories. A category's
cell is the index of its level's *term*, as if the levels were one-hot columns after the numbers.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from math import inf, nan
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from jurybox.arrays import Floats, Plain, require
from jurybox.description import FeatureSummary
from jurybox.errors import Problem, listed, quoted
from jurybox.options import DateOrder
from jurybox.tables.dates import iso_date
from jurybox.tables.table import Translate
from jurybox.tables.text import Names, Spellings

Kind = Literal["number", "category", "date"]
NO_TERM = -1.0  # the cell of a level that training did not see


class Feature(Plain):
    name: str
    kind: Kind
    median: FiniteFloat | None = None  # stands in for a missing number or date; None refuses it
    decimal: Literal[".", ","] | None = None  # the mark that training read, if it had commas
    date_order: DateOrder | None = None
    levels: list[str] = []  # each has a term of its own
    pooled: list[str] = []  # these share the term (other)
    has_missing: bool = False  # whether there is a term (missing)
    exact: bool = False  # whether letter case tells levels apart
    open_ended: bool = False  # whether training had rare levels, so that new ones are no surprise
    commonest: str | None = None

    @property
    def terms(self) -> list[str]:
        if self.kind != "category":
            return [self.name]
        extra = ["(other)"] * bool(self.pooled) + ["(missing)"] * self.has_missing
        return [f"{self.name}={level}" for level in self.levels + extra]

    def summary(self) -> FeatureSummary:
        summary = FeatureSummary(name=self.name, kind=self.kind)
        if self.kind == "category":
            summary["levels"] = self.levels
        return summary

    def example(self) -> Any:
        """A typical value, rounded so that it is nobody's own."""
        if self.kind == "category":
            return self.commonest
        typical = self.median or 0.0
        if self.kind == "date":
            return iso_date(typical)[:8] + "15"
        rounded = float(f"{typical:.4g}" if 1900 < typical < 2100 else f"{typical:.2g}")
        return int(rounded) if rounded.is_integer() and abs(rounded) < 2**53 else rounded


class Levels(dict[Any, float]):
    """A category's cell for each value: NaN if it is missing, and +inf if it is unseen."""

    def __init__(self, feature: Feature, first_term: int) -> None:
        super().__init__({level: float(first_term + at) for at, level in enumerate(feature.levels)})
        self.update(dict.fromkeys(feature.pooled, float(first_term + len(feature.levels))))
        self._spellings = Spellings(self | {"": nan}, feature.exact)
        self[None] = nan

    def __missing__(self, cell: Any) -> float:
        return self._spellings.get(cell, inf)


class Binding(NamedTuple):
    """For each column of the matrix, its position in a table."""

    positions: Sequence[int]
    numbers: Sequence[int]  # the first of them, whose kind is number
    marks: dict[int, str]  # by position, the decimal marks that training read


class Schema(Plain):
    columns: list[str]  # the training table's, in order
    target: str | None = None
    features: list[Feature] = Field(min_length=1)

    @model_validator(mode="after")
    def _features_are_columns(self) -> Self:
        names = {feature.name for feature in self.features}
        require(len(names) == len(self.features), "features need different names")
        require(names <= set(self.columns) - {self.target}, "features must be among the columns")
        require(all(feature.terms for feature in self.features), "a category needs levels")
        return self

    @cached_property
    def ordered(self) -> list[Feature]:
        """The features in the order of the matrix's columns."""
        return sorted(
            self.features, key=lambda each: ("number", "date", "category").index(each.kind)
        )

    @cached_property
    def numbers(self) -> int:
        """How many of the matrix's columns are numbers or dates."""
        return sum(feature.kind != "category" for feature in self.features)

    @cached_property
    def spans(self) -> dict[str, range]:
        """Each feature's terms, by index."""
        spans, start = {}, 0
        for feature in self.ordered:
            spans[feature.name] = range(start, start := start + len(feature.terms))
        return spans

    @cached_property
    def width(self) -> int:
        """The number of terms."""
        return sum(map(len, self.spans.values()))

    @cached_property
    def translators(self) -> list[Translate]:
        """For each category, from its cells in a table to its cells in the matrix."""
        categories = self.ordered[self.numbers :]
        levels = [Levels(each, self.spans[each.name].start) for each in categories]
        return [partial(map, each.__getitem__) for each in levels]

    @cached_property
    def fill(self) -> Floats:
        """What stands in for a missing value in each column of the matrix."""
        medians = [each.median for each in self.ordered[: self.numbers]]
        terms = [
            self.spans[each.name][-1] if each.has_missing else NO_TERM
            for each in self.ordered[self.numbers :]
        ]
        return np.array(medians + terms, np.float64)

    @cached_property
    def _bindings(self) -> dict[tuple[str, ...] | int, Binding]:
        return {}

    def bind(self, names: tuple[str, ...] | None, width: int) -> Binding:
        if (binding := self._bindings.get(names or width)) is None:
            positions = self._positions(names or self.layout(width))
            numbers: Sequence[int] = positions[: sum(f.kind == "number" for f in self.features)]
            pairs = zip(positions, self.ordered, strict=True)
            marks: dict[int, str] = {at: each.decimal for at, each in pairs if each.decimal}
            in_place = numbers == list(range(len(numbers)))
            binding = Binding(positions, range(len(numbers)) if in_place else numbers, marks)
            if len(self._bindings) < 64 and width < 4 * len(self.columns) + 64:
                self._bindings[names or width] = binding
        return binding

    def layout(self, width: int) -> Sequence[str]:
        """The names of unnamed values."""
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
        found = {feature.name: columns.find(feature.name) for feature in self.ordered}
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
