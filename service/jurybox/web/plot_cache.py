"""Plots that have been drawn, in a folder that a server's workers share."""

import asyncio
import fcntl
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from jurybox.processes.warm import ProcessPool

MOST_FILES, MOST_BYTES = 2000, 128 << 20


class PlotCache:
    """Draws in a process of its own, so that no prediction waits and no worker loads matplotlib."""

    def __init__(self, folder: Path, max_memory: int) -> None:
        self._folder, self._pool = folder, ProcessPool(1, max_memory)

    async def picture[*Arguments](
        self, key: str, draw: Callable[[*Arguments], bytes], *arguments: *Arguments
    ) -> bytes:
        """What the function draws. `key` must tell it from every other picture."""
        path = self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.svg"
        if kept := await asyncio.to_thread(_kept, path):
            return kept
        return await self._pool.call(draw_once, path, partial(draw, *arguments))

    def close(self) -> None:
        """Stop the drawing process."""
        self._pool.close()


def draw_once(path: Path, draw: Callable[[], bytes]) -> bytes:
    """One drawing at a time in the whole server: whoever waited for this one finds it done."""
    path.parent.mkdir(exist_ok=True)
    with (path.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if kept := _kept(path):
            return kept
        svg = draw()
        with suppress(OSError):  # a full disk costs only the saving
            draft = path.with_name("draft")
            draft.write_bytes(svg)
            draft.replace(path)
            _prune(path.parent)
        return svg


def _kept(path: Path) -> bytes | None:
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
