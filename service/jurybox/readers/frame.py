"""A file's rows, or a piece of them, in a polars frame whose columns are text or floats."""

from collections.abc import Sequence
from typing import Any, override

import numpy as np
import polars as pl

from jurybox.checked import Floats, Ints
from jurybox.readers.cells import spelling
from jurybox.readers.table import File, Table, Translate

EXACT_INTEGERS = 2**53  # A float holds every whole number up to here.


class FrameTable(Table):
    """`places` gives each row's number in its file.

    Where a format has types, a column of text may hold some true numbers. `typed` has those, by
    position, and is null beside the cells that are text.
    """

    file: File

    def __init__(
        self,
        file: File,
        frame: pl.DataFrame,
        places: Ints,
        typed: dict[int, pl.Series] | None = None,
    ) -> None:
        super().__init__(file.names, frame.height, frame.width, file.reading)
        self.file, self.frame, self.places, self.typed = file, frame, places, typed or {}
        self.notices = file.notices

    def rows(self, chosen: slice | Ints) -> FrameTable:
        """A table of just these rows."""
        typed = {position: column[chosen] for position, column in self.typed.items()}
        return FrameTable(self.file, self.frame[chosen], self.places[chosen], typed)

    def column(self, position: int) -> pl.Series:
        """A column, as text or as floats."""
        return self.frame.to_series(position)

    def text(self, position: int) -> pl.Series:
        """A column of text, with null in place of its true numbers."""
        column, typed = self.column(position), self.typed.get(position)
        return column if typed is None else column.set(typed.is_not_null(), None)

    @override
    def where(self, row: int) -> str:
        return self.file.place(int(self.places[row]))

    @override
    def cell(self, row: int, position: int) -> Any:
        return self.frame.item(row, position)

    @override
    def cells(self, position: int) -> list[Any]:
        return self.column(position).to_list()

    @override
    def typed_numbers(self, positions: Sequence[int]) -> Floats | None:
        columns = self.frame.get_columns()
        if any(columns[position].dtype == pl.String for position in positions):
            return None
        return as_matrix([columns[position] for position in positions])

    @override
    def translated(self, positions: Sequence[int], translators: Sequence[Translate]) -> Floats:
        if self.height < 500:
            return super().translated(positions, translators)
        result = np.empty((len(positions), self.height))
        for at, translate in enumerate(translators):
            column = self.column(positions[at])
            distinct = column.unique(maintain_order=True)
            values = list(translate(distinct.to_list()))
            result[at] = column.replace_strict(distinct, values, return_dtype=pl.Float64).to_numpy()
        return result


def as_matrix(columns: list[pl.Series]) -> Floats:
    """Columns of floats as a new matrix, with NaN for null."""
    return pl.DataFrame(columns).to_numpy(order="c", writable=True)


def as_frame(table: Table, positions: Sequence[int]) -> FrameTable:
    """These columns of a request's rows, to be read as a file is. The others are left empty."""
    empty = pl.Series(dtype=pl.Float64).extend_constant(None, table.height)
    columns, typed = dict.fromkeys(range(table.width), empty), {}
    for position in positions:
        cells = table.cells(position)
        types = set(map(type, cells)) - {type(None)}
        if types & {list, dict}:
            raise table.nested_cell([position])
        if types <= {float, int} and all(
            abs(cell) <= EXACT_INTEGERS for cell in cells if type(cell) is int
        ):
            columns[position] = pl.Series(np.array(cells, np.float64), nan_to_null=True)
            continue
        text = [cell if type(cell) is str else spelling(cell) or None for cell in cells]
        columns[position] = pl.Series(text, dtype=pl.String)
        if float in types:
            floats = [cell if type(cell) is float else None for cell in cells]
            typed[position] = pl.Series(floats, dtype=pl.Float64).fill_nan(None)
    frame = pl.DataFrame({str(position): column for position, column in columns.items()})
    file = File(table.names, table.reading, table.where, has_types=True, notices=table.notices)
    return FrameTable(file, frame, np.arange(table.height), typed)
