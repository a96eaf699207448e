"""Costly requests, and what they may not hold up. benchmarks/flood.py has the times."""

import asyncio
import contextlib
import json
import select
import shutil

import numpy as np
import psutil
import pytest

from jurybox.api.admission import MOST_HELD, Held
from jurybox.errors import Problem
from tests.support.running import (
    X,
    Y,
    begun,
    is_gone,
    linux_only,
    log_lines,
    metric,
    served,
    spawned,
    train,
    uploads,
)
from tests.support.server import Server, eventually, problem

pytestmark = linux_only
GENERATOR = np.random.default_rng(0)
LARGE = b"x0\n" + b"1.5\n" * 400_000
COSTLY = {
    "neighbours": ("/predict", {"model": "knn", "X": GENERATOR.normal(size=(9000, 8)).round(2)}),
    "explanations": ("/predict", {"model": "vote", "X": [[1]] * 600, "explain": True}),
    "voters": ("/ensemble-error", {"errors": [0.4] * 9000, "weights": [*range(1, 101)] * 90}),
    "correlated": ("/ensemble-error", {"error": 0.1, "target_error": 0.01, "correlation": 0.01}),
}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    limits = {"max_upload_space": "12MB", "max_memory": "1GB", "max_wait_seconds": 600}
    with Server(tmp_path_factory.mktemp("loaded"), workers=1, **limits) as server:
        train(server, "m"), train(server, "m", Y[::-1])
        rows, knn = GENERATOR.normal(size=(30_000, 8)), {"type": "knn", "n_neighbors": 2500, "p": 3}
        server.train(rows, y=rows[:, 0] > 0, model="knn", estimator=knn, cv=0)
        vote = {"type": "majority_vote", "members": [{"type": "tree", "copies": 490}]}
        server.train(X, y=Y, model="vote", estimator=vote, cv=0)
        yield server


def running(server):
    """The processes that are at work on a request."""
    marks = server.log.parent.glob("jurybox-*/running/*")
    return [psutil.Process(int(mark.name.partition("-")[2])) for mark in marks]


@contextlib.contextmanager
def sent(server, kind, times=1):
    path, request = COSTLY[kind]
    body = json.dumps(request, default=np.ndarray.tolist).encode()
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(begun(server, path, len(body))) for _ in range(times)]
        for stream in streams:
            rest = memoryview(body)
            while rest:
                rest = rest[stream.write(rest) :]
        yield streams


@contextlib.contextmanager
def with_both_processes_frozen(server):
    with sent(server, "neighbours", 2):
        processes = eventually(lambda: len(found := running(server)) == 2 and found)
        for process in processes:
            process.suspend()
        yield
    eventually(lambda: all(map(is_gone, processes)))  # which the hang-up has caused


def test_costly_requests_wait_apart_and_the_excess_is_told_to_come_back(loaded):
    with with_both_processes_frozen(loaded), contextlib.ExitStack() as stack:
        waiting = [stream for kind in COSTLY for stream in stack.enter_context(sent(loaded, kind))]
        flood = stack.enter_context(sent(loaded, "neighbours", 70))
        refused = eventually(lambda: select.select(flood, [], [], 0)[0])[0]
        head = b"".join(iter(refused.readline, b"\r\n"))
        assert head.startswith(b"HTTP/1.1 429")
        assert b"retry-after: " in head

        assert loaded.put("/models/m/aliases/production?version=1").is_success
        assert served(loaded, "m") == (1, "low")
        assert loaded.predict("m", "x0\n1\n")["predictions"] == ["low"]
        assert loaded.predict("knn", [0] * 8)["version"] == 1
        for path in ("/ready", "/models", "/metrics", "/ensemble-error?n_classifier=3&error=0.1"):
            assert loaded.get(path).is_success
        assert not select.select(waiting, [], [], 0)[0]
    eventually(lambda: not running(loaded))
    eventually(lambda: metric(loaded, "requests_total", status="499") >= 2 + len(COSTLY))
    assert not [line for line in log_lines(loaded) if line["level"] == "error"]


