"""A table in a polars frame, whose columns are text or floats."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from jurybox.arrays import Floats, Ints
from jurybox.description import notice
from jurybox.errors import Problem, quoted
from jurybox.options import Reading
from jurybox.settings import Settings
from jurybox.tables.numbers import JSON, Notation, Numbers, cast_plainly, mark_seen, read_numbers
from jurybox.tables.table import Table, Translate
from jurybox.tables.text import spelling

_EXACT_INTEGERS = 2**53
_WORD = re.compile("[A-Za-z]{5}|[^Nn].*[A-DF-Za-df-z]")
_TRUTHS = dict.fromkeys(("true", "True", "TRUE"), "1") | dict.fromkeys(
    ("false", "False", "FALSE"), "0"
)


class FrameTable(Table):
    """`places` gives each row's number in its source, and `describe` words it for a message."""

    def __init__(
        self,
        frame: pl.DataFrame,
        names: tuple[str, ...] | None,
        reading: Reading,
        places: Ints,
        describe: Callable[[int], str] = "line {}".format,
        separator: str = ",",
    ) -> None:
        super().__init__(names, frame.height, frame.width, reading)
        self.frame, self.places, self.describe, self.separator = frame, places, describe, separator
        self.floats: set[int] = set()  # a consumer's word to the reader: these need not be text

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.reading.decimal, mark_seen(self.frame), self.separator)

    def rows(self, chosen: slice | Ints) -> FrameTable:
        return self._with(self.frame[chosen], self.places[chosen])

    def _with(self, frame: pl.DataFrame, places: Ints) -> FrameTable:
        names, reading = self.names, self.reading
        table = FrameTable(frame, names, reading, places, self.describe, self.separator)
        table.notation, table.notices, table.floats = self.notation, self.notices, self.floats
        return table

    def where(self, row: int) -> str:
        return self.describe(int(self.places[row]))

    def column(self, position: int) -> pl.Series:
        return self.frame.to_series(position)

    def cell(self, row: int, position: int) -> Any:
        return self.frame.item(row, position)

    def cells(self, position: int) -> list[Any]:
        return self.column(position).to_list()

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

    def as_frame(self, positions: Sequence[int]) -> FrameTable:
        return self

    def numbers(self, positions: Sequence[int]) -> Floats:
        plain = self.plain_numbers(positions)
        for position in positions:
            if position not in plain:
                text = self.column(position).replace(_TRUTHS)
                notation = replace(self.notation, trained=self.marks.get(position))
                plain[position] = self.accept(position, read_numbers(text, notation))
        return pl.DataFrame([plain[at] for at in positions]).to_numpy(order="c", writable=True)

    def plain_numbers(self, positions: Sequence[int]) -> dict[int, pl.Series]:
        """Those of these columns that are floats, or that a plain cast reads in full."""
        columns = self.frame.get_columns()
        found = {at: columns[at] for at in positions if columns[at].dtype == pl.Float64}
        if len(found) == len(positions) or (mark := self._plain_mark) is None:
            return found
        for tidy in (False, True):
            text = [at for at in positions if at not in found and self.marks.get(at, mark) == mark]
            # A column that starts with a word is not worth the attempt.
            text = [at for at in text if not _WORD.match(columns[at][0] or "")]
            if text:
                cast = cast_plainly(self.frame[:, text], mark, tidy)
                found |= {at: each for at, each in zip(text, cast, strict=True) if each is not None}
        return found

    @property
    def _plain_mark(self) -> str | None:
        """The decimal mark, if a cell like 1.234 or 1,234 can be read with it and no more ado."""
        if self.reading.decimal is None and self.separator in (",", JSON):
            return "."
        notation = self.notation
        if notation.given or self.separator == ";":
            return notation.given or notation.seen
        return "." if notation.seen != "," else None

    def accept(self, position: int, numbers: Numbers) -> pl.Series:
        """The values, unless a cell like 1,234 is ambiguous. An assumption is reported."""
        if (row := numbers.doubtful_row) is not None:
            name, cell = self.name(position), self.cell(row, position)
            if numbers.mark is None:
                raise Problem(
                    "ambiguous_value",
                    f"In {self.where(row)}, column {quoted(name)}, {quoted(cell)} leaves it "
                    "unclear whether the column's marks are decimal or thousands marks. Set "
                    "decimal=. or decimal=, to say which is the decimal mark.",
                )
            if "," in cell or "," in (self.notation.seen, self.marks.get(position)):
                mark = "points" if numbers.mark == "." else "commas"
                message = (
                    f"Column {quoted(name)} was read with decimal {mark}, so {quoted(cell)} is "
                    f"{spelling(numbers.values[row])}. If that is wrong, set decimal."
                )
                self.notices.append(notice("number_format", message, name))
        return numbers.values

    def compacted(self, keep_text: set[int]) -> FrameTable:
        """With floats for the text columns that lose nothing by it, at under half the memory."""
        columns = self.frame.get_columns()
        text = [at for at, column in enumerate(columns) if column.dtype == pl.String]
        # Where the file mixes marks, each column's own must be told, so the columns stay text.
        if self.notation.seen in (None, self._plain_mark):
            plain = self.plain_numbers([at for at in text if at not in keep_text])
            for at, values in plain.items():
                # A piece may hold nothing but NA, which is a level if other pieces hold text.
                if (values.count() or not columns[at].count()) and not is_code(columns[at], values):
                    columns[at] = values
        return self._with(pl.DataFrame(columns), self.places)


