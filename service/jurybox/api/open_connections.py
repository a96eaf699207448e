"""Closing connections whose clients stall, and keeping their number within the limit."""

import asyncio
import resource
from collections import OrderedDict
from functools import cache
from typing import Literal, Protocol

from jurybox.settings import Settings

type Awaited = Literal["taking", "sending", "next request"] | None
_LOOKS = 10  # at each connection, in `max_stall_seconds`
_OWN_DESCRIPTORS = 128  # that a worker needs besides those of its requests
_open: OrderedDict[StallWatch, None] = OrderedDict()  # the longest silent first


class Connection(Protocol):
    """What is watched."""

    timeout_keep_alive: int

    def awaited(self) -> Awaited:
        """What the client is waited for to do; None while it is the server's turn."""

    def progress(self) -> object:
        """A value that changes whenever the client has got noticeably further."""

    def drop(self, reason: str) -> None:
        """Close at once, and give the reason if a request was being sent."""


class StallWatch:
    """One connection's timer, which goes off every few seconds however many requests come."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection, self._longest = connection, settings.max_stall_seconds
        self._progress, self._stalled = connection.progress(), 0.0
        self._set_timer()
        self.has_room = len(_open) < _most_connections(settings.max_connections) or _make_room()
        if self.has_room:
            _open[self] = None

    def end(self) -> None:
        """Stop watching a connection that has closed."""
        self._timer.cancel()
        _open.pop(self, None)

    def has_stalled(self) -> bool:
        """Whether the client is waited for, and has got no further since this was last asked."""
        before, self._progress = self._progress, self._connection.progress()
        if self._connection.awaited() and self._progress == before:
            return True
        self._stalled = 0.0
        if self in _open:
            _open.move_to_end(self)
        return False

    def drop(self, reason: str) -> None:
        """Close the connection, whose place is free from now on."""
        self.end()
        self._connection.drop(reason)

    def _set_timer(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._longest / _LOOKS, self._look)

    def _look(self) -> None:
        self._set_timer()
        if self.has_stalled():
            self._stalled += self._longest / _LOOKS
            is_idle = self._connection.awaited() == "next request"
            if self._stalled >= (self._connection.timeout_keep_alive if is_idle else self._longest):
                self.drop(
                    f"The request got no further in {self._longest} seconds "
                    "(JURYBOX_MAX_STALL_SECONDS)."
                )


def _make_room() -> bool:
    """Drop the connection that has longest kept the server waiting, if there is one."""
    for _ in range(2 * len(_open)):
        if (oldest := next(iter(_open))).has_stalled():
            oldest.drop("The request was too slow for a full server (JURYBOX_MAX_CONNECTIONS).")
            return True
    return False


@cache
def _most_connections(wanted: int) -> int:
    """Each may need a second descriptor, for its body or its reply."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 2 * wanted + _OWN_DESCRIPTORS
    if soft != resource.RLIM_INFINITY and soft < needed:
        soft = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        return max(1, (soft - _OWN_DESCRIPTORS) // 2)
    return wanted
