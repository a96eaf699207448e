"""A request's body, received within the limits."""

import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack
from math import inf
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect
from starlette.types import Message

from jurybox.api.admission import SECONDS_A_BYTE, held_by
from jurybox.api.forms import Form
from jurybox.api.state import Service, service_of
from jurybox.errors import Problem
from jurybox.model import Cost
from jurybox.options import from_fields
from jurybox.readers.json_rows import parse_json
from jurybox.readers.payload import Payload
from jurybox.scratch import ScratchFile
from jurybox.settings import variable

SMALL = 1 << 20  # bytes; parsing more than this would hold up the worker's other requests
_PIECE = SMALL // 4  # bytes that are unpacked, or written to disk, at a time
_FIELD_GROWTH = 20  # A form's short fields take so many times their length as Python objects.
_GZIP = b"\x1f\x8b\x08"


async def receive_payload(request: Request, service: Service) -> Payload:
    """The body, in memory if it is small, and if not on disk until the request ends."""
    headers, limit = request.scope["header"], service.settings.max_body
    fields = _query(request) if request.scope["query_string"] else []
    media_type, charset, boundary = headers.get(b"content-type", b""), None, None
    if (declared := _check_declared(headers, limit, "max_body")) > SMALL:
        space = service.settings.max_upload_space
        await service.lanes.transfers.step(service.scratch.require_room, space, declared)
    if media_type.find(b";") >= 0:
        media_type, parameters = parse_options_header(media_type)
        charset = parameters.get(b"charset", b"").decode("latin-1") or None
        boundary = parameters.get(b"boundary")
    first = await request.receive()
    if media_type == b"multipart/form-data":
        form = Form(boundary, service.lanes.light)
        file = await _collect(request, form.file(_chunks(request, first, limit, "max_body")), form)
        return Payload(file, from_fields(fields + form.fields), charset=form.charset)
    body, is_all = first.get("body"), not first.get("more_body")
    if not (is_all and body and len(body) <= min(limit, SMALL)) or _is_packed(headers, body):
        body = await _collect(request, _chunks(request, first, limit, "max_body"))
    return Payload(
        body, from_fields(fields) if fields else {}, media_type.decode("latin-1"), charset
    )


async def receive_options(request: Request) -> bytes:
    """A body that holds only options, and so must be small."""
    _check_declared(request.scope["header"], SMALL)
    body = bytearray()
    async for chunk in _chunks(request, await request.receive(), SMALL):
        body += chunk
        held_by(request).reserve(len(body))
    return bytes(body)


def options_of(request: Request, body: bytes) -> dict[str, Any]:
    """The query, and the JSON object in the body whatever its declared type."""
    given = parse_json(body) if body.strip() else {}
    if not isinstance(given, dict):
        raise Problem("invalid_json", "The body must be a JSON object.")
    return from_fields(_query(request)) | given


def reading_cost(payload: Payload) -> Cost:
    """What it takes to read the rows. A small workbook or Parquet file may hold any number."""
    if isinstance(payload.body, Path):
        return Cost(SECONDS_A_BYTE * payload.body.stat().st_size, inf)
    is_packed = not payload.is_json and payload.is_packed
    return Cost(SECONDS_A_BYTE * len(payload.body), inf if is_packed else 20 * len(payload.body))


def scratch_file(request: Request) -> Path:
    """A name for a temporary file, which is removed when the request ends."""
    path = service_of(request).scratch.new_path()
    held_by(request).files.callback(path.unlink, missing_ok=True)
    return path


def _query(request: Request) -> list[tuple[str, str]]:
    return parse_qsl(request.scope["query_string"].decode(errors="replace"), keep_blank_values=True)


def _too_large(what: str, limit: int, setting: str | None = None) -> Problem:
    named = f" ({variable(setting)})" if setting else ""
    return Problem("body_too_large", f"{what} is past the limit of {limit:,} bytes{named}.")


def _check_declared(headers: dict[bytes, bytes], limit: int, setting: str | None = None) -> int:
    if (declared := int(headers.get(b"content-length", 0))) > limit:
        raise _too_large("The body", limit, setting)
    return declared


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


async def _collect(
    request: Request, chunks: AsyncIterator[bytes], form: Form | None = None
) -> bytes | Path:
    settings, held = service_of(request).settings, held_by(request)
    path, file, parts, size = None, None, list[bytes](), 0
    with ExitStack() as stack:
        async for chunk in _plain(request, chunks):
            parts.append(chunk)
            size += len(chunk)
            fields = _FIELD_GROWTH * form.text_size if form else 0
            held.reserve(size + fields + (_PIECE if file else 0))  # The first chunk stays too.
            if size > (_PIECE if file else SMALL):
                if file is None:
                    path = scratch_file(request)
                    file = ScratchFile(path, settings.max_upload_space)
                    stack.callback(file.close)
                await service_of(request).lanes.transfers.step(file.write, *parts)
                parts, size = [], 0
            elif len(parts) > 100:  # Each tiny chunk takes many times its length.
                parts = [b"".join(parts)]
        if path is None or file is None:
            return b"".join(parts)
        file.write(*parts)
    held.record(fields)
    return path


async def _plain(request: Request, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The chunks, unpacked if they are compressed."""
    first = b""
    while len(first) < len(_GZIP) and (more := await anext(chunks, None)) is not None:
        yield b""  # A form may have grown, although its file has not.
        first += more
    if _is_packed(request.scope["header"], first):
        chunks = _unpacked(first, chunks, service_of(request))
    else:
        yield first
    async for chunk in chunks:
        yield chunk


async def _unpacked(
    data: bytes, rest: AsyncIterator[bytes], service: Service
) -> AsyncIterator[bytes]:
    """gzip or deflate, a bounded piece at a time. A gzip file may be several streams in a row."""
    stream, size = zlib.decompressobj(zlib.MAX_WBITS | 32), 0
    limit, lane = service.settings.max_unpacked, service.lanes.transfers
    try:
        while True:
            if stream.eof and data:
                stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            piece = b"" if stream.eof else await lane.step(stream.decompress, data, _PIECE)
            if (size := size + len(piece)) > limit:
                raise _too_large("The unpacked body", limit, "max_unpacked")
            if piece:
                yield piece
            data = (stream.unused_data if data or piece else b"") or stream.unconsumed_tail
            if not data and (stream.eof or not piece):
                if (more := await anext(rest, None)) is None:
                    break
                data = more
    except zlib.error:
        raise Problem("unreadable_file", "The compressed body is damaged.") from None
    if not stream.eof:
        raise Problem("unreadable_file", "The compressed body is cut short.")
