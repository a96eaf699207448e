"""Training on a real Dask scheduler and workers."""

import pickle
import time
from functools import partial

import distributed
import pytest

from jurybox.errors import Problem
from jurybox.training import cluster, fitting
from tests.support.server import Server, eventually, free_port
from tests.support.services import HOST, Dask, kill
from tests.support.versions import rows, trained

ROWS = rows(300, 5)
MEMBERS = [
    {"type": "logistic"},
    {"type": "forest", "n_estimators": 10},
    {"type": "knn"},
    {"type": "tree", "copies": 2, "subsample": 0.7},
]
SEARCH = ROWS | {
    "estimator": {"type": "majority_vote", "members": MEMBERS, "vote": "probability"},
    "grid": {"logistic__C": [0.01, 1, 100], "forest__max_depth": [2, 4, 8]},
    "seed": 7,
}


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as running:
        running.add_worker()
        yield running


@pytest.fixture(scope="module")
def client(dask):
    with distributed.Client(dask.address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=120)
        yield client


@pytest.fixture
def on_dask(dask, client):
    return partial(trained, dask_scheduler=dask.address)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(cluster, "connect", partial(cluster.connect, timeout=2))


def failure(function, *arguments, **options):
    with pytest.raises(Problem) as caught:
        function(*arguments, **options)
    return caught.value.code, caught.value.detail


def content(made):
    """Every value in the file. Its bytes also depend on which equal strings were one object."""
    return pickle.loads(made[0]) | {"digest": None}


def once_under_way(action):
    """A report that acts when the first fits are done."""
    pending = [action]
    return lambda stage, done, total: done and pending and pending.pop()()


@pytest.mark.parametrize("body", [ROWS, SEARCH], ids=["logistic", "search"])
def test_the_cluster_makes_the_same_model(on_dask, body):
    progress = []
    made = on_dask(body, lambda *told: progress.append(told[1:]))
    assert content(made) == content(trained(body))
    assert progress == sorted(progress)
    assert progress[-1][0] == progress[-1][1]


def test_a_problem_in_a_task_arrives_as_itself(on_dask):
    body = ROWS | {"estimator": {"type": "logistic", "initial_theta": [0, 0]}}
    assert failure(on_dask, body) == failure(trained, body)


def test_workers_of_another_version_are_refused(on_dask, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "0.0.0")
    code, detail = failure(on_dask, ROWS)
    assert code == "cluster_unavailable"
    assert "this server 0.0.0" in detail


@pytest.fixture
def slow_fits(client):
    """Half a second more for each fit on the workers."""

    def slow_down():
        usual = fitting.usual = fitting._own_options_and_rows
        fitting._own_options_and_rows = lambda *given: time.sleep(0.5) or usual(*given)

    client.run(slow_down)
    yield
    client.run(lambda: setattr(fitting, "_own_options_and_rows", fitting.usual))


def test_a_cancelled_job_stops_between_fits(dask, client, slow_fits, tmp_path):
    # A fold is one task of 500 warm starts, which would outlast `eventually` if it ran on.
    body = ROWS | {"grid": {"C": list(range(1, 501))}, "wait": False}

    def is_fitting():
        return "call-" in str(client.run(lambda dask_worker: dask_worker.active_keys))

    with Server(tmp_path, dask_scheduler=dask.address) as server:
        job = server.post("/train", json=body).headers["location"]
        eventually(is_fitting)
        assert server.delete(job).json()["state"] == "cancelled"
        eventually(lambda: not is_fitting())
        assert server.train(ROWS["X"], y=ROWS["y"], model="default", cv=0)["version"] == 1


def test_a_search_outlives_the_only_worker_that_had_its_rows(dask, on_dask, monkeypatch):
    monkeypatch.setattr(cluster, "connect", partial(cluster.connect, timeout=60))
    first = dask.workers[-1]
    report = once_under_way(lambda: (kill(first), dask.add_worker()))
    assert content(on_dask(SEARCH, report)) == content(trained(SEARCH))
    assert first.returncode == -9


def test_no_scheduler_is_a_failure(impatient):
    code, detail = failure(trained, ROWS, dask_scheduler=f"tcp://{HOST}:{free_port()}")
    assert code == "cluster_unavailable"
    assert "scheduler" in detail


def test_losing_the_workers_or_the_scheduler_is_a_failure(tmp_path, impatient):
    no_workers = ("cluster_unavailable", "The Dask cluster cannot be used: it has no workers.")
    with Dask(tmp_path) as dask:
        attempt = partial(failure, trained, SEARCH, dask_scheduler=dask.address)
        dask.add_worker()
        with distributed.Client(dask.address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
        assert attempt(once_under_way(partial(kill, dask.workers[0]))) == no_workers
        assert attempt() == no_workers
        code, detail = attempt(lambda *progress: kill(dask.scheduler))
        assert code == "cluster_unavailable"
        assert "scheduler was lost" in detail
