"""What only the store on S3 has to get right."""

import signal
import socket
import struct
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from obstore.exceptions import AlreadyExistsError
from obstore.store import S3Store as Client

from jurybox.errors import Problem
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from tests.support.versions import publish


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
    monkeypatch.delitem(sys.modules, "jurybox.registry.s3", raising=False)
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


@pytest.mark.parametrize("landed", [True, False])
@pytest.mark.parametrize("reset", [True, False])
def test_a_write_outlives_a_cut_connection(minio, monkeypatch, landed, reset):
    """MinIO closes a connection after refusing a write, perhaps under the next one."""
    kept, cuts = [], []

    class Store(BaseHTTPRequestHandler):
        def do_PUT(self):
            data, is_free = self.rfile.read(int(self.headers["content-length"])), not kept
            if is_free and (cuts or landed):
                kept.append(data)
            if cuts:
                return self.answer(200 if is_free else 412, b"")
            cuts.append(self.path)
            self.request.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0)
            )
            self.request.close()

        def do_GET(self):
            self.answer(200 if kept else 404, b"".join(kept))

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.send_header("etag", '"1"')
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Store) as flaky:
        threading.Thread(target=flaky.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{flaky.server_port}")
        created = opened("s3://bucket").store.create("key", b"data")
        flaky.shutdown()
    assert (created, kept, cuts) == (True, [b"data"], ["/bucket/key"])


def test_a_store_that_hangs_is_unavailable(minio):
    store = opened(minio.new_registry()).store
    minio.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(Problem) as caught:
            store.create("key", b"data")
    finally:
        minio.process.send_signal(signal.SIGCONT)
    assert caught.value.code == "registry_unavailable"
