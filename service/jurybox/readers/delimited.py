"""CSV and TSV, read as text in pieces of bounded size.

`_scan` alone decides where a cell or a record ends. It writes the cells out between two bytes that
the text does not hold, and polars makes columns of that, with no quotes left to mistake.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO, TextIO

import charset_normalizer
import numpy as np
import polars as pl

from jurybox.checked import Ints
from jurybox.compiled import compiled
from jurybox.errors import Problem, notice, quoted
from jurybox.readers.cells import PADDING, is_number
from jurybox.readers.frame import FrameTable
from jurybox.readers.layout import HEAD_ROWS, header_index
from jurybox.readers.table import File, Reading
from jurybox.settings import Settings

PIECE = 4 << 20  # characters; also the longest line
_SEPARATORS = "\t;,|"  # in order of preference among equals
_NO_SEPARATOR = "\x1f"  # for a file of one column
_NOT_TEXT = re.compile(b"[\x00-\x08]")
_QUOTE, _SPACE, _NEWLINE, _RETURN = b'" \n\r'


def read_delimited(file: BinaryIO, reading: Reading, settings: Settings) -> Iterator[FrameTable]:
    """The file's rows, a piece at a time."""
    try:
        text = io.TextIOWrapper(file, reading.charset or _charset(file), newline="")
    except LookupError, ValueError:
        raise Problem("invalid_option", f"charset {quoted(reading.charset)} is unknown.") from None
    with text:
        try:
            yield from _tables(_whole_lines(text), reading, settings)
        except UnicodeError:
            raise _not_text() from None


def _not_text() -> Problem:
    return Problem(
        "unreadable_file",
        "The body is not JSON, Parquet, xlsx, or text in UTF-8, UTF-16 or Windows-1252. "
        "For text in another encoding, set charset.",
    )


def _charset(file: BinaryIO) -> str:
    """Judged from the first lines that are not plain ASCII, since those say nothing."""
    while (sample := file.read(1 << 20) + file.readline(PIECE)) and sample.isascii():
        pass
    file.seek(0)
    if not sample:
        return "utf_8"
    if sample.endswith(b"\0\n"):
        sample = sample[: len(sample) // 2 * 2]  # a line of UTF-16 may end in half a character
    readings = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100
    )
    # Bytes are not valid UTF-8 by chance, however odd the text that they spell.
    best = min(readings, key=lambda each: (each.encoding != "utf_8", each.chaos), default=None)
    if best is None or (best.encoding != "utf_8" and best.chaos >= 1 and not best.bom):
        raise _not_text()
    return best.encoding


def _whole_lines(text: TextIO) -> Iterator[bytes]:
    """The text as UTF-8, in pieces that end with a line end."""
    while piece := text.read(PIECE):
        if len(rest := text.readline(PIECE)) == PIECE:
            raise Problem("limit_exceeded", f"A line is longer than {PIECE:,} characters.")
        ending = "" if (rest or piece).endswith(("\n", "\r")) else "\n"
        yield f"{piece}{rest}{ending}".encode()


