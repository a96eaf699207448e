"""The mirror and its follower, a poll at a time, on a store that records its requests."""

import pytest

from jurybox.errors import Problem
from jurybox.registry.disk import LocalStore
from jurybox.registry.follower import POLLS_PER_RECHECK, Follower
from jurybox.registry.history import History
from jurybox.registry.mirror import Mirror
from jurybox.registry.registry import Registry
from jurybox.scratch import Scratch
from tests.support.versions import publish, small_model


class Remote:
    is_local = False

    def __init__(self, folder):
        self._store, self.requests, self.fails = LocalStore(folder), [], lambda key: False

    def __getattr__(self, method):
        def request(key, *data, **options):
            self.requests.append(key)
            if self.fails(key):
                raise Problem("registry_unavailable", "It is down.")
            return getattr(self._store, method)(key, *data, **options)

        return request


@pytest.fixture
def remote(tmp_path):
    return Remote(tmp_path / "store")


@pytest.fixture
def mirror(tmp_path):
    return Mirror(Scratch(tmp_path / "scratch"))


@pytest.fixture
def writer(tmp_path):
    """Another replica, which has published version 1."""
    registry = Registry(Remote(tmp_path / "store"))
    publish(registry)
    return registry


@pytest.fixture
def replica(remote, mirror, writer):
    registry = Registry(remote, mirror=mirror)
    registry.load("m")
    return registry


@pytest.fixture
def follower(remote, mirror, replica):
    follower = Follower(remote, mirror, replica.refresh)
    follower.poll()
    remote.requests.clear()
    return follower


def test_a_new_version_is_loaded_before_it_is_served(writer, replica, follower, remote):
    publish(writer)
    assert replica.load("m").number == 1
    assert remote.requests == []

    remote.fails = lambda key: key.endswith(".joblib")
    with pytest.raises(Problem):
        follower.poll()
    assert replica.history("m").length == replica.loaded("m", None).number == 1

    remote.fails = lambda key: False
    follower.poll()
    assert replica.loaded("m", None).number == 2


def test_an_alias_in_use_is_loaded_and_a_version_out_of_use_is_not(writer, replica, follower):
    writer.move_alias("m", "production", 1), writer.move_alias("m", "canary", 1)
    follower.poll()
    publish(writer), publish(writer), writer.move_alias("m", "canary", 2)
    follower.poll()
    assert replica.loaded("m", "canary").number == 2
    assert replica.loaded("m", 3) is None


def test_a_version_named_before_it_is_announced_is_found(writer, replica):
    assert replica.load("m", publish(writer).version).number == 2


def test_a_change_before_the_first_poll_is_found(writer, replica, remote, mirror):
    publish(writer)
    Follower(remote, mirror, replica.refresh).poll()
    assert replica.loaded("m", None).number == 2


def test_the_patrol_finds_what_was_never_announced(writer, replica, follower):
    writer.store.fails = lambda key: key.startswith(".changes")
    publish(writer)
    for _ in range(POLLS_PER_RECHECK):
        follower.poll()
    assert replica.loaded("m", None).number == 2


def test_polling_costs_the_same_for_many_models(writer, replica, follower, remote):
    for name in "abcdefghijkl":
        publish(writer, name), replica.load(name)
    follower.poll()
    remote.requests.clear()
    for _ in range(2 * POLLS_PER_RECHECK):
        follower.poll()
    # Each recheck reads one log's end and what may follow it, and the feed's last change.
    assert len(remote.requests) == 2 * (POLLS_PER_RECHECK + 3)


def test_a_model_that_is_not_served_here_is_not_fetched(writer, follower, remote):
    publish(writer, "other")
    follower.poll()
    assert all(key.startswith(".changes/") for key in remote.requests)


def test_a_replicas_processes_share_its_writes_even_in_an_outage(replica, remote, mirror):
    sibling = Registry(remote, mirror=mirror)
    assert sibling.load("m").number == 1
    publish(replica)
    remote.fails = lambda key: True
    remote.requests.clear()
    assert sibling.load("m").number == Registry(remote, mirror=mirror).load("m").number == 2
    assert remote.requests == []
    with pytest.raises(Problem, match="down"):
        sibling.history("unknown")


def test_damage_to_one_model_does_not_hold_up_another(writer, replica, follower):
    publish(writer, "bad"), replica.load("bad")
    publish(writer, "bad"), publish(writer)
    for key in History("bad").keys(2):
        writer.store.put(key, b"{")
    with pytest.raises(Problem, match="damaged"):
        follower.poll()
    assert replica.loaded("m", None).number == 2
    with pytest.raises(Problem, match="damaged"):
        replica.load("bad")


def test_a_deleted_version_is_no_longer_served_or_kept(writer, replica, follower, tmp_path):
    assert list(tmp_path.glob("scratch/**/*.joblib"))
    writer.delete("m", None)
    follower.poll()
    with pytest.raises(Problem, match="no model"):
        replica.load("m")
    assert not list(tmp_path.glob("scratch/**/*.joblib"))


def test_the_mirror_keeps_no_more_files_than_the_cache(writer, remote, mirror, tmp_path):
    replica = Registry(remote, cache_size=len(small_model()[0]), mirror=mirror)
    for _ in range(3):
        entry = replica.load("m", publish(writer).version).entry
    assert [path.stem for path in tmp_path.glob("scratch/**/*.joblib")] == [entry.job]
