"""Where a registry keeps its files: the contract, and the store on a local disk."""

import errno
import io
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, override

from jurybox.errors import Problem


class Store(Protocol):
    """Keys are paths with `/`. No reader ever sees part of a file."""

    is_local: bool  # whether `exists` is cheap enough to call on every request

    def create(self, key: str, data: bytes) -> bool:
        """Write durably, unless the key exists. Of racing writers exactly one gets True.

        Writers are told apart by their data: one who repeats the winner's may get True too.
        """

    def put(self, key: str, data: bytes) -> None:
        """Write or overwrite, for what need not survive a power cut."""

    def get(self, key: str) -> bytes | None:
        """The file's contents; None if there is no such key."""

    def exists(self, key: str) -> bool:
        """Whether there is such a key."""

    def children(self, folder: str) -> list[str]:
        """The sorted names of the files and folders in a folder."""

    def delete(self, key: str) -> None:
        """Remove the key, if it exists."""


class LocalStore(Store):
    """The files under one folder, whose disk must support hard links."""

    is_local = True

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).absolute()
        self._prefix = f"{self.root}/"

    @override
    def create(self, key: str, data: bytes) -> bool:
        path = self.root / key
        with self._staged(path, data, durable=True) as staged:
            try:
                path.hardlink_to(staged)  # unlike a rename, this fails if the name is taken
            except FileExistsError:
                return False
            for folder in path.parents[: key.count("/") + 1]:
                _sync(folder)
            with suppress(PermissionError):  # a folder that cannot be read did not just get ours
                _sync(self.root.parent)
        return True

    @override
    def put(self, key: str, data: bytes) -> None:
        with self._staged(self.root / key, data, durable=False) as staged:
            staged.replace(self.root / key)

    @override
    def get(self, key: str) -> bytes | None:
        with (
            self._as_problems(),
            suppress(FileNotFoundError, NotADirectoryError),
            io.FileIO(self._prefix + key) as file,  # pathlib would slow the reading of a long log
        ):
            return file.readall()
        return None

    @override
    def exists(self, key: str) -> bool:
        return os.access(self._prefix + key, os.F_OK)

    @override
    def children(self, folder: str) -> list[str]:
        with self._as_problems(), suppress(FileNotFoundError, NotADirectoryError):
            return sorted(path.name for path in (self.root / folder).iterdir())
        return []

    @override
    def delete(self, key: str) -> None:
        with self._as_problems():
            (self.root / key).unlink(missing_ok=True)

    @contextmanager
    def _staged(self, destination: Path, data: bytes, durable: bool) -> Iterator[Path]:
        staged = self.root / ".staging" / uuid.uuid4().hex
        with self._as_problems():
            for folder in (staged.parent, destination.parent):
                folder.mkdir(parents=True, exist_ok=True)
            try:
                staged.write_bytes(data)
                if durable:
                    _sync(staged)
                    _sweep(staged.parent)
                yield staged
            finally:
                staged.unlink(missing_ok=True)

    @contextmanager
    def _as_problems(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise Problem("storage_full", "The registry's disk is full.") from error
            if error.errno in (errno.EROFS, errno.EACCES):
                raise Problem(
                    "read_only", f"The registry's folder cannot be changed: {error.strerror}."
                ) from error
            raise Problem(
                "registry_unavailable", f"The registry cannot be used: {error.strerror}."
            ) from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sweep(staging: Path) -> None:
    """Remove what writers that were killed left behind."""
    for path in staging.iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - 3600:
                path.unlink()