@compiled("UniTuple(i8, 3)(Array(u1, 1, 'C', readonly=True), u1, u1, u1, u1[::1], i8[:, ::1])")
def _scan(
    text: Any, separator: int, cell_end: int, record_end: int, out: Any, records: Ints
) -> tuple[int, int, int]:
    """Copy the whole records to `out`, and return how many records, bytes and lines they are.

    A quote opens only at the start of a cell, after any spaces, and is otherwise a character like
    any other. Each record gets a row of `records`: where it ends in `out`, its number of cells (0
    for an empty line), and the number of lines above it.
    """
    count = start = lines = lines_above = at = size = 0
    cells, record_start, last_closed = 1, 0, -1  # The last two are places in `out`.
    while at < len(text):
        byte, at = text[np.uint64(at)], at + 1
        if (byte != _QUOTE) & (byte != _NEWLINE) & (byte != _RETURN):
            out[np.uint64(size)] = cell_end if byte == separator else byte
            cells, size = cells + (byte == separator), size + 1
        elif byte != _QUOTE:
            is_empty = at - 1 == start
            at += byte == _RETURN and at < len(text) and text[at] == _NEWLINE
            out[size], size, lines = record_end, size + 1, lines + 1
            records[count, 0], records[count, 1] = size, 0 if is_empty else cells
            records[count, 2] = lines_above
            count, start, lines_above, cells, record_start = count + 1, at, lines, 1, size
        else:
            first = size
            while first > record_start and out[first - 1] == _SPACE:
                first -= 1
            if first <= last_closed or (first > record_start and out[first - 1] != cell_end):
                out[size], size = byte, size + 1
                continue
            size = first
            while at < len(text):
                byte, at = text[np.uint64(at)], at + 1
                following = text[np.uint64(at)] if at < len(text) else 0
                if byte == _QUOTE:
                    if following != _QUOTE:
                        break
                    at += 1
                lines += (byte == _NEWLINE) | ((byte == _RETURN) & (following != _NEWLINE))
                out[np.uint64(size)], size = byte, size + 1
            last_closed = size
    return count, start, lines_above


@dataclass(frozen=True)
class _Records:
    """The records of some text."""

    data: bytes
    cell_end: str
    record_end: str
    starts: Ints  # in `data`, with one more for the end of the last
    widths: Ints
    lines: Ints  # the line on which each starts

    def cells(self, index: int) -> list[str]:
        record = self.data[self.starts[index] : self.starts[index + 1] - 1]
        return record.decode().split(self.cell_end) if self.widths[index] else []

    def head(self) -> list[list[str]]:
        return [self.cells(index) for index in range(min(len(self.widths), HEAD_ROWS))]

    def after(self, count: int) -> _Records:
        rest = self.starts[count:], self.widths[count:], self.lines[count:]
        return _Records(self.data, self.cell_end, self.record_end, *rest)


def _records(pieces: Iterator[bytes], separator: str, line: int) -> Iterator[_Records]:
    """The records of each piece. One whose quote is still open waits for the next piece."""
    text = b""
    for piece in pieces:
        text += piece
        unused = (code for code in range(1, 9) if code not in text)
        if not (cell_end := next(unused, 0)) or not (record_end := next(unused, 0)):
            raise _not_text()
        codes, out = np.frombuffer(text, np.uint8), np.empty(len(text), np.uint8)
        found = np.empty((np.count_nonzero(codes <= _RETURN), 3), np.int64)
        count, used, lines = _scan(codes, ord(separator), cell_end, record_end, out, found)
        if count:
            ends, widths, above = found[:count].T
            data, marks = out[: ends[-1]].tobytes(), (chr(cell_end), chr(record_end))
            yield _Records(data, *marks, np.append(0, ends), widths, line + above)
        text, line = text[used:], line + lines
        if len(text) > PIECE:
            break
    if text:
        raise Problem("unreadable_file", f"A quote in line {line} is never closed.")


