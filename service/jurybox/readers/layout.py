"""Where the table lies in a sheet or a text file: under any title, and above any total."""

import re
from collections.abc import Iterator, Sequence
from statistics import median_high

import numpy as np
import polars as pl

from jurybox.errors import Problem, notice, quoted
from jurybox.readers.cells import PADDING, is_number, spelling
from jurybox.readers.frame import FrameTable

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
        return any(map(is_number, filled[index]))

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
    last, is_whole = None, True
    for piece in pieces:
        # Looking at one column first spares a pass over the others.
        if piece.frame.select(_blank(pl.nth(_first_text(piece))).any()).item():
            piece = _without_empty_rows(piece)
        if piece.height:
            _refuse_repeated_header(piece)
            if last is not None:
                is_whole = False
                yield last
            last = piece
    if last is None:
        raise Problem(
            "invalid_rows",
            "The file has no rows of data. If its first line is data, set header=false. With "
            "curl, send it as --data-binary @FILE: -d drops line ends, and without the @ only "
            "the name is sent.",
        )
    _refuse_total(last, is_whole)
    yield last


def _without_empty_rows(table: FrameTable) -> FrameTable:
    # In a file of one column, a quoted nothing is how a missing value is told from a blank line.
    empty = pl.first().is_null() if table.width == 1 else pl.all_horizontal(_blank(pl.all()))
    kept = table.frame.select(~empty).to_series().arg_true().to_numpy().astype(int)
    if len(gaps := np.setdiff1d(np.arange(kept[-1]), kept) if len(kept) else kept):
        message = (
            f"{len(gaps):,} empty rows among the others were skipped; the first is "
            f"{table.where(int(gaps[0]))}."
        )
        table.notices.append(notice("rows_ignored", message, count=len(gaps)))
    return table.rows(kept)


def _first_text(table: FrameTable) -> int:
    return next((at for at, kind in enumerate(table.frame.dtypes) if kind == pl.String), 0)


def _blank(cells: pl.Expr) -> pl.Expr:
    """Empty, or only the dashes of a rule."""
    return cells.is_null() | (cells.cast(str).str.strip_chars(PADDING + "-") == "")


def _refuse_repeated_header(table: FrameTable) -> None:
    named = [(position, name) for position, name in enumerate(table.names or ()) if name][:8]
    if (
        len(named) < 2
        or pl.Float64 in table.frame.dtypes
        or all(is_number(name) for _, name in named)
    ):
        return
    same = pl.all_horizontal(
        pl.nth(position).str.strip_chars(PADDING) == name for position, name in named
    )
    if len(rows := table.frame.select(same).to_series().arg_true()):
        raise Problem(
            "invalid_rows",
            f"The header is repeated in {table.where(rows[0])}. Remove that line, or if the "
            "first line is data, set header=false.",
        )


def _refuse_total(table: FrameTable, is_whole: bool) -> None:
    """A last row that is called a total, or that holds the sums of the rows above."""
    for row in range(max(2, table.height - 3), table.height):
        cells = [spelling(cell) for cell in table.frame.row(row)]
        position, first = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
        is_named = (
            _TOTAL.fullmatch(first) and (table.column(position).cast(str) == first).sum() == 1
        )
        is_last = is_whole and row == table.height - 1 and row >= 10
        sums = _sums_held(table, row) if is_named or is_last else 0
        # In a few full rows to predict, Total may be a level like any other.
        if (is_named and (sums or "" in cells or row >= 20)) or sums >= 2:
            raise Problem(
                "invalid_rows",
                f"{table.where(row).capitalize()} starts with {quoted(first)}: it looks like a "
                "summary, and not a row of data. Remove it.",
            )


def _sums_held(table: FrameTable, row: int) -> int:
    """How many of a row's cells are the sums of the several numbers above them."""
    numbers = table.frame[: row + 1, :50].select(pl.all().cast(float, strict=False)).to_numpy()
    with np.errstate(all="ignore"):
        above, own = np.nan_to_num(numbers[:-1], posinf=0, neginf=0), numbers[-1]
        return int(
            (
                np.isclose(above.sum(axis=0), own)
                & ((above != 0).sum(axis=0) > 1)
                & (np.abs(own) > np.abs(above).max(axis=0))
            ).sum()
        )
