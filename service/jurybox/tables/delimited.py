"""CSV and TSV, read as text in pieces of bounded size."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, TextIO

import charset_normalizer
import numpy as np
import polars as pl

from jurybox.arrays import Ints
from jurybox.description import notice
from jurybox.errors import Problem, quoted
from jurybox.options import Reading
from jurybox.settings import Settings
from jurybox.tables.frame import FrameTable
from jurybox.tables.layout import HEAD_ROWS, header_index
from jurybox.tables.text import PADDING

PIECE = 4 << 20  # characters; also the longest line
_SEPARATORS = "\t;,|"  # in order of preference among equals
_NOT_TEXT = re.compile("[\x00-\x08]")
_DECIMAL_COMMA = re.compile(r"\s*(-?[0-9.]+(,[0-9]+)?)?\s*")
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
csv.field_size_limit(PIECE)


def read_delimited(file: BinaryIO, reading: Reading, settings: Settings) -> Iterator[FrameTable]:
    try:
        text = io.TextIOWrapper(file, reading.charset or _charset(file), newline="")
    except LookupError, ValueError:
        raise Problem("invalid_option", f"charset {quoted(reading.charset)} is unknown.") from None
    with text:
        try:
            yield from _tables(_pieces(text), reading, settings)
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


def _pieces(text: TextIO) -> Iterator[str]:
    """Whole records: a piece ends at a line end outside quotes."""
    while piece := text.read(PIECE):
        parts, quotes, extra = [piece], piece.count('"'), 0
        while line := text.readline(PIECE):
            if len(line) == PIECE:
                raise Problem("limit_exceeded", f"A line is longer than {PIECE:,} characters.")
            parts.append(line)
            quotes, extra = quotes + line.count('"'), extra + len(line)
            if quotes % 2 == 0 or extra > PIECE // 8:  # a stray quote never closes
                break
        yield "".join(parts)


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, after the number of lines above it."""
    lines = io.StringIO(text, newline="")
    reader, above = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for record in reader:
            yield above, record
            above = reader.line_num
    except csv.Error as error:
        raise Problem("unreadable_file", f"The text is not a table: {error}.") from None


