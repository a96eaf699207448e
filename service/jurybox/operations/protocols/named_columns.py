"""Rows that arrive a column at a time, and rows as scikit-learn would take them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, override

import numpy as np

from jurybox.checked import Floats
from jurybox.errors import Problem, quoted
from jurybox.features.schema import Schema
from jurybox.readers.cells import is_number
from jurybox.readers.table import Reading, Table, as_floats
from jurybox.settings import Settings


class ColumnTable(Table):
    """Each column is an array of numbers, or a list of Python values."""

    def __init__(self, columns: list[Any], names: tuple[str, ...] | None, reading: Reading) -> None:
        super().__init__(names, len(columns[0]), len(columns), reading)
        self._columns = columns

    @override
    def where(self, row: int) -> str:
        return f"row {row + 1}"

    @override
    def cells(self, position: int) -> list[Any]:
        column = self._columns[position]
        return column if isinstance(column, list) else list(column.tolist())

    @override
    def typed_numbers(self, positions: Sequence[int]) -> Floats | None:
        picked = map(self._columns.__getitem__, positions)
        columns = [as_floats(each) if isinstance(each, list) else each for each in picked]
        if any(column is None for column in columns):
            return None
        return np.array(columns, np.float64).T.copy()


def column_table(named: list[tuple[str, Any]], reading: Reading, settings: Settings) -> Table:
    """A table of named columns, which must be of one length and within the limits."""
    table = ColumnTable([column for _, column in named], tuple(name for name, _ in named), reading)
    settings.check("max_rows", table.height, "rows")
    settings.check("max_columns", table.width, "columns")
    for name, column in named:
        if len(column) != table.height:
            raise Problem(
                "invalid_rows",
                f"Column {quoted(name)} has {len(column):,} values, but "
                f"{quoted(table.name(0))} has {table.height:,}.",
            )
    if not table.height:
        raise Problem("invalid_rows", "There are no rows.")
    return table


def as_scikit_learn_reads(schema: Schema, tables: Iterable[Table]) -> Iterator[Table]:
    """The clients of other servers count on names being optional."""
    for table in tables:
        if table.names and _binds_by_position(schema, table.names):
            table.names = None
        yield table


def _binds_by_position(schema: Schema, names: tuple[str, ...]) -> bool:
    """Where the table has only pandas' 0, 1, 2 for names, or the model has none of its own."""
    if len(names) != len(schema.features) or not set(names).isdisjoint(schema.columns):
        return False
    if all(name == str(at) for at, name in enumerate(names)):
        return True
    if any(each.name != f"x{at}" for at, each in enumerate(schema.features)):
        return False
    # Other numbers are a file's first row, which would be lost in silence; and X0 is x0.
    return "X0" not in names and not any(map(is_number, names))
