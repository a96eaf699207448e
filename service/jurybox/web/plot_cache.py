"""Plots that have been drawn, in a folder that a server's workers share."""

import fcntl
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from jurybox.scratch import Scratch

MOST_FILES, MOST_BYTES = 2000, 128 << 20


def path_of(scratch: Scratch, key: str) -> Path:
    """Where a plot is kept. `key` must tell it from every other picture."""
    return scratch.root / "plots" / f"{hashlib.sha256(key.encode()).hexdigest()}.svg"


def draw_once(path: Path, draw: Callable[[], bytes]) -> bytes:
    """One drawing at a time in the whole server: whoever waited for this one finds it done."""
    Scratch(path.parent.parent).folder(path.parent.name)
    with (path.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if svg := kept(path):
            return svg
        svg = draw()
        with suppress(OSError):  # a full disk costs only the saving
            draft = path.with_name("draft")
            draft.write_bytes(svg)
            draft.replace(path)
            _prune(path.parent)
        return svg


def kept(path: Path) -> bytes | None:
    """The plot, if it has been drawn."""
    with suppress(FileNotFoundError):
        os.utime(path)
        return path.read_bytes()
    return None


def _prune(folder: Path) -> None:
    """Drop the least recently seen."""
    files, size = {path: path.stat() for path in folder.glob("*.svg")}, 0
    for count, path in enumerate(sorted(files, key=lambda path: -files[path].st_mtime_ns), 1):
        size += files[path].st_size
        if count > MOST_FILES or size > MOST_BYTES:
            path.unlink()
