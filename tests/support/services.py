"""A real MinIO and a real Dask cluster, on loopback."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.server import eventually, free_port

HOST = "127.0.0.1"
_numbers = itertools.count()


class Processes(contextlib.AbstractContextManager):
    def __init__(self, folder):
        self.folder, self._started = Path(folder), []

    def spawn(self, *command, **variables):
        with (self.folder / f"process-{next(_numbers)}.log").open("wb") as log:
            environment = os.environ | {"TMPDIR": str(self.folder)} | variables
            process = subprocess.Popen(map(str, command), env=environment, stdout=log, stderr=log)
        self._started.append(process)
        return process

    def __exit__(self, *details):
        for process in self._started:
            kill(process)


def kill(process):
    process.kill()
    process.wait()


def require_minio():
    if not shutil.which("minio"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("minio is not on PATH")


class Minio(Processes):
    def __init__(self, folder):
        super().__init__(folder)
        self.address = f"{HOST}:{free_port()}"
        self.variables = {
            "AWS_ACCESS_KEY_ID": "dummy-key",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_METADATA_ENDPOINT": f"http://{self.address}",
        }
        (self.folder / "minio" / "bucket").mkdir(parents=True)

    def start(self):
        self.process = self.spawn(
            *("minio", "server", self.folder / "minio", "--certs-dir", self.folder / "certs"),
            *("--address", self.address, "--console-address", f"{HOST}:{free_port()}"),
            MINIO_ROOT_USER=self.variables["AWS_ACCESS_KEY_ID"],
            MINIO_ROOT_PASSWORD=self.variables["AWS_SECRET_ACCESS_KEY"],
            MINIO_UPDATE="off",
            MINIO_BROWSER="off",
            MINIO_PROMETHEUS_AUTH_TYPE="public",
        )
        eventually(self._is_ready)

    def _is_ready(self):
        assert self.process.poll() is None, f"MinIO ended; its log is in {self.folder}"
        with contextlib.suppress(httpx.TransportError):
            return self.get("/minio/health/cluster").is_success

    def get(self, path):
        return httpx.get(f"http://{self.address}{path}", trust_env=False)

    def new_registry(self):
        return f"s3://bucket/some/prefix-{next(_numbers)}"


@contextlib.contextmanager
def running_minio(folder):
    """With this process's AWS_ variables, and so its children's, pointing at it alone."""
    with Minio(folder) as minio, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in minio.variables.items():
            patch.setenv(name, value)
        minio.start()
        yield minio


class Dask(Processes):
    """A scheduler, with no workers until they are added."""

    def __init__(self, folder):
        super().__init__(folder)
        self._port, self.workers = free_port(), []
        self.address = f"tcp://{HOST}:{self._port}"
        self.scheduler = self._dask("scheduler", "--port", self._port)

    def __enter__(self):
        eventually(self._listens)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self._port)) == 0

    def add_worker(self):
        self.workers.append(self._dask("worker", self.address, "--nthreads", 1, "--no-nanny"))

    def _dask(self, *arguments):
        return self.spawn(
            *(Path(sys.executable).with_name("dask"), *arguments, "--host", HOST),
            *("--no-dashboard", "--dashboard-address", f"{HOST}:0"),
            **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
        )
