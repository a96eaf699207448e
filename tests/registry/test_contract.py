"""What a store, the registry and the job records must do, on a disk and on MinIO alike."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from jurybox.errors import Problem
from jurybox.processes.job_records import Job, JobRecords
from jurybox.registry.history import AliasMoved, History
from jurybox.registry.registry import Registry, now
from jurybox.registry.sequence import last_number, read_after
from jurybox.settings import Settings
from tests.support.versions import publish, small_model


@pytest.fixture(params=["local", "s3"])
def reopen(request, tmp_path):
    """Opens one registry anew each time, as another process would."""
    is_local = request.param == "local"
    place = str(tmp_path) if is_local else request.getfixturevalue("minio").new_registry()
    return lambda **settings: Registry.open(Settings(registry=place, **settings))


@pytest.fixture
def registry(reopen):
    return reopen()


@pytest.fixture
def store(registry):
    return registry.store


def together(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def code_of(function, *arguments):
    try:
        function(*arguments)
    except Problem as problem:
        return problem.code


def test_a_missing_key_is_no_error(store):
    store.delete("a/b")
    assert (store.get("a/b"), store.exists("a/b"), store.children("a")) == (None, False, [])


def test_create_keeps_the_first_and_put_the_last(store):
    assert store.create("a/b", b"first")
    assert not store.create("a/b", b"second")
    assert store.get("a/b") == b"first"
    store.put("a/b", b"")
    assert (store.get("a/b"), store.exists("a/b")) == (b"", True)
    store.delete("a/b")
    assert store.create("a/b", b"again")


def test_one_of_racing_creates_wins(store):
    for key in "abcde":
        won = together(lambda at, key=key: store.create(key, bytes([at])), range(6))
        assert won.count(True) == 1
        assert store.get(key) == bytes([won.index(True)])


def test_children_are_one_level_and_sorted(store):
    for key in ("a/2", "a/10", "a/deep/er", "a/1", "ab/other"):
        store.put(key, b"x")
    assert store.children("a") == ["1", "10", "2", "deep"]
    assert [name for name in store.children("") if name[0] != "."] == ["a", "ab"]


def test_a_large_file_comes_back_whole(store):
    data = os.urandom(12 << 20)
    assert store.create("large", data)
    assert store.get("large") == data


def test_numbered_files_are_read_to_their_end(store):
    key_of = "n/{}".format
    for count in range(12):
        for known in {0, count // 2, count}:
            assert last_number(store, key_of, known) == count
            assert read_after(store, key_of, known) == [bytes([at]) for at in range(known, count)]
        store.put(key_of(count + 1), bytes([count]))


def test_racing_publishers_each_get_a_number(reopen):
    small_model()
    entries = together(publish, [reopen() for _ in range(6)])
    assert sorted(entry.version for entry in entries) == [1, 2, 3, 4, 5, 6]
    assert reopen().history("m").versions == {entry.version: entry for entry in entries}


def test_a_job_publishes_once(reopen):
    small_model()
    entries = together(lambda each: publish(each, job="abc"), [reopen() for _ in range(4)])
    assert {entry.version for entry in entries} == {1}
    assert reopen().history("m").length == 1


def test_changes_are_seen_by_another_process(registry, reopen):
    other = reopen()
    publish(registry)
    assert other.load("m").number == 1
    publish(registry)
    assert other.load("m").number == 2
    registry.move_alias("m", "production", 1)
    assert other.load("m").number == 1
    assert code_of(other.delete, "m", 1) == "version_in_use"
    registry.delete("m", 2)
    assert code_of(other.load, "m", 2) == "version_not_found"
    assert publish(other).version == 3
    assert other.file("m", 3)[1] == small_model()[0]


def test_an_alias_and_a_deletion_never_both_win(registry, reopen):
    publish(registry)
    for _ in range(5):
        number = publish(registry).version
        calls = [(reopen().move_alias, "m", "a", number), (reopen().delete, "m", number)]
        codes = together(lambda call: code_of(*call), calls)
        assert codes in ([None, "version_in_use"], ["version_not_found", None])
        history = registry.history("m")
        assert set(history.aliases.values()) <= set(history.versions)


def test_deleting_removes_the_files(registry, store):
    publish(registry), publish(registry)
    registry.delete("m", None)
    assert store.children("m") == ["log", "log-copy"]
    assert code_of(registry.load, "m") == "model_not_found"


def test_a_long_log_is_read_in_order(registry, store):
    publish(registry)
    for number in range(2, 71):
        move = AliasMoved(time=now(), alias=f"a{number}", version=1)
        store.put(History("m").entry_key(number), move.model_dump_json().encode())
    assert [move.alias for move in registry.history("m").moves] == [f"a{n}" for n in range(2, 71)]


def test_damage_is_confined_to_its_model(registry, reopen, store):
    lost = publish(registry, "lost")
    publish(registry, "garbled"), publish(registry, "sound")
    store.delete(History("lost").file_key(lost.job))
    store.put(History("garbled").entry_key(2), b"{")
    assert code_of(reopen().load, "lost") == "damaged_model"
    histories = reopen().histories()
    assert list(histories) == ["garbled", "lost", "sound"]
    assert histories["garbled"].code == "damaged_model"
    assert list(histories["sound"].versions) == [1]


def test_a_read_only_registry_writes_nothing(reopen, store):
    assert code_of(publish, reopen(read_only=True)) == "read_only"
    assert store.children("") == []


def test_a_job_ends_by_the_first_claim(registry, reopen):
    owner, other, job = JobRecords(registry), JobRecords(reopen()), Job.new("m")
    owner.write(job)
    assert [each.id for each in other.recent()] == [job.id]
    assert other.cancel(job.id).state == "cancelled"
    assert owner.claim(job.id, "publish") == "cancel"
    assert owner.get(job.id).state == "cancelled"


def test_a_look_at_the_log_serves_only_requests_that_came_before_it(tmp_path):
    reader, writer = (Registry.open(Settings(registry=str(tmp_path))) for _ in range(2))
    publish(writer)
    reader.load("m")
    early = time.perf_counter()
    assert reader.loaded("m", None, early).number == 1
    publish(writer)
    assert reader.loaded("m", None, early).number == 1
    assert reader.loaded("m", None, time.perf_counter()) is None
    assert reader.load("m").number == 2
