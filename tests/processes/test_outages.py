"""A job's state is the truth, whenever the store or the job's owner stops answering."""

import os
import threading
import time
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from jurybox.errors import Problem
from jurybox.processes import job_queue, job_records
from jurybox.processes.job_queue import JobQueue
from jurybox.processes.job_records import Job, JobRecords
from jurybox.readers.payload import Payload
from jurybox.registry.history import History
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.training.request import TrainRequest
from tests.support.proxy import CUT, proxy_to
from tests.support.running import ENDLESS
from tests.support.server import eventually
from tests.support.versions import publish, rows


def request_for(body):
    return TrainRequest(Payload(orjson.dumps(body), {}))


@pytest.fixture(scope="module")
def behind_proxy(minio):
    """A queue whose store can be cut off, and the same registry without the proxy."""
    settings = Settings(registry=minio.new_registry())
    direct = Registry.open(settings)
    with proxy_to(minio) as proxy, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", proxy.url)
        queue = JobQueue(Registry.open(settings), settings)
        yield queue, proxy, direct
        queue.close()


class Outage:
    """It begins at the first write to a key with this in it, and lasts until `is_over` is set."""

    def __init__(self, place, lands):
        self.place, self.lands, self.missed, self.is_over = place, lands, 0, False

    def __call__(self, request):
        begins = not self.missed and request.command == "PUT" and self.place in request.path
        if self.is_over or not (begins or self.missed):
            return request.forward()
        if begins and self.lands:
            request.forward()
        self.missed += 1
        return CUT


@pytest.mark.parametrize(
    ("place", "lands"), [(".claim", True), (".joblib", False), ("/log/", False), ("/log/", True)]
)
def test_a_job_outlasts_an_outage_at_each_step_of_publishing(behind_proxy, place, lands):
    (queue, proxy, direct), name = behind_proxy, f"m{os.urandom(4).hex()}"
    proxy.behaviour = outage = Outage(place, lands)
    queued = queue.submit(name, request_for(rows() | {"cv": 0}))
    eventually(lambda: outage.missed > 16)  # This is more than one call's own retries.
    outage.is_over = True
    assert queued.outcome.result(120).version == 1
    assert JobRecords(direct).get(queued.job.id).state == "succeeded"
    assert (direct.history(name).length, direct.pending()) == (1, [])


@pytest.mark.parametrize(("lands", "state"), [(True, "succeeded"), (False, "failed")])
def test_after_a_long_outage_the_log_decides(behind_proxy, monkeypatch, lands, state):
    (queue, proxy, direct), name = behind_proxy, f"m{os.urandom(4).hex()}"
    monkeypatch.setattr(job_queue, "OUTAGE", 0)
    proxy.behaviour = outage = Outage("/log/", lands)
    queued = queue.submit(name, request_for(rows() | {"cv": 0}))
    assert "whether it was published" in queued.outcome.exception(120).detail
    outage.is_over = True
    key = f".jobs/{queued.job.id}.json"
    eventually(lambda: Job.model_validate_json(direct.store.get(key)).is_finished)
    assert JobRecords(direct).get(queued.job.id).state == state
    assert len(direct.history(name).versions) == len(direct.history(name).files) == lands


@pytest.fixture
def registry(tmp_path):
    return Registry.open(Settings(registry=str(tmp_path)))


def silent_job(registry, seconds):
    job = Job.new("m")
    job.state, job.updated = "running", (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat()
    registry.store.put(f".jobs/{job.id}.json", job.model_dump_json().encode())
    return job


def test_an_owner_that_was_cut_off_gets_a_last_chance(registry, monkeypatch):
    records, job = JobRecords(registry), silent_job(registry, 60)
    monkeypatch.setattr(job_records, "_LAST_CHANCE", 60)
    threading.Timer(0.5, records.write, [job]).start()
    assert records.get(job.id).state == "running"

    monkeypatch.setattr(job_records, "_LAST_CHANCE", 0.1)
    assert records.get(silent_job(registry, 60).id).error.code == "process_lost"


def die_before_the_log(registry, job, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Registry, "_append", lambda *_: exit())
        publish(registry, job=job)
    assert registry.store.exists(History("m").file_key(job))


def test_a_job_that_was_told_of_as_failed_can_never_publish(registry, monkeypatch):
    records, job = JobRecords(registry), silent_job(registry, 10**6)
    records.claim(job.id, "publish")
    die_before_the_log(registry, job.id, monkeypatch)
    assert records.get(job.id).state == "failed"
    with pytest.raises(Problem, match="given up"):
        publish(registry, job=job.id)
    assert (registry.history("m").versions, registry.history("m").files) == ({}, set())


def test_the_sweep_removes_only_the_files_of_the_dead(registry, tmp_path, monkeypatch):
    records, kept = JobRecords(registry), publish(registry).job
    dead, alive = silent_job(registry, 10**6).id, silent_job(registry, 0).id
    for job in (dead, alive, old_command := "0a", new_command := "0b"):
        die_before_the_log(registry, job, monkeypatch)
    os.utime(tmp_path / f".pending/{old_command}.m", (0, time.time() - 7200))
    registry.store.put("m/0c.joblib", b"This may be a version whose entry is being restored.")
    records.sweep()
    assert registry.history("m").files == {kept, alive, new_command, "0c"}
    assert {each.job for each in registry.pending()} == {alive, new_command}


def test_a_job_is_stopped_at_its_time_limit(registry):
    queue = JobQueue(registry, Settings(max_job_seconds=1))
    try:
        queued = queue.submit("m", request_for(ENDLESS))
        assert "JURYBOX_MAX_JOB_SECONDS" in queued.outcome.exception(120).detail
        assert queue.records.get(queued.job.id).error.code == "limit_exceeded"
    finally:
        queue.close()
