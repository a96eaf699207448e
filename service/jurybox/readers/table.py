"""Rows as they arrived, behind one interface. Python values are here, and frames in frame.py."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import nan
from operator import call
from typing import Any, Literal, override

import numpy as np
from pydantic import Field

from jurybox.checked import Floats, Options
from jurybox.errors import Notice, Problem, quoted
from jurybox.readers.cells import Mark

DateOrder = Literal["dmy", "mdy"]
type Translate = Callable[[Sequence[Any]], Iterable[float]]


class Reading(Options):
    """How to read the rows. Only what the rows leave open needs saying."""

    columns: list[str] | None = Field(None, description="Names for the values of unnamed rows.")
    header: bool = Field(True, description="Whether a file has a line of column names.")
    separator: Literal[",", ";", "\t", "|"] | None = None
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark in text.")
    date_order: DateOrder | None = Field(None, description="How to read a date like 01/02/2024.")
    charset: str | None = Field(None, description="The encoding of a text file.")
    sheet: str | None = Field(None, description="The sheet of a workbook; the first by default.")


@dataclass
class File:
    """What the pieces of one file share, so that it is read one way from first row to last."""

    names: tuple[str, ...] | None
    reading: Reading
    place: Callable[[int], str]  # how a message names a row, from its number in the file
    separator: str = ","
    has_types: bool = False  # whether its format tells a number from text, cell by cell
    notices: list[Notice] = field(default_factory=list)
    marks_in_head: dict[Mark, bool] = field(default_factory=dict)  # what its first rows prove
    marks: dict[int, set[Mark]] = field(default_factory=dict)  # by position, those read so far
    date_orders: dict[int, DateOrder] = field(default_factory=dict)  # likewise
    floats: set[int] = field(default_factory=set)  # columns whose text the reader may leave out


class Table(ABC):
    """Some rows, whose columns have positions and perhaps names."""

    # The rows of a request each stand alone. Those of a file are all written in one way.
    file: File | None = None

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
        self.absent: dict[int, list[int]] = {}  # by position, the records that lack that column
        self.ambiguous: dict[tuple[int, int], str] = {}  # by row and position, what is unclear

    def name(self, position: int) -> str:
        """The column's name, which is x0, x1, ... if it has none."""
        return (self.names and self.names[position]) or f"x{position}"

    def where(self, row: int) -> str:
        """How a message names the row."""
        return f"row {row + 1} (X[{row}])"

    def cell(self, row: int, position: int) -> Any:
        """One cell, as it was given."""
        return self.cells(position)[row]

    @abstractmethod
    def cells(self, position: int) -> list[Any]:
        """A column's cells, as they were given."""

    @abstractmethod
    def typed_numbers(self, positions: Sequence[int]) -> Floats | None:
        """A new matrix of these columns, with NaN for null; None if any cell needs reading."""

    def translated(self, positions: Sequence[int], translators: Sequence[Translate]) -> Floats:
        """What each translator makes of its column's cells, as a row of the result."""
        columns = map(call, translators, map(self.cells, positions), strict=True)
        try:
            values = np.fromiter(chain.from_iterable(columns), float, len(positions) * self.height)
        except TypeError:  # Lists and objects cannot be looked up.
            raise self.nested_cell(positions) from None
        return values.reshape(len(positions), self.height)

    def nested_cell(self, positions: Sequence[int]) -> Problem:
        """The error for the first list or object in these columns."""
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

    @override
    def cells(self, position: int) -> list[Any]:
        cells = self._matrix[:, position].tolist()
        return [int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell for cell in cells]

    @override
    def typed_numbers(self, positions: Sequence[int]) -> Floats:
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

    @override
    def cell(self, row: int, position: int) -> Any:
        return self._cells[row * self.width + position]

    @override
    def cells(self, position: int) -> list[Any]:
        return self._cells[position :: self.width]

    @override
    def typed_numbers(self, positions: Sequence[int]) -> Floats | None:
        cells, is_all = self._cells, positions == range(self.width)
        if not is_all:
            cells = []
            for position in positions:
                cells += self._cells[position :: self.width]
        if (values := as_floats(cells)) is None:
            return None
        if is_all:
            return values.reshape(self.height, -1)
        return values.reshape(-1, self.height).T.copy()


def as_floats(cells: list[Any]) -> Floats | None:
    """The cells as an array, if each is null or a number that a float can hold."""
    try:  # An array of doubles refuses text, which numpy would read by rules of its own.
        try:
            return np.frombuffer(array("d", cells))
        except TypeError:
            return np.frombuffer(array("d", [nan if cell is None else cell for cell in cells]))
    except TypeError, OverflowError:
        return None
