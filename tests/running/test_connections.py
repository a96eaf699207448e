"""Replies on the wire, and requests that arrive together."""

import json
import socket
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest

from tests.running.helpers import new_name, train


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
