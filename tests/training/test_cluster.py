"""Training on a real Dask scheduler and workers."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import distributed
import numpy as np
import pytest

from jurybox.errors import Problem
from jurybox.readers.payload import tables
from jurybox.training import cluster, fitting
from jurybox.training.automatic import Shape
from jurybox.training.candidates import candidates_for
from jurybox.training.dataset import prepare
from jurybox.training.request import TrainRequest
from jurybox.training.splits import Split
from tests.support.local import SETTINGS, payload_of
from tests.support.server import Server, eventually, free_port
from tests.support.services import HOST, Dask, kill
from tests.support.tables import reviews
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
REVIEWS = reviews(np.random.default_rng(0), 200)[0]
AUTO = {"X": REVIEWS.to_dicts(), "target": "y", "estimator": "auto"}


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


@pytest.mark.parametrize("body", [ROWS, SEARCH, AUTO], ids=["logistic", "search", "auto"])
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


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    """Dask's own stealing is off, since it moves some of a paused worker's tasks and not others."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING", "False")
        dask = Dask(tmp_path_factory.mktemp("two"))
    with dask, distributed.Client(dask.address, set_as_default=False) as client:
        dask.add_worker()
        dask.add_worker()
        client.wait_for_workers(2, timeout=120)
        for worker in client.nthreads():  # so that each has loaded the learners
            client.submit(
                exec, "import jurybox.learners.trees", workers=[worker], pure=False
            ).result()
        yield client


@pytest.fixture
def pausing(two_workers, impatient):
    """Lowers the limit of some workers until their own monitor pauses them, or lifts it."""

    def limit(dask_worker, size):
        dask_worker.memory_manager.memory_limit = size

    def pause(*workers, size=1):
        two_workers.run(limit, size=size, workers=list(workers))
        status = "paused" if size == 1 else "running"
        eventually(
            lambda: all(
                two_workers.scheduler_info()["workers"][at]["status"] == status for at in workers
            )
        )

    yield pause
    pause(*two_workers.nthreads(), size=2**40)


def test_workers_that_stay_paused_are_a_failure(two_workers, pausing):
    attempt = partial(failure, trained, SEARCH, dask_scheduler=two_workers.scheduler.address)
    code, detail = attempt(once_under_way(partial(pausing, *two_workers.nthreads())))
    assert code == "cluster_unavailable"
    assert "paused for lack of memory" in detail
    assert attempt() == (code, detail)


@pytest.mark.parametrize("held", ["loads", "call"], ids=["the rows", "a fit"])
def test_what_a_paused_worker_holds_goes_to_a_healthy_one(two_workers, pausing, held):
    """Its only thread is taken, so it pauses with the job's tasks given to it but not begun."""
    first, second = two_workers.nthreads()
    address, release = two_workers.scheduler.address, distributed.Event(held, two_workers)
    pausing(second)

    def occupy():
        future = two_workers.submit(
            distributed.Event.wait, release, 60, workers=[first], pure=False
        )
        eventually(lambda: two_workers.run(lambda dask_worker: len(dask_worker.active_keys))[first])
        return future

    with cluster.connect(address) as runner, ThreadPoolExecutor(1) as threads:
        dataset, tasks = some_tasks()
        if held == "call":
            list(runner.run(dataset, tasks))
        occupying = occupy()
        job = threads.submit(lambda: sorted(index for index, _ in runner.run(dataset, tasks)))
        try:
            eventually(lambda: f"{held}-" in str(two_workers.processing()[first]))
            pausing(first)
            pausing(second, size=2**40)
            release.set()
            occupying.result()
            assert job.result(60) == [0, 1, 2]
        finally:
            release.set()
            pausing(first, second, size=2**40)


def some_tasks():
    options, given = TrainRequest(payload_of(ROWS["X"], y=ROWS["y"])).read(SETTINGS)
    dataset = prepare(partial(tables, given, options, SETTINGS), options, None, SETTINGS).dataset
    (candidate,) = candidates_for(options, SETTINGS, Shape())
    return dataset, [fitting.Task(candidate.voters, Split(np.arange(200), np.arange(200, 300)))] * 3


def test_a_paused_worker_may_finish_its_fit(two_workers, pausing):
    first, second = two_workers.nthreads()
    pausing(second)

    def pause_in_the_next_fit(dask_worker):
        usual = fitting._own_options_and_rows

        def for_twice_the_timeout(*given):
            fitting._own_options_and_rows, dask_worker.memory_manager.memory_limit = usual, 1
            time.sleep(4)
            assert dask_worker.status.name == "paused"
            dask_worker.memory_manager.memory_limit = 2**40
            return usual(*given)

        fitting._own_options_and_rows = for_twice_the_timeout

    two_workers.run(pause_in_the_next_fit, workers=[first])
    made = trained(ROWS, dask_scheduler=two_workers.scheduler.address)
    assert content(made) == content(trained(ROWS))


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
