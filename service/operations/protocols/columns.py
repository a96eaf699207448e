"""Rows that arrive a column at a time, and columns whose names say nothing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from service.arrays import Floats
from service.errors import Problem, quoted
from service.options import Reading
from service.settings import Settings
from service.tables.schema import Schema
from service.tables.table import Table

_NUMBER_TYPES = {float, int, bool, type(None)}
_NUMBER = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?")


class ColumnTable(Table):
    """Each column is an array of numbers, or a list of Python values."""

    def __init__(self, columns: Sequence[tuple[str, Any]], reading: Reading, settings: Settings):
        names, self._columns = zip(*columns, strict=True)
        super().__init__(names, len(self._columns[0]), len(names), reading)
        settings.check("max_rows", self.height, "rows")
        settings.check("max_columns", self.width, "columns")
        for name, column in columns:
            if len(column) != self.height:
                raise Problem(
                    "invalid_rows",
                    f"Column {quoted(name)} has {len(column):,} values, but "
                    f"{quoted(names[0])} has {self.height:,}.",
                )
        if not self.height:
            raise Problem("invalid_rows", "There are no rows.")

    def where(self, row: int) -> str:
        return f"row {row + 1}"

    def cells(self, position: int) -> list[Any]:
        column = self._columns[position]
        return column if isinstance(column, list) else list(column.tolist())

    def numbers(self, positions: Sequence[int]) -> Floats:
        picked = [self._columns[at] for at in positions]
        lists = [column for column in picked if isinstance(column, list)]
        if all(_NUMBER_TYPES.issuperset(map(type, column)) for column in lists):
            with suppress(OverflowError):
                return np.array(picked, np.float64).T.copy()
        return self.as_frame(positions).numbers(positions)


def as_scikit_learn_binds(schema: Schema, tables: Iterable[Table]) -> Iterator[Table]:
    """By position where the model has no names of its own, or the table only pandas' 0, 1, 2.

    The clients of other servers count on that.
    """
    for table in tables:
        names = table.names
        if names and len(names) == len(schema.features) and set(names).isdisjoint(schema.columns):
            is_nameless = all(each.name == f"x{at}" for at, each in enumerate(schema.features))
            is_numbered = all(name == str(at) for at, name in enumerate(names))
            # Other numbers are a file's first row, which would be lost in silence.
            if is_numbered or (is_nameless and not any(map(_NUMBER.fullmatch, names))):
                table.names = None
        yield table
