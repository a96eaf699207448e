"""Random use and misuse of a registry, on a disk and on MinIO, checked against a simple model."""

import uuid
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from jurybox.description import new_version
from jurybox.errors import Problem
from jurybox.registry.check import ModelCheck
from jurybox.registry.follower import POLLS_PER_RECHECK, Follower
from jurybox.registry.history import History
from jurybox.registry.mirror import Mirror
from jurybox.registry.registry import Registry
from jurybox.scratch import Scratch
from jurybox.settings import Settings
from tests.support.versions import publish

SERVERS, NUMBERS = st.sampled_from([0, 1]), st.integers(1, 4)


@dataclass
class Expected:
    """What the registry should hold. `harmed` has the lost or emptied files of each log entry."""

    jobs: dict = field(default_factory=dict)  # by version
    production: int | None = None
    last_version: int = 0
    entries: int = 0
    harmed: dict = field(default_factory=dict)

    @property
    def is_damaged(self):
        return any(len(files) == 2 for files in self.harmed.values())

    def answer(self, version):
        if not self.jobs:
            return "model_not_found"
        version = version or self.production or max(self.jobs)
        return (version, self.jobs[version]) if version in self.jobs else "version_not_found"


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Problem as problem:
        return problem.code


def served(registry, version=None):
    found = outcome(registry.load, "m", version)
    return found if isinstance(found, str) else (found.number, found.entry.job)


class TwoServers(RuleBasedStateMachine):
    def __init__(self, new_place, new_folder):
        super().__init__()
        self.settings, self.new_folder = Settings(registry=new_place()), new_folder
        self.store = Registry.open(self.settings).store
        self.expected, self.backups, self.servers = Expected(), [({}, Expected())], {}
        self.restart(0), self.restart(1)

    @initialize()
    def begin_with_a_backup_and_later_versions(self):
        self.train(0), self.back_up(), self.train(1)

    @rule(at=SERVERS)
    def restart(self, at):
        store = Registry.open(self.settings).store
        mirror = None if store.is_local else Mirror(Scratch(self.new_folder()))
        registry = Registry(store, mirror=mirror)
        self.servers[at] = registry, mirror and Follower(store, mirror, registry.refresh)

    def change(self, at, refusal, function, *arguments):
        """Whether the change was made, as it must be unless there is a reason to refuse it."""
        refusal = "damaged_model" if self.expected.is_damaged else refusal
        result = outcome(function, self.servers[at][0], "m", *arguments)
        assert (result if isinstance(result, str) else None) == refusal
        self.expected.entries += not refusal
        return not refusal

    def absence_of(self, version):
        return found if isinstance(found := self.expected.answer(version), str) else None

    @rule(at=SERVERS)
    def train(self, at):
        if self.change(at, None, publish, job := uuid.uuid4().hex):
            self.expected.last_version += 1
            self.expected.jobs[self.expected.last_version] = job
            assert served(self.servers[at][0]) == self.expected.answer(None)

    @rule(at=SERVERS, version=NUMBERS)
    def promote(self, at, version):
        if self.change(at, self.absence_of(version), Registry.move_alias, "production", version):
            self.expected.production = version
            assert served(self.servers[at][0]) == self.expected.answer(None)

    @rule(at=SERVERS, version=NUMBERS)
    def delete(self, at, version):
        in_use = "version_in_use" if version == self.expected.production else None
        if self.change(at, self.absence_of(version) or in_use, Registry.delete, version):
            del self.expected.jobs[version]

    @precondition(lambda self: not self.expected.is_damaged)
    @rule(at=SERVERS)
    def give_a_job_up_that_then_tries_to_publish(self, at):
        self.change(at, None, Registry.abandon, job := uuid.uuid4().hex)
        assert outcome(publish, self.servers[1 - at][0], "m", job) == "process_lost"

    def keys(self):
        return [*self.store.files("m"), *self.store.files(".changes")]

    @rule()
    def back_up(self):
        files = {key: self.store.get(key) for key in self.keys()}
        self.backups.append((files, deepcopy(self.expected)))

    @rule(which=st.integers(0, 20))
    def restore(self, which):
        """The first backup is of an empty registry, so restoring it removes the model."""
        files, expected = self.backups[which % len(self.backups)]
        for key in self.keys():
            self.store.delete(key)
        for key, data in files.items():
            self.store.put(key, data)
        self.expected = deepcopy(expected)

    @precondition(lambda self: self.expected.entries)
    @rule(
        back=st.integers(0, 3), files=st.sampled_from([[0], [0], [1], [0, 1]]), gone=st.booleans()
    )
    def harm_an_entry(self, back, files, gone):
        number = max(1, self.expected.entries - back)
        harmed = self.expected.harmed.setdefault(number, set())
        harmed.update(files)
        # With both of its files gone, the last entry would look like a restore, and not like harm.
        gone &= len(harmed) == 1 or number < self.expected.entries
        for key in (History("m").keys(number)[at] for at in files):
            self.store.delete(key) if gone else self.store.put(key, b"")

    @precondition(lambda self: not self.expected.is_damaged)
    @rule()
    def mend(self):
        registry = Registry.open(self.settings)
        findings = list((check := ModelCheck(registry, "m", new_version)).findings())
        broken = [number for number, files in self.expected.harmed.items() if 0 in files]
        assert len(broken) <= len(findings) <= len(self.expected.harmed)
        for finding in findings:
            finding.mend()
        check.add_copies()
        self.expected.harmed.clear()
        assert not list(ModelCheck(registry, "m", new_version).findings())

    @rule(at=SERVERS, version=st.none() | NUMBERS)
    def predict(self, at, version):
        registry, follower = self.servers[at]
        for _ in range(POLLS_PER_RECHECK if follower else 0):
            with suppress(Problem):
                follower.poll()
        allowed = [self.expected.answer(version), *["damaged_model"] * self.expected.is_damaged]
        assert served(registry, version) in allowed

    @invariant()
    def a_new_server_finds_all_that_was_acknowledged(self):
        registry, expected = Registry.open(self.settings), self.expected
        for version in (None, *expected.jobs):
            right = "damaged_model" if expected.is_damaged else expected.answer(version)
            assert served(registry, version) == right
        files = {key for key in self.store.files("m") if key.endswith(".joblib")}
        assert files == set(map(History("m").file_key, expected.jobs.values()))


@pytest.mark.parametrize(("store", "examples"), [("disk", 60), ("s3", 12)])
def test_every_answer_agrees_with_the_model(request, tmp_path_factory, store, examples):
    new_folder = partial(tmp_path_factory.mktemp, "history")
    if store == "s3":
        new_place = request.getfixturevalue("minio").new_registry
    else:
        new_place = lambda: str(new_folder())  # noqa: E731
    run_state_machine_as_test(
        lambda: TwoServers(new_place, new_folder),
        settings=settings(max_examples=examples, stateful_step_count=30),
    )
