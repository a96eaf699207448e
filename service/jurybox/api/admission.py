"""How a request gets its share of a worker: a turn in a lane, and the memory that it may hold."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from jurybox.api.state import service_of
from jurybox.errors import Problem
from jurybox.model import Cost
from jurybox.processes.lanes import Lane, Unwanted
from jurybox.registry.reader import Version

LIGHT = Cost(seconds=0.25, memory=32 << 20)  # Work that may take more goes to another process.
SECONDS_A_BYTE = 3e-8  # to read a body, which is all that is known of its cost until then
MOST_HELD = 128 << 20  # bytes of bodies and replies, in one worker
ALWAYS_ROOM = 1 << 16  # bytes; the limit on connections bounds the sum of such requests


class Held:
    """What one request or connection holds until it ends. Only the event loop uses it."""

    total = 0  # bytes, over the whole worker

    def __init__(self) -> None:
        self.files, self._size = ExitStack(), 0

    def reserve(self, size: int) -> None:
        """Hold so many bytes in all, or refuse the request."""
        # A large request leaves room for smaller ones.
        needed = min(size, MOST_HELD // 2) + min(32 * size, MOST_HELD // 4)
        if size > max(ALWAYS_ROOM, self._size) and Held.total - self._size + needed > MOST_HELD:
            raise Problem(
                "busy", "Other requests fill the memory for bodies and replies. Try again shortly."
            )
        self.record(size)

    async def wait_to_reserve(self, size: int, seconds: float) -> None:
        """As `reserve`, for a request that holds nothing yet and so can wait for room."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(Problem):
                return self.reserve(size)
            await asyncio.sleep(0.05)
        return self.reserve(size)

    def record(self, size: int) -> None:
        """Count so many bytes in all, which are in memory already."""
        size = min(size, MOST_HELD // 2)
        Held.total, self._size = Held.total - self._size + size, size

    def release(self) -> None:
        """Give up the memory, and remove the files."""
        self.record(0)
        self.files.close()


def held_by(request: Request) -> Held:
    """What the request holds, which the middleware releases."""
    state: dict[str, Held] = request.scope["state"]
    return state.get("held") or state.setdefault("held", Held())


def is_light(cost: Cost) -> bool:
    """Whether the work may run in the worker itself."""
    return cost.seconds <= LIGHT.seconds and cost.memory <= LIGHT.memory


async def run_in[*Arguments, Result](
    lane: Lane,
    request: Request,
    function: Callable[[*Arguments], Result],
    *arguments: *Arguments,
    seconds: float = 0.001,
) -> Result:
    """Call the function in its turn, unless the client hangs up. The body must have been read."""
    hung_up = asyncio.create_task(_until_hung_up(request))
    try:
        return await lane.run(partial(function, *arguments), seconds, hung_up)
    except Unwanted:
        raise ClientDisconnect from None
    finally:
        hung_up.cancel()


async def _until_hung_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def compute[*Arguments, Result](
    request: Request, cost: Cost, function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """Call the function on a thread or in a process, by what it is expected to cost."""
    lanes = service_of(request).lanes
    lane = lanes.light if is_light(cost) else lanes.heavy
    return await run_in(lane, request, function, *arguments, seconds=cost.seconds)


async def load(request: Request, name: str, version: int | str | None) -> Version:
    """The version. Requests that want the same one wait for the first, and take no thread."""
    service = service_of(request)
    if first := service.loading.get(key := (name, version)):
        await first.wait()  # Its result may be older than this request, so that is not used.
    if found := service.registry.loaded(name, version):
        return found
    mine = service.loading[key] = asyncio.Event()
    try:
        return await run_in(service.lanes.loads, request, service.registry.load, name, version)
    finally:
        mine.set()
        if service.loading.get(key) is mine:
            del service.loading[key]


async def read[*Arguments, Result](
    request: Request, function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """Call a function that reads the registry."""
    result = await run_in(service_of(request).lanes.reads, request, function, *arguments)
    if isinstance(result, Response):
        held_by(request).reserve(len(result.body))
    return result


async def change[*Arguments, Result](
    request: Request, function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """Call a function that changes the registry. Once it has begun, it is finished."""
    return await run_in(service_of(request).lanes.changes, request, function, *arguments)
