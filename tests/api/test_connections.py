"""Replies on the wire, and requests that arrive together."""

import asyncio
import json
import socket
from contextlib import ExitStack
from http.client import HTTPConnection
from unittest.mock import Mock

import pytest
import uvicorn
from starlette.responses import PlainTextResponse
from uvicorn.server import ServerState

from jurybox.api.connection import Protocol
from jurybox.settings import Settings
from tests.support.running import new_name, train


@pytest.fixture
def connect(server):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))


def request(method, path, body="", *headers):
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, *headers, "", body]).encode()


def test_a_reply_with_no_body_is_not_held_back(server):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    for method in ("HEAD", "GET", "HEAD"):
        connection.request(method, "/static/style.css")
        reply = connection.getresponse()
        assert (reply.status, bool(reply.read())) == (200, method == "GET")
    connection.close()


@pytest.mark.parametrize("last", ["HEAD", "GET"])
def test_pipelined_replies_come_in_order_up_to_the_close(connect, last):
    connection = connect()
    connection.sendall(
        request("GET", "/health")
        + request("GET", "/nowhere")
        + request(last, "/static/icon.svg", "", "Connection: close")
    )
    with connection.makefile("rb") as replies:
        first, second, third = replies.read().split(b"HTTP/1.1 ")[1:]
    assert (first[:3], second[:3], third[:3]) == (b"200", b"404", b"200")
    assert first.endswith(b"}")
    assert (b"<svg" in third) == (last == "GET")


def test_requests_that_arrive_together_get_their_own_answers(server, connect):
    names = [new_name(), new_name()]
    for name in [*names, names[0]]:
        train(server, name)
    asked = [
        {"model": model, "X": [cell], **version}
        for cell in (1, 9, "nine", None)
        for model in (*names, "absent")
        for version in ({}, {}, {"version": 1}, {"version": 2})
    ]
    alone = [server.post("/predict_proba", json=body).json() for body in asked]
    connections, leavers = [connect() for _ in asked], [connect() for _ in asked]
    for body, connection, leaver in zip(asked, connections, leavers, strict=True):
        for each in (leaver, connection):
            each.sendall(request("POST", "/predict_proba", json.dumps(body), "Connection: close"))
        leaver.close()
    for expected, connection in zip(alone, connections, strict=True):
        with connection.makefile("rb") as reply:
            assert json.loads(reply.read().partition(b"\r\n\r\n")[2]) == expected


UPGRADE = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"


@pytest.mark.parametrize("piece", [7, 10_000])
def test_an_offer_to_upgrade_is_ignored_and_the_body_is_read(server, connect, piece):
    train(server, name := new_name())
    body, connection = json.dumps({"model": name, "X": [9]}), connect()
    offer = request("POST", "/predict", body, *UPGRADE)
    sent = offer + offer + request("POST", "/predict", body, *UPGRADE, "Connection: close")
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for start in range(0, len(sent), piece):
        connection.sendall(sent[start : start + piece])
    with connection.makefile("rb") as replies:
        assert replies.read().count(server.post("/predict", content=body).content) == 3


@pytest.mark.parametrize("sent", [b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", b"nonsense\r\n\r\n"])
def test_what_is_no_request_of_ours_ends_the_connection(connect, sent):
    (connection := connect()).sendall(sent)
    with connection.makefile("rb") as reply:
        assert reply.read().startswith(b"HTTP/1.1 400")


def test_a_reply_is_one_write_and_only_an_idle_connection_is_closed():
    """These two changes rest on how uvicorn uses its transport and its event loop."""

    async def app(scope, receive, send):
        await asyncio.sleep(0.3 * (scope["path"] == "/slow"))  # which is past the timeout
        await PlainTextResponse("ok")(scope, receive, send)

    async def talk():
        transport, timeout = Mock(is_closing=lambda: False, get_extra_info=lambda _: None), 0.1
        transport.get_write_buffer_size, state = (
            lambda: 0,
            {"settings": Settings(max_stall_seconds=1)},
        )
        config = uvicorn.Config(app, timeout_keep_alive=timeout, ws="none", log_config=None)
        (connection := Protocol(config, ServerState(), state)).connection_made(transport)
        events = asyncio.Queue()
        transport.write, transport.abort = events.put_nowait, lambda: events.put_nowait("closed")
        seen = []
        for path in ("/", "/slow", "/"):
            connection.data_received(request("GET", path))
            seen.append(await events.get())
        return [*seen, await asyncio.wait_for(events.get(), 60)]

    *replies, end = asyncio.run(talk())
    assert [(reply[:12], reply[-2:]) for reply in replies] == [(b"HTTP/1.1 200", b"ok")] * 3
    assert end == "closed"
