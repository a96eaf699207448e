"""Finding what is wrong with a model in a registry, and mending what can be known to be right."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, get_args

import orjson

from jurybox.errors import Problem, quoted
from jurybox.registry.format import NewVersion, Stored, from_bytes
from jurybox.registry.history import (
    Abandoned,
    Deleted,
    Entry,
    History,
    Line,
    Published,
    parsed,
    record_of,
)
from jurybox.registry.log import entry_numbers, jobs_with_files, record_at
from jurybox.registry.registry import Registry, now, published_entry
from jurybox.registry.sequence import overlapped

SET_ASIDE = ".set-aside"
_EVENTS = [kind.model_fields["event"].default for kind in get_args(Entry)]
_LONGEST_GAP = 10_000  # entries


class Finding(NamedTuple):
    """One thing that is wrong, and what `mend` does about it or else what a person can do."""

    fault: str
    remedy: str
    mend: Callable[[], None] | None = None


class ModelCheck:
    """One model's folder, read once. Findings must be mended in the order in which they come."""

    def __init__(
        self, registry: Registry, name: str, summarise: Callable[[Stored, bytes], NewVersion]
    ) -> None:
        self._store, self._summarise = registry.store, summarise
        self._history = History(name)
        # In this order, a file that is being published shows as pending or else in the log.
        files = jobs_with_files(self._store.files(name))
        self._files = files - {each.job for each in registry.pending()}
        numbers = entry_numbers(self._store.files(name))
        self._length = max(numbers, default=0)
        self._missing = self._length - len(numbers)
        self._records = dict(overlapped(self._store, self._both_records, sorted(numbers)))
        self._entries = {
            number: entry
            for number, pair in self._records.items()
            if (entry := next(filter(None, map(parsed, pair)), None))
        }
        named = {e.job for e in self._entries.values() if isinstance(e, Published | Abandoned)}
        self._unnamed = self._files - named

    def _both_records(self, number: int) -> tuple[int, list[bytes | None]]:
        return number, [record_at(self._store, key) for key in self._history.keys(number)]

    def findings(self) -> Iterator[Finding]:
        """All that is wrong with the log, and then with the files."""
        if self._missing > _LONGEST_GAP:
            key = self._history.entry_key(self._length)
            yield Finding(f"{key} is far past the end of the log.", "Move it away.")
            return
        for number in range(1, self._length + 1):
            records = () if number in self._entries else self._records.get(number, ())
            if any(map(_is_from_a_newer_release, records)):
                key = self._history.entry_key(number)
                yield Finding(f"{key} is from a newer jurybox.", "Check it with that release.")
                return
            yield from self._check_entry(number)
        yield from self._check_versions()
        yield from self._check_other_files()

    def add_copies(self) -> None:
        """Copy the entries that have no copy, as those of 0.1.0 have none."""
        for number, (record, copy) in self._records.items():
            key = self._history.keys(number)[1]
            if copy is None and record and parsed(record):
                self._store.create(key, record)

    def _check_entry(self, number: int) -> Iterator[Finding]:
        (key, copy_key), before = self._history.keys(number), self._history
        own, copy = self._records.get(number, (None, None))
        fault = f"{key} is {'missing' if own is None else 'damaged'}."
        if own and self._take(own):
            if parsed(copy) not in (None, parsed(own)):
                yield Finding(f"{key} and {copy_key} differ.", "Remove the one that is wrong.")
            elif copy is not None and not parsed(copy):
                fault, remedy = f"{copy_key} is damaged.", "Copy the entry again."
                yield Finding(fault, remedy, partial(self._overwrite, own, copy_key))
        elif copy and self._take(copy):
            yield Finding(fault, "Restore it from its copy.", partial(self._overwrite, copy, key))
        else:
            entry, remedy = self._stand_in(number, before)
            self._take(record := record_of(entry).encode())
            yield Finding(fault, remedy, partial(self._overwrite, record, copy_key, key))

    def _take(self, record: bytes) -> bool:
        """Add the entry to the history, if it can be read and follows from those before it."""
        with suppress(Problem, UnicodeDecodeError):
            self._history = self._history.after([Line("", record.decode())])
            return True
        return False

    def _stand_in(self, number: int, before: History) -> tuple[Entry, str]:
        """A lost entry published a version if that alone explains a file and a free number."""
        version = before.last_version + 1
        is_taken = any(
            at > number
            and (
                (isinstance(entry, Published) and entry.version <= version)
                or (isinstance(entry, Deleted) and version in entry.versions)
            )
            for at, entry in self._entries.items()
        )
        if self._length - len(self._entries) == len(self._unnamed) == 1 and not is_taken:
            (job,) = self._unnamed
            with suppress(Problem):
                data = self._store.get(before.file_key(job)) or b""
                entry = published_entry(self._summarise(from_bytes(data), data), version, job)
                self._unnamed = frozenset()
                return entry, f"Write it again from the file {job}.joblib, as version {version}."
        return Deleted(time=now(), versions=[]), (
            "Put an empty entry in its place. If it moved an alias, that move is lost, "
            "so look at which version is served."
        )

    def _check_versions(self) -> Iterator[Finding]:
        history = self._history
        for number, entry in history.versions.items():
            key, remedy = history.file_key(entry.job), "Restore it, or delete the version."
            if (data := self._store.get(key)) is None:
                yield Finding(f"{key}, the file of version {number}, is missing.", remedy)
                continue
            try:
                from_bytes(data, f"{key}, the file of version {number},")
            except Problem as problem:
                yield Finding(problem.detail, remedy)
        for alias, number in history.aliases.items():
            if number not in history.versions:
                fault = f"The alias {quoted(alias)} points at version {number}, which is lost."
                yield Finding(fault, "Point it at another version.")

    def _check_other_files(self) -> Iterator[Finding]:
        history = self._history
        for job in sorted(self._files):
            key = history.file_key(job)
            if history.has_dropped(job):
                fault = f"{key} is left from a deleted version or a failed job."
            elif job not in history.jobs:
                fault = f"No entry names {key}."
            else:
                continue
            remedy = f"Move it to {SET_ASIDE}/, from where `jurybox import` can publish it."
            yield Finding(fault, remedy, partial(self._move_aside, key))

    def _overwrite(self, record: bytes, *keys: str) -> None:
        for key in keys:
            self._keep_aside(key, record_at(self._store, key))
            self._store.put(key, record, vital=True)

    def _move_aside(self, key: str) -> None:
        self._keep_aside(key, self._store.get(key))
        self._store.delete(key)

    def _keep_aside(self, key: str, data: bytes | None) -> None:
        """Mending destroys nothing that a person might still want."""
        if data:
            self._store.put(f"{SET_ASIDE}/{key}", data, vital=True)


def _is_from_a_newer_release(record: bytes | None) -> bool:
    with suppress(ValueError, LookupError, TypeError):
        return orjson.loads(record or b"")["event"] not in _EVENTS
    return False
