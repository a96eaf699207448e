"""Kills and full disks: an acknowledged version is whole, and a half-written one is never seen."""

import json
import subprocess
import sys

import psutil
import pytest

from tests.support.running import (
    FAULTS,
    X,
    Y,
    ended,
    is_gone,
    job_once,
    linux_only,
    metric,
    new_name,
    served,
    spawned,
    submit,
    train,
    trainer_of,
    uploads,
)
from tests.support.server import Server, eventually, problem

pytestmark = linux_only


@pytest.fixture(scope="module")
def save(server, tmp_path_factory):
    """Publishes, beside the server, a model that calls a low value high."""
    train(server, name := new_name(), Y[::-1])
    file = tmp_path_factory.mktemp("saving") / "flipped.joblib"
    file.write_bytes(server.get(f"/models/{name}/download").content)
    command = [sys.executable, FAULTS / "save.py", server.registry, file]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as saver:

        def save(*words):
            print(*words, file=saver.stdin, flush=True)
            return saver.stdout.readline().strip()

        yield save


@pytest.mark.parametrize(
    ("fault", "failure", "stride"),
    [("kill", "killed", 1), ("full", "storage_full", 1), ("torn", "killed", 150)],
)
def test_a_fault_at_each_step_of_saving(server, save, fault, failure, stride):
    for step in range(200):
        train(server, name := new_name())
        if (end := save(name, fault, step * stride)) == "saved":
            break
        assert end == failure
        version, label = served(server, name)
        assert (version, label) in ((1, "low"), (2, "high"))
        if fault == "full":
            assert len(list((server.registry / name).glob("*.joblib"))) == version
        assert served(server, name, version=1) == (1, "low")
        assert train(server, name) == version + 1
    assert end == "saved"
    assert step > 10
    assert served(server, name) == (2, "high")


def test_a_server_killed_while_saving_restarts_and_fails_its_jobs(tmp_path):
    with Server(tmp_path, env={"PYTHONPATH": str(FAULTS), "FAULTS": str(tmp_path)}) as first:
        train(first, "m")
        trainer = trainer_of(psutil.Process(first.process.pid))
        trainer.suspend()  # until both jobs are in
        jobs = [submit(first, {"model": "m", "X": X, "y": Y[::-1], "cv": 0}), submit(first)]
        (tmp_path / "die").touch()
        trainer.resume()
        assert first.process.wait(120) == -9
        eventually(lambda: is_gone(trainer))

    # The jobs count as lost after ten seconds' silence, which this saves waiting for.
    for path in first.registry.glob(".jobs/*.json"):
        record = json.loads(path.read_text()) | {"updated": "2020-01-01T00:00:00Z"}
        path.write_text(json.dumps(record))
    assert len(list(first.registry.glob("m/*.joblib"))) == 2
    with Server(tmp_path) as second:
        eventually(lambda: len(list(first.registry.glob("m/*.joblib"))) == 1)
        assert served(second, "m") == (1, "low")
        for address in jobs:
            job = ended(second, address)
            assert (job["state"], job["error"]["code"]) == ("failed", "process_lost")
        assert train(second, "m", Y[::-1]) == 2
        assert served(second, "m") == (2, "high")


def test_a_full_disk_is_a_507_and_serving_goes_on(tmp_path):
    def allow(size):
        for process in (worker, *spawned(worker)):
            process.rlimit(psutil.RLIMIT_FSIZE, (size, process.rlimit(psutil.RLIMIT_FSIZE)[1]))

    large = b"x0\n" + b"1.5\n" * 400_000
    with Server(tmp_path) as server:
        worker = psutil.Process(server.process.pid)
        usual = worker.rlimit(psutil.RLIMIT_FSIZE)[0]
        train(server, "m")
        assert server.try_predict("m", large).is_success

        allow(2_000_000)  # enough for the upload, and not for the reply
        assert "TMPDIR" in problem(server.try_predict("m", large), 507, "storage_full")
        # Room for a job's record and not for its model; for a part of a record; for nothing.
        names = next(tmp_path.glob("jurybox-*/*.names"))
        for size in (names.stat().st_size + 10, 100, 0):
            allow(size)
            problem(server.try_train(X, y=Y[::-1], model="m"), 507, "storage_full")
            problem(server.try_predict("m", large), 507, "storage_full")
            problem(server.post("/predict?model=m", files={"file": large}), 507, "storage_full")
            assert served(server, "m") == (1, "low")
        problem(server.put("/models/m/aliases/production?version=1"), 507, "storage_full")
        assert not uploads(server)
        assert not list(server.registry.glob(".staging/*"))

        allow(usual)
        problem(server.try_train(X, y=["one"] * 6))  # a new counter needs room on disk too
        (trainer := trainer_of(worker)).suspend()
        address, failed = submit(server), metric(server, "jobs_total", state="failed")
        allow(0)  # so that the job cannot even record how it ends
        trainer.resume()
        eventually(lambda: metric(server, "jobs_total", state="failed") > failed)
        allow(usual)
        job_once(server, address, lambda job: (job["error"] or {}).get("code") == "storage_full")

        assert train(server, "m", Y[::-1]) == 2
        assert served(server, "m") == (2, "high")
        assert len(list(server.registry.glob("m/*.joblib"))) == 2
        assert metric(server, "requests_total", route="/train", status="201") == 2
