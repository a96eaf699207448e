import pytest

from tests.support.server import Server
from tests.web.samples import KEY, PREDICT_KEY


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    """A server with both keys, as in a container. Its client sends the full one."""
    with Server(tmp_path_factory.mktemp("keyed"), api_key=KEY, predict_key=PREDICT_KEY) as running:
        yield running
