"""The memory of the processes that are at work, over all of a server's workers.

Each call in progress leaves an empty file in the scratch folder, named for when it began and for
its process. A call gives way only to older ones, so the oldest can always finish.
"""

import time
from contextlib import suppress
from pathlib import Path

import psutil

from jurybox.errors import Problem
from jurybox.scratch import Scratch


def memory_of(pid: int) -> int:
    """The bytes that a process has in memory."""
    return int(psutil.Process(pid).memory_info().rss)


class MemoryShare:
    """One call's place among the others. Outside a server there are none."""

    def __init__(self) -> None:
        self._scratch, self._began = Scratch.of_this_server(), f"{time.time_ns():020d}"
        self._mark: Path | None = None

    def enter(self, pid: int) -> None:
        """Show that this process is doing the work. Call it often, as TMPDIR may be cleaned."""
        with suppress(OSError, Problem):
            if self._scratch:
                self._mark = self._scratch.folder("running") / f"{self._began}-{pid}"
                self._mark.touch()

    def leave(self) -> None:
        """Show that it has stopped."""
        if self._mark:
            self._mark.unlink(missing_ok=True)

    def held_by_older(self) -> int:
        """The bytes that calls which began earlier hold now."""
        total = 0
        with suppress(OSError):
            for mark in self._mark.parent.iterdir() if self._mark else ():
                began, _, pid = mark.name.partition("-")
                try:
                    total += memory_of(int(pid)) if began < self._began else 0
                except psutil.Error:  # Its worker was killed.
                    mark.unlink(missing_ok=True)
        return total
