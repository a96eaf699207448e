import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.running import each_worker
from tests.support.server import Server
from tests.support.services import require_minio, running_minio

for library in ("OMP", "OPENBLAS", "MKL"):  # as the command does
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings. Tests keep apart by the names of their models."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    """A server with two workers, each with room for one waiting job."""
    with Server(tmp_path_factory.mktemp("pair"), workers=2, max_queue=1) as running:
        yield running


@pytest.fixture
def workers(pair):
    with each_worker(pair) as clients:
        yield clients
    for job in pair.get("/jobs").json()["jobs"]:  # so that a test that fails leaves none running
        if job["state"] in ("queued", "running"):
            pair.delete(f"/jobs/{job['id']}")


@pytest.fixture(scope="session")
def strict(tmp_path_factory):
    """A server with both keys, and low limits."""
    with Server(
        tmp_path_factory.mktemp("strict"),
        api_key="full-key",
        predict_key="predict-key\n",
        max_body="3MB",
        max_unpacked="6MB",
        max_memory="500MiB",
        max_rows=6000,
        max_columns=40,
        max_classes=60,
        max_members=8,
        max_trees=300,
        max_fits=40,
        max_voters=50,
    ) as running:
        yield running


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    require_minio()
    with running_minio(tmp_path_factory.mktemp("minio")) as running:
        yield running
