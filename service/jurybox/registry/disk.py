"""The store on a local disk."""

import errno
import io
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, override

from jurybox.errors import Problem
from jurybox.registry.store import Listed, Store, unfit
from jurybox.scratch import DISK_FULL

type Stamp = tuple[int, int, int]
# Spare files keep room on the disk. A vital write that finds none overwrites one of them.
_SPARES, _SPARE_SIZE = 64, 1 << 14
_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV)


def stamp_of(path: str) -> Stamp | None:
    """What changes when a file is replaced, or when a folder gains or loses a name."""
    try:
        found = os.stat(path)  # noqa: PTH116, as every prediction pays for this
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns


class _File(NamedTuple):
    """Its status is read when it is first asked for, as that of most files never is."""

    entry: os.DirEntry[str]

    @property
    def tag(self) -> str:
        try:
            status = self.entry.stat()
        except OSError:  # Reading the file will tell what is wrong.
            return ""
        return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"

    @property
    def modified(self) -> float:
        with _as_problems(), suppress(FileNotFoundError):
            return self.entry.stat().st_mtime
        return time.time()


class LocalStore(Store):
    """The files under one folder, whose disk must support hard links."""

    is_local = True

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).absolute()
        self._prefix = f"{self.root}/"

    @override
    def create(self, key: str, data: bytes, vital: bool = False) -> bool:
        is_created = self._write(key, data, _link, durable=True, vital=vital)
        with suppress(OSError):
            self._remove_stale_drafts()
            self._renew_spares()
        return is_created

    @override
    def put(self, key: str, data: bytes, vital: bool = False) -> None:
        self._write(key, data, _replace, durable=vital, vital=vital)

    @override
    def get(self, key: str) -> bytes | None:
        with (
            _as_problems(),
            suppress(FileNotFoundError, NotADirectoryError),
            io.FileIO(self._prefix + key) as file,  # pathlib would slow the reading of a long log
        ):
            return file.readall()
        return None

    @override
    def exists(self, key: str) -> bool:
        return os.access(self._prefix + key, os.F_OK)

    def stamp(self, key: str) -> Stamp | None:
        """As `stamp_of`."""
        return stamp_of(self._prefix + key)

    @override
    def children(self, folder: str) -> list[str]:
        with _as_problems(), suppress(FileNotFoundError, NotADirectoryError):
            return sorted(path.name for path in (self.root / folder).iterdir())
        return []

    @override
    def files(self, folder: str) -> dict[str, Listed]:
        found: dict[str, Listed] = {}
        with (
            _as_problems(),
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(self._prefix + folder) as entries,
        ):
            for entry in entries:
                if not entry.name.endswith(".json") and entry.is_dir():
                    found |= self.files(f"{folder}/{entry.name}")
                else:
                    found[f"{folder}/{entry.name}"] = _File(entry)
        return found

    @override
    def delete(self, key: str) -> None:
        with _as_problems():
            (self.root / key).unlink(missing_ok=True)

    def _write(
        self, key: str, data: bytes, place: Callable[[Path, Path], bool], durable: bool, vital: bool
    ) -> bool:
        """Write a draft, and give it its name only when it is whole."""
        path, draft = self.root / key, self.root / ".staging" / uuid.uuid4().hex
        with _as_problems():
            while True:
                try:
                    for folder in (draft.parent, path.parent):
                        folder.mkdir(parents=True, exist_ok=True)
                    _overwrite(draft, data, durable)
                    is_placed = place(draft, path)
                    break
                except OSError as error:
                    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
                    if not (is_full and vital and self._take_spare(draft)):
                        draft.unlink(missing_ok=True)
                        raise
            draft.unlink(missing_ok=True)
            if is_placed and durable:
                for folder in path.parents[: key.count("/") + 1]:
                    _sync(folder)
                with suppress(PermissionError):  # A folder that cannot be read did not get ours.
                    _sync(self.root.parent)
        return is_placed

    def _take_spare(self, draft: Path) -> bool:
        """Make a spare file the draft. Its blocks are ours already, so nobody else gets them."""
        draft.unlink(missing_ok=True)
        for name in self.children(".spare"):
            with suppress(FileNotFoundError):  # Another writer took it.
                (self.root / ".spare" / name).rename(draft)
                return True
        return False

    def _renew_spares(self) -> None:
        folder = self.root / ".spare"
        folder.mkdir(exist_ok=True)
        for name in sorted(set(map(str, range(_SPARES))).difference(self.children(".spare"))):
            try:
                # A disk that compresses would keep no room for zeros.
                (folder / name).write_bytes(os.urandom(_SPARE_SIZE))
            except OSError:
                (folder / name).unlink(missing_ok=True)
                raise

    def _remove_stale_drafts(self) -> None:
        """Writers that were killed leave theirs behind."""
        for path in (self.root / ".staging").iterdir():
            with suppress(FileNotFoundError):
                status = path.stat()  # A spare that was just taken has only a new ctime.
                if max(status.st_mtime, status.st_ctime) < time.time() - 3600:
                    path.unlink()


def _overwrite(path: Path, data: bytes, durable: bool) -> None:
    """The file is cut to length last, so that a spare's blocks are used and not given up."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.write(data)
        file.truncate()
        if durable:
            os.fsync(file.fileno())


def _link(draft: Path, path: Path) -> bool:
    try:
        path.hardlink_to(draft)  # Unlike a rename, this fails if the name is taken.
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno in _NO_LINKS:
            raise unfit("its disk does not support hard links") from error
        raise
    return True


def _replace(draft: Path, path: Path) -> bool:
    draft.replace(path)
    return True


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL:
            raise Problem("storage_full", "The registry's disk is full.") from error
        if error.errno in (errno.EROFS, errno.EACCES):
            raise Problem(
                "read_only", f"The registry's folder cannot be changed: {error.strerror}."
            ) from error
        raise Problem(
            "registry_unavailable", f"The registry cannot be used: {error.strerror}."
        ) from error
