"""uvicorn's HTTP protocol, with three changes.

A reply's head and body go in one write, since a second packet costs a tenth of what a one-row
prediction does. A busy connection keeps one timer, and does not make one for each request. And an
offer to upgrade the connection is ignored, where uvicorn would lose the request's body:
Java's HttpClient and `curl --http2` make that offer on every plain connection.
"""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Any, Self, override

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _Joining:
    """A transport that holds the head of a successful reply until whatever follows it."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self.held, self.is_closing = transport, b"", transport.is_closing

    def write(self, data: bytes) -> None:
        if self.held or data[:12] != b"HTTP/1.1 200":
            self._transport.write(self.held + data)
            data = b""
        self.held = data

    def close(self) -> None:
        if self.held and not self.is_closing():
            self.write(b"")
        self._transport.close()


class _OneTimer:
    """A connection's event loop, whose one timeout is put off far more often than it is due."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self.create_task = loop, loop.create_task
        self._timer: asyncio.TimerHandle | None = None
        self._due: tuple[float, Callable[[], None]] | None = None

    def call_later(self, seconds: float, action: Callable[[], None]) -> Self:
        self._due = monotonic() + seconds, action
        if self._timer is None:
            self._timer = self._loop.call_later(seconds, self._check)
        return self

    def cancel(self) -> None:
        self._due = None

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._due = None

    def _check(self) -> None:
        due, self._timer = self._due, None
        if due and (left := due[0] - monotonic()) > 0.01:
            self.call_later(left, due[1])
        elif due:
            due[1]()


class Protocol(HttpToolsProtocol):
    """One connection. The tests of replies on the wire fail if uvicorn changes what this uses."""

    transport: Any
    loop: Any

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport, self.loop = _Joining(transport), _OneTimer(self.loop)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.loop.close()

    @override
    def on_response_complete(self) -> None:
        if self.transport.held:  # a reply to HEAD has no body to follow
            self.transport.write(b"")
        super().on_response_complete()

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as stop:
                if self.parser.get_method() == b"CONNECT":
                    break
                data = self._begin_again() + data[stop.args[0] :]
            except httptools.HttpParserError:
                break
        self.logger.warning(complaint := "Invalid HTTP request received.")
        self.send_400_response(complaint)

    def _should_upgrade(self) -> bool:
        """Asked only of a request that offers to, which uvicorn then does not start."""
        return True

    def _begin_again(self) -> bytes:
        """The parser has stopped at the end of a head. Give a new one that head, less its offer."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's has
        fields = [b"%b: %b\r\n" % field for field in self.headers if field[0] != b"upgrade"]
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(fields))
