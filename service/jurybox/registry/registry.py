"""Publishing, promoting and deleting versions.

Each model has one numbered log, and creating its next entry decides every race.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from jurybox.errors import Problem, listed, quoted
from jurybox.registry.disk import LocalStore
from jurybox.registry.feed import Feed
from jurybox.registry.follower import Follower
from jurybox.registry.format import NewVersion
from jurybox.registry.history import (
    Abandoned,
    AliasMoved,
    Deleted,
    Entry,
    History,
    Line,
    Published,
    damaged_entry,
    record_of,
)
from jurybox.registry.mirror import Mirror
from jurybox.registry.reader import Reader, Version
from jurybox.registry.store import Store, require_guarantees
from jurybox.scratch import Scratch
from jurybox.settings import Settings

__all__ = ["Registry", "Version", "now", "published_entry"]
_PENDING = ".pending"


def now() -> str:
    """The time in UTC, as logs and records give it."""
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def published_entry(version: NewVersion, number: int, job: str) -> Published:
    """The log entry that makes a job's file the version of this number."""
    return Published(
        time=now(),
        version=number,
        job=job,
        estimator=version.estimator,
        rows=version.rows,
        metrics=version.metrics,
    )


class Pending(NamedTuple):
    """A job that has begun to publish, and may have died since."""

    name: str
    job: str
    since: float  # seconds since 1970


def _open_store(settings: Settings) -> Store:
    if "://" not in settings.registry:
        return LocalStore(settings.registry)
    if not settings.registry.startswith("s3://"):
        raise Problem("invalid_option", "A registry is a folder, or s3://bucket/prefix.")
    try:
        from jurybox.registry.s3 import S3Store
    except ModuleNotFoundError:
        raise Problem(
            "invalid_option", "A registry on S3 needs an extra: pip install 'jurybox[s3]'."
        ) from None
    return S3Store(settings.registry, settings.instance_credentials)


