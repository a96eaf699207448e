"""One sheet of an xlsx workbook."""

import io
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

import fastexcel
import numpy as np
import polars as pl

from jurybox.description import notice
from jurybox.errors import Problem, quoted, suggestion
from jurybox.options import Reading
from jurybox.settings import Settings
from jurybox.tables.frame import FrameTable
from jurybox.tables.layout import HEAD_ROWS, header_index
from jurybox.tables.numbers import WORKBOOK
from jurybox.tables.text import PADDING


def read_workbook(file: BinaryIO, reading: Reading, settings: Settings) -> Iterator[FrameTable]:
    try:
        book = fastexcel.read_excel(_with_errors_as_text(file, settings))
        sheet, frame = _cells(book, reading.sheet)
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
    places, describe = np.arange(start, frame.height) + 1, "row {} of the sheet".format
    table = FrameTable(frame[start:], names, reading, places, describe, WORKBOOK)
    table.notices = notices
    yield table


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


def _cells(book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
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
    name, text = found
    if not text.height:
        return found
    # As text the reader rounds numbers to nine places, so take their digits from a second reading.
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    return name, text.select(
        pl.when(pl.col(column.name).cast(pl.Float64, strict=False) != column)
        .then(column.cast(pl.String))
        .otherwise(pl.col(column.name))
        .alias(column.name)
        for column in numbers
    )
