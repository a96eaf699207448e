"""A replica's copy, on its own disk, of the logs and files of the models that it serves from S3.

The replica's processes share it: what one of them writes or fetches the others see at once, and
still have in an outage. A model is followed for as long as its log is here. Nothing depends on the
copy, so whatever cannot be read or written here is asked of the store.
"""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import orjson

from jurybox.errors import Problem
from jurybox.registry.disk import LocalStore, Stamp, stamp_of
from jurybox.registry.history import Line
from jurybox.scratch import Scratch

_FAILURES = OSError, Problem


class Mirror:
    """Each followed model's log as one file, and the files of the versions that are loaded."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._logs = scratch, f"{scratch.root}/mirror/.logs/"

    @property
    def _disk(self) -> LocalStore:
        return LocalStore(self._scratch.folder("mirror"))

    def get(self, key: str) -> bytes | None:
        """A file, if it is here."""
        with suppress(*_FAILURES):
            return self._disk.get(key)
        return None

    def put(self, key: str, data: bytes) -> bool:
        """Keep a file, and tell whether there was room."""
        with suppress(*_FAILURES):
            self._disk.put(key, data)
            return True
        return False

    def exists(self, key: str) -> bool:
        """Whether a file is here."""
        with suppress(*_FAILURES):
            return self._disk.exists(key)
        return False

    def delete(self, key: str) -> None:
        """Drop a file."""
        with suppress(*_FAILURES):
            self._disk.delete(key)

    def followed(self) -> list[str]:
        """The models whose logs are kept up to date."""
        return self._disk.children(".logs")

    def stamp(self, name: str) -> Stamp | None:
        """What changes whenever the model's log here does; None if it is not followed."""
        return stamp_of(self._logs + name)

    def lines(self, name: str) -> tuple[Line, ...] | None:
        """The model's log; None if it is not followed."""
        with suppress(ValueError):
            return tuple(map(Line._make, orjson.loads(self.get(f".logs/{name}") or b"")))
        return None

    def replace(self, name: str, old: Sequence[Line] | None, new: Sequence[Line]) -> bool:
        """Keep the new log, unless another process has changed the old: it may have read later."""
        with suppress(*_FAILURES), self.lock("logs"):
            if self.lines(name) != old:
                return False
            if self.put(f".logs/{name}", orjson.dumps(list(map(tuple, new)))):
                return True
        self.unfollow(name)  # Otherwise the old log would go on being served.
        return True

    def unfollow(self, name: str) -> None:
        """Have every request for this model ask the store."""
        self.delete(f".logs/{name}")

    @contextmanager
    def lock(self, purpose: str) -> Iterator[None]:
        """Wait until no other process of the replica holds the lock of this name."""
        with (self._disk.root / f".{purpose}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
