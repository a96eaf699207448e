import pytest

from tests.scaling.services import require_minio, running_minio


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    require_minio()
    with running_minio(tmp_path_factory.mktemp("minio")) as running:
        yield running
