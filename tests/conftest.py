import os

import pytest
from hypothesis import HealthCheck, settings

from tests.server import Server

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
