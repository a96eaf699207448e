"""Clients that send too much before a body, or too little at all."""

import contextlib
import json
import select
import socket
import time
from http.client import HTTPResponse

import psutil
import pytest

from tests.support.running import client_of, linux_only, served, train, uploads
from tests.support.server import JURYBOX, Server, eventually, problem

HEAD = b"POST /predict?model=m HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("impatient"), max_stall_seconds=2) as server:
        train(server, "m")
        yield server


def connect(server, sent=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), 60)
    connection.sendall(sent)
    return connection


def answer(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.loads(reply.read()).get("code")


@pytest.mark.parametrize(
    "sent",
    [
        HEAD + b"Cookie: " + b"x" * (64 << 20) + b"\r\n\r\n",
        HEAD + b"Cookie: " + b"x" * 140_000 + b"\r\n\r\n",
        HEAD + b"A: b\r\n" * 2000 + b"\r\n",
        b"GET /" + b"x" * (1 << 20),
    ],
    ids=["huge", "just too long", "too many", "a long URL"],
)
def test_a_head_that_is_too_large_is_a_431(server, sent):
    with connect(server, sent) as connection:
        assert answer(connection) == (431, "headers_too_large")


def test_a_large_head_within_the_limit_is_read(server):
    assert server.get(f"/health?a={'x' * 60_000}", headers={"cookie": "x" * 60_000}).is_success


@pytest.mark.parametrize(
    "sent",
    [
        HEAD + b"Transfer-Encoding: chunked\r\n\r\n0\r\n" + b"A: b\r\n" * 10**7,
        b"GET /models HTTP/1.1\r\nHost: localhost\r\n\r\n" * 10**6,
    ],
    ids=["trailers", "pipelined requests"],
)
def test_what_would_pile_up_ends_the_connection(server, sent):
    with connect(server) as connection, pytest.raises(ConnectionError):
        connection.sendall(sent)


def test_clients_that_stall_or_trickle_time_out(impatient):
    body = HEAD + b"Content-Length: 1000\r\n\r\n"
    with contextlib.ExitStack() as stack:
        silent, in_head, in_body, trickling = (
            stack.enter_context(connect(impatient, sent)) for sent in (b"", HEAD, body + b"x", body)
        )
        while not select.select([trickling], [], [], 0.3)[0]:
            trickling.sendall(b"x")
        assert [answer(each) for each in (in_head, in_body)] == [(408, "request_timeout")] * 2
        assert silent.recv(1) == b""


def test_a_slow_client_that_keeps_going_and_an_idle_one_are_kept(impatient):
    piece, head = b"1.5\n" * 2000, HEAD + b"Content-Length: 3\r\n\r\n"
    start = HEAD + b"Content-Length: %d\r\n\r\nx0\n" % (3 + 7 * len(piece))
    with connect(impatient, start) as slow, connect(impatient, head + b"[1]") as idle:
        assert answer(idle) == (200, None)
        for turn in range(7):
            if turn == 6:  # It has been idle for longer than a request may stall.
                idle.sendall(head)
            time.sleep(0.5)
            slow.sendall(piece)
        idle.sendall(b"[1]")
        assert answer(slow) == answer(idle) == (200, None)


LARGE = b"x0\n" + b"1.5\n" * 600_000
ASKING_FOR_MUCH = HEAD.replace(b"predict", b"predict_proba") + b"Content-Length: %d\r\n\r\n%b" % (
    len(LARGE),
    LARGE,
)


@linux_only
def test_a_client_that_takes_its_reply_slowly_gets_all_of_it(impatient):
    with connect(impatient, ASKING_FOR_MUCH) as connection, HTTPResponse(connection) as reply:
        reply.begin()
        start = b"".join(time.sleep(0.1) or reply.read(30_000) for _ in range(40))
        assert len(json.loads(start + reply.read())["predictions"]) == 600_000


def test_a_client_that_does_not_take_its_reply_loses_it(impatient):
    with connect(impatient, ASKING_FOR_MUCH) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert uploads(impatient)
        eventually(lambda: not uploads(impatient))


@linux_only
def test_stalled_connections_give_way_before_descriptors_run_out(tmp_path):
    with Server(tmp_path, command=("prlimit", "--nofile=256", JURYBOX)) as server:
        train(server, "m")
        with contextlib.ExitStack() as stack:
            for _ in range(400):
                stack.enter_context(connect(server, HEAD + b"Content-Length: 9\r\n\r\nx"))
            with client_of(server) as newcomer:
                assert served(newcomer, "m") == (1, "low")
                assert train(newcomer, "m") == 2
            assert psutil.Process(server.process.pid).num_fds() < 200


def test_a_form_that_is_cut_short_is_refused(impatient):
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nx0\n1\n9'
    headers = {"content-type": "multipart/form-data; boundary=b"}
    cut = impatient.post("/predict?model=m", content=form, headers=headers)
    assert "closing boundary" in problem(cut, 400)
    whole = impatient.post("/predict?model=m", content=form + b"\r\n--b--", headers=headers)
    assert whole.json()["predictions"] == ["low", "high"]
