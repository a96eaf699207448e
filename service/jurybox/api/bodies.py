"""Bodies: a request's, received within the limits, and a reply's that is held in memory."""

import asyncio
import uuid
import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request, Response
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect
from starlette.types import Message

from jurybox.api.state import Service, service_of
from jurybox.errors import Problem
from jurybox.operations.operation import to_json
from jurybox.options import from_fields
from jurybox.processes.warm import DISK_FULL, scratch_full
from jurybox.readers.json_rows import parse_json
from jurybox.readers.payload import Payload
from jurybox.settings import variable

SMALL = 1 << 20  # bytes; parsing more than this would hold up the worker's other requests
_GZIP = b"\x1f\x8b\x08"


async def receive_payload(request: Request, service: Service) -> Payload:
    """The body, in memory if it is small and on disk if not. The caller must `discard` it."""
    headers, limit = request.scope["header"], service.settings.max_body
    fields = _query(request) if request.scope["query_string"] else []
    media_type, charset = headers.get(b"content-type", b""), None
    _check_declared(headers, limit, "max_body")
    if media_type.find(b";") >= 0:
        media_type, parameters = parse_options_header(media_type)
        charset = parameters.get(b"charset", b"").decode("latin-1") or None
    try:
        if media_type == b"multipart/form-data":
            return await _from_form(request, fields, limit)
        first = await request.receive()
        body, is_all = first.get("body"), not first.get("more_body")
        if not (is_all and body and len(body) <= min(limit, SMALL)) or _is_packed(headers, body):
            body = await _collect(request, _chunks(request, first, limit, "max_body"))
    except OSError as error:
        raise scratch_full() if error.errno in DISK_FULL else error from None
    return Payload(
        body, from_fields(fields) if fields else {}, media_type.decode("latin-1"), charset
    )


async def receive_options(request: Request) -> dict[str, Any]:
    """The query, and a small JSON object in the body whatever its declared type."""
    _check_declared(request.scope["header"], SMALL)
    body = b"".join([chunk async for chunk in _chunks(request, await request.receive(), SMALL)])
    given = parse_json(body) if body.strip() else {}
    if not isinstance(given, dict):
        raise Problem("invalid_json", "The body must be a JSON object.")
    return from_fields(_query(request)) | given


def discard(payload: Payload) -> None:
    """Remove the body from the disk, if it is there."""
    if isinstance(payload.body, Path):
        payload.body.unlink(missing_ok=True)


def scratch_file(request: Request) -> Path:
    """A name for a temporary file."""
    return service_of(request).scratch / uuid.uuid4().hex


def _query(request: Request) -> list[tuple[str, str]]:
    return parse_qsl(request.scope["query_string"].decode(errors="replace"), keep_blank_values=True)


def _too_large(what: str, limit: int, setting: str | None = None) -> Problem:
    named = f" ({variable(setting)})" if setting else ""
    return Problem("body_too_large", f"{what} is past the limit of {limit:,} bytes{named}.")


def _check_declared(headers: dict[bytes, bytes], limit: int, setting: str | None = None) -> None:
    if int(headers.get(b"content-length", 0)) > limit:
        raise _too_large("The body", limit, setting)


async def _chunks(
    request: Request, message: Message, limit: int, setting: str | None = None
) -> AsyncGenerator[bytes]:
    """The body from its first message on, refused as soon as it is too large."""
    size = 0
    while message["type"] == "http.request":
        if (size := size + len(chunk := message.get("body", b""))) > limit:
            raise _too_large("The body", limit, setting)
        yield chunk
        if not message.get("more_body"):
            return
        message = await request.receive()
    raise ClientDisconnect


def _is_packed(headers: dict[bytes, bytes], start: bytes) -> bool:
    return start[:3] == _GZIP or headers.get(b"content-encoding") == b"deflate"


