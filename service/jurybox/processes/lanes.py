"""Lanes: each kind of work has threads or processes of its own, and a bounded queue for them.

So a flood of one kind holds up no other. Within a lane, work of each size gets an equal share of
the time, so that cheap work soon has its turn and costly work does not starve.
"""

import asyncio
import math
import time
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, override

from jurybox.errors import Problem
from jurybox.processes.warm import WarmProcess
from jurybox.settings import Settings

_WORTH_STOPPING = 1.0  # seconds; briefer work costs less than a new process does


class Unwanted(Exception):
    """The caller no longer wants the result."""


class _Waiting(NamedTuple):
    rank: float
    seconds: float
    turn: asyncio.Future[None]


class Lane:
    """Runs calls on a few threads. It is used from one event loop."""

    def __init__(self, slots: int, most_waiting: int, settings: Settings) -> None:
        self._slots = self._free = slots
        self._most_waiting, self._longest_wait = most_waiting, settings.max_wait_seconds
        self._threads = ThreadPoolExecutor(slots)
        self.waiting: list[_Waiting] = []  # in the order in which they will run
        self._clock = 0.0  # the rank of the work that began last
        self._last_ranks: dict[int, float] = {}  # by size

    async def step[*Arguments, Result](
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments, seconds: float = 0
    ) -> Result:
        """Do one brief step of a transfer, whose next step will show if the client has gone."""
        return await self.run(partial(function, *arguments), seconds, asyncio.Future())

    async def run[Result](
        self, work: Callable[[], Result], seconds: float, unwanted: asyncio.Future[Any]
    ) -> Result:
        """Do work of about so many seconds in its turn, unless `unwanted` is done before then."""
        if self._free:
            self._free -= 1
        else:
            await self._wait(seconds, unwanted)
        running = asyncio.wrap_future(self._threads.submit(self._perform, work, unwanted))
        running.add_done_callback(self._finished)
        # If this is cancelled, the work keeps its slot until it ends.
        await asyncio.wait([running])
        return running.result()

    def _finished(self, work: asyncio.Future[Any]) -> None:
        work.exception()  # Otherwise asyncio would log an error whose caller has gone.
        self._give_turn()

    def _perform[Result](self, work: Callable[[], Result], unwanted: asyncio.Future[Any]) -> Result:
        return work()

    async def _wait(self, seconds: float, unwanted: asyncio.Future[Any]) -> None:
        # This is self-clocked fair queueing. Work is of one size if it is within a factor of four,
        # and rank = max(clock, the rank of the last work of that size) + seconds.
        size = round(math.log(seconds := max(seconds, 0.001), 4))
        rank = max(self._clock, self._last_ranks.get(size, 0)) + seconds
        place = bisect(self.waiting, rank, key=lambda each: each.rank)
        backlog = sum(each.seconds for each in self.waiting[:place]) / self._slots
        if place >= self._most_waiting or backlog > self._longest_wait:
            raise Problem(
                "busy", "Too many requests of this kind are waiting already. Try again shortly."
            )
        self._last_ranks[size] = rank
        turn = asyncio.get_running_loop().create_future()
        self.waiting.insert(place, mine := _Waiting(rank, seconds, turn))
        try:
            await asyncio.wait(
                (turn, unwanted), timeout=self._longest_wait, return_when=asyncio.FIRST_COMPLETED
            )
            if unwanted.done():
                raise Unwanted
            if not turn.done():
                raise Problem(
                    "overloaded",
                    f"The request waited {self._longest_wait} seconds for its turn "
                    "(JURYBOX_MAX_WAIT_SECONDS). Try again shortly.",
                )
        except BaseException:
            if turn.done():
                self._give_turn()
            else:
                self.waiting.remove(mine)
            raise

    def _give_turn(self) -> None:
        if self.waiting:
            self._clock, _, turn = self.waiting.pop(0)
            turn.set_result(None)
        else:
            self._last_ranks.clear()
            self._free += 1

    def close(self) -> None:
        """Wait for the work that is under way."""
        self._threads.shutdown()


class ProcessLane(Lane):
    """Runs calls in warm processes, where they can be stopped. The work must be picklable."""

    def __init__(self, slots: int, most_waiting: int, settings: Settings) -> None:
        super().__init__(slots, most_waiting, settings)
        self._idle = [WarmProcess(settings) for _ in range(slots)]

    @override
    def _perform[Result](self, work: Callable[[], Result], unwanted: asyncio.Future[Any]) -> Result:
        began = time.monotonic()

        def check() -> None:
            if unwanted.done() and time.monotonic() > began + _WORTH_STOPPING:
                raise Unwanted

        process = self._idle.pop()  # This is the last one used, so that few are ever started.
        try:
            return process.call(work, check=check, wait_for_memory=self._longest_wait)
        finally:
            self._idle.append(process)

    @override
    def close(self) -> None:
        super().close()
        for process in self._idle:
            process.stop()


@dataclass(frozen=True)
class Lanes:
    """A worker's lanes."""

    light: Lane  # computing that is brief, but too long for the event loop
    heavy: ProcessLane  # any other computing
    plots: ProcessLane  # These are apart, so that no prediction waits for matplotlib.
    transfers: Lane  # unpacking, writing and reading the pieces of large bodies and replies
    loads: Lane  # fetching a version that is not in memory
    reads: Lane  # lists, descriptions and pages
    jobs: Lane  # reading jobs' states, which may wait to see if a silent job is alive
    changes: Lane  # promotions, rollbacks, deletions, and jobs that begin or are cancelled

    @classmethod
    def of(cls, settings: Settings) -> Lanes:
        """The lanes, with no thread or process started yet."""
        return cls(
            light=Lane(2, 1024, settings),
            heavy=ProcessLane(2, 1024, settings),
            plots=ProcessLane(1, 1024, settings),
            transfers=Lane(2, settings.max_connections, settings),
            loads=Lane(4, settings.max_connections, settings),
            reads=Lane(4, 1024, settings),
            jobs=Lane(4, 1024, settings),
            changes=Lane(4, 1024, settings),
        )

    def close(self) -> None:
        """Stop them all."""
        for lane in vars(self).values():
            lane.close()
