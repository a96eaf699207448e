"""What only the store on S3 has to get right."""

import signal
import sys

import pytest
from obstore.exceptions import AlreadyExistsError
from obstore.store import S3Store as Client

from service.errors import Problem
from service.registry.registry import Registry
from service.settings import Settings
from tests.scaling.models import publish


def opened(url):
    return Registry.open(Settings(registry=url))


@pytest.mark.parametrize("missing", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_without_keys_no_client_is_made(monkeypatch, missing):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.delenv(missing)
    monkeypatch.setattr("obstore.store.S3Store", None)
    with pytest.raises(Problem, match="JURYBOX_INSTANCE_CREDENTIALS"):
        opened("s3://bucket")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "service.registry.s3", raising=False)
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(Problem, match=r"jurybox\[s3\]"):
        opened("s3://bucket")


@pytest.mark.parametrize("url", ["gs://bucket", "s3://", "s3://bucket/a//b"])
def test_a_wrong_address_is_refused(minio, url):
    with pytest.raises(Problem, match="s3://bucket/prefix"):
        opened(url)


def test_a_missing_bucket_and_a_wrong_key_are_told_apart(minio, monkeypatch):
    with pytest.raises(Problem, match="NoSuchBucket"):
        opened("s3://absent").names()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy")
    with pytest.raises(Problem, match="SignatureDoesNotMatch"):
        opened(minio.new_registry()).names()


@pytest.mark.parametrize("landed", [True, False])
def test_a_conflict_that_was_no_rival_makes_one_version(minio, monkeypatch, landed):
    """S3 reports a conflict for a retried write that had landed, and for one that met a loser."""
    put, seen = Client.put, set()

    def conflicting(client, key, data, **options):
        if key in seen or landed:
            put(client, key, data, **options)
        if key not in seen:
            seen.add(key)
            raise AlreadyExistsError

    monkeypatch.setattr(Client, "put", conflicting)
    registry = opened(minio.new_registry())
    publish(registry)
    registry.move_alias("m", "production", 1)
    assert registry.history("m").length == 2
    assert len(registry.store.children(".changes")) == 2


def test_a_store_that_hangs_is_unavailable(minio):
    store = opened(minio.new_registry()).store
    minio.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(Problem) as caught:
            store.create("key", b"data")
    finally:
        minio.process.send_signal(signal.SIGCONT)
    assert caught.value.code == "registry_unavailable"
