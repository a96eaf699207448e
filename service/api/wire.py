"""uvicorn's HTTP protocol, with a reply's head and body in one write.

uvicorn writes them apart. The second packet costs a tenth of what a one-row prediction does.
"""

import asyncio
from typing import Any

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