def _separator(head: bytes) -> str:
    """The mark that cuts most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        try:
            widths = next(_records(iter([head + b"\n"]), separator, 1)).widths[:HEAD_ROWS]
        except Problem:  # With this mark, the first line opens a quote that does not close.
            return 0
        widths = widths[widths > 0]
        most = max(Counter(widths[widths > 1].tolist()).values(), default=0)
        # Below a title, most lines have the mark. In one column of text, a few have it by chance.
        titles = int((widths > 1).argmax()) if most else 0
        return 0 if titles and most < max(2, (len(widths) - titles) / 2) else most

    present = [separator for separator in _SEPARATORS if ord(separator) in head]
    first, *rest = head.decode(errors="ignore").splitlines()[:HEAD_ROWS] or [""]
    numbers = (is_number(line) for line in rest if line.strip())
    if present == [","] and "," not in first and all(numbers):
        return ";"  # The file is one column of numbers with decimal commas.
    if len(present) == 1 and present[0] in first:
        return present[0]
    best = max(present, key=agreement, default=",")
    return best if not present or best in first or agreement(best) else _NO_SEPARATOR


def _tables(pieces: Iterator[bytes], reading: Reading, settings: Settings) -> Iterator[FrameTable]:
    piece, line = next(pieces, b"").removeprefix("\ufeff".encode()), 1
    if _NOT_TEXT.search(piece, 0, 4096):
        raise _not_text()
    separator: str | None = reading.separator
    if declared := re.match(rb'"?sep=([,;\t|])"?[,;\t]*(\r\n?|\n)', piece):
        separator, piece, line = separator or declared[1].decode(), piece[declared.end() :], 2
    separator = separator or _separator(piece[: max(1 << 16, 20 * piece.find(b"\n"))])
    file = File(None, reading, "line {}".format, separator)
    scanned = _records(chain([piece], pieces), separator, line)
    first = next(scanned, None)
    head = first.head() if first else []
    if not first or not any(cell.strip(PADDING) for record in head for cell in record):
        return
    width = least = next(len(record) for record in head if record)
    if reading.header:
        index = header_index(head)
        file.names = names = _names(head[index], head[index + 1 : index + 4])
        if any(cell.strip() for record in head[:index] for cell in record):
            message = f"Line {first.lines[index]} is the header; those above were skipped."
            file.notices.append(notice("lines_skipped", message))
        first, width = first.after(index + 1), len(names)
        # A row may leave off the columns at the end that have no name.
        least = max(at + 1 for at in range(width) if names[at] or not at)
    settings.check("max_columns", width, "columns")
    for records in chain([first], scanned):
        if len(records.widths):
            kept = _rows_of_data(records, range(least, width + 1), separator)
            table = FrameTable(file, _frame(records, width, file.floats), records.lines)
            yield table if len(kept) == table.height else table.rows(kept)


def _names(header: list[str], below: list[list[str]]) -> tuple[str, ...]:
    names = tuple(name.strip(PADDING) for name in header)
    # R writes row numbers, and gives them no place in the header.
    is_numbered = [(len(row), *row[:1]) for row in below] == [(len(names) + 1, at) for at in "123"]
    return ("", *names) if is_numbered else names


def _rows_of_data(records: _Records, widths: range, separator: str) -> Ints:
    """The records that are rows. Blank lines are not, and any other misfit is refused."""
    is_row, width = (widths[0] <= records.widths) & (records.widths <= widths[-1]), widths[-1]
    # In a table of one column, a blank line may be a missing value, so it is counted as a row.
    is_row |= (records.widths == 0) & (width == 1)
    for index in np.flatnonzero(~is_row).tolist():
        cells = records.cells(index)
        is_row[index] = bool("".join(cells).strip(PADDING + "\x1a"))
        if is_row[index] and (len(cells) < width or "".join(cells[width:]).strip(PADDING)):
            raise Problem(
                "invalid_rows",
                f"Line {records.lines[index]} has {len(cells)} cells, but the table has {width} "
                f"columns, separated by {separator!r}. Mend or remove that line.",
            )
    return np.flatnonzero(is_row)


def _frame(records: _Records, width: int, floats: set[int]) -> pl.DataFrame:
    """A row for each record. The columns in `floats` are read as numbers while they are plain."""
    # The first line keeps polars from taking the text for compressed data, and unpacking it.
    header = records.cell_end.join(map(str, range(width))) + records.record_end
    data = b"".join([header.encode(), memoryview(records.data)[records.starts[0] :]])
    try:
        frame = pl.read_csv(
            data,
            separator=records.cell_end,
            eol_char=records.record_end,
            quote_char=None,
            truncate_ragged_lines=True,
            schema={str(at): pl.Float64 if at in floats else pl.String for at in range(width)},
        )
    except pl.exceptions.ComputeError:
        if not floats:
            raise
        floats.clear()
        return _frame(records, width, floats)
    if width == 1 and not floats:  # A quoted nothing is a missing value, and no blank line.
        is_blank = pl.Series(records.widths == 0)
        return frame.select(pl.when(~is_blank).then(pl.first().fill_null("")).name.keep())
    return frame
