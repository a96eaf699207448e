"""The store on S3, or on anything that speaks its protocol and honours If-None-Match."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import override

import obstore.store
from obstore.exceptions import AlreadyExistsError, BaseError, GenericError

from jurybox.errors import Problem, quoted
from jurybox.registry.store import Store
from jurybox.settings import variable

_TIMEOUT = 3  # seconds of silence after which the store counts as down
_SLOWEST_UPLOAD = 1 << 19  # bytes a second
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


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
        self._url = url
        try:
            self._bucket = self._client(_TIMEOUT)
        except (BaseError, ValueError) as error:
            raise Problem(
                "invalid_option",
                f"The registry {quoted(url)} is not s3://bucket/prefix, or an AWS_ variable is "
                f"wrong: {str(error).splitlines()[0]}",
            ) from None

    @override
    def create(self, key: str, data: bytes) -> bool:
        with _as_problems():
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
    def put(self, key: str, data: bytes) -> None:
        with _as_problems():
            self._client_for(data).put(key, data, use_multipart=False)

    @override
    def get(self, key: str) -> bytes | None:
        with _as_problems(), suppress(FileNotFoundError):
            return bytes(self._bucket.get(key).bytes())
        return None

    @override
    def exists(self, key: str) -> bool:
        with _as_problems(), suppress(FileNotFoundError):
            return bool(self._bucket.head(key))
        return False

    @override
    def children(self, folder: str) -> list[str]:
        with _as_problems():
            found = self._bucket.list_with_delimiter(folder or None)
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    @override
    def delete(self, key: str) -> None:
        with _as_problems(), suppress(FileNotFoundError):
            self._bucket.delete(key)

    def _client_for(self, upload: bytes) -> obstore.store.S3Store:
        """The store is silent until an upload ends, so a large one is given longer."""
        extra = len(upload) // _SLOWEST_UPLOAD
        return self._client(_TIMEOUT + extra) if extra else self._bucket

    def _client(self, patience: int) -> obstore.store.S3Store:
        return obstore.store.S3Store.from_url(
            self._url,
            client_options={
                "allow_http": True,  # only an endpoint that is given as http:// uses it
                "connect_timeout": timedelta(seconds=_TIMEOUT),
                "read_timeout": timedelta(seconds=patience),
                "timeout": timedelta(hours=3),  # a download may take long while it keeps coming
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=_TIMEOUT - 1)},
        )


@contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        # Only S3's code is passed on: the rest names the endpoint, and may name the key.
        code = re.search(r"<Code>(\w+)</Code>", str(error))
        raise _unavailable(f"S3 says {code[1]}" if code else "S3 does not answer") from error


def _unavailable(reason: str) -> Problem:
    return Problem("registry_unavailable", f"The registry cannot be used: {reason}.")
