"""Where a registry keeps its files: what every store does, and a test that one really does it."""

import uuid
from contextlib import suppress
from typing import Protocol

from jurybox.errors import Problem


class Listed(Protocol):
    """What a listing tells of a file."""

    @property
    def tag(self) -> str:
        """Text that changes whenever the contents do."""

    @property
    def modified(self) -> float:
        """When it was written, in seconds since 1970."""


class Store(Protocol):
    """Keys are paths with `/`. No reader ever sees part of a file.

    A write that is `vital` is small and must work on a full disk, as a rollback must.
    """

    is_local: bool  # whether it is cheap enough to look at on every request

    def create(self, key: str, data: bytes, vital: bool = False) -> bool:
        """Write durably, unless the key exists. Of racing writers exactly one gets True.

        Writers are told apart by their data: one who repeats the winner's may get True too.
        """

    def put(self, key: str, data: bytes, vital: bool = False) -> None:
        """Write or overwrite. Only what is vital is sure to survive a power cut."""

    def get(self, key: str) -> bytes | None:
        """The file's contents; None if there is no such key."""

    def exists(self, key: str) -> bool:
        """Whether there is such a key."""

    def children(self, folder: str) -> list[str]:
        """The sorted names of the files and folders in a folder."""

    def files(self, folder: str) -> dict[str, Listed]:
        """Every file under a folder, at any depth, by its key."""

    def delete(self, key: str) -> None:
        """Remove the key, if it exists."""


def unfit(lack: str) -> UnfitStore:
    """The error for a store that lacks something that the log needs."""
    return UnfitStore(
        "registry_unavailable",
        f"The registry cannot be kept here: {lack}, so a version could be lost. "
        "Use another store, or only serve from this one with JURYBOX_READ_ONLY=true.",
    )


class UnfitStore(Problem):
    """A store that will never give the guarantees, however long one waits."""


def require_guarantees(store: Store) -> None:
    """Try the store out. One that takes no writes just now can still serve, so it passes."""
    key = f".probes/{uuid.uuid4().hex}"
    try:
        store.create(key, b"first")
        if key not in store.files(".probes"):
            raise unfit("the store does not list a file as soon as it is written")
        if store.create(key, b"second") or store.get(key) != b"first":
            raise unfit("the store ignores If-None-Match, and overwrites a file that exists")
    except UnfitStore:
        raise
    except Problem:
        return
    finally:
        with suppress(Problem):
            store.delete(key)
