"""One limit on memory for all of a server's processes."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from jurybox import scratch
from jurybox.errors import Problem
from jurybox.processes.warm import WarmProcess
from jurybox.settings import Settings
from tests.support.server import eventually


def hold_memory(folder, name):
    held = b"x" * (300 << 20)
    (folder / f"{name}-{os.getpid()}").touch()
    while not (folder / "enough").exists():
        time.sleep(0.01)
    return len(held)


def test_a_younger_call_gives_way_and_runs_once_there_is_room(tmp_path, monkeypatch):
    monkeypatch.setenv(scratch.VARIABLE, str(tmp_path / "scratch"))
    processes = [WarmProcess(Settings(max_memory="600MiB")) for _ in range(3)]
    older, patient, impatient = processes
    with ThreadPoolExecutor() as pool:
        try:
            first = pool.submit(older.call, hold_memory, tmp_path, "older")
            eventually(lambda: list(tmp_path.glob("older-*")))
            second = pool.submit(patient.call, hold_memory, tmp_path, "patient")
            eventually(lambda: len(list(tmp_path.glob("scratch/running/*"))) == 2)
            eventually(lambda: len(list(tmp_path.glob("scratch/running/*"))) == 1)
            with pytest.raises(Problem, match="JURYBOX_MAX_MEMORY") as refused:
                impatient.call(hold_memory, tmp_path, "impatient", wait_for_memory=0)
        finally:
            (tmp_path / "enough").touch()
        assert refused.value.code == "overloaded"
        assert first.result() == second.result() == 300 << 20
    for process in processes:
        process.stop()