def is_code(text: pl.Series, values: pl.Series) -> bool:
    """Whether text that reads as whole numbers is more than them: 007, or 20 digits."""
    if any(value is not None and not value.is_integer() for value in values.head(3)):
        return False
    finite = values.filter(values.is_finite())
    return bool((finite == finite.floor()).all()) and (
        text.str.contains(r"^\s*0[0-9]+\s*$").any()
        or ((finite.abs() > _EXACT_INTEGERS).any() and not text.str.contains("[.eE]").any())
    )


def _unmistakable(numbers: pl.Expr) -> pl.Expr:
    """Numbers as text, with 1.234 as 1.2340 lest its point be taken for a thousands mark."""
    return numbers.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")


def gather(pieces: Iterable[FrameTable], keep_text: set[int], settings: Settings) -> FrameTable:
    """One table from a file's pieces. A column that is text in any piece is text in all."""
    compacting, cells = [], 0
    with ThreadPoolExecutor(1) as pool:  # one piece is compacted while the next is read
        for piece in pieces:
            cells += piece.height * piece.width
            settings.check("max_memory", 20 * cells, "bytes of memory to train on these rows")
            compacting.append(pool.submit(piece.compacted, keep_text))
            wait(compacting[-2:] if len(compacting) == 1 else compacting[-2:-1])
            if len(compacting) == 1 and piece.separator == "," and not piece.reading.decimal:
                # Columns with fractions are no codes, and are read faster straight into floats.
                for at, column in enumerate(compacting[0].result().frame):
                    if column.dtype == pl.Float64 and (column.head(100) % 1 > 0).any():
                        piece.floats.add(at)
    tables = [each.result() for each in compacting]
    text = {
        name for table in tables for name, kind in table.frame.schema.items() if kind == pl.String
    }
    frames = [
        table.frame.with_columns(
            _unmistakable(pl.col(name).cast(pl.String).str.strip_suffix(".0"))
            for name, kind in table.frame.schema.items()
            if name in text and kind != pl.String
        )
        for table in tables
    ]
    places = np.concatenate([table.places for table in tables])
    return tables[0]._with(pl.concat(frames, rechunk=False), places)


def frame_of_cells(table: Table, positions: Sequence[int]) -> FrameTable:
    """These columns of a JSON table as a frame; the others are left empty."""
    empty = pl.Series(dtype=pl.Float64).extend_constant(None, table.height)
    columns = dict.fromkeys(range(table.width), empty)
    for position in positions:
        cells = table.cells(position)
        types = set(map(type, cells)) - {type(None)}
        if types & {list, dict}:
            raise table.nested_cell([position])
        if types <= {float, int} and all(
            abs(cell) <= _EXACT_INTEGERS for cell in cells if type(cell) is int
        ):
            columns[position] = pl.Series(np.array(cells, np.float64), nan_to_null=True)
        else:
            text = pl.Series([each if type(each) is str else spelling(each) for each in cells])
            is_float = pl.Series([type(cell) is float for cell in cells])
            columns[position] = pl.select(
                pl.when(is_float).then(_unmistakable(pl.lit(text))).otherwise(text)
            ).to_series()
    frame = pl.DataFrame({str(position): column for position, column in columns.items()})
    places = np.arange(table.height)
    framed = FrameTable(frame, table.names, table.reading, places, table.where, JSON)
    framed.notices, framed.marks = table.notices, table.marks
    return framed
