"""Two real servers on one MinIO."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import Server, eventually, problem
from tests.support.services import kill
from tests.support.versions import rows

ROWS, ROW = rows(), [0.0, 0.0, 0.0]


@pytest.fixture(scope="module")
def replicas(minio, tmp_path_factory):
    folder, registry = tmp_path_factory.mktemp("replicas"), minio.new_registry()
    with Server(folder, registry=registry) as one, Server(folder, registry=registry) as other:
        yield one, other


def train(replica, name, **options):
    return replica.train(ROWS["X"], y=ROWS["y"], model=name, **options)["version"]


def served(replica, name):
    return replica.predict(name, ROW)["version"]


def promote(replica, name, version):
    return replica.put(f"/models/{name}/aliases/production", json={"version": version})


def test_replicas_race_to_train_one_name(replicas):
    with ThreadPoolExecutor(6) as pool:
        versions = pool.map(train, replicas * 3, ["raced"] * 6)
    assert sorted(versions) == [1, 2, 3, 4, 5, 6]
    one, other = (replica.get("/models/raced/versions").json() for replica in replicas)
    assert one == other
    assert len(one["versions"]) == 6


def test_what_one_replica_changes_the_other_follows(replicas):
    one, other = replicas
    train(one, "followed")
    assert served(other, "followed") == 1
    train(one, "followed")
    assert served(one, "followed") == 2
    eventually(lambda: served(other, "followed") == 2)
    assert promote(one, "followed", 1).is_success
    assert served(one, "followed") == 1
    eventually(lambda: served(other, "followed") == 1)


def test_a_job_is_watched_and_cancelled_from_the_other_replica(replicas):
    one, other = replicas
    endless = {"estimator": {"type": "forest", "n_estimators": 5000}, "cv": 20, "wait": False}
    job = one.post("/train", json=ROWS | endless | {"model": "slow"}).headers["location"]
    eventually(lambda: other.get(job).json()["state"] == "running")
    assert other.delete(job).json()["state"] == "cancelled"
    assert train(one, "slow") == 1  # which had to wait for the job's slot
    assert one.get(job).json()["state"] == "cancelled"


def test_loaded_models_answer_while_the_store_is_down(replicas, minio):
    one, other = replicas
    train(one, "steady"), train(one, "steady"), train(one, "cold")
    assert served(other, "steady") == 2
    kill(minio.process)
    try:
        assert served(other, "steady") == 2
        batch = other.predict("steady", b"x0,x1,x2\n" + b"0.123456,0.123456,0.123456\n" * 50_000)
        assert len(batch["predictions"]) == 50_000
        assert other.get("/ready").is_success
        problem(other.try_predict("cold", ROW), 503, "registry_unavailable")
        problem(promote(one, "steady", 1), 503, "registry_unavailable")
        problem(one.post("/train", json=ROWS), 503, "registry_unavailable")
    finally:
        minio.start()
    assert promote(one, "steady", 1).is_success
    eventually(lambda: served(other, "steady") == 1)
    assert train(other, "steady") == 3
