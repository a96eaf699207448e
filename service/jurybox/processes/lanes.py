"""Lanes: each kind of work has threads or processes of its own, and a bounded queue for them.

So a flood of one kind holds up no other. Within a lane, cheaper work goes first.
"""

import asyncio
import time
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, override

from jurybox.errors import Problem
from jurybox.processes.warm import WarmProcess
from jurybox.settings import Settings

# Work is passed by cheaper work that comes within so many times its own cost, so none starves.
_PASSED_WITHIN = 100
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

    async def run[Result](
        self, work: Callable[[], Result], seconds: float, unwanted: asyncio.Future[Any]
    ) -> Result:
        """Do work of about so many seconds in its turn, unless `unwanted` is done before then."""
        if self._free:
            self._free -= 1
        else:
            await self._wait(seconds, unwanted)
        running = asyncio.wrap_future(self._threads.submit(self._perform, work, unwanted))
        running.add_done_callback(self._give_turn)
        return await asyncio.shield(running)  # The slot is taken until the thread has finished.

    def _perform[Result](self, work: Callable[[], Result], unwanted: asyncio.Future[Any]) -> Result:
        return work()

    async def _wait(self, seconds: float, unwanted: asyncio.Future[Any]) -> None:
        rank = time.monotonic() + _PASSED_WITHIN * seconds
        place = bisect(self.waiting, rank, key=lambda each: each.rank)
        backlog = sum(each.seconds for each in self.waiting[:place]) / self._slots
        if place >= self._most_waiting or backlog > self._longest_wait:
            raise Problem(
                "busy", "Too many requests of this kind are waiting already. Try again shortly."
            )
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

    def _give_turn(self, _: object = None) -> None:
        if self.waiting:
            self.waiting.pop(0).turn.set_result(None)
        else:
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
    loads: Lane  # fetching a version that a prediction needs
    reads: Lane  # lists, descriptions and pages
    changes: Lane  # promotions, rollbacks, deletions, and jobs that begin or are cancelled

    @classmethod
    def of(cls, settings: Settings) -> Lanes:
        """The lanes, with no thread or process started yet."""
        return cls(
            light=Lane(2, 1024, settings),
            heavy=ProcessLane(2, 64, settings),
            plots=ProcessLane(1, 64, settings),
            loads=Lane(4, 4096, settings),
            reads=Lane(4, 1024, settings),
            changes=Lane(4, 1024, settings),
        )

    def close(self) -> None:
        """Stop them all."""
        for lane in vars(self).values():
            lane.close()
