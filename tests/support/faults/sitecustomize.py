"""Faults for a server that has this folder on its PYTHONPATH. FAULTS names a folder of switches."""

import builtins
import io
import json
import os
import signal
import sys
import threading
from pathlib import Path

FOLDER = Path(os.environ["FAULTS"])
QUOTA = "/sys/fs/cgroup/cpu.max"


def die_before_logging(event, arguments):
    if event == "os.link" and "/log/" in str(arguments[1]) and (FOLDER / "die").exists():
        os.kill(os.getpid(), signal.SIGKILL)


def tell_of_threads(*_):
    from threadpoolctl import threadpool_info

    native = [pool["num_threads"] for pool in threadpool_info()]
    (FOLDER / "draft").write_text(json.dumps([threading.active_count(), native]))
    (FOLDER / "draft").rename(FOLDER / "threads")


def pretend_to_have_one_of_many_cores():
    real_open, exists = builtins.open, os.path.exists
    os.cpu_count = lambda: 64
    os.sched_getaffinity = lambda pid: set(range(64))
    os.path.exists = lambda path: path == QUOTA or exists(path)
    builtins.open = lambda path, *more, **options: (
        io.StringIO("100000 100000") if path == QUOTA else real_open(path, *more, **options)
    )


sys.addaudithook(die_before_logging)
signal.signal(signal.SIGUSR1, tell_of_threads)
pretend_to_have_one_of_many_cores()
