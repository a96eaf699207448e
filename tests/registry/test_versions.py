import io
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

from tests.support.model_files import Touch, altered
from tests.support.running import X, Y, client_of, each_worker, new_name, served, train
from tests.support.server import eventually, problem

FLIPPED = Y[::-1]


def point(client, name, version, alias="production"):
    return client.put(f"/models/{name}/aliases/{alias}", json={"version": version})


def test_every_worker_serves_a_version_once_training_has_answered(workers):
    name = new_name()
    for version in range(1, 7):
        labels = Y if version % 2 else FLIPPED
        assert train(workers[version % 2], name, labels) == version
        assert [served(worker, name) for worker in workers] == [(version, labels[0])] * 2


def test_promotion_shields_from_retraining_and_can_be_rolled_back(workers):
    one, other = workers
    train(one, name := new_name())
    assert point(one, name, 1).json() == {"model": name, "alias": "production", "version": 1}
    train(one, name, FLIPPED)
    assert served(other, name) == (1, "low")
    assert served(other, name, version="latest") == (2, "high")
    point(one, name, "latest", "canary")
    point(one, name, "canary")
    assert served(other, name) == served(other, name, version="canary") == (2, "high")
    point(other, name, 1)
    assert served(one, name) == (1, "low")

    history = one.get(f"/models/{name}/versions").json()
    assert (history["served"], history["aliases"]) == (1, {"production": 1, "canary": 2})
    assert [(move["alias"], move["version"]) for move in history["alias_history"]] == [
        ("production", 1),
        ("canary", 2),
        ("production", 2),
        ("production", 1),
    ]
    problem(point(one, name, 3), 404, "version_not_found")
    problem(point(one, name, 1, "latest"), 422)
    problem(point(one, name, 1, "7"), 422)
    assert one.delete(f"/models/{name}/aliases/production").status_code == 204
    assert served(other, name) == (2, "high")


def test_deletion_spares_what_an_alias_points_at_and_reuses_no_number(pair, workers):
    one, other = workers
    name = new_name()
    assert [train(one, name), train(one, name)] == [1, 2]
    point(one, name, 1)
    assert served(other, name, version=2) == (2, "low")
    problem(one.delete(f"/models/{name}/versions/1"), 409, "version_in_use")
    problem(one.delete(f"/models/{name}"), 409, "version_in_use")
    assert one.delete(f"/models/{name}/versions/2").status_code == 204
    gone = other.post("/predict", json={"model": name, "version": 2, "X": [1]})
    problem(gone, 404, "version_not_found")

    one.delete(f"/models/{name}/aliases/production")
    problem(one.delete(f"/models/{name}?version=1"), 422)
    assert one.delete(f"/models/{name}").status_code == 204
    problem(other.get(f"/models/{name}"), 404, "model_not_found")
    assert name not in other.get("/models").text
    assert not list(pair.registry.glob(f"{name}/*.joblib"))
    assert train(other, name) == 3


def test_the_download_is_the_stored_file_and_joblib_opens_it(pair):
    train(pair, name := new_name())
    response = pair.get(f"/models/{name}/download?version=1")
    assert f'filename="{name}-1.joblib"' in response.headers["content-disposition"]
    assert response.content == next(pair.registry.glob(f"{name}/*.joblib")).read_bytes()
    assert joblib.load(io.BytesIO(response.content))["model"]["classes"] == ["high", "low"]


def test_200_swaps_under_load_fail_no_request(pair, workers):
    name, stop, answers = new_name(), threading.Event(), []
    train(pair, name, Y), train(pair, name, FLIPPED)

    def load(client):
        for _ in itertools.takewhile(lambda _: not stop.is_set(), range(200_000)):
            answers.append(served(client, name))

    with each_worker(pair) as clients, ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, client) for client in clients]
        try:
            eventually(lambda: answers)
            for swap in range(200):
                version = 1 + swap % 2
                if swap % 20 == 0:  # to a version that no worker has loaded
                    version = train(pair, name, Y)
                    assert train(pair, name, FLIPPED) % 2 == 0
                assert point(workers[swap % 3 % 2], name, version).is_success
                assert [served(worker, name)[0] for worker in workers] == [version] * 2
        finally:
            stop.set()
        for each in loads:
            each.result()
    assert {(version % 2, label) for version, label in answers} == {(1, "low"), (0, "high")}


def test_eight_trainings_at_once_make_eight_versions(server):
    name = new_name()

    def one(at):
        with client_of(server) as client:
            return train(client, name, [f"c{at}"] * 3 + Y[3:])

    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(one, range(8)))
    assert sorted(versions) == list(range(1, 9))
    for at, version in enumerate(versions):
        assert served(server, name, version=version) == (version, f"c{at}")


@pytest.mark.parametrize("name", ["../x", "a/b", "m" * 300, "..", ".jobs", "", "a\n", "a\0"])
def test_a_name_cannot_leave_the_registry(pair, name):
    before = set(pair.registry.parent.glob("*")) | set(pair.registry.glob("*"))
    problem(pair.try_train(X, y=Y, model=name), 422, "invalid_option")
    problem(pair.try_predict(name, X), 422, "invalid_option")
    assert set(pair.registry.parent.glob("*")) | set(pair.registry.glob("*")) == before


HARMS = {
    "digest does not match": lambda data, mark: data[:-40] + b"\xff" + data[-39:],
    "not a jurybox model": lambda data, mark: b"",
    "not made of plain values": lambda data, mark: altered(data, ["options"], Touch(mark)),
    "needs a newer jurybox": lambda data, mark: altered(data, ["format"], 3),
}


@pytest.mark.parametrize("reason", HARMS)
def test_a_bad_file_is_refused_and_harms_nothing_else(pair, tmp_path, reason):
    name, bad, mark = new_name(), new_name(), tmp_path / "ran"
    train(pair, name)
    # A copy under another name, so that no worker has it loaded.
    (file,) = pair.registry.glob(f"{name}/*.joblib")
    (entry,) = pair.registry.glob(f"{name}/log/*")
    (pair.registry / bad / "log").mkdir(parents=True)
    (pair.registry / bad / file.name).write_bytes(HARMS[reason](file.read_bytes(), mark))
    (pair.registry / bad / "log" / entry.name).write_bytes(entry.read_bytes())

    for response in (
        pair.try_predict(bad, X),
        pair.get(f"/models/{bad}"),
        pair.get(f"/models/{bad}/download"),
        point(pair, bad, 1),
    ):
        assert reason in problem(response, 409, "damaged_model")
    assert not mark.exists()
    assert served(pair, name) == (1, "low")
    assert {name, bad} <= {each["model"] for each in pair.get("/models").json()["models"]}
    assert train(pair, bad) == 2
    assert served(pair, bad) == (2, "low")
    assert pair.delete(f"/models/{bad}/versions/1").status_code == 204


def test_a_log_that_points_outside_the_registry_harms_nothing_else(pair):
    name, bad = new_name(), new_name()
    train(pair, name)
    (path,) = pair.registry.glob(f"{name}/log/*")
    entry = json.loads(path.read_text())
    (pair.registry / bad / "log").mkdir(parents=True)
    planted = entry | {"job": f"../{name}/{entry['job']}"}
    (pair.registry / bad / "log" / path.name).write_text(json.dumps(planted))
    problem(pair.try_predict(bad, X), 409, "damaged_model")
    problem(pair.delete(f"/models/{bad}"), 409, "damaged_model")
    listed = {each["model"]: each for each in pair.get("/models").json()["models"]}
    assert "damaged" in listed[bad]["error"]
    assert served(pair, name) == (1, "low")
