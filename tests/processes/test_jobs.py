import math
import multiprocessing.context
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from jurybox.errors import Problem
from jurybox.processes.job_records import Job, JobRecords
from jurybox.processes.warm import WarmProcess
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from tests.support.running import (
    ENDLESS,
    X,
    Y,
    ended,
    is_gone,
    job_once,
    linux_only,
    new_name,
    served,
    submit,
    train,
    trainer_of,
    under_way,
)
from tests.support.server import eventually, problem


def test_a_job_gives_its_result_on_every_worker(workers):
    address = submit(workers[0], {"X": X, "y": Y, "cv": 3})
    for worker in reversed(workers):
        job = ended(worker, address)
        assert (job["state"], job["version"], job["error"]) == ("succeeded", 1, None)
        assert job["result"] == worker.get(f"/models/{job['model']}").json()
        assert worker.get("/jobs").json()["jobs"][0]["id"] == job["id"]
    job = job_once(workers[1], address, lambda job: job["progress"]["stage"] == "done")
    assert job["progress"] == {"stage": "done", "done": 4, "total": 4}
    problem(workers[1].delete(address), 409, "job_finished")


def test_a_job_that_fails_says_why(workers):
    job = ended(workers[1], submit(workers[0], {"X": X, "y": ["same"] * 6}))
    assert (job["state"], job["error"]["code"]) == ("failed", "invalid_labels")
    problem(workers[0].get(f"/models/{job['model']}"), 404)


@pytest.mark.parametrize("identifier", ["nothing", "%2e%2e", "0" * 12 + "-" + "0" * 16])
def test_an_unknown_job_is_not_found(pair, identifier):
    problem(pair.get(f"/jobs/{identifier}"), 404, "job_not_found")
    problem(pair.delete(f"/jobs/{identifier}"), 404, "job_not_found")


@linux_only
def test_another_worker_sees_progress_and_can_stop_the_work(workers):
    owner, other = workers
    train(owner, name := new_name())
    first = under_way(other, address := submit(owner, ENDLESS))
    assert first["progress"]["stage"] == "cross-validating"
    assert first["progress"]["total"] == 399 * 10 + 1
    job_once(other, address, lambda job: job["progress"]["done"] > first["progress"]["done"])
    assert served(owner, name) == (1, "low")
    assert owner.get("/health").is_success
    assert owner.get(address).json()["state"] == "running"

    trainer = trainer_of(owner.process)
    assert other.delete(address).json()["state"] == "cancelled"
    eventually(lambda: is_gone(trainer))
    assert train(owner, name) == 2
    assert [each.get(address).json()["state"] for each in workers] == ["cancelled"] * 2
    assert other.delete(address).json()["state"] == "cancelled"
    problem(other.get(f"/models/{first['model']}"), 404)


@linux_only
def test_the_queue_is_bounded_and_outlives_a_killed_trainer(workers):
    owner = workers[0]
    under_way(owner, running := submit(owner, ENDLESS))
    waiting = submit(owner)
    refused = owner.post("/train", json={"X": X, "y": Y})
    assert "JURYBOX_MAX_QUEUE" in problem(refused, 429, "queue_full")
    assert int(refused.headers["retry-after"]) > 0

    assert owner.get(waiting).json()["state"] == "queued"
    assert owner.delete(waiting).json()["state"] == "cancelled"
    following = submit(owner)  # in the place that the cancelled job gave up
    trainer_of(owner.process).kill()
    job = ended(owner, running)
    assert (job["state"], job["error"]["code"]) == ("failed", "process_lost")
    assert "killed" in job["error"]["detail"]
    assert ended(owner, following)["state"] == "succeeded"
    problem(owner.get(f"/models/{owner.get(waiting).json()['model']}"), 404)


def test_a_client_that_waits_is_told_of_a_cancellation(workers):
    name = new_name()

    def find():
        return [job for job in workers[0].get("/jobs").json()["jobs"] if job["model"] == name]

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(workers[1].post, "/train", json=ENDLESS | {"model": name})
        workers[0].delete(f"/jobs/{eventually(find)[0]['id']}")
        problem(waiting.result(), 409, "job_cancelled")


def test_a_job_that_outgrows_its_memory_fails_and_the_next_one_runs(strict):
    generator = np.random.default_rng(0)
    hungry = {
        "X": generator.normal(size=(6000, 2)).tolist(),
        "y": generator.integers(0, 60, 6000).tolist(),
        "estimator": {"type": "forest", "n_estimators": 300},
        "cv": 0,
    }
    address, following = submit(strict, hungry), submit(strict)
    job = ended(strict, address)
    assert (job["state"], job["error"]["code"]) == ("failed", "out_of_memory")
    assert "500 MiB (JURYBOX_MAX_MEMORY)" in job["error"]["detail"]
    assert ended(strict, following)["state"] == "succeeded"


def test_a_process_that_cannot_start_is_a_problem_and_is_tried_again(monkeypatch):
    def refuse(process):
        raise OSError(12, "Cannot allocate memory")

    process = WarmProcess(Settings())
    with monkeypatch.context() as patch:
        patch.setattr(multiprocessing.context.SpawnProcess, "start", refuse)
        process.warm()
        with pytest.raises(Problem, match="Cannot allocate memory"):
            process.call(os.getpid)
    assert process.call(os.getppid) == os.getpid()
    process.stop()


def test_a_process_tells_of_a_failed_allocation_and_goes_on():
    process = WarmProcess(Settings())
    with pytest.raises(Problem, match="ran out of memory"):
        process.call(bytearray, 1 << 60)
    assert process.call(math.factorial, 5) == 120
    process.stop()


def silent_job(registry, number):
    long_ago = "2020-01-01T00:00:00Z"
    job = Job(id=f"{number:012x}-{0:016x}", model="m", created=long_ago, updated=long_ago)
    registry.store.put(f".jobs/{job.id}.json", job.model_dump_json().encode())
    return job.id


def test_old_records_are_pruned_even_if_damaged(tmp_path):
    records = JobRecords(registry := Registry.open(Settings(registry=str(tmp_path))))
    jobs = [silent_job(registry, number) for number in range(210)]
    registry.store.put(f".jobs/{jobs[0]}.json", b"")
    records.prune()
    assert sorted(path.stem for path in tmp_path.glob(".jobs/*")) == jobs[10:]


def test_a_read_only_server_tells_of_a_lost_job_and_writes_nothing(tmp_path):
    registry = Registry.open(Settings(registry=str(tmp_path), read_only=True))
    job = JobRecords(registry).get(silent_job(registry, 1))
    assert (job.state, job.error.code) == ("failed", "process_lost")
    assert not list(tmp_path.glob(".jobs/*.claim"))
