"""A server whose registry is on a real file system of a few megabytes."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from tests.support.running import X, Y, linux_only, served, train
from tests.support.server import JURYBOX, Server, problem

pytestmark = linux_only
PRIVATE_MOUNTS = ("unshare", "--map-root-user", "--mount")


def fill(path):
    """Take every free block, as another program on the same disk may at any time."""
    with contextlib.suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(512))


def test_a_full_disk_allows_rollbacks_and_the_deletions_that_free_it(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = f"mount -t tmpfs -o size=3m none {disk}"
    if subprocess.run([*PRIVATE_MOUNTS, "sh", "-c", mount]).returncode:
        pytest.skip("this machine does not let a process mount a file system of its own")
    command = (*PRIVATE_MOUNTS, "sh", "-c", f'{mount} && exec "$0" "$@"', JURYBOX)
    with Server(tmp_path, command=command, registry=disk) as server:
        filler = Path(f"/proc/{server.process.pid}/root{disk}/filler")
        train(server, "m"), train(server, "m", Y[::-1])
        server.train(X * 10_000, y=Y * 10_000, model="large", estimator="knn", cv=0)
        for version, label in [(1, "low"), (2, "high")] * 10:
            fill(filler)
            assert server.put(f"/models/m/aliases/production?version={version}").is_success
            assert served(server, "m") == (version, label)
        fill(filler)
        problem(server.try_train(X, y=Y, model="m"), 507, "storage_full")
        assert server.delete("/models/m/aliases/production").is_success
        fill(filler)
        assert server.delete("/models/large").is_success
        assert train(server, "m") == 3
