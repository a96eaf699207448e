"""Publishing, promoting, deleting and loading versions.

Each model has one numbered log, and creating its next entry decides every race.
"""

import re
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import ValidationError

from service.description import Description
from service.errors import Problem, listed, quoted
from service.registry.format import Stored, from_bytes
from service.registry.history import ENTRY, AliasMoved, Deleted, Entry, History, Published
from service.registry.store import LocalStore, Store
from service.settings import Settings

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


@dataclass(frozen=True, slots=True)
class Version:
    """A version that is loaded and ready to score."""

    name: str
    entry: Published
    stored: Stored
    size: int  # of its file

    @property
    def number(self) -> int:
        return self.entry.version


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


class Registry:
    def __init__(self, store: Store, cache_size: int = 1 << 30, read_only: bool = False) -> None:
        self.store, self.read_only, self._cache_size = store, read_only, cache_size
        self._histories: dict[str, History] = {}
        self._cache: OrderedDict[tuple[str, int], Version] = OrderedDict()
        self._lock = threading.Lock()
        self._loading = [threading.Lock() for _ in range(16)]

    @classmethod
    def open(cls, settings: Settings) -> "Registry":
        return cls(LocalStore(settings.registry), settings.cache_size, settings.read_only)

    def loaded(self, name: str, version: int | str | None) -> Version | None:
        """The version, if it can be had without reading from the store."""
        history = self._histories.get(name)
        if history is None or (self.store.is_local and self.store.exists(history.next_key)):
            return None
        entry = history.find(version)
        return entry and self._cached(name, entry)

    def load(self, name: str, version: int | str | None = None) -> Version:
        if found := self.loaded(name, version):
            return found
        entry = self.history(name).resolve(version)
        # Requests that arrive together for one file wait for a single reading of it.
        with self._loading[hash(entry.job) % len(self._loading)]:
            if found := self._cached(name, entry):
                return found
            entry, data = self.file(name, version)
            stored = from_bytes(data, f"Version {entry.version} of {quoted(name)}")
            return self._keep(Version(name, entry, stored, len(data)))

    def file(self, name: str, version: int | str | None) -> tuple[Published, bytes]:
        history = self.history(name)
        entry = history.resolve(version)
        if (data := self.store.get(history.file_key(entry.job))) is not None:
            return entry, data
        if entry.version not in self.history(name).versions:  # deleted since it was resolved
            return self.file(name, version)
        raise Problem(
            "damaged_model", f"The file of version {entry.version} of {quoted(name)} is gone."
        )

    def names(self) -> list[str]:
        """Every name that has had a version."""
        return [name for name in self.store.children("") if _NAME.fullmatch(name)]

    def history(self, name: str) -> History:
        """The model's history, caught up with its log."""
        if not _NAME.fullmatch(name):
            raise Problem("invalid_option", f"{quoted(name)} cannot be the name of a model.")
        history, entries = self._histories.get(name) or History(name), list[Entry]()
        while (
            data := self.store.get(key := history.entry_key(history.length + len(entries) + 1))
        ) is not None:
            try:
                entries.append(ENTRY.validate_json(data))
            except ValidationError:
                raise Problem(
                    "damaged_model", f"The log entry {key} is damaged, or from a newer jurybox."
                ) from None
        if entries:
            history = history.after(entries)
            with self._lock:
                if history.length > self._histories.get(name, History(name)).length:
                    self._histories[name] = history
                for gone in [at for at in self._cache if at[0] == name]:
                    if gone[1] not in self._histories[name].versions:
                        del self._cache[gone]
        return history

    def publish(self, name: str, data: bytes, description: Description, job: str) -> Published:
        """Add a version. A job that publishes again gets the version that it already made."""
        self.require_writable()
        history = self.history(name)
        scores = description.get("evaluation", {}).get("metrics", {})

        def decide(history: History) -> Entry | None:
            if history.published_by(job):
                return None
            return Published(
                time=now(),
                version=history.last_version + 1,
                job=job,
                estimator=description["estimator"]["type"],
                rows=description["rows"],
                metrics={metric: spread["mean"] for metric, spread in scores.items()},
            )

        self.store.create(history.file_key(job), data)
        try:
            entry = self._append(name, decide) or self.history(name).published_by(job)
        except Problem as problem:
            if problem.code == "storage_full" and not self.history(name).published_by(job):
                self.store.delete(history.file_key(job))
            raise
        assert isinstance(entry, Published)
        return entry

    def move_alias(self, name: str, alias: str, version: int | str) -> int:
        """Point the alias at a version, once that version is known to load."""
        if alias == "latest" or alias.isdigit():
            raise Problem("invalid_option", 'An alias cannot be a number, or "latest".')
        entry, data = self.file(name, version)
        from_bytes(data, f"Version {entry.version} of {quoted(name)}")
        self._append(
            name,
            lambda history: AliasMoved(
                time=now(), alias=alias, version=history.resolve(entry.version).version
            ),
        )
        return entry.version

    def remove_alias(self, name: str, alias: str) -> None:
        def decide(history: History) -> Entry:
            if history.resolve(None) and alias not in history.aliases:
                raise Problem(
                    "version_not_found", f"Model {quoted(name)} has no alias {quoted(alias)}."
                )
            return AliasMoved(time=now(), alias=alias, version=None)

        self._append(name, decide)

    def delete(self, name: str, version: int | None) -> None:
        """Delete one version, or with None all of them."""
        files: list[str] = []

        def decide(history: History) -> Entry:
            found = history.resolve(version)
            doomed = history.versions if version is None else {version: found}
            if aliases := [alias for alias, at in history.aliases.items() if at in doomed]:
                raise Problem(
                    "version_in_use",
                    f"The alias {listed(aliases)} points at what would be deleted. "
                    "Move or delete the alias first.",
                )
            files[:] = [history.file_key(entry.job) for entry in doomed.values()]
            return Deleted(time=now(), versions=list(doomed))

        self._append(name, decide)
        self.history(name)
        for key in files:
            self.store.delete(key)

    def require_writable(self) -> None:
        if self.read_only:
            raise Problem(
                "read_only", "This registry is read-only: it serves, but cannot train or change."
            )

    def _append(self, name: str, decide: Callable[[History], Entry | None]) -> Entry | None:
        """Write the entry that `decide` makes of the history, deciding anew if another wins."""
        self.require_writable()
        while entry := decide(history := self.history(name)):
            if self.store.create(history.next_key, entry.model_dump_json().encode()):
                break
        return entry

    def _cached(self, name: str, entry: Published) -> Version | None:
        with self._lock:
            if found := self._cache.get(key := (name, entry.version)):
                self._cache.move_to_end(key)
        return found

    def _keep(self, version: Version) -> Version:
        with self._lock:
            self._cache[version.name, version.number] = version
            # In memory a model takes about twice its file, with the indexes that scoring builds.
            excess = sum(2 * each.size + 65536 for each in self._cache.values()) - self._cache_size
            while excess > 0 and len(self._cache) > 1:
                excess -= 2 * self._cache.popitem(last=False)[1].size + 65536
        return version