def test_what_runs_in_another_process_gives_the_same_answer(loaded):
    many, few = (loaded.predict("vote", [[1]] * rows, explain=True) for rows in (300, 1))
    assert many["explanations"] == few["explanations"] * 300
    path, request = COSTLY["correlated"]
    voters = loaded.post(path, json=request).json()
    direct = {"n_classifier": voters["n_classifier"], "error": 0.1, "correlation": 0.01}
    assert loaded.post(path, json=direct).json()["ensemble_error"] == voters["ensemble_error"]


def test_an_explanation_too_large_for_the_memory_is_refused_before_it_is_made(loaded):
    response = loaded.try_predict("vote", [[1]] * 20_000, explain=True)
    assert "JURYBOX_MAX_MEMORY" in problem(response, 422, "limit_exceeded")


def test_uploads_share_one_space(loaded):
    with begun(loaded, "/train", 11_900_000) as stream:
        for _ in range(230):
            stream.write(b"1\n" * 25_000)
        eventually(lambda: sum(path.stat().st_size for path in uploads(loaded)) > 10_000_000)
        for response in (
            loaded.try_predict("m", LARGE * 2),
            loaded.post("/predict?model=m", content=iter([LARGE] * 2)),
            loaded.post("/predict?model=m", files={"file": LARGE * 2}),
        ):
            assert "JURYBOX_MAX_UPLOAD_SPACE" in problem(response, 429, "busy")
    eventually(lambda: not uploads(loaded))
    assert loaded.post("/predict?model=m", content=LARGE).is_success
    problem(loaded.try_predict("m", LARGE * 8), 413, "body_too_large")
    # Each of the body and the reply would fit, but the two never will.
    problem(loaded.try_predict("m", LARGE[:-640_000].replace(b"1.5", b"1.500000")), 413)


def test_a_cleaned_tmpdir_costs_nothing(loaded):
    assert loaded.get("/models/m/plots/coefficients.svg").is_success
    counted, (folder,) = metric(loaded, "jobs_total"), loaded.log.parent.glob("jurybox-*")
    for request in (
        lambda: loaded.post("/predict?model=m", content=LARGE),
        lambda: loaded.post("/predict?model=m", files={"file": LARGE}),
        lambda: loaded.get("/models/m/plots/coefficients.svg"),
        lambda: loaded.get("/metrics"),
    ):
        shutil.rmtree(folder, ignore_errors=True)
        assert request().is_success
    assert metric(loaded, "jobs_total") == counted > 0
    assert folder.stat().st_mode & 0o077 == 0


def test_a_stop_has_a_deadline(tmp_path):
    with Server(tmp_path, stop_seconds=1) as server:
        family = spawned(psutil.Process(server.process.pid))
        with begun(server, "/train", 100, "Expect: 100-continue") as stream:
            stream.readline(), stream.readline()
            server.process.terminate()
            assert stream.readline().startswith(b"HTTP/1.1 503")
            assert server.process.wait(20) == 0  # which is before the client would time out
    eventually(lambda: all(map(is_gone, family)))
    assert not list(tmp_path.glob("jurybox-*"))


def test_a_download_waits_for_room():
    async def take_turns(first, second):
        first.reserve(10**9)
        waiting = asyncio.create_task(second.wait_to_reserve(10**9, 60))
        await asyncio.sleep(0.1)
        assert not waiting.done()
        first.release()
        await waiting
        second.release()

    asyncio.run(take_turns(Held(), Held()))


def test_large_requests_leave_memory_for_smaller_ones():
    holders = []
    for size in (10**9, 1 << 20, 1 << 17):
        admitted = len(holders)
        with contextlib.suppress(Problem):
            while True:
                (held := Held()).reserve(size)
                holders.append(held)
        assert len(holders) > admitted
        assert Held.total <= MOST_HELD
    for held in holders:
        held.release()
    assert Held.total == 0
