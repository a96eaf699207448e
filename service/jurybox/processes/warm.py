"""A spawned process, kept warm, that runs the functions that it is handed."""

import asyncio
import errno
import multiprocessing
import os
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, cast

import psutil

from jurybox.errors import Problem

_SPAWN = multiprocessing.get_context("spawn")  # polars and obstore hang after a fork
_MOST_KEPT = (
    1 << 29
)  # bytes; a process that holds more after its work is replaced, to give them back
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_parent: Connection | None = None


class Crash(RuntimeError):
    """An unexpected error in such a process: its type and trace, which are safe to log."""


def send_progress(*progress: Any) -> None:
    """From inside such a process, call the caller's `on_progress` with these arguments."""
    if _parent is not None:
        _parent.send(("progress", progress))


class WarmProcess:
    """Runs one call at a time. It starts on first use, or on `warm`, and again after it dies."""

    def __init__(self, max_memory: int, preload: Callable[[], None] | None = None) -> None:
        self._max_memory, self._preload = max_memory, preload
        self._running: tuple[BaseProcess, Connection] | None = None

    def warm(self) -> None:
        """Start the process now, so that the first call need not wait."""
        with suppress(Problem):  # the next call tries again, and has someone to tell
            self._start()

    def _start(self) -> tuple[BaseProcess, Connection]:
        if self._running is None or not self._running[0].is_alive():
            self.stop()
            try:
                ours, theirs = _SPAWN.Pipe()
                process = _SPAWN.Process(target=_serve, args=(theirs, self._preload), daemon=True)
                process.start()
            except OSError as error:
                detail = f"No process could be started for the work: {error.strerror}."
                raise Problem("process_lost", detail) from None
            theirs.close()
            self._running = process, ours
        return self._running

    def stop(self) -> None:
        """Kill the process, if there is one."""
        if running := self._running:
            self._running = None
            running[0].kill()
            running[0].join()
            running[1].close()

    def call[*Arguments, Result](
        self,
        function: Callable[[*Arguments], Result],
        *arguments: *Arguments,
        on_progress: Callable[..., None] = lambda *progress: None,
        check: Callable[[], None] = lambda: None,
    ) -> Result:
        """Run the function there. `check` is called ten times a second, and raises to stop it."""
        process, pipe = self._start()
        try:
            pipe.send((function, arguments))
            while True:
                check()
                kind, value = pipe.recv() if pipe.poll(0.1) else ("wait", ())
                held = psutil.Process(process.pid).memory_info().rss
                if kind in ("result", "error"):
                    break
                if held > self._max_memory:
                    raise _out_of_memory(self._max_memory)
                if kind == "progress":
                    on_progress(*value)
        except EOFError, OSError, psutil.Error:
            process.join(1)
            self.stop()
            raise _lost(process.exitcode) from None
        except BaseException:
            self.stop()
            raise
        if held > min(_MOST_KEPT, self._max_memory * 0.8):
            self.stop()
        if isinstance(value, MemoryError):
            raise _out_of_memory(self._max_memory)
        if isinstance(value, Exception):
            raise value
        return cast(Result, value)


def _out_of_memory(limit: int) -> Problem:
    return Problem(
        "out_of_memory",
        f"The request ran out of memory; it may use {limit / 2**20:,.0f} MiB (JURYBOX_MAX_MEMORY).",
    )


def scratch_full() -> Problem:
    """The error for a full temporary folder."""
    return Problem(
        "storage_full", "The disk that holds large uploads and replies (TMPDIR) is full."
    )


def _lost(status: int | None) -> Problem:
    if status == -6:  # how the file readers, written in Rust, end when an allocation fails
        return Problem("out_of_memory", "The request asked for more memory than there is.")
    cause = "was killed, perhaps for lack of memory" if status == -9 else f"ended with {status}"
    return Problem("process_lost", f"The process that was doing the work {cause}.")


def _serve(parent: Connection, preload: Callable[[], None] | None) -> None:
    global _parent
    _parent = parent
    os.setpgrp()  # Ctrl-C is for the server, which lets work in flight finish
    os.nice(10)  # predictions come first
    with suppress(OSError):  # if memory runs out between two checks, Linux kills this first
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_die_with_parent, daemon=True).start()
    if preload:
        preload()
    with suppress(EOFError, ConnectionError):
        while True:
            parent.send(_attempt(*parent.recv()))


def _attempt(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[str, Any]:
    try:
        return "result", function(*arguments)
    except Problem as problem:
        return "error", problem
    except MemoryError:
        return "error", MemoryError()
    except BaseException as error:  # a panic in polars is no Exception
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            return "error", scratch_full()
        # The message is left out because it may quote the user's rows.
        trace = "".join(traceback.format_tb(error.__traceback__))
        return "error", Crash(f"{type(error).__name__} in {function.__qualname__}:\n{trace}")


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class ProcessPool:
    """Warm processes for an event loop's heavy calls, which wait their turn."""

    def __init__(self, size: int, max_memory: int) -> None:
        self._threads = ThreadPoolExecutor(size)
        self._idle = [WarmProcess(max_memory) for _ in range(size)]

    async def call[*Arguments, Result](
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Run the function in the first process that is free."""

        def run() -> Result:
            process = self._idle.pop()  # the last one used, so that few are ever started
            try:
                return process.call(function, *arguments)
            finally:
                self._idle.append(process)

        return await asyncio.wrap_future(self._threads.submit(run))

    def close(self) -> None:
        """Drop the calls that wait, finish those that run, and stop the processes."""
        self._threads.shutdown(cancel_futures=True)
        for process in self._idle:
            process.stop()
