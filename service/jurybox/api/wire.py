"""uvicorn's HTTP protocol, with two changes.

A reply's head and body go in one write, since a second packet costs a tenth of what a one-row
prediction does. And an offer to upgrade the connection is ignored, where uvicorn would lose the
request's body: Java's HttpClient and `curl --http2` make that offer on every plain connection.
"""

import asyncio
from typing import Any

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


class Protocol(HttpToolsProtocol):
    transport: Any

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = _Joining(transport)

    def on_response_complete(self) -> None:
        if self.transport.held:  # a reply to HEAD has no body to follow
            self.transport.write(b"")
        super().on_response_complete()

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
