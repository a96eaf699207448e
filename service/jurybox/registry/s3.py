"""The store on S3, or on anything that speaks its protocol and honours If-None-Match."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from math import inf
from typing import NamedTuple, override

import obstore.store
from obstore.exceptions import AlreadyExistsError, BaseError, GenericError

from jurybox.errors import Problem, quoted
from jurybox.registry.store import Listed, Store, unfit
from jurybox.settings import variable

_TIMEOUT = 3  # seconds of silence after which the store counts as down
_SLOWEST_UPLOAD = 1 << 19  # bytes a second
_DOWN_FOR = 10  # seconds after a silence, for which calls first ask whether the store is back
_SILENT = "S3 does not answer"
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


class _Object(NamedTuple):
    tag: str
    modified: float


class S3Store(Store):
    """The objects under one prefix of a bucket."""

    is_local = False

    def __init__(self, url: str, instance_credentials: bool = False) -> None:
        # Without keys obstore would ask the metadata address of whatever network it is on.
        if not instance_credentials and not all(map(os.environ.get, _KEYS)):
            raise Problem(
                "invalid_option",
                f"A registry on S3 needs {' and '.join(_KEYS)}. To use the role of this instance "
                f"or pod instead, set {variable('instance_credentials')}=true.",
            )
        self._url, self._silent_at, self._waiters = url, -inf, threading.Semaphore(3)
        self._asking, self._lock = threading.Thread(), threading.Lock()
        try:
            self._bucket = self._client(_TIMEOUT)
        except (BaseError, ValueError) as error:
            raise Problem(
                "invalid_option",
                f"The registry {quoted(url)} is not s3://bucket/prefix, or an AWS_ variable is "
                f"wrong: {str(error).splitlines()[0]}",
            ) from None

    @override
    def create(self, key: str, data: bytes, vital: bool = False) -> bool:
        with self._calling():
            for attempt in range(5):
                try:
                    self._client_for(data).put(key, data, mode="create")
                    return True
                except AlreadyExistsError:
                    pass
                except GenericError as error:
                    # obstore does not repeat a conditional write whose connection was cut.
                    if "kind: Interrupted" not in str(error) or attempt == 4:
                        raise
                # Either way this very write may have landed, or a rival's, which may yet fail,
                # may be under way.
                if (found := self.get(key)) is not None:
                    return found == data
                time.sleep(0.05 * 2**attempt)
        raise _unavailable("its writes keep conflicting")

    @override
    def put(self, key: str, data: bytes, vital: bool = False) -> None:
        with self._calling():
            self._client_for(data).put(key, data, use_multipart=False)

    @override
    def get(self, key: str) -> bytes | None:
        with self._calling(), suppress(FileNotFoundError):
            return bytes(self._bucket.get(key).bytes())
        return None

    @override
    def exists(self, key: str) -> bool:
        with self._calling(), suppress(FileNotFoundError):
            return bool(self._bucket.head(key))
        return False

    @override
    def children(self, folder: str) -> list[str]:
        with self._calling():
            found = self._bucket.list_with_delimiter(folder or None)
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    @override
    def files(self, folder: str) -> dict[str, Listed]:
        with self._calling():
            return {
                each["path"]: _Object(
                    f"{each['e_tag']} {each['size']}", each["last_modified"].timestamp()
                )
                for each in self._bucket.list(folder).collect()
            }

    @override
    def delete(self, key: str) -> None:
        with self._calling(), suppress(FileNotFoundError):
            self._bucket.delete(key)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """While the store is down a call fails at once, and does not hold a thread for seconds."""
        if self._is_down():
            with self._lock:
                if not self._asking.is_alive():
                    self._asking = threading.Thread(target=self._ask_if_back, daemon=True)
                    self._asking.start()
                asking = self._asking
            # A few callers wait a moment for the answer. A crowd would use up the threads.
            if self._waiters.acquire(blocking=False):
                asking.join(0.1)
                self._waiters.release()
            if self._is_down():
                raise _unavailable(_SILENT)
        try:
            yield
        except (BaseError, OSError) as error:
            if (problem := _problem_of(str(error))) is None:
                self._silent_at = time.monotonic()
            raise problem or _unavailable(_SILENT) from error

    def _is_down(self) -> bool:
        return time.monotonic() < self._silent_at + _DOWN_FOR

    def _ask_if_back(self) -> None:
        try:
            with suppress(FileNotFoundError):
                self._client(_TIMEOUT, retries=0).get(".probes/any")
        except (BaseError, OSError) as error:
            if _problem_of(str(error)) is None:
                self._silent_at = time.monotonic()
                return
        self._silent_at = -inf

    def _client_for(self, upload: bytes) -> obstore.store.S3Store:
        """The store is silent until an upload ends, so a large one is given longer."""
        extra = len(upload) // _SLOWEST_UPLOAD
        return self._client(_TIMEOUT + extra) if extra else self._bucket

    def _client(self, patience: int, retries: int = 6) -> obstore.store.S3Store:
        return obstore.store.S3Store.from_url(
            self._url,
            disable_bulk_delete=True,  # Not every store has it, and one key needs none.
            client_options={
                "allow_http": True,  # only an endpoint that is given as http:// uses it
                "connect_timeout": timedelta(seconds=_TIMEOUT),
                "read_timeout": timedelta(seconds=patience),
                "timeout": timedelta(hours=3),  # a download may take long while it keeps coming
            },
            retry_config={
                "max_retries": retries,
                "retry_timeout": timedelta(seconds=_TIMEOUT - 1),
                # The retries span over a second, since R2 takes one write a second to a key.
                "backoff": {
                    "init_backoff": timedelta(seconds=0.2),
                    "max_backoff": timedelta(seconds=0.4),
                },
            },
        )


def _problem_of(message: str) -> Problem | None:
    """What the store's answer means; None if there was no answer.

    Only S3's code is passed on: the rest names the endpoint, and may name the key.
    """
    code = found[1] if (found := re.search(r"<Code>(\w+)</Code>", message)) else None
    region = re.search(r"<Region>([\w-]+)</Region>|expecting (?:'|&#39;)([\w-]+)", message)
    if code in ("PermanentRedirect", "AuthorizationHeaderMalformed") or "redirect" in message:
        name = (region[1] or region[2]) if region else "the bucket's region"
        return _unavailable(f"the bucket is in another region. Set AWS_REGION to {name}")
    if code == "NotImplemented" and "PUT" in message:
        return unfit("the store does not support If-None-Match")
    if status := re.search(r"status code: (\d{3})", message):
        return _unavailable(f"S3 says {code or status[1]}")
    return _unavailable(f"S3 says {code}") if code else None


def _unavailable(reason: str) -> Problem:
    return Problem("registry_unavailable", f"The registry cannot be used: {reason}.")
