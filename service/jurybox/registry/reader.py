"""Catching up with models' logs, and keeping their versions loaded.

A server whose store is across a network predicts from a mirror, which a follower keeps up to date.
"""

import re
import threading
from collections import OrderedDict
from dataclasses import dataclass
from math import inf
from time import perf_counter

from jurybox.errors import Problem, quoted
from jurybox.options import NAME
from jurybox.registry.disk import LocalStore, Stamp
from jurybox.registry.format import Stored, from_bytes
from jurybox.registry.history import History, Published
from jurybox.registry.log import read_log
from jurybox.registry.mirror import Mirror
from jurybox.registry.sequence import overlapped
from jurybox.registry.store import Store

_PAST_VERSIONS = 16  # of one model that stay loaded, besides its latest and those with aliases
_NAME = re.compile(NAME)


@dataclass(frozen=True, slots=True)
class Version:
    """A version that is loaded and ready to score."""

    name: str
    entry: Published
    stored: Stored
    size: int  # of its file

    @property
    def number(self) -> int:
        """The version's number."""
        return self.entry.version


def _opened(name: str, entry: Published, data: bytes) -> Stored:
    return from_bytes(data, f"Version {entry.version} of {quoted(name)}")


class Reader:
    """All that reads a registry. Its methods may be called from any thread."""

    def __init__(self, store: Store, cache_size: int, mirror: Mirror | None) -> None:
        self.store, self._cache_size, self._mirror = store, cache_size, mirror
        self._disk = store if isinstance(store, LocalStore) else None
        # Each history has the stamp that its log, on the disk or in the mirror, had before it.
        self._seen: dict[str, tuple[History, Stamp | None]] = {}
        self._cache: OrderedDict[tuple[str, str], Version] = OrderedDict()  # by name and job
        self._lock = threading.Lock()
        self._loading = dict[str, threading.Lock]()
        self._last_look: tuple[float, object, Version | None] = (-inf, None, None)

    def loaded(self, name: str, version: int | str | None, asked: float = inf) -> Version | None:
        """The version, if it can be had without reading from the store.

        `asked` is when the request arrived, by `perf_counter`. A look that began since then is
        as good as a new one, so requests that arrive together share one.
        """
        began, wanted, found = self._last_look
        if began <= asked or wanted != (name, version):
            self._last_look = perf_counter(), (name, version), (found := self._look(name, version))
        return found

    def _look(self, name: str, version: int | str | None) -> Version | None:
        history, stamp = self._seen.get(name, (None, None))
        if history is None or stamp is None or stamp != self._stamp(name):
            return None
        # A folder's stamp can miss an entry that came within one tick of the clock.
        if self._disk and self._disk.exists(history.next_key):
            return None
        entry = history.find(version)
        return self._cached(name, entry) if entry else None

    def _stamp(self, name: str) -> Stamp | None:
        if self._disk:
            return self._disk.stamp(name + "/log")
        return self._mirror.stamp(name) if self._mirror else None

    def load(self, name: str, version: int | str | None = None) -> Version:
        """The version by number or alias, or the one that is served."""
        if found := self.loaded(name, version):
            return found
        history = self._followed(name)
        if history is None or not self._holds(history, version):
            history = self.refresh(name, follow=True)
        if found := self._read(history, entry := history.resolve(version)):
            return found
        self._require_deleted(name, entry)
        return self.load(name, version)

    def file(self, name: str, version: int | str | None) -> tuple[Published, bytes]:
        """A version's log entry and its file, as the store has them now. The file must load."""
        return self._checked_file(self.refresh(name), version)

    def _checked_file(self, history: History, version: int | str | None) -> tuple[Published, bytes]:
        entry = history.resolve(version)
        if (data := self.store.get(history.file_key(entry.job))) is None:
            self._require_deleted(history.name, entry)
            return self.file(history.name, version)
        _opened(history.name, entry, data)
        return entry, data

    def names(self) -> list[str]:
        """Every name that has had a version."""
        return [name for name in self.store.children("") if _NAME.fullmatch(name)]

    def histories(self) -> dict[str, History | Problem]:
        """Every name's history, or what is wrong with its log."""

        def attempt(name: str) -> History | Problem:
            try:
                return self.refresh(name)
            except Problem as problem:
                if problem.code != "damaged_model":
                    raise
                return problem

        names = self.names()
        return dict(zip(names, overlapped(self.store, attempt, names), strict=True))

    def history(self, name: str) -> History:
        """The model's history, caught up with its log; in an outage, the one being served from."""
        try:
            return self.refresh(name)
        except Problem as problem:
            if problem.code != "damaged_model" and (followed := self._followed(name)):
                return followed
            raise

    def refresh(self, name: str, follow: bool = False) -> History:
        """The model's history as the store has it now. `follow` has a mirror keep it up to date."""
        before = self._followed(name)
        stamp = self._stamp(name) if self._disk or before else None
        try:
            history = read_log(self.store, before or self._last_seen(name))
        except Problem as problem:
            if problem.code == "damaged_model" and self._mirror:
                self._mirror.unfollow(name)
            raise
        if not self._mirror or not (before or (follow and history.versions)):
            return self._adopt(history, stamp)
        if before and history.lines == before.lines:
            return history
        # The old versions go on answering until those that replace them are loaded.
        for alias in (None, *history.aliases) if before else ():
            entry = history.find(alias)
            if entry and before and entry != before.find(alias) and self._holds(before, alias):
                self._preload(history, entry)
        is_kept = self._mirror.replace(name, before.lines if before else None, history.lines)
        # The follower ignored whatever came just before the model was followed.
        if not is_kept or not before:
            return self.refresh(name)
        return history if self._followed(name) else self._adopt(history, None)

    def _last_seen(self, name: str) -> History:
        return self._seen[name][0] if name in self._seen else History(name)

    def _followed(self, name: str) -> History | None:
        """The history as the mirror has it; None if the store must be asked."""
        if not _NAME.fullmatch(name):
            raise Problem("invalid_option", f"{quoted(name)} cannot be the name of a model.")
        if not self._mirror:
            return None
        stamp, lines = self._stamp(name), self._mirror.lines(name)
        if lines is None:
            return None
        return self._adopt(self._last_seen(name).with_lines(lines), stamp)

    def _adopt(self, history: History, stamp: Stamp | None) -> History:
        name = history.name
        with self._lock:
            before = self._last_seen(name)
            if history.length or before.length:  # Names that no model has must take no memory.
                self._seen[name] = history, stamp
            for model, job in list(self._cache):
                is_gone = job not in history.jobs or history.has_dropped(job)
                if model == name and job in before.jobs and is_gone:
                    self._forget((name, job))
        return history

    def _holds(self, history: History, version: int | str | None) -> bool:
        """Whether this replica has that version, and need not ask the store."""
        if not self._mirror or not (entry := history.find(version)):
            return False
        is_cached = (history.name, entry.job) in self._cache
        return is_cached or self._mirror.exists(history.file_key(entry.job))

    def _preload(self, history: History, entry: Published) -> None:
        try:
            self._read(history, entry)
        except Problem as problem:
            if problem.code != "damaged_model":  # that is for those who ask for it to hear
                raise

    def _require_deleted(self, name: str, entry: Published) -> None:
        """A file may be missing only if its version was deleted since it was resolved."""
        if self.refresh(name).versions.get(entry.version) == entry:
            raise Problem(
                "damaged_model",
                f"The file of version {entry.version} of {quoted(name)} is gone. "
                "Run `jurybox check`.",
            )

    def _read(self, history: History, entry: Published) -> Version | None:
        """From memory, the mirror or the store. None if the file is missing."""
        name, key, mirror = history.name, history.file_key(entry.job), self._mirror
        # Requests that arrive together for one file wait for a single reading of it.
        with self._loading.setdefault(key, threading.Lock()):
            try:
                if found := self._cached(name, entry):
                    return found
                copy = mirror.get(key) if mirror else None
                if (data := copy or self.store.get(key)) is None:
                    return None
                stored = _opened(name, entry, data)
                stored.model.warm()
                if mirror and not copy:
                    mirror.put(key, data)
                return self._keep(Version(name, entry, stored, len(data)))
            finally:
                self._loading.pop(key, None)

    def _cached(self, name: str, entry: Published) -> Version | None:
        with self._lock:
            if found := self._cache.get(key := (name, entry.job)):
                self._cache.move_to_end(key)
        return found

    def _keep(self, version: Version) -> Version:
        with self._lock:
            self._cache[version.name, version.entry.job] = version
            # A model that is retrained often must not fill the cache with its past.
            history = self._last_seen(version.name)
            in_use = {history.last_version, *history.aliases.values()}
            past = [
                key
                for key, each in self._cache.items()
                if each.name == version.name and each.number not in in_use
            ]
            for key in past[:-_PAST_VERSIONS]:
                self._forget(key)
            # In memory a model takes about twice its file, with the indexes that scoring builds.
            excess = sum(2 * each.size + 65536 for each in self._cache.values()) - self._cache_size
            while excess > 0 and len(self._cache) > 1:
                excess -= 2 * self._forget(next(iter(self._cache))).size + 65536
        return version

    def _forget(self, key: tuple[str, str]) -> Version:
        """Its copy goes too, so that the cache's bound is also the mirror's."""
        version = self._cache.pop(key)
        if self._mirror:
            self._mirror.delete(History(version.name).file_key(version.entry.job))
        return version
