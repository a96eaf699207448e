"""Start a server on loopback, wait for it, and stop it with everything that it started."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

HOST = "127.0.0.1"
TIMEOUT = 300  # seconds


@dataclass(frozen=True)
class Server:
    url: str
    client: httpx.Client
    process: psutil.Process

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def settle(self) -> None:
        """Wait until the server and its children have been idle for half a second."""
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            before = self._cpu_seconds()
            time.sleep(0.5)
            if abs(self._cpu_seconds() - before) < 0.025:
                return
        raise TimeoutError(f"The server at {self.url} never fell idle.")

    def _cpu_seconds(self) -> float:
        total = 0.0
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                total += times.user + times.system
        return total


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def pinned(command: Sequence[object], core: int | None) -> list[str]:
    """The command, confined to one core if one is given."""
    prefix = [] if core is None else ["taskset", "--cpu-list", core]
    return [str(word) for word in (*prefix, *command)]


@contextmanager
def jurybox(*options: str, core: int | None = None, **settings: object) -> Iterator[Server]:
    """`jurybox serve` on an empty registry, from the moment that it is ready."""
    program = Path(sys.executable).with_name("jurybox")
    port = free_port()
    env = {name: value for name, value in os.environ.items() if not name.startswith("JURYBOX_")}
    env |= {f"JURYBOX_{name.upper()}": str(value) for name, value in settings.items()}
    with TemporaryDirectory() as registry:
        command = [program, "serve", "--port", port, "--registry", registry, *options]
        with running(pinned(command, core), port, ready="/ready", env=env) as server:
            yield server


@contextmanager
def running(
    command: Sequence[str], port: int, *, ready: str, env: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Run the command in a scratch directory, and yield once `ready` answers 200."""
    url = f"http://{HOST}:{port}"
    with (
        TemporaryDirectory() as scratch,
        Path(scratch, "server.log").open("w") as log,
        httpx.Client(base_url=url, timeout=TIMEOUT, trust_env=False) as client,
    ):
        process = subprocess.Popen(
            command, cwd=scratch, env=env, stdout=log, stderr=log, start_new_session=True
        )
        try:
            if not _becomes_ready(process, client, ready):
                output = Path(log.name).read_text()[-4000:]
                raise RuntimeError(f"`{' '.join(command)}` did not start:\n{output}")
            yield Server(url, client, psutil.Process(process.pid))
        finally:
            _stop(process)


def _becomes_ready(process: subprocess.Popen[bytes], client: httpx.Client, path: str) -> bool:
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get(path).status_code == 200:
                return True
        time.sleep(0.02)
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ask the server's process group to stop, and then insist."""
    for request in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, request)
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=10)
