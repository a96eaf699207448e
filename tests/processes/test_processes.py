"""Starting, stopping, and what each process holds."""

import contextlib
import json
import re
import signal

import httpx
import psutil

from jurybox.processes.job_records import Job
from tests.support.running import (
    ENDLESS,
    FAULTS,
    X,
    Y,
    begun,
    client_of,
    each_worker,
    has_scikit_learn,
    is_gone,
    linux_only,
    metric,
    new_name,
    served,
    spawned,
    submit,
    train,
    trainer_of,
    under_way,
)
from tests.support.server import JURYBOX, Server, eventually, problem

pytestmark = linux_only


def refuses_connections(server):
    with client_of(server) as client, contextlib.suppress(httpx.TransportError):
        client.get("/health")
        return False
    return True


def test_sigterm_finishes_what_is_in_flight_and_leaves_nothing(tmp_path):
    with Server(tmp_path, "--demo", job_slots=2) as server:
        assert server.get("/models/iris").is_success  # since before it was ready
        under_way(server, address := submit(server, ENDLESS))
        family = psutil.Process(server.process.pid).children(recursive=True)
        body = json.dumps({"X": X, "y": Y, "cv": 0}).encode()
        with begun(server, "/train", len(body), "Expect: 100-continue") as stream:
            assert stream.readline().startswith(b"HTTP/1.1 100")
            stream.readline()
            server.process.terminate()
            eventually(lambda: refuses_connections(server))
            stream.write(body)
            assert stream.readline().startswith(b"HTTP/1.1 201")
        assert server.process.wait(120) == 0
    job = Job.model_validate_json((server.registry / f".{address[1:]}.json").read_bytes())
    assert (job.state, job.error.code) == ("failed", "process_lost")
    eventually(lambda: all(map(is_gone, family)))
    assert not list(tmp_path.glob("jurybox-*"))


def test_while_it_drains_it_is_not_ready_and_still_serves(tmp_path):
    with Server(tmp_path, read_only=True, drain_seconds=3600) as server:
        server.process.terminate()
        try:
            # Each on a new connection, since the server is closing the old ones.
            for path, status in (("/ready", 503), ("/ping", 503), ("/models", 200)):
                with client_of(server) as probe:
                    assert probe.get(path).status_code == status
        finally:
            server.kill()


def test_workers_share_a_generated_key_are_replaced_and_end_with_their_parent(tmp_path):
    with Server(tmp_path, workers=2, predict_key="predict-key") as server:
        (key,) = re.findall(r"Bearer \S+", server.log.read_text())
        with each_worker(server) as workers:
            for worker in workers:
                problem(worker.get("/models"), 401)
                assert worker.get("/models", headers={"authorization": key}).is_success
                worker.get("/health")
        orphan = eventually(lambda: spawned(workers[0].process))[0]
        parent = psutil.Process(server.process.pid)
        parent.suspend()  # or it may ask the dying worker how it is, and wait long for the answer
        workers[0].process.kill()
        eventually(lambda: is_gone(orphan))
        parent.resume()
        eventually(lambda: not workers[0].process.is_running())
        with each_worker(server) as workers:
            for worker in workers:
                worker.headers["authorization"] = key
                assert metric(worker, "requests_total", route="/models", status="200") == 2

        family = parent.children(recursive=True)
        server.process.kill()
        try:
            eventually(lambda: all(map(is_gone, family)))
        finally:
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        assert refuses_connections(server)


def test_only_the_trainer_imports_scikit_learn(pair, workers):
    name = new_name()
    for worker in workers:
        options = {"model": name, "X": X, "y": Y, "estimator": "majority_vote", "cv": 2}
        assert worker.post("/train", json=options).is_success
        assert served(worker, name, explain=True)[1] == "low"
        assert worker.post(f"/evaluate?model={name}&target=y", content="x0,y\n1,low\n").is_success
        assert worker.get(f"/ensemble-error?model={name}").is_success
        assert worker.get("/ensemble-error?n_classifier=11&error=0.2&correlation=0.1").is_success
        assert has_scikit_learn(trainer_of(worker.process))
        assert not has_scikit_learn(worker.process)
    assert not has_scikit_learn(pair.process)


def test_thread_pools_fit_a_quota_of_one_core_among_many(tmp_path):
    unset = [f"-u{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL")]
    env = {"PYTHONPATH": str(FAULTS), "FAULTS": str(tmp_path)}
    with Server(tmp_path, env=env, command=("env", *unset, JURYBOX)) as server:
        under_way(server, submit(server, ENDLESS | {"X": X * 1000, "y": Y * 1000}))
        trainer_of(psutil.Process(server.process.pid)).send_signal(signal.SIGUSR1)
        eventually((tmp_path / "threads").exists)
    python_threads, native_pools = json.loads((tmp_path / "threads").read_text())
    assert python_threads == 3  # the main one, the one that watches the parent, and one that fits
    assert set(native_pools) == {1}


def test_requests_and_trainings_leak_no_descriptors(server):
    def work():
        for _ in range(10):
            train(server, name)
            server.predict(name, b"x0\n1\n")
            server.try_predict(name, b"PAR1\0")  # refused by another process
            server.post(f"/predict?model={name}", files={"file": b"x0" + b" " * 1_100_000})
            server.get("/metrics")

    name, worker = new_name(), psutil.Process(server.process.pid)
    work()
    before = worker.num_fds()
    work()
    eventually(lambda: worker.num_fds() <= before)
