"""Publishing, promoting and deleting versions.

Each model has one numbered log, and creating its next entry decides every race.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from jurybox.errors import Problem, listed, quoted
from jurybox.registry.feed import Feed
from jurybox.registry.follower import Follower
from jurybox.registry.format import NewVersion, from_bytes
from jurybox.registry.history import AliasMoved, Deleted, Entry, History, Published
from jurybox.registry.mirror import Mirror
from jurybox.registry.reader import Reader, Version
from jurybox.registry.store import LocalStore, Store
from jurybox.settings import Settings

__all__ = ["Registry", "Version", "now"]


def now() -> str:
    """The time in UTC, as logs and records give it."""
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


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
        mirror = None if store.is_local else Mirror.of_this_server()
        registry = cls(store, settings.cache_size, settings.read_only, mirror)
        if mirror:
            Follower(store, mirror, registry.refresh).start()
        return registry

    def publish(self, name: str, version: NewVersion, job: str) -> Published:
        """Add a version. A job that publishes again gets the version that it already made."""
        self.require_writable()
        history = self.refresh(name)

        def decide(history: History) -> Entry | None:
            if history.published_by(job):
                return None
            return Published(
                time=now(),
                version=history.last_version + 1,
                job=job,
                estimator=version.estimator,
                rows=version.rows,
                metrics=version.metrics,
            )

        try:
            self.store.create(history.file_key(job), version.data)
            entry = self._append(name, decide) or self._known(name).published_by(job)
        except Problem as problem:
            if problem.code == "storage_full" and not self.refresh(name).published_by(job):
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
        for key in files:
            self.store.delete(key)

    def require_writable(self) -> None:
        """Refuse a change to a registry that is read-only."""
        if self.read_only:
            raise Problem(
                "read_only", "This registry is read-only: it serves, but cannot train or change."
            )

    def _append(self, name: str, decide: Callable[[History], Entry | None]) -> Entry | None:
        """Write the entry that `decide` makes of the history, deciding anew if another wins."""
        self.require_writable()
        while entry := decide(history := self.refresh(name)):
            if self.store.create(history.next_key, record := entry.model_dump_json().encode()):
                # The write stands whatever fails now, and followers recheck the logs.
                if not self.store.is_local:
                    with suppress(Problem):
                        self._feed.announce(history.next_key)
                with suppress(Problem):
                    self._advance(history, [record])
                break
        return entry
