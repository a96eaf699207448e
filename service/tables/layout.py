"""Where the table lies in a sheet or a text file: under any title, and above any total."""

import re
from collections.abc import Iterator, Sequence
from statistics import median_high

import polars as pl

from service.errors import Problem, quoted
from service.tables.frame import FrameTable
from service.tables.text import PADDING

_NUMBER = re.compile(r"[-+]?[0-9.,]*[0-9]")
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|suma|合計|合计)\b[\s:0-9.,]*",
    re.IGNORECASE,
)
HEAD_ROWS = 200


def header_index(rows: Sequence[Sequence[str]]) -> int:
    """The first row that names most of the columns, unless a fuller row of names follows."""
    filled = [[cell for cell in (cell.strip(PADDING) for cell in row) if cell] for row in rows]
    written = [index for index, cells in enumerate(filled) if cells]
    if not written:
        return 0
    usual = median_high(len(filled[index]) for index in written[len(written) // 2 :])

    def has_number(index: int) -> bool:
        return any(_NUMBER.fullmatch(cell) for cell in filled[index])

    candidates = written[:30]
    for order, index in enumerate(candidates):
        count = len(filled[index])
        if count >= usual:
            return index
        if 2 * count > usual or (count == usual - 1 and not rows[index][0].strip()):
            # Too few names: either some are blank, or this is a note above the real header.
            later = [each for each in candidates[order:] if len(filled[each]) >= usual]
            if len(later) < 2 or has_number(later[0]) or not has_number(later[1]):
                return index
    return written[0]


def without_clutter(pieces: Iterator[FrameTable]) -> Iterator[FrameTable]:
    """Drop empty rows, and refuse rows that are not data: a repeated header, or a total."""
    last = None
    for piece in pieces:
        # Looking at one column first spares a pass over the others.
        if piece.frame.select(_blank(pl.first()).any()).item():
            kept = piece.frame.select(~pl.all_horizontal(_blank(pl.all()))).to_series()
            piece = piece.rows(kept.arg_true().to_numpy().astype(int))
        if piece.height:
            _refuse_repeated_header(piece)
            if last is not None:
                yield last
            last = piece
    if last is None:
        raise Problem(
            "invalid_rows",
            "The file has no rows of data. If its first line is data, set header=false.",
        )
    _refuse_total(last)
    yield last


def _blank(cells: pl.Expr) -> pl.Expr:
    """Empty, or only the dashes of a rule."""
    return cells.is_null() | (cells.str.strip_chars(PADDING + "-") == "")


def _refuse_repeated_header(table: FrameTable) -> None:
    named = [(position, name) for position, name in enumerate(table.names or ()) if name][:8]
    if len(named) < 2 or all(_NUMBER.fullmatch(name) for _, name in named):
        return
    same = pl.all_horizontal(pl.nth(position) == name for position, name in named)
    if len(rows := table.frame.select(same).to_series().arg_true()):
        raise Problem(
            "invalid_rows",
            f"The header is repeated in {table.where(rows[0])}. Remove that line, or if the "
            "first line is data, set header=false.",
        )


def _refuse_total(table: FrameTable) -> None:
    for row in range(max(2, table.height - 3), table.height):
        cells = enumerate(table.frame.row(row))
        position, cell = next((at, cell) for at, cell in cells if cell and cell.strip(PADDING))
        if _TOTAL.fullmatch(cell.strip(PADDING)) and (table.column(position) == cell).sum() == 1:
            raise Problem(
                "invalid_rows",
                f"{table.where(row).capitalize()} starts with {quoted(cell)}: it looks like a "
                "summary, and not a row of data. Remove it.",
            )
