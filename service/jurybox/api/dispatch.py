"""Running an operation where it holds up no other request: here, on a thread, or in a process."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO, Literal

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from jurybox.api.bodies import Reply, discard, receive_payload, scratch_file
from jurybox.api.state import Service
from jurybox.operations.operation import Answer, Operation, Query, perform
from jurybox.readers.payload import Payload
from jurybox.registry.reader import Version

_BRIEF = 5e6  # nanoseconds of scoring that are not worth a thread
_SHORT = 1 << 18  # bytes of JSON, likewise
_TINY = 1 << 13  # bytes; more rows are better answered while they are still in the cache
_FEW_ROWS = 50
_MOST_SCORES = 5e6  # probabilities that a worker holds for one request
_QUIET_TURNS = 2  # of the event loop, which a request takes from its socket to here
_MOST_TURNS = 8
_group: list[tuple[asyncio.Future[Any], Callable[[], Any]]] = []


async def respond(request: Request, operation: Operation) -> Response:
    """Receive the request, and answer it with the operation."""
    service: Service = request.scope["state"]["service"]
    payload = await receive_payload(request, service)
    body = payload.body
    if not isinstance(body, bytes) or (not payload.is_json and payload.is_packed):
        return await _in_process(service, operation, payload, scratch_file(request))
    attempt = partial(_at_once, service, operation, payload, len(body), perf_counter())
    result = await _with_others(attempt) if len(body) <= _TINY else attempt()
    if isinstance(result, Reply):
        return result
    query, registry, parts = result, service.registry, list[bytes]()
    version = registry.loaded(query.model, query.version) or await asyncio.to_thread(
        registry.load, query.model, query.version
    )
    if _place_for(version, len(body)) == "process":
        return await _in_process(service, operation, payload, scratch_file(request))
    answer = await asyncio.to_thread(operation.answer, version, query, parts.append)
    return _reply(service, answer, parts)


def _at_once(
    service: Service, operation: Operation, payload: Payload, size: int, arrived: float
) -> Reply | Query:
    """The reply, if it takes no time to speak of; and otherwise what is still to be answered."""
    query = operation.read(payload, service.settings)
    version = service.registry.loaded(query.model, query.version, arrived)
    if version is None or not payload.is_json or _place_for(version, size) != "here":
        return query
    parts: list[bytes] = []
    return _reply(service, operation.answer(version, query, parts.append), parts)


def _place_for(version: Version, size: int) -> Literal["here", "thread", "process"]:
    """By the most rows that a body of this size can hold."""
    cells, scores, nanoseconds = version.stored.model.row_cost
    rows = size / (4 * cells)
    # A small body can still ask a model of many classes or members for gigabytes.
    if rows > _FEW_ROWS and rows * scores > _MOST_SCORES:
        return "process"
    return "thread" if size > _SHORT or rows * nanoseconds > _BRIEF else "here"


def _reply(service: Service, answer: Answer, parts: list[bytes]) -> Reply:
    if answer.counts:
        service.counters.predictions(answer.counts)
    return Reply(b"".join(parts), answer.media_type, 200, answer.headers)


def _with_others[Result](work: Callable[[], Result]) -> asyncio.Future[Result]:
    """Do the work once requests have stopped arriving, straight after that of the others.

    One request's path outgrows the processor's caches and branch predictor, but one step of it does
    not, and runs about twice as fast when it has just run for another request. Nothing waits on a
    clock: a lone request loses only a few turns of an idle event loop.
    """
    loop = asyncio.get_running_loop()
    if not _group:
        loop.call_soon(_run_group_if_quiet, loop, [1])
    _group.append((future := loop.create_future(), work))
    return future


def _run_group_if_quiet(loop: asyncio.AbstractEventLoop, sizes: list[int]) -> None:
    """`sizes` has the number that were waiting at each turn so far."""
    sizes.append(len(_group))
    if sizes.count(sizes[-1]) <= _QUIET_TURNS and len(sizes) <= _MOST_TURNS:
        loop.call_soon(_run_group_if_quiet, loop, sizes)
        return
    group = _group.copy()
    _group.clear()
    for future, work in group:
        if not future.cancelled():
            try:
                future.set_result(work())
            except BaseException as error:  # A panic in polars is no Exception.
                future.set_exception(error)


async def _in_process(
    service: Service, operation: Operation, payload: Payload, reply: Path
) -> Response:
    try:
        answer = await service.batches.call(perform, operation, payload, service.settings, reply)
        headers = {"content-length": str(reply.stat().st_size), **(answer.headers or {})}
        file = reply.open("rb")  # which outlives its name
    finally:
        discard(payload)
        reply.unlink(missing_ok=True)
    if answer.counts:
        service.counters.predictions(answer.counts)
    return StreamingResponse(_chunks(file), 200, headers, answer.media_type)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(1 << 20):
            yield chunk
