"""Any column of the training table as numbers, whether or not it is a feature."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from jurybox.checked import Floats, Ints
from jurybox.features.kinds import examine
from jurybox.features.schema import Schema
from jurybox.readers.frame import FrameTable

_BLOCK_CELLS = 1 << 20  # that are converted at a time, so that no step doubles the memory
_GOLDEN = 0.6180339887498949  # Its multiples, less their whole part, are in no useful order.
_MOST_SEARCHED = 200  # of the features, and as many of the other columns


def blocks(height: int, width: int) -> list[slice]:
    """The rows of a table, in parts of a handy size."""
    step = 1 + _BLOCK_CELLS // width
    return [slice(start, start + step) for start in range(0, height, step)]


def matrix_of(schema: Schema, table: FrameTable, texts: dict[float, str]) -> Floats:
    """The table as `Schema.encode` reads it. Its texts are added to `texts`."""
    matrix = np.empty((table.height, len(schema.features)))
    for rows in blocks(table.height, table.width):
        encoded = schema.encode(table.rows(rows))
        matrix[rows] = encoded.matrix
        texts |= encoded.texts
    return matrix


@dataclass(frozen=True)
class Columns:
    """The table beside its features. Columns go by their position in the table."""

    table: FrameTable
    schema: Schema
    matrix: Floats
    labels: Ints
    features: dict[int, int]  # each one's column of the matrix
    others: list[int]  # all the rest but the target and the weights

    @property
    def searched(self) -> list[int]:
        """Those in which groups are looked for."""
        return [*list(self.features)[:_MOST_SEARCHED], *self.others[:_MOST_SEARCHED]]

    def name(self, position: int) -> str:
        """As a request would name it."""
        return self.schema.columns[position]

    def kind(self, position: int) -> str:
        """A column that is not a feature is taken as it was read. Equal texts are one level."""
        if position in self.features:
            kind = self.schema.features[self.features[position]].kind
            return "category" if kind == "text" else kind
        return "category" if self.table.column(position).dtype == pl.String else "number"

    def values(self, position: int, rows: Ints | slice = slice(None)) -> Floats:
        """Equal where the cells are, and NaN for a gap. Numbers keep their order; text has none."""
        if position in self.features:
            cells = self.matrix[rows, self.features[position]]
            return cells * _GOLDEN % 1 if self.kind(position) == "category" else cells
        column = self.table.column(position)[rows]
        if column.dtype != pl.String:
            return column.to_numpy()
        column = _tidied(column)
        return np.where(column.is_null(), np.nan, column.hash().to_numpy() >> 11)

    def ranks(self, position: int) -> Ints:
        """A number for each row's value. A row with no value has a number of its own."""
        column = self.table.column(position)
        column = _tidied(column) if column.dtype == pl.String else column
        ranks = column.rank("dense").cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
        return np.unique(
            np.where(ranks < 0, -1 - np.arange(len(ranks)), ranks), return_inverse=True
        )[1]

    def times(self, position: int, rows: Ints | slice = slice(None)) -> Floats | None:
        """The column's numbers or dates; None if it holds neither."""
        if position in self.features:
            return None if self.kind(position) == "category" else self.values(position, rows)
        table = self.table.rows(rows)
        feature = examine(table, position, None).feature
        if feature.is_category:
            return None
        return matrix_of(Schema(columns=self.schema.columns, features=[feature]), table, {})[:, 0]


def _tidied(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().replace("", None)
