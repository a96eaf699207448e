"""Training's progress bar."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_GRACE = 2  # seconds


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Shown on a terminal only, and gone at the end.

    Load polars first: it sets a handler under which Ctrl-C does not wake a waiting thread.
    """
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )

    def leave() -> None:
        bar.stop()
        os._exit(130)

    def interrupt(*_: object) -> NoReturn:
        # A fit on another thread cannot be stopped, and Python would wait for it.
        timer = threading.Timer(_GRACE, leave)
        timer.daemon = True
        timer.start()
        raise KeyboardInterrupt

    task, earlier = bar.add_task("reading", total=None), signal.signal(signal.SIGINT, interrupt)
    with bar:
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )
    signal.signal(signal.SIGINT, earlier)
