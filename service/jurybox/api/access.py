"""Who may call what: the keys, and the checks that stand in for them on loopback."""

import hmac
import ipaddress
import re
from enum import IntEnum
from urllib.parse import urlsplit

from jurybox.errors import Problem
from jurybox.settings import Settings


class Role(IntEnum):
    NOBODY = 0
    PREDICTOR = 1
    ADMIN = 2


# A route that is in neither list needs the full key.
_OPEN = re.compile(
    r"GET /(|health|ready|docs|openapi\.json|static/.*|models/[^/]+/report|v2/health/\w+)"
    r"|(GET|POST) /ping"
)
_PREDICTING = re.compile(
    r"POST /(predict|predict_proba|invocations|v2/models/.+/infer)"
    r"|GET /(metrics|models/[^/]+|v2|v2/.*)"
)


def role_needed(method: str, path: str) -> Role:
    line = f"{'GET' if method == 'HEAD' else method} {path}"
    if _PREDICTING.fullmatch(line) and not path.startswith("/v2/health/"):
        return Role.PREDICTOR
    return Role.NOBODY if _OPEN.fullmatch(line) else Role.ADMIN


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class Guard:
    def __init__(self, settings: Settings) -> None:
        keys = {Role.PREDICTOR: settings.predict_key, Role.ADMIN: settings.api_key}
        self._keys = [(key.encode(), role) for role, key in keys.items() if key]
        self._checks_host = is_loopback(settings.host) or bool(settings.allowed_hosts)
        self._hosts = {host.strip().lower() for host in settings.allowed_hosts.split(",")} - {""}
        self._last_good_host = b""

    def admit(self, method: str, path: str, headers: dict[bytes, bytes]) -> Role:
        """The caller's role, if it is enough for the route."""
        if self._keys:
            role = self._role_of(headers.get(b"authorization", b""))
            if role is Role.ADMIN or role >= role_needed(method, path):
                return role
            if role is Role.PREDICTOR:
                raise Problem("forbidden", "The predict key may not do this. Use the full key.")
            raise Problem("unauthorized", "Send a valid key, as Authorization: Bearer KEY.")
        if (refusal := self._refusal(headers)) is None:
            return Role.ADMIN
        if role_needed(method, path) is Role.NOBODY:
            return Role.NOBODY
        raise Problem("forbidden", refusal)

    def _role_of(self, authorization: bytes) -> Role:
        scheme, _, given = authorization.partition(b" ")
        found = Role.NOBODY
        for key, role in self._keys:
            if hmac.compare_digest(given.strip(), key) and scheme.lower() == b"bearer":
                found = role
        return found

    def _refusal(self, headers: dict[bytes, bytes]) -> str | None:
        """With no key, another site's page must not reach the server through a user's browser."""
        host = headers.get(b"host", b"")
        if self._checks_host and host != self._last_good_host and host:
            # A site can point its own name at 127.0.0.1, and then count as the same origin.
            if not is_loopback(name := _hostname(b"//" + host)) and name not in self._hosts:
                return "The Host is not this machine's. Set a key, or JURYBOX_ALLOWED_HOSTS."
            self._last_good_host = host
        origin = headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2] != host:
            if _hostname(origin) in self._hosts:
                return None
        elif headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin"):
            return None
        return "The request comes from another site's page (see its Origin)."


def _hostname(url: bytes) -> str:
    try:
        return urlsplit(url.decode("latin-1")).hostname or ""
    except ValueError:
        return ""