def _separator(head: str) -> str:
    """The mark that cuts most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        records = islice(_records(head, separator), HEAD_ROWS)
        widths = Counter(len(record) for _, record in records if len(record) > 1)
        return max(widths.values(), default=0)

    first, *rest = head.splitlines()[:HEAD_ROWS] or [""]
    present = [separator for separator in _SEPARATORS if separator in head]
    if present == [","] and "," not in first and all(map(_DECIMAL_COMMA.fullmatch, rest)):
        return ";"  # one column, of numbers with decimal commas
    return max(present, key=agreement, default=",") if len(present) != 1 else present[0]


def _tables(pieces: Iterator[str], reading: Reading, settings: Settings) -> Iterator[FrameTable]:
    piece, line = next(pieces, "").removeprefix("\ufeff"), 1
    if _NOT_TEXT.search(piece, 0, 4096):
        raise _not_text()
    separator: str | None = reading.separator
    if declared := re.match(r'"?sep=([,;\t|])"?[,;\t]*(\r\n?|\n)', piece):
        separator, piece, line = separator or declared[1], piece[declared.end() :], 2
    head = piece[: max(1 << 16, 20 * piece.find("\n"))]
    head.encode()  # some charsets can spell what is no text
    separator = separator or _separator(head)
    records = list(islice(_records(head, separator), HEAD_ROWS))
    if not any(cell.strip(PADDING) for _, record in records for cell in record):
        return
    names, notices = None, []
    width = next(len(record) for _, record in records if record)
    if reading.header:
        index = header_index([record for _, record in records])
        if index + 1 == len(records):
            return
        names = tuple(name.strip(PADDING) for name in records[index][1])
        below = [row for _, row in records[index + 1 : index + 4]]
        if [(len(row), *row[:1]) for row in below] == [(len(names) + 1, at) for at in "123"]:
            names = ("", *names)  # R gives its row numbers no name
        width, skipped = len(names), records[index + 1][0]
        if any(cell.strip() for _, record in records[:index] for cell in record):
            message = f"Line {line + records[index][0]} is the header; those above were skipped."
            notices.append(notice("lines_skipped", message))
        lines = islice(io.StringIO(head, newline=""), skipped)
        piece, line = piece[sum(map(len, lines)) :], line + skipped
    settings.check("max_columns", width, "columns")
    # A row may leave off the columns at the end that have no name.
    least = width if names is None else max(at + 1 for at in range(width) if names[at] or not at)
    floats: set[int] = set()
    while True:
        frame, offsets, length = _regular(piece, separator, width, floats) or _irregular(
            piece, separator, range(least, width + 1), line
        )
        table = FrameTable(frame, names, reading, offsets + line, separator=separator)
        table.notices, table.floats = notices, floats
        yield table
        line += length
        if not (piece := next(pieces, "")):
            return


def _regular(
    piece: str, separator: str, width: int, floats: set[int]
) -> tuple[pl.DataFrame, Ints, int] | None:
    """The cells, the lines above each row, and the lines in all; None unless this is RFC 4180.

    polars pads short rows and mistakes stray quotes in silence, so it gets only what is checked.
    """
    # The first line keeps polars from taking the text for compressed data, and unpacking it.
    header = separator.join(map(str, range(width)))
    data = f"{header}\n{piece}{'' if piece.endswith(chr(10)) else chr(10)}".encode()
    codes = np.frombuffer(data, np.uint8)
    newlines = np.flatnonzero(codes == _NEWLINE)
    separators, ends = np.flatnonzero(codes == ord(separator)), np.arange(len(newlines))
    if b"\r" in data and (codes[np.flatnonzero(codes == _RETURN) + 1] != _NEWLINE).any():
        return None
    if b'"' in data:
        quotes = np.flatnonzero(codes == _QUOTE)
        beside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
        if len(quotes) % 2 or not np.isin(beside, [*b'"\n\r', ord(separator)]).all():
            return None
        ends = ends[np.searchsorted(quotes, newlines) % 2 == 0]
        separators = separators[np.searchsorted(quotes, separators) % 2 == 0]
    if (np.diff(np.searchsorted(separators, newlines[ends])) != width - 1).any():
        return None
    kinds = {str(at): pl.Float64 if at in floats else pl.String for at in range(width)}
    try:
        frame = pl.read_csv(data, separator=separator, schema=kinds)
    except pl.exceptions.ComputeError:  # some cell is more than a plain number
        floats.clear()
        frame = pl.read_csv(data, separator=separator, infer_schema=False)
    return (frame, ends[:-1], len(newlines) - 1) if frame.height == len(ends) - 1 else None


def _irregular(
    piece: str, separator: str, widths: range, line: int
) -> tuple[pl.DataFrame, Ints, int]:
    """The same for text with blank lines, stray quotes or ragged ends; or the line at fault."""
    rows, offsets, width = [], [], widths[-1]
    # The record added here shows how many lines there are, and that every quote was closed.
    ending = "" if piece.endswith(("\n", "\r")) else "\n"
    *records, (length, end) = _records(f"{piece}{ending}end", separator)
    if end != ["end"]:
        raise Problem("unreadable_file", f"A quote in line {line + length} is never closed.")
    for above, record in records:
        if len(record) not in widths:
            if not "".join(record).strip(PADDING + "\x1a"):
                continue
            if len(record) < width or "".join(record[width:]).strip(PADDING):
                raise Problem(
                    "invalid_rows",
                    f"Line {line + above} has {len(record)} cells, but the table has {width} "
                    f"columns, separated by {separator!r}. Mend or remove that line.",
                )
        rows.append(record[:width] + [""] * (width - len(record)))
        offsets.append(above)
    columns = zip(*rows, strict=True) if rows else [()] * width
    cells = {str(position): column for position, column in enumerate(columns)}
    frame = pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))
    return frame.select(pl.all().replace("", None)), np.array(offsets, np.int64), length
