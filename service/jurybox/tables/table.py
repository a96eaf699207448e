"""Rows as they arrived, behind one interface: JSON cells here, and a file's frame in frame.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import call
from typing import TYPE_CHECKING, Any

import numpy as np

from jurybox.arrays import Floats
from jurybox.description import Notice
from jurybox.errors import Problem, quoted
from jurybox.options import Reading

if TYPE_CHECKING:
    from jurybox.tables.frame import FrameTable

Translate = Callable[[Sequence[Any]], Iterable[float]]


class Table(ABC):
    def __init__(
        self, names: tuple[str, ...] | None, height: int, width: int, reading: Reading
    ) -> None:
        if reading.columns is not None and names is None:
            if len(reading.columns) != width:
                raise Problem(
                    "invalid_rows",
                    f"columns has {len(reading.columns)} names, but the rows have {width} values.",
                )
            names = tuple(reading.columns)
        elif reading.columns is not None and names != tuple(reading.columns):
            raise Problem(
                "invalid_option",
                "columns names unnamed values, but these rows have names of their own. "
                "For a file with no line of names, set header=false too.",
            )
        self.names, self.height, self.width, self.reading = names, height, width, reading
        self.notices: list[Notice] = []
        self.absent: dict[int, list[int]] = {}  # by column, the records that lack it
        self.marks: dict[int, str] = {}  # by column, the decimal mark that a model expects

    def name(self, position: int) -> str:
        return (self.names and self.names[position]) or f"x{position}"

    def where(self, row: int) -> str:
        return f"row {row + 1} (X[{row}])"

    def cell(self, row: int, position: int) -> Any:
        return self.cells(position)[row]

    @abstractmethod
    def cells(self, position: int) -> list[Any]: ...

    @abstractmethod
    def numbers(self, positions: Sequence[int]) -> Floats:
        """A new matrix of these columns: NaN where missing, infinite where unreadable."""

    def translated(self, positions: Sequence[int], translators: Sequence[Translate]) -> Floats:
        """A row for each of these columns."""
        columns = map(call, translators, map(self.cells, positions), strict=False)
        try:
            values = np.fromiter(chain.from_iterable(columns), float, len(positions) * self.height)
        except TypeError:  # lists and objects cannot be looked up
            raise self.nested_cell(positions) from None
        return values.reshape(len(positions), self.height)

    def as_frame(self, positions: Sequence[int]) -> FrameTable:
        from jurybox.tables.frame import frame_of_cells  # JSON predictions seldom need polars

        return frame_of_cells(self, positions)

    def nested_cell(self, positions: Sequence[int]) -> Problem:
        row, name = next(
            (row, self.name(position))
            for position in positions
            for row, cell in enumerate(self.cells(position))
            if isinstance(cell, list | dict)
        )
        return Problem(
            "invalid_rows",
            f"In {self.where(row)}, column {quoted(name)} holds a list or an object. "
            "A cell is a number, text, true, false or null.",
        )


class MatrixTable(Table):
    """Rows that are numbers throughout, and never became Python objects."""

    def __init__(self, matrix: Floats, reading: Reading) -> None:
        super().__init__(None, len(matrix), matrix.shape[1], reading)
        self._matrix = matrix

    def cells(self, position: int) -> list[Any]:
        cells = self._matrix[:, position].tolist()
        return [int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell for cell in cells]

    def numbers(self, positions: Sequence[int]) -> Floats:
        if positions == range(self.width):
            return self._matrix.copy()
        return self._matrix.take(positions, axis=1)


class CellTable(Table):
    """Python values, row after row in one list."""

    def __init__(
        self, cells: list[Any], width: int, names: tuple[str, ...] | None, reading: Reading
    ) -> None:
        super().__init__(names, len(cells) // width, width, reading)
        self._cells = cells

    def cell(self, row: int, position: int) -> Any:
        return self._cells[row * self.width + position]

    def cells(self, position: int) -> list[Any]:
        return self._cells[position :: self.width]

    def numbers(self, positions: Sequence[int]) -> Floats:
        cells, is_all = self._cells, positions == range(self.width)
        if not is_all:
            cells = []
            for position in positions:
                cells += self._cells[position :: self.width]
        if (values := plain_floats(cells)) is None:
            return self.as_frame(positions).numbers(positions)
        if is_all:
            return values.reshape(self.height, -1)
        return values.reshape(-1, self.height).T.copy()


def plain_floats(cells: list[Any]) -> Floats | None:
    """None unless each cell is null, or a number that a float can hold."""
    try:
        sum(filter(None, cells), 0.0)  # refuses text, which numpy would read by rules of its own
        return np.fromiter(cells, float, len(cells))
    except TypeError, ValueError, OverflowError:
        return None
