"""A spawned process, kept warm, that runs the functions that it is handed."""

import multiprocessing
import os
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from math import inf
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, cast

import psutil

from jurybox.errors import Problem
from jurybox.processes.memory import MemoryShare, memory_of
from jurybox.scratch import scratch_problem
from jurybox.settings import Settings

_SPAWN = multiprocessing.get_context("spawn")  # polars and obstore hang after a fork
# A process that holds more bytes than this after its work is replaced, to give them back.
_MOST_KEPT = 1 << 29
_parent: Connection | None = None


class Crash(RuntimeError):
    """An unexpected error in such a process: its type and trace, which are safe to log."""


class _Crowded(Exception):
    """Older calls need the memory that this one holds."""


def send_progress(*progress: Any) -> None:
    """From inside such a process, call the caller's `on_progress` with these arguments."""
    if _parent is not None:
        _parent.send(("progress", progress))


class WarmProcess:
    """Runs one call at a time. It starts on first use, or on `warm`, and again after it dies."""

    def __init__(self, settings: Settings, preload: Callable[[], None] | None = None) -> None:
        self._max_memory, self._max_seconds = settings.max_memory, settings.max_job_seconds
        self._preload = preload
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
        wait_for_memory: float = inf,
    ) -> Result:
        """Run the function there. `check` is called ten times a second, and raises to stop it.

        If older calls need the memory, this one is stopped, and runs again once they have ended.
        """
        share, deadline = MemoryShare(), time.monotonic() + self._max_seconds

        def check_all() -> None:
            check()
            if time.monotonic() > deadline:
                raise Problem(
                    "limit_exceeded",
                    f"The work was stopped at the limit of {self._max_seconds:,} seconds "
                    "(JURYBOX_MAX_JOB_SECONDS).",
                )

        while True:
            with suppress(_Crowded):
                return cast(Result, self._run((function, arguments), on_progress, check_all, share))
            patience = time.monotonic() + wait_for_memory
            while share.held_by_older():
                check_all()
                if time.monotonic() > patience:
                    raise Problem(
                        "overloaded",
                        "Other requests are using the server's memory (JURYBOX_MAX_MEMORY). "
                        "Try again later.",
                    )
                time.sleep(0.1)

    def _run(
        self,
        call: object,
        on_progress: Callable[..., None],
        check: Callable[[], None],
        share: MemoryShare,
    ) -> object:
        process, pipe = self._start()
        pid = process.pid or 0
        try:
            pipe.send(call)
            while True:
                check()
                share.enter(pid)
                kind, value = pipe.recv() if pipe.poll(0.1) else ("wait", ())
                held = memory_of(pid)
                if kind in ("result", "error"):
                    break
                if held > self._max_memory:
                    raise _out_of_memory(self._max_memory)
                if held + share.held_by_older() > self._max_memory:
                    raise _Crowded
                if kind == "progress":
                    on_progress(*value)
        except EOFError, OSError, psutil.Error:
            process.join(1)
            self.stop()
            raise _lost(process.exitcode) from None
        except BaseException:
            self.stop()
            raise
        finally:
            share.leave()
        if held > min(_MOST_KEPT, self._max_memory * 0.8):
            self.stop()
        if isinstance(value, MemoryError):
            raise _out_of_memory(self._max_memory)
        if isinstance(value, Exception):
            raise value
        return value


def _out_of_memory(limit: int) -> Problem:
    return Problem(
        "out_of_memory",
        f"The request ran out of memory; it may use {limit / 2**20:,.0f} MiB (JURYBOX_MAX_MEMORY).",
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
        if known := scratch_problem(error):
            return "error", known
        # The message is left out because it may quote the user's rows.
        trace = "".join(traceback.format_tb(error.__traceback__))
        return "error", Crash(f"{type(error).__name__} in another process:\n{trace}")


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
