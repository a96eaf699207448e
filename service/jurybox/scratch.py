"""The private folder in TMPDIR that a server's processes share.

Anything in it may be cleaned away at any time, so each use makes its folder again.
"""

import errno
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from jurybox.errors import Problem

VARIABLE = "JURYBOX_SCRATCH"  # This is no setting. A server tells its processes of the folder.
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FILE = re.compile("[0-9a-f]{32}")  # The first eight digits are the id of the process that owns it.
_CHECK_EVERY = 1 << 20  # bytes


def scratch_problem(error: BaseException) -> Problem | None:
    """What to tell the user, if the error comes of a full or a cleaned TMPDIR."""
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        detail = "The disk that holds large uploads and replies (TMPDIR) is full."
        return Problem("storage_full", detail)
    if isinstance(error, FileNotFoundError) and os.environ.get(VARIABLE, "\0") in str(error):
        detail = "The request's file was removed from TMPDIR while it was in use. Send it again."
        return Problem("process_lost", detail)
    return None


class Scratch:
    """The folder, and the large bodies and replies that pass through it."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def of_this_server(cls) -> Self | None:
        """None outside a server."""
        return cls(Path(root)) if (root := os.environ.get(VARIABLE)) else None

    def folder(self, name: str = "") -> Path:
        """A folder inside it that exists, or with no name the folder itself."""
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        # Once the folder has been removed, any user of the machine can take its name.
        found = self.root.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
            raise Problem(
                "not_ready", "Another user has replaced the server's folder in TMPDIR. Restart it."
            )
        if found.st_mode & 0o077:  # A write that raced with a cleaning has made it again.
            self.root.chmod(0o700)
        (self.root / name).mkdir(exist_ok=True)
        return self.root / name

    def new_path(self) -> Path:
        """A name for a body or a reply, which the caller must remove."""
        return self.folder() / f"{os.getpid():08x}{os.urandom(12).hex()}"

    def require_room(self, limit: int, own: int, written: int = 0) -> None:
        """Refuse a file of `own` bytes, some of them `written`, if all would pass the limit."""
        named = f"{limit:,} bytes (JURYBOX_MAX_UPLOAD_SPACE)"
        if own > limit:
            raise Problem(
                "body_too_large", f"The body, with its reply, is past the limit of {named}."
            )
        if self._used() - written + own > limit:
            raise Problem(
                "busy", f"Other large requests are using the {named} of disk. Try again shortly."
            )

    def _used(self) -> int:
        """The bytes of all bodies and replies. Those of a worker that has died are removed."""
        total = 0
        for path in self.folder().iterdir():
            with suppress(FileNotFoundError):
                if _FILE.fullmatch(path.name):
                    if not psutil.pid_exists(int(path.name[:8], 16)):
                        path.unlink()
                    total += path.stat().st_size
        return total


class ScratchFile:
    """A body or a reply that is being written, within the space that the whole server has."""

    def __init__(self, path: Path, limit: int, beside: int = 0) -> None:
        """`beside` is the size of another file that the same request has there."""
        self._scratch, self._limit = Scratch(path.parent), limit
        self._file = (self._scratch.folder() / path.name).open("wb")
        self._size = self._checked = beside

    def write(self, *parts: bytes) -> None:
        """Add to the file."""
        size = self._size + sum(map(len, parts))
        if size >= self._checked + _CHECK_EVERY:
            self._scratch.require_room(self._limit, size, written=self._size)
            self._checked = size
        self._file.writelines(parts)
        self._size = size

    def close(self) -> None:
        """Finish the file."""
        self._file.close()
