"""Scoring rows where they hold up no other request: here, on a thread, or in a process.

The rows are read and counted first, which with the model tells the cost before it is spent.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from time import perf_counter
from typing import Any, BinaryIO

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from jurybox.api.admission import ALWAYS_ROOM, LIGHT, held_by, is_light, run_in
from jurybox.api.bodies import reading_cost, receive_payload, scratch_file
from jurybox.api.replies import Reply
from jurybox.api.state import Service
from jurybox.model import Cost
from jurybox.operations.operation import Answer, Operation, Query, perform
from jurybox.readers.payload import Payload
from jurybox.registry.reader import Version

_SHORT = 1 << 18  # bytes of JSON that the event loop may read itself
_TINY = 1 << 13  # bytes; more rows are better answered while they are still in the cache
_BRIEF = 0.005  # seconds of scoring that are not worth a thread
_LONGEST_TURN = 0.03  # seconds of one turn of the event loop, after which work goes to threads
_FEW_WAITING = 16  # requests that keep their rows as they wait; the rest read them again
_QUIET_TURNS = 2  # of the event loop, which a request takes from its socket to here
_MOST_TURNS = 8
_group: list[tuple[asyncio.Future[Any], Callable[[float], Any]]] = []
_turn_began: list[float] = []


class _Scoring:
    """One request's rows, and what has been learnt of them so far."""

    query: Query | None = None
    version: Version | None = None
    cost: Cost | None = None

    def __init__(self, request: Request, operation: Operation, payload: Payload) -> None:
        self.request, self.operation, self.payload = request, operation, payload
        self.service: Service = request.scope["state"]["service"]
        self._arrived = perf_counter()

    def attempt(self, seconds: float) -> tuple[Answer, bytes] | None:
        """The answer and its body, if the version is loaded and the rows take no longer."""
        query = self.query = self.query or self.operation.read(self.payload, self.service.settings)
        registry = self.service.registry
        version = self.version or registry.loaded(query.model, query.version, self._arrived)
        if version is None:
            return None
        rows, query.tables = 0, list(query.tables)
        for table in query.tables:
            rows += table.height
        row_seconds, row_memory = query.row_cost(version.stored.model)
        if rows * row_seconds > seconds or rows * row_memory > LIGHT.memory:
            self.version, self.cost = version, Cost(rows * row_seconds, rows * row_memory)
            return None
        parts: list[bytes] = []
        return self.operation.answer(version, query, parts.append), b"".join(parts)

    def here(self, seconds: float) -> Reply | None:
        """The reply, if it can be made on the event loop."""
        return self.reply(*done) if (done := self.attempt(seconds)) else None

    def reply(self, answer: Answer, body: bytes) -> Reply:
        """Count the predictions, which only the event loop may do, and make the reply."""
        if len(body) > ALWAYS_ROOM:
            held_by(self.request).reserve(len(body))
        if answer.counts:
            self.service.counters.predictions(answer.counts)
        return Reply(body, answer.media_type, 200, answer.headers)


async def respond(request: Request, operation: Operation) -> Response:
    """Receive the request, and answer it with the operation."""
    payload = await receive_payload(request, request.scope["state"]["service"])
    scoring, reply = _Scoring(request, operation, payload), None
    if payload.is_json and isinstance(payload.body, bytes):
        if (size := len(payload.body)) <= _TINY:
            reply = await _with_others(scoring.here)
        elif size <= _SHORT and _has_time_this_turn():
            reply = scoring.here(_BRIEF)
    return reply or await _in_a_lane(scoring)


async def _in_a_lane(scoring: _Scoring) -> Response:
    request, payload, service = scoring.request, scoring.payload, scoring.service
    lanes, reading = service.lanes, reading_cost(payload)
    if isinstance(payload.body, bytes):
        held_by(request).reserve(len(payload.body))
    while is_light(cost := scoring.cost or reading):
        if scoring.query and not scoring.version:
            load = partial(service.registry.load, scoring.query.model, scoring.query.version)
            scoring.query = None
            scoring.version = await run_in(lanes.loads, request, load)
        if len(lanes.light.waiting) >= _FEW_WAITING:
            scoring.query = None
        attempt = partial(scoring.attempt, LIGHT.seconds)
        if done := await run_in(lanes.light, request, attempt, seconds=cost.seconds):
            return scoring.reply(*done)
    scoring.query = scoring.version = None
    path = scratch_file(request)
    work = partial(perform, scoring.operation, payload, service.settings, path)
    answer = await run_in(lanes.heavy, request, work, seconds=cost.seconds)
    if answer.counts:
        service.counters.predictions(answer.counts)
    headers = {"content-length": str(path.stat().st_size), **(answer.headers or {})}
    file = held_by(request).files.enter_context(path.open("rb"))
    return StreamingResponse(_chunks(file), 200, headers, answer.media_type)


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(file.read, 1 << 20):
        yield chunk


def _has_time_this_turn() -> bool:
    """Many brief requests at once would hold up the event loop as one long one does."""
    if not _turn_began:
        _turn_began.append(perf_counter())
        asyncio.get_running_loop().call_soon(_turn_began.clear)
    return perf_counter() < _turn_began[0] + _LONGEST_TURN


def _with_others[Result](work: Callable[[float], Result]) -> asyncio.Future[Result]:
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
    late = perf_counter() + _LONGEST_TURN
    for future, work in group:
        if not future.cancelled():
            try:  # Once the turn is long, only what costs less than a thread does is done here.
                future.set_result(work(_BRIEF if perf_counter() < late else _BRIEF / 100))
            except BaseException as error:  # A panic in polars is no Exception.
                future.set_exception(error)
