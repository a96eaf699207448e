"""Small requests that arrive together take each step together.

One request's path outgrows the processor's caches and branch predictor, but one step of it does
not, and runs about twice as fast when it has just run for another request. Nothing waits on a
clock: a lone request loses only a few turns of an idle event loop.
"""

import asyncio
import types
from collections.abc import Generator

_QUIET_TURNS = 2  # a request takes these from its socket to here
_MOST_TURNS = 8


class Convoy:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: list[asyncio.Future[None]] = []

    def join(self) -> asyncio.Future[None]:
        """Done once requests have stopped arriving."""
        if not self._waiting:
            self._loop.call_soon(self._leave_if_quiet, [1])
        self._waiting.append(future := self._loop.create_future())
        return future

    def _leave_if_quiet(self, sizes: list[int]) -> None:
        """`sizes` has the number that were waiting at each turn so far."""
        sizes.append(len(self._waiting))
        if sizes.count(sizes[-1]) <= _QUIET_TURNS and len(sizes) <= _MOST_TURNS:
            self._loop.call_soon(self._leave_if_quiet, sizes)
            return
        for future in self._waiting:
            if not future.cancelled():
                future.set_result(None)
        self._waiting.clear()


@types.coroutine
def let_others_catch_up() -> Generator[None]:
    """As `asyncio.sleep(0)`, at less cost."""
    yield
