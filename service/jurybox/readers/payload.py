"""What a request carries, in any of its forms, as options and tables."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from jurybox.errors import Problem, listed
from jurybox.readers.json_rows import parse_json, table_of
from jurybox.readers.table import Reading, Table
from jurybox.settings import Settings

_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\{|\[\s*([-\[\]{"0-9]|null|$))')
_ZIP, _PARQUET, _OLD_EXCEL = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


class Payload:
    """A body, in memory or on disk, and the options that came beside it."""

    __slots__ = ("body", "charset", "fields", "is_json")

    def __init__(
        self,
        body: bytes | Path,
        fields: dict[str, Any] | None = None,
        media_type: str = "",
        charset: str | None = None,
    ) -> None:
        self.body, self.fields, self.charset = body, fields or {}, charset
        # curl calls every body a form, so the bytes count for more than the declared type.
        self.is_json = media_type == "application/json" or bool(_JSON_START.match(self.start()))

    def open(self) -> BinaryIO:
        """The body as a file."""
        return io.BytesIO(self.body) if isinstance(self.body, bytes) else self.body.open("rb")

    def content(self) -> bytes:
        """The whole body."""
        return self.body if isinstance(self.body, bytes) else self.body.read_bytes()

    def start(self) -> bytes:
        """The first bytes, which tell the format."""
        if isinstance(self.body, bytes):
            return self.body[:1024]
        with self.open() as file:
            return file.read(1024)

    @property
    def is_packed(self) -> bool:
        """Whether a small body may still hold a large table."""
        return self.start().startswith((_ZIP, _PARQUET))

    def split(self, settings: Settings) -> tuple[dict[str, Any], Any]:
        """The options as given, and the rows: JSON values, or this payload if it is a file."""
        if not self.is_json:
            return dict(self.fields), self
        if not isinstance(body := self.body, bytes):
            settings.check("max_memory", 6 * body.stat().st_size, "bytes to read this JSON")
            body = body.read_bytes()
        document = parse_json(body, ("X",))
        if not isinstance(document, dict):
            return dict(self.fields), document
        if "X" not in document:
            keys = f", only {listed(document, 5)}" if document else ""
            raise Problem(
                "invalid_rows",
                f'There are no rows: the body has no "X"{keys}. Send "X" as a list of arrays or '
                "of objects, or send a file.",
            )
        rows = document.pop("X")
        return self.fields | document, rows


def tables(rows: Any, reading: Reading, settings: Settings) -> Iterator[Table]:
    """The rows that `Payload.split` found, in one or more pieces."""
    height = 0
    pieces = _file(rows, reading, settings) if type(rows) is Payload else [table_of(rows, reading)]
    for table in pieces:
        height += table.height
        if height > settings.max_rows or table.width > settings.max_columns:
            settings.check("max_rows", height, "rows")
            settings.check("max_columns", table.width, "columns")
        yield table


def _file(payload: Payload, reading: Reading, settings: Settings) -> Iterator[Table]:
    # Each reader is loaded when it is needed, which spares a serving worker time and memory.
    from jurybox.readers.delimited import read_delimited
    from jurybox.readers.layout import without_clutter

    start = payload.start()
    if not start:
        raise Problem(
            "invalid_rows",
            'There are no rows: the body is empty. Send JSON with "X", or send a file.',
        )
    if start.startswith(_OLD_EXCEL):
        raise Problem(
            "unreadable_file",
            "This is an old .xls workbook, or one with a password. Save it as xlsx or CSV.",
        )
    if start.startswith(_PARQUET) and b"\0" in start:
        from jurybox.readers.parquet import read_parquet

        yield from read_parquet(payload.body, reading, settings)
        return
    if payload.charset and not reading.charset:
        reading = reading.model_copy(update={"charset": payload.charset})
    read = read_delimited
    if start.startswith(_ZIP):
        from jurybox.readers.workbook import read_workbook as read
    with payload.open() as file:
        yield from without_clutter(read(file, reading, settings))