async def _collect(request: Request, chunks: AsyncIterator[bytes]) -> bytes | Path:
    first = b""
    while len(first) < len(_GZIP) and (more := await anext(chunks, None)) is not None:
        first += more
    parts, size = [first], len(first)
    if _is_packed(request.scope["header"], first):
        chunks, size = _unpacked(parts.pop(), chunks, service_of(request).settings.max_unpacked), 0
    async for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) > SMALL:
            break
    return await _to_disk(scratch_file(request), parts, chunks) if size > SMALL else b"".join(parts)


async def _to_disk(path: Path, parts: list[bytes], rest: AsyncIterator[bytes]) -> Path:
    try:
        with path.open("wb") as file:
            async for chunk in rest:
                parts.append(chunk)
                if len(parts) >= 16:
                    await asyncio.to_thread(file.writelines, parts)
                    parts.clear()
            file.writelines(parts)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path


async def _unpacked(data: bytes, rest: AsyncIterator[bytes], limit: int) -> AsyncIterator[bytes]:
    """gzip or deflate, a bounded piece at a time. A gzip file may be several streams in a row."""
    stream, size = zlib.decompressobj(zlib.MAX_WBITS | 32), 0
    try:
        while True:
            if stream.eof and data:
                stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            piece = b"" if stream.eof else stream.decompress(data, SMALL // 2)
            if (size := size + len(piece)) > limit:
                raise _too_large("The unpacked body", limit, "max_unpacked")
            if piece:
                yield piece
            await asyncio.sleep(0)
            data = (stream.unused_data if data or piece else b"") or stream.unconsumed_tail
            if not data and (stream.eof or not piece):
                if (more := await anext(rest, None)) is None:
                    break
                data = more
    except zlib.error:
        raise Problem("unreadable_file", "The compressed body is damaged.") from None
    if not stream.eof:
        raise Problem("unreadable_file", "The compressed body is cut short.")


class _FormParser(MultiPartParser):
    """Starlette keeps the fields in memory, and limits each but not their sum."""

    _held = 0

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._current_part.file is None:
            self._held += end - start
            if self._held > SMALL:
                raise _too_large("The text of the form's fields, other than files,", SMALL)
        super().on_part_data(data, start, end)


async def _from_form(request: Request, fields: list[tuple[str, str]], limit: int) -> Payload:
    stream = _chunks(request, await request.receive(), limit, "max_body")
    try:
        form = await _FormParser(request.headers, stream, max_files=4, max_fields=50_000).parse()
    except (MultiPartException, ValueError) as error:
        raise Problem("bad_request", f"The form cannot be read: {error}") from None
    try:
        if len(files := form.getlist("file")) != 1:
            raise Problem("invalid_rows", "A form needs one part called file: -F file=@rows.csv.")
        for name, value in form.multi_items():
            if name != "file":
                fields.append((name, value if isinstance(value, str) else await _text(value)))
        options = from_fields(fields)
        if not isinstance(file := files[0], UploadFile):
            return Payload(file.encode(), options)

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await file.read(SMALL // 2):
                yield chunk

        charset = parse_options_header(file.content_type)[1].get(b"charset", b"").decode("latin-1")
        return Payload(await _collect(request, chunks()), options, charset=charset or None)
    finally:
        await form.close()


async def _text(option: UploadFile) -> str:
    if (option.size or 0) > SMALL:
        raise _too_large("An option that is sent as a file", SMALL)
    return (await option.read()).decode(errors="replace")


class Reply(Response):
    """A Response made in a third of the time, since it need allow for nothing else."""

    background = None

    def __init__(
        self, body: bytes, media_type: str, status: int = 200, headers: dict[str, str] | None = None
    ) -> None:
        self.body, self.status_code = body, status
        self.raw_headers = [
            (b"content-type", media_type.encode()),
            (b"content-length", b"%d" % len(body)),
        ]
        if headers:
            self.raw_headers += [
                (name.lower().encode(), headers[name].encode()) for name in headers
            ]


def json_reply(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """The value as JSON, without FastAPI's checks of what is known to be right."""
    return Reply(to_json(value), "application/json", status, headers)
