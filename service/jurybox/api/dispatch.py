"""Scoring rows where they hold up no other request: here, on a thread, or in a process.

The rows are read and counted first, which with the model tells the cost before it is spent.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import zip_longest
from time import perf_counter
from typing import BinaryIO

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from jurybox.api.admission import ALWAYS_ROOM, LIGHT, held_by, is_light, load, run_in
from jurybox.api.bodies import reading_cost, receive_payload, scratch_file
from jurybox.api.replies import Reply
from jurybox.api.state import Service
from jurybox.model import Cost
from jurybox.operations.operation import Operation, Query, perform
from jurybox.processes.lanes import Lane
from jurybox.readers.payload import Payload
from jurybox.registry.reader import Version

_SHORT = 1 << 18  # bytes of JSON that the event loop may read itself
_TINY = 1 << 13  # bytes; more rows are better answered while they are still in the cache
_BRIEF = 0.015  # seconds of scoring, by an estimate that errs high, that are not worth a thread
_TRIVIAL = 0.0002  # seconds of scoring that cost less than handing them to a thread would
_A_MEMBER = 5e-6  # seconds to call each member of a model, however few the rows
_LONGEST_TURN = 0.03  # seconds of one turn of the event loop, after which work goes to threads
_FEW_WAITING = 16  # requests that keep their rows as they wait; the rest read them again
_QUIET_TURNS = 2  # of the event loop, which a request takes from its socket to here
_MOST_TURNS = 8
_group: list[tuple[asyncio.Future[Reply | None], _Scoring]] = []
_turn_began: list[float] = []


class _Scoring:
    """One request's rows, as they are read, scored and answered."""

    __slots__ = (
        "_answer",
        "_arrived",
        "_body",
        "memory",
        "operation",
        "payload",
        "query",
        "request",
        "seconds",
        "service",
        "version",
    )

    def __init__(self, request: Request, operation: Operation, payload: Payload) -> None:
        self.request, self.operation, self.payload = request, operation, payload
        self.service: Service = request.scope["state"]["service"]
        self.query: Query | None = None
        self.version: Version | None = None
        self.seconds = self.memory = 0.0  # that scoring will take
        self._arrived = perf_counter()

    def read(self) -> None:
        """Read the options, and if the version is loaded, the rows and what they will cost."""
        service = self.service
        query = self.query = self.operation.read(self.payload, service.settings)
        self.version = self.version or service.registry.loaded(
            query.model, query.version, self._arrived
        )
        if self.version:
            rows, query.tables = 0, list(query.tables)
            for table in query.tables:
                rows += table.height
            cost = query.row_cost(model := self.version.stored.model)
            self.seconds = rows * cost.seconds + _A_MEMBER * len(model.members)
            self.memory = rows * cost.memory

    def score_within(self, seconds: float) -> bool:
        """Score the rows, if the version is loaded and they take no longer."""
        if self.query is None:
            self.read()
        if (
            not (self.query and self.version)
            or self.seconds > seconds
            or self.memory > LIGHT.memory
        ):
            return False
        parts: list[bytes] = []
        self._answer = self.operation.answer(self.version, self.query, parts.append)
        self._body = b"".join(parts)
        return True

    def reply(self) -> Reply:
        """Count the predictions, which only the event loop may do, and make the reply."""
        answer, body, self.query = self._answer, self._body, None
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
            reply = await _with_others(scoring)
        elif size <= _SHORT and _has_time_this_turn() and scoring.score_within(_BRIEF):
            reply = scoring.reply()
    return reply or await _in_a_lane(scoring)


async def _in_a_lane(scoring: _Scoring) -> Response:
    request, payload, service = scoring.request, scoring.payload, scoring.service
    lanes, reading = service.lanes, reading_cost(payload)
    if isinstance(payload.body, bytes):
        held_by(request).reserve(len(payload.body))
    while is_light(
        cost := Cost(max(reading.seconds, scoring.seconds), max(reading.memory, scoring.memory))
    ):
        if scoring.query and not scoring.version:
            wanted, scoring.query = (scoring.query.model, scoring.query.version), None
            scoring.version = await load(request, *wanted)
        if len(lanes.light.waiting) >= _FEW_WAITING:
            scoring.query = None
        # Rows that turn out to cost far more than was thought queue again, at their true cost.
        longest = min(LIGHT.seconds, _BRIEF + 2 * cost.seconds)
        if await run_in(lanes.light, request, scoring.score_within, longest, seconds=cost.seconds):
            return scoring.reply()
    scoring.query = scoring.version = None
    path = scratch_file(request)
    work = partial(perform, scoring.operation, payload, service.settings, path)
    answer = await run_in(lanes.heavy, request, work, seconds=cost.seconds)
    if answer.counts:
        service.counters.predictions(answer.counts)
    headers = {"content-length": str(path.stat().st_size), **(answer.headers or {})}
    file = held_by(request).files.enter_context(path.open("rb"))
    return StreamingResponse(_chunks(file, lanes.transfers), 200, headers, answer.media_type)


async def _chunks(file: BinaryIO, lane: Lane) -> AsyncIterator[bytes]:
    while chunk := await lane.step(file.read, 1 << 18):
        yield chunk


def _has_time_this_turn() -> bool:
    """Many brief requests at once would hold up the event loop as one long one does."""
    if not _turn_began:
        _turn_began.append(perf_counter())
        asyncio.get_running_loop().call_soon(_end_turn)
    return perf_counter() < _turn_began[0] + _LONGEST_TURN


def _end_turn() -> None:
    """A request takes several turns, so a long one must be followed by many short ones."""
    if _has_time_this_turn():
        _turn_began.clear()
    else:
        asyncio.get_running_loop().call_later(0.2, _turn_began.clear)


def _with_others(scoring: _Scoring) -> asyncio.Future[Reply | None]:
    """The reply, if it is brief to make, once requests have stopped arriving.

    One request's path outgrows the processor's caches and branch predictor, but one step of it does
    not, and runs about twice as fast when it has just run for another request. Nothing waits on a
    clock: a lone request loses only a few turns of an idle event loop.
    """
    loop = asyncio.get_running_loop()
    if not _group:
        loop.call_soon(_run_group_if_quiet, loop, [1])
    _group.append((future := loop.create_future(), scoring))
    return future


def _run_group_if_quiet(loop: asyncio.AbstractEventLoop, sizes: list[int]) -> None:
    """`sizes` has the number that were waiting at each turn so far."""
    sizes.append(len(_group))
    if sizes.count(sizes[-1]) <= _QUIET_TURNS and len(sizes) <= _MOST_TURNS:
        loop.call_soon(_run_group_if_quiet, loop, sizes)
        return
    runs = [_in_steps(future, scoring) for future, scoring in _group if not future.cancelled()]
    _group.clear()
    for _ in zip_longest(*runs):  # Each takes its first step, then each its second, and so on.
        pass


def _in_steps(future: asyncio.Future[Reply | None], scoring: _Scoring) -> Iterator[None]:
    try:
        scoring.read()
        yield
        has_time = scoring.seconds < _TRIVIAL or _has_time_this_turn()
        is_scored = has_time and scoring.score_within(_BRIEF)
        yield
        future.set_result(scoring.reply() if is_scored else None)
    except BaseException as error:  # A panic in polars is no Exception.
        future.set_exception(error)
