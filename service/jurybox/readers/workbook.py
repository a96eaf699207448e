"""One sheet of an xlsx workbook."""

import io
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

import fastexcel
import numpy as np
import polars as pl

from jurybox.errors import Problem, notice, quoted, suggestion
from jurybox.readers.cells import PADDING
from jurybox.readers.frame import FrameTable
from jurybox.readers.layout import HEAD_ROWS, header_index
from jurybox.readers.table import File, Reading
from jurybox.settings import Settings


def read_workbook(file: BinaryIO, reading: Reading, settings: Settings) -> Iterator[FrameTable]:
    """The rows of the chosen sheet, in one piece."""
    try:
        book = fastexcel.read_excel(_with_errors_as_text(file, settings))
        sheet, frame = _chosen_sheet(book, reading.sheet)
        frame, typed = _with_exact_numbers(book, sheet, frame)
    except Problem:
        raise
    except Exception as error:  # zipfile, zlib and the reader each have errors of their own
        cause = str(error).partition("\n")[0][:200]
        raise Problem(
            "unreadable_file", f"The file is not a whole xlsx workbook: {cause}"
        ) from None
    settings.check("max_columns", frame.width, "columns")
    if not frame.height:
        return
    names, start, notices = None, 0, []
    if reading.header:
        head = frame.head(HEAD_ROWS).fill_null("").rows()
        start = header_index(head) + 1
        names = tuple(name.strip(PADDING) for name in head[start - 1])
        if any(map(any, head[: start - 1])):
            notices.append(
                notice("lines_skipped", f"Row {start} is the header; those above were skipped.")
            )
    if reading.sheet is None and len(book.sheet_names) > 1:
        message = f"The sheet {quoted(sheet)} was read. For another, set sheet."
        notices.append(notice("sheet_chosen", message))
    rows = File(
        names, reading, "row {} of the sheet".format, separator="", has_types=True, notices=notices
    )
    yield FrameTable(rows, frame, np.arange(frame.height) + 1, typed).rows(slice(start, None))


def _with_errors_as_text(file: BinaryIO, settings: Settings) -> bytes:
    """The workbook with cells like #DIV/0! marked as text, lest the reader take them for empty."""
    copy = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(copy, "w") as target:
        unpacked = sum(part.file_size for part in source.infolist())
        settings.check("max_unpacked", unpacked, "bytes unpacked")
        for name in dict.fromkeys(source.namelist()):
            content = source.read(name)
            is_sheet = "worksheets/" in name
            target.writestr(name, content.replace(b' t="e"', b' t="str"') if is_sheet else content)
    return copy.getvalue()


def _chosen_sheet(book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
    """The wanted sheet, or the first visible one that holds a table, as text."""
    if wanted is not None and wanted not in book.sheet_names:
        raise Problem(
            "invalid_option",
            f"There is no sheet {quoted(wanted)}. {suggestion(wanted, book.sheet_names)}",
        )
    found = "", pl.DataFrame()
    for name in book.sheet_names if wanted is None else [wanted]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.height and (wanted or sheet.visible == "visible"):
            if not found[1].height or sheet.width > 1:
                found = name, sheet.to_polars()
            if sheet.width > 1:
                break
    return found


def _with_exact_numbers(
    book: fastexcel.ExcelReader, sheet: str, text: pl.DataFrame
) -> tuple[pl.DataFrame, dict[int, pl.Series]]:
    """The text with every digit of its numbers; and by position, the cells that are numbers."""
    if not text.height:
        return text, {}
    # As text the reader rounds numbers to nine places. As floats it also converts text, and as
    # booleans it does not, which is what tells the number 1.125 from that text.
    floats, booleans = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("float", "boolean")
    )
    columns, typed = [], {}
    for position, cells in enumerate(text):
        rounded, exact = cells.cast(pl.Float64, strict=False), floats.to_series(position)
        is_number = rounded.is_not_null() & booleans.to_series(position).is_not_null()
        if is_number.any():
            typed[position] = exact.set(~is_number, None)
            cells = cells.zip_with(~is_number | (rounded == exact), exact.cast(pl.String))
        columns.append(cells)
    return pl.DataFrame(columns), typed
