"""A multipart form, read as it arrives, so that its file is stored only once."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from jurybox.errors import Problem
from jurybox.processes.lanes import Lane

_MOST_TEXT = 1 << 20  # bytes of all the fields other than the file
_MOST_PARTS = 50_000
_SECONDS_A_BYTE = 2e-7  # if the form is all small fields
_BRIEF = 1 << 13  # bytes that the event loop may parse itself


@dataclass
class _Part:
    header_name: bytes = b""
    headers: dict[bytes, bytes] = field(default_factory=dict)
    name: str = ""
    text: bytearray = field(default_factory=bytearray)


class Form:
    """`file` yields the part called file. The rest is known once that has been read to its end."""

    def __init__(self, boundary: bytes | None, lane: Lane) -> None:
        self.fields: list[tuple[str, str]] = []
        self.charset: str | None = None  # of the file
        self.text_size = 0
        self._boundary, self._part, self._pieces = boundary, _Part(), list[bytes]()
        self._lane, self._files, self._is_whole = lane, 0, False

    async def file(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """The file's bytes, from those of the whole form."""
        if not self._boundary:
            raise _unreadable("its Content-Type names no boundary")
        try:
            parser, size = self._parser(self._boundary), 0
            async for chunk in chunks:
                if (size := size + len(chunk)) <= _BRIEF:
                    parser.write(chunk)
                else:
                    await self._lane.step(parser.write, chunk, seconds=_SECONDS_A_BYTE * len(chunk))
                yield b"".join(self._pieces)
                self._pieces.clear()
        except FormParserError:
            raise _unreadable("it is not valid multipart data") from None
        if not self._is_whole:
            raise _unreadable("it ends before its closing boundary")
        if self._files != 1:
            raise Problem("invalid_rows", "A form needs one part called file: -F file=@rows.csv.")

    def _parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._add_header_name,
                "on_header_value": self._add_header_value,
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_data,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _add_header_name(self, data: bytes, start: int, end: int) -> None:
        self._part.header_name += data[start:end].lower()

    def _add_header_value(self, data: bytes, start: int, end: int) -> None:
        headers, name = self._part.headers, self._part.header_name
        headers[name] = headers.get(name, b"") + data[start:end]

    def _end_header(self) -> None:
        self._part.header_name = b""

    def _begin_data(self) -> None:
        part = self._part
        name = parse_options_header(part.headers.get(b"content-disposition"))[1].get(b"name")
        if name is None:
            raise _unreadable("a part has no name")
        if len(self.fields) + self._files >= _MOST_PARTS:
            raise _unreadable(f"it has over {_MOST_PARTS:,} parts")
        self._count_text(len(name))
        part.name = name.decode(errors="replace")
        if part.name == "file":
            parameters = parse_options_header(part.headers.get(b"content-type"))[1]
            self.charset = parameters.get(b"charset", b"").decode("latin-1") or None
            self._files += 1

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._part.name == "file":
            self._pieces.append(data[start:end])
        else:
            self._count_text(end - start)
            self._part.text += data[start:end]

    def _count_text(self, size: int) -> None:
        self.text_size += size
        if self.text_size > _MOST_TEXT:
            raise Problem(
                "body_too_large",
                f"The form's fields, besides its file, pass the limit of {_MOST_TEXT:,} bytes.",
            )

    def _end_part(self) -> None:
        if self._part.name != "file":
            self.fields.append((self._part.name, self._part.text.decode(errors="replace")))
        self._part = _Part()

    def _end(self) -> None:
        self._is_whole = True


def _unreadable(reason: str) -> Problem:
    return Problem("bad_request", f"The form cannot be read: {reason}.")
