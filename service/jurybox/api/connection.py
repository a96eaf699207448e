"""uvicorn's HTTP protocol, with limits on what a client can make the server hold or wait for.

It differs in two more ways. A reply's head and body go in one write, since a second packet costs a
tenth of what a one-row prediction does. And an offer to upgrade the connection is ignored, where
uvicorn would lose the request's body: Java's HttpClient and `curl --http2` make that offer on every
plain connection.
"""

import asyncio
import fcntl
import sys
from contextlib import suppress
from termios import TIOCOUTQ
from typing import Any, override

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from jurybox.api.admission import Held
from jurybox.api.open_connections import Awaited, StallWatch
from jurybox.api.problems import problem_response
from jurybox.errors import Problem

MOST_HEAD = 128 << 10  # bytes of the URL and the headers
MOST_HEADERS = 500
MOST_PIPELINED = 256  # requests that are sent before the first has been answered
_PROGRESS = 4096  # bytes that a client must send or take, in each `max_stall_seconds`
_SLICE = 4096  # bytes
_UNREAD = 1 << 16  # bytes of a body that may wait for the application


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


class _NoTimers:
    """An event loop on which uvicorn sets no timer for each request. `StallWatch` does that job."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.create_task = loop.create_task

    def call_later(self, seconds: float, action: object) -> None:
        pass


class Protocol(HttpToolsProtocol):
    """One connection. The tests of replies on the wire fail if uvicorn changes what this uses."""

    # With over thirty attributes in its dictionary, Python would be slower to find each of them.
    __slots__ = (
        "_event_loop",
        "_is_refused",
        "_parsed",
        "_received",
        "_sent",
        "_socket",
        "_unsent",
        "_watch",
    )
    transport: Any
    loop: Any

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._socket, self._event_loop = transport, self.loop
        self.transport, self.loop = _Joining(transport), _NoTimers(self.loop)
        self._unsent = Held()
        # These count the bytes received: in all, and at the last piece of a body or reply.
        self._received = self._parsed = 0
        self._sent = 0  # This counts the replies, and the pieces of long ones.
        self._is_refused = False
        self._watch = StallWatch(self, self.app_state["settings"])
        if not self._watch.has_room:
            detail = (
                "The server has all the connections that it can take (JURYBOX_MAX_CONNECTIONS)."
            )
            self._refuse(Problem("overloaded", detail))
            transport.close()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._watch.end()
        self._unsent.release()

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        # A head is parsed a slice at a time, so that its request cannot start if it is too large.
        while len(data) > _SLICE and not (self._is_refused or self._is_in_body()):
            self.data_received(data[:_SLICE])
            data = memoryview(data)[_SLICE:]
        if self._is_refused:
            return self._give_way()
        self._received += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as stop:
            if self.parser.get_method() == b"CONNECT":
                return self._refuse(Problem("bad_request", "This server is no proxy."))
            return self.data_received(self._begin_again() + data[stop.args[0] :])
        except httptools.HttpParserError:
            return self._refuse(Problem("bad_request", "The request is not valid HTTP/1.1."))
        if self._received >= self._parsed + _SLICE or self.pipeline:
            self._check_head()

    def _is_in_body(self) -> bool:
        return self.cycle is not None and self.cycle.more_body and not self.cycle.response_complete

    def _check_head(self) -> None:
        """This also bounds what follows a chunked body, which the parser takes for headers."""
        if self._received > self._parsed + MOST_HEAD or len(self.headers or ()) > MOST_HEADERS:
            detail = (
                f"The URL and headers are past the limit of {MOST_HEAD:,} bytes, "
                f"or of {MOST_HEADERS} headers."
            )
            self._refuse(Problem("headers_too_large", detail))
        elif len(self.pipeline) > MOST_PIPELINED:
            self._refuse(Problem("busy", "Too many requests were sent before the first reply."))

    @override
    def on_body(self, body: bytes) -> None:
        self._parsed, cycle = self._received, self.cycle
        if cycle.response_complete:
            return self._give_way()
        cycle.body += body
        cycle.message_event.set()
        if len(cycle.body) > _UNREAD:
            self.flow.pause_reading()

    def _give_way(self) -> None:
        """What is only thrown away is read a piece at a time, with other connections in between."""

        def resume() -> None:
            if not self._socket.is_closing():
                self.flow.resume_reading()

        if not self.flow.read_paused:
            self.flow.pause_reading()
            self._event_loop.call_soon(resume)

    @override
    def on_response_complete(self) -> None:
        if self.transport.held:  # a reply to HEAD has no body to follow
            self.transport.write(b"")
        self._sent, self._parsed = self._sent + 1, self._received
        if self.cycle.body and self.cycle.response_complete:  # uvicorn would keep it, unread.
            self.cycle.body.clear()
        super().on_response_complete()

    @override
    def pause_writing(self) -> None:
        super().pause_writing()
        self._unsent.record(self._socket.get_write_buffer_size())

    @override
    def resume_writing(self) -> None:
        super().resume_writing()
        self._unsent.release()
        self._sent += 1

    def awaited(self) -> Awaited:
        """What the client is waited for to do; None while it is the server's turn."""
        cycle = self.cycle
        if self._socket.get_write_buffer_size() or self._is_refused:
            return "taking"
        if cycle is None:
            return "sending"
        if cycle.response_complete:
            return "next request" if cycle.scope is self.scope else "sending"
        is_read = not (self.flow.read_paused or cycle.waiting_for_100_continue or self.pipeline)
        return "sending" if cycle.more_body and is_read else None

    def progress(self) -> object:
        """A value that changes whenever the client has got noticeably further."""
        if unsent := self._socket.get_write_buffer_size():
            # The system holds megabytes more, and those go first.
            with suppress(OSError, ValueError):
                queue = fcntl.ioctl(self._socket.get_extra_info("socket"), TIOCOUTQ, bytes(4))
                unsent += int.from_bytes(queue, sys.byteorder)
        return self.awaited(), self._parsed // _PROGRESS, unsent // _PROGRESS, self._sent

    def drop(self, reason: str) -> None:
        """Close at once, and give the reason if a request was being sent."""
        if self.awaited() == "sending" and self._received:
            self._refuse(Problem("request_timeout", reason))
        self._socket.abort()

    def _refuse(self, problem: Problem) -> None:
        """Answer in the application's place, and read no more requests."""
        self._is_refused, cycle = True, self.cycle
        self.logger.warning(f"connection refused: {problem.code}")
        is_in_flight = cycle is not None and not cycle.response_complete
        if self.pipeline or (is_in_flight and (cycle.response_started or not cycle.more_body)):
            return self._socket.abort()  # The answer would be taken for an earlier request's.
        reply = problem_response(problem, "")
        headers = [b"%b: %b\r\n" % each for each in (*reply.raw_headers, (b"connection", b"close"))]
        self._socket.write(
            b"".join([STATUS_LINE[reply.status_code], *headers, b"\r\n", reply.body])
        )
        if is_in_flight:
            return self._socket.close()
        # Closing while the client still sends would reset the connection, and lose it the answer.
        return self._socket.write_eof()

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
