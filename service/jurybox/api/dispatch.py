"""Running an operation where it holds up no other request: here, on a thread, or in a process."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import BinaryIO

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from jurybox.api.bodies import discard, receive_payload, scratch_file
from jurybox.api.convoy import let_others_catch_up
from jurybox.api.replies import Reply
from jurybox.api.state import Service, service_of
from jurybox.operations.operation import Answer, Operation
from jurybox.tables.payload import Payload

_BRIEF = 5e6  # nanoseconds of scoring that are not worth a thread
_SHORT = 1 << 18  # bytes of JSON, likewise
_TINY = 1 << 13  # bytes; more rows are better answered while they are still in the cache
_FEW_ROWS = 50
_MOST_SCORES = 5e6  # probabilities that a worker holds for one request
_PERFORM = "jurybox.operations.operation:perform"


async def respond(request: Request, operation: Operation) -> Response:
    service, payload = service_of(request), await receive_payload(request)
    body, registry, arrived = payload.body, service.registry, perf_counter()
    if not isinstance(body, bytes) or (not payload.is_json and payload.is_packed):
        return await _in_process(service, operation, payload, scratch_file(request))
    if in_convoy := len(body) <= _TINY:
        await service.convoy.join()
    query = operation.read(payload, service.settings)
    version = registry.loaded(query.model, query.version, arrived) or await asyncio.to_thread(
        registry.load, query.model, query.version
    )
    model = version.stored.model
    parts: list[bytes] = []
    row = model.row_cost
    rows_at_most = len(body) / (4 * row.cells)
    # A small body can still ask a model of many classes or members for gigabytes.
    if rows_at_most > _FEW_ROWS and rows_at_most * row.scores > _MOST_SCORES:
        return await _in_process(service, operation, payload, scratch_file(request))
    if not payload.is_json or len(body) > _SHORT or rows_at_most * row.nanoseconds > _BRIEF:
        answer = await asyncio.to_thread(operation.answer, version, query, parts.append)
    else:
        answer = operation.answer(version, query, parts.append)
    if in_convoy:
        await let_others_catch_up()
    if answer.tally:
        service.meter.predictions(answer.tally)
    return Reply(b"".join(parts), answer.media_type, 200, answer.headers)


async def _in_process(
    service: Service, operation: Operation, payload: Payload, reply: Path
) -> Response:
    try:
        answer: Answer = await service.batches.call(
            _PERFORM, operation, payload, service.settings, reply
        )
        headers = {"content-length": str(reply.stat().st_size), **(answer.headers or {})}
        file = reply.open("rb")  # which outlives its name
    finally:
        discard(payload)
        reply.unlink(missing_ok=True)
    if answer.tally:
        service.meter.predictions(answer.tally)
    return StreamingResponse(_chunks(file), 200, headers, answer.media_type)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(1 << 20):
            yield chunk
