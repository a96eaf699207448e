"""Rows, jobs and processes for the tests of a running server."""

import contextlib
import json
import socket
import sys
import uuid
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.server import eventually

X = [[1.5], [2.5], [3.5], [7.5], [8.5], [9.5]]
Y = ["low"] * 3 + ["high"] * 3
FAULTS = Path(__file__).with_name("faults")
# Thousands of fits, each of them brief.
ENDLESS = {
    "X": [[at % 17, at % 5] for at in range(100)],
    "y": [at % 2 for at in range(100)],
    "estimator": "forest",
    "grid": {"min_samples_leaf": list(range(1, 400))},
    "cv": 10,
}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="looks into Linux processes")


def new_name():
    return f"m{uuid.uuid4().hex[:8]}"


def client_of(server):
    """A client that keeps its connection. Each thread needs its own: httpx's pool has races."""
    limits = httpx.Limits(keepalive_expiry=None)
    return httpx.Client(base_url=server.base_url, limits=limits, timeout=120, trust_env=False)


def train(client, name, labels=Y):
    response = client.post("/train", json={"model": name, "X": X, "y": labels, "cv": 0})
    assert response.status_code == 201, response.text
    return response.json()["version"]


def served(client, name, **options):
    """The version that answers, and its class for a low value."""
    response = client.post("/predict", json={"model": name, "X": [1], **options})
    assert response.status_code == 200, response.text
    return response.json()["version"], response.json()["predictions"][0]


def submit(client, request=None):
    """The address of a new job."""
    request = {"model": new_name(), "wait": False} | (request or {"X": X, "y": Y, "cv": 0})
    response = client.post("/train", json=request)
    assert response.status_code == 202, response.text
    assert response.headers["location"] == f"/jobs/{response.json()['id']}"
    return response.headers["location"]


def job_once(client, address, condition):
    return eventually(lambda: condition(job := client.get(address).json()) and job, 120)


def under_way(client, address):
    job = job_once(client, address, lambda job: job["progress"]["done"] or job["error"])
    assert job["state"] == "running", job
    return job


def ended(client, address):
    return job_once(client, address, lambda job: job["state"] not in ("queued", "running"))


def spawned(process):
    """A process's workers, trainers and batch processes."""
    found = []
    for child in process.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [child] * ("--multiprocessing-fork" in child.cmdline())
    return found


@contextlib.contextmanager
def each_worker(server):
    """A client for each of two workers, with that worker as its `process`."""
    parent = psutil.Process(server.process.pid)
    processes = eventually(lambda: len(found := spawned(parent)) == 2 and found)
    with client_of(server) as first, client_of(server) as second:
        first.process, second.process = processes
        for client, other in ((first, second.process), (second, first.process)):
            other.suspend()  # so that the other cannot take the connection
            try:
                eventually(lambda other=other: other.status() == psutil.STATUS_STOPPED)
                client.get("/health")
            finally:
                other.resume()
        yield first, second


def has_scikit_learn(process):
    return "/sklearn/" in Path(f"/proc/{process.pid}/maps").read_text()


def trainer_of(worker):
    return eventually(lambda: next(filter(has_scikit_learn, spawned(worker)), None))


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def uploads(server):
    """The bodies and replies that the server holds on disk."""
    return [path for path in server.log.parent.glob("jurybox-*/*") if len(path.name) == 32]


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"jurybox_{name}" and labels.items() <= sample.labels.items()
    )


def log_lines(server):
    return [json.loads(line) for line in server.log.read_text().split("\n")[:-1]]


@contextlib.contextmanager
def begun(server, path, length, *headers):
    """A connection that has sent the head of a POST, and none of its body."""
    lines = [f"POST {path} HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {length}", *headers]
    if key := server.headers.get("authorization"):
        lines.append(f"Authorization: {key}")
    with (
        socket.create_connection(("127.0.0.1", server.port), timeout=120) as connection,
        connection.makefile("rwb", buffering=0) as stream,
    ):
        stream.write("\r\n".join([*lines, "", ""]).encode())
        yield stream
