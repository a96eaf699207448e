"""Who may call what: the keys, and the checks that stand in for them on loopback."""

import hmac
import ipaddress
from collections.abc import Callable
from enum import IntEnum
from urllib.parse import urlsplit

from jurybox.errors import Problem
from jurybox.settings import Settings


class Role(IntEnum):
    """Who a caller is. Each may do all that those before it may."""

    ANYONE = 0
    PREDICTOR = 1
    ADMIN = 2


_DECLARED: dict[object, Role] = {}


def allow[Endpoint](role: Role) -> Callable[[Endpoint], Endpoint]:
    """Declare the least role that may call a route."""

    def declare(endpoint: Endpoint) -> Endpoint:
        _DECLARED[endpoint] = role
        return endpoint

    return declare


def declared_role(endpoint: object) -> Role | None:
    """What `allow` declared for a route's function."""
    return _DECLARED.get(endpoint)


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach that address or name."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class AccessCheck:
    """Tells a caller's role from the headers."""

    def __init__(self, settings: Settings) -> None:
        keys = {Role.PREDICTOR: settings.predict_key, Role.ADMIN: settings.api_key}
        self._keys = [(key.encode(), role) for role, key in keys.items() if key]
        self._checks_host = is_loopback(settings.host) or bool(settings.allowed_hosts)
        self._hosts = {host.strip().lower() for host in settings.allowed_hosts.split(",")} - {""}
        self._last_good_host = b""

    def admit(self, needed: Role, headers: dict[bytes, bytes]) -> Role:
        """The caller's role, if it is enough for the route."""
        if self._keys:
            role = self._role_of(headers.get(b"authorization", b""))
            if role >= needed:
                return role
            if role is Role.PREDICTOR:
                raise Problem("forbidden", "The predict key may not do this. Use the full key.")
            raise Problem("unauthorized", "Send a valid key, as Authorization: Bearer KEY.")
        if (refusal := self._refusal(headers)) is None:
            return Role.ADMIN
        if needed is Role.ANYONE:
            return Role.ANYONE
        raise Problem("forbidden", refusal)

    def _role_of(self, authorization: bytes) -> Role:
        scheme, _, given = authorization.partition(b" ")
        found = Role.ANYONE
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