class Registry(Reader):
    """A reader that can also write, unless it is `read_only`."""

    def __init__(
        self,
        store: Store,
        cache_size: int = 1 << 30,
        read_only: bool = False,
        mirror: Mirror | None = None,
    ) -> None:
        super().__init__(store, cache_size, mirror)
        self.read_only, self._feed = read_only, Feed(store)

    @classmethod
    def open(cls, settings: Settings) -> Registry:
        """The registry that the settings name. In a server, one on S3 is mirrored."""
        store = _open_store(settings)
        scratch = None if store.is_local else Scratch.of_this_server()
        mirror = Mirror(scratch) if scratch else None
        registry = cls(store, settings.cache_size, settings.read_only, mirror)
        if mirror:
            Follower(store, mirror, registry.refresh).start()
        return registry

    def publish(self, name: str, version: NewVersion, job: str) -> Published:
        """Add a version. A job that publishes again gets the version that it already made."""
        self.require_writable()
        key, mark = History(name).file_key(job), f"{_PENDING}/{job}.{name}"

        def decide(history: History) -> Entry | None:
            if job in history.jobs:
                return None
            if job not in history.files:  # A restore from a backup has just removed it.
                self.store.create(key, version.data)
            return published_entry(version, history.last_version + 1, job)

        self.refresh(name)  # A wrong name or a damaged log is found before anything is written.
        try:
            self.store.create(mark, b"")
            self.store.create(key, version.data)
            history = self._append(name, decide)
        except Problem as problem:
            if problem.code == "storage_full" and job not in self.refresh(name).jobs:
                self.store.delete(key)
                self.store.delete(mark)
            raise
        with suppress(Problem):
            self._remove_dropped_files(history)
            self.store.delete(mark)
        if entry := history.jobs[job]:
            return entry
        raise Problem("process_lost", "The job was silent for so long that it was given up.")

    def pending(self) -> list[Pending]:
        """The jobs that have begun to publish, and have not finished."""
        found = []
        for key, listed_file in self.store.files(_PENDING).items():
            job, _, name = key.removeprefix(f"{_PENDING}/").partition(".")
            found += [Pending(name, job, listed_file.modified)] if name and job else []
        return found

    def abandon(self, name: str, job: str) -> Published | None:
        """Settle a job whose publishing may not have finished: its version, or None for good.

        The log decides this race too, so the answer holds even if the job is still alive.
        """

        def decide(history: History) -> Entry | None:
            return None if job in history.jobs else Abandoned(time=now(), job=job)

        history = self._append(name, decide)
        self._remove_dropped_files(history)
        self.store.delete(f"{_PENDING}/{job}.{name}")
        return history.jobs[job]

    def move_alias(self, name: str, alias: str, version: int | str) -> int:
        """Point the alias at a version, once that version is known to load."""
        if alias == "latest" or alias.isdigit():
            raise Problem("invalid_option", 'An alias cannot be a number, or "latest".')
        checked: list[Published] = []

        def decide(history: History) -> Entry:
            if (entry := history.resolve(version)) not in checked:
                self._checked_file(history, entry.version)
            checked.append(entry)
            return AliasMoved(time=now(), alias=alias, version=entry.version)

        self._append(name, decide)
        return checked[-1].version

    def remove_alias(self, name: str, alias: str) -> None:
        """Remove an alias, which must exist."""

        def decide(history: History) -> Entry:
            if history.resolve(None) and alias not in history.aliases:
                raise Problem(
                    "version_not_found", f"Model {quoted(name)} has no alias {quoted(alias)}."
                )
            return AliasMoved(time=now(), alias=alias, version=None)

        self._append(name, decide)

    def delete(self, name: str, version: int | None) -> None:
        """Delete one version, or with None all of them."""

        def decide(history: History) -> Entry:
            found = history.resolve(version)
            doomed = history.versions if version is None else {version: found}
            if aliases := [alias for alias, at in history.aliases.items() if at in doomed]:
                raise Problem(
                    "version_in_use",
                    f"The alias {listed(aliases)} points at what would be deleted. "
                    "Move or delete the alias first.",
                )
            return Deleted(time=now(), versions=list(doomed))

        self._remove_dropped_files(self._append(name, decide))

    def require_writable(self) -> None:
        """Refuse a change to a registry that is read-only."""
        if self.read_only:
            raise Problem(
                "read_only", "This registry is read-only: it serves, but cannot train or change."
            )

    def require_fit_for_writing(self) -> None:
        """Refuse also a store that would lose writes. This asks the store, so do it once."""
        self.require_writable()
        require_guarantees(self.store)

    def _remove_dropped_files(self, history: History) -> None:
        """All of them, in case an earlier writer was killed before it could."""
        for job in filter(history.has_dropped, history.files):
            self.store.delete(history.file_key(job))

    def _append(self, name: str, decide: Callable[[History], Entry | None]) -> History:
        """Write the entry that `decide` makes of the history, deciding anew if another wins."""
        self.require_writable()
        history = self.refresh(name)
        while entry := decide(before := history):
            (key, copy_key), record = before.keys(before.length + 1), record_of(entry)
            if not self.store.create(key, record.encode(), vital=not isinstance(entry, Published)):
                if (history := self.refresh(name)).lines == before.lines:
                    raise damaged_entry(key, "exists, but cannot be read")
                continue
            # The write stands whatever fails now, and followers recheck the logs.
            with suppress(Problem):
                self.store.put(copy_key, record.encode(), vital=True)
            if not self.store.is_local:
                with suppress(Problem):
                    self._feed.announce(key)
            try:
                history = self.refresh(name)
            except Problem as problem:
                if problem.code == "damaged_model":
                    raise
                return replace(before.after([Line("", record)]), files=before.files)
            # A restore at this very moment may have removed the entry.
            if any(line.record == record for line in history.lines[before.length :]):
                break
        return history
