"""Stores that are not quite like AWS's, or like an ordinary disk."""

import errno
import os
import subprocess
import time

import pytest

from jurybox.errors import Problem
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from tests.support.proxy import CUT, proxy_to, s3_error
from tests.support.server import JURYBOX, clean_environment, eventually
from tests.support.versions import publish


@pytest.fixture
def proxy(minio, monkeypatch):
    with proxy_to(minio) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


@pytest.fixture
def registry(minio, proxy):
    return Registry.open(Settings(registry=minio.new_registry()))


def ignoring_conditions(request):
    answer = request.forward()
    return (200, {"ETag": '"1"'}, b"") if answer[0] == 412 else answer


def refusing_conditions(request):
    is_conditional = "if-none-match" in request.headers
    return s3_error(501, "NotImplemented") if is_conditional else request.forward()


def listing_late(request):
    return (200, {}, b"<ListBucketResult/>") if "list-type" in request.path else request.forward()


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        (ignoring_conditions, "ignores If-None-Match"),
        (refusing_conditions, "does not support If-None-Match"),
        (listing_late, "does not list a file"),
    ],
)
def test_a_server_does_not_start_on_a_store_that_would_lose_writes(minio, proxy, behaviour, cause):
    proxy.behaviour = behaviour
    environment = clean_environment(registry=minio.new_registry(), port=0)
    done = subprocess.run([JURYBOX, "serve"], env=environment, capture_output=True, timeout=120)
    assert (done.returncode, cause in done.stderr.decode()) == (1, True), done.stderr


@pytest.mark.parametrize("number", [errno.EPERM, errno.ENOTSUP])
def test_a_disk_without_hard_links_is_refused(tmp_path, monkeypatch, number):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(Problem, match="does not support hard links"):
        Registry.open(Settings(registry=str(tmp_path))).require_fit_for_writing()


def test_a_fit_store_passes_and_so_does_one_that_can_only_be_read(registry, proxy):
    registry.require_fit_for_writing()
    assert not registry.store.files(".probes")
    denied = s3_error(403, "AccessDenied")
    proxy.behaviour = lambda request: request.forward() if request.command == "GET" else denied
    registry.require_fit_for_writing()


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (s3_error(301, "PermanentRedirect"), "the bucket's region"),
        (s3_error(400, "AuthorizationHeaderMalformed", "<Region>eu-west-1</Region>"), "eu-west-1"),
    ],
)
def test_a_wrong_region_is_named(registry, proxy, answer, advice):
    proxy.behaviour = lambda request: answer
    with pytest.raises(Problem, match=f"Set AWS_REGION to {advice}"):
        registry.names()


def test_deleting_needs_no_bulk_delete(registry, proxy):
    refusal = s3_error(400, "InvalidArgument")
    proxy.behaviour = lambda request: refusal if request.command == "POST" else request.forward()
    publish(registry)
    registry.delete("m", None)
    assert registry.store.children("m") == ["log", "log-copy"]


def test_a_store_that_takes_one_write_a_second_to_a_key_works(registry, proxy):
    written, refused = {}, []

    def throttled(request):
        if request.command == "PUT":
            if time.monotonic() < written.get(request.path, 0) + 1:
                refused.append(request.path)
                return s3_error(429, "TooManyRequests")
            written[request.path] = time.monotonic()
        return request.forward()

    proxy.behaviour = throttled
    registry.store.put("key", b"first"), registry.store.put("key", b"second")
    assert refused
    assert registry.store.get("key") == b"second"


def test_calls_do_not_wait_for_a_store_that_is_known_to_be_down(registry, proxy):
    asked = []
    proxy.behaviour = lambda request: asked.append(request.path) or CUT
    with pytest.raises(Problem, match="does not answer"):
        registry.store.get("first")
    with pytest.raises(Problem, match="does not answer"):
        registry.store.get("second")
    assert not any("second" in path for path in asked)

    def works():
        try:
            return registry.store.get("third") is None
        except Problem:
            return False

    proxy.behaviour = lambda request: request.forward()
    eventually(works)
