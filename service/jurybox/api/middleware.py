"""What every request passes through: access, errors, a request id, metrics and the log."""

import asyncio
import inspect
import itertools
import os
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple, override

from fastapi import FastAPI, Request, Response
from fastapi.routing import iter_route_contexts
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jurybox.api.access import AccessCheck, Role, declared_role
from jurybox.api.logs import logger
from jurybox.api.problems import problem_response
from jurybox.api.replies import Reply
from jurybox.errors import Code, Problem
from jurybox.scratch import scratch_problem
from jurybox.settings import Settings

_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")
_DIRECT: set[object] = set()


def direct[Endpoint](endpoint: Endpoint) -> Endpoint:
    """Have the middleware call this route itself, which must take nothing but the request.

    FastAPI's routing and dependency solving would cost several times what scoring a row does.
    """
    _DIRECT.add(endpoint)
    return endpoint


class _Route(NamedTuple):
    path: str
    role: Role
    direct_endpoint: Callable[[Request], Any] | None


# What is not known to be open to others needs the full key.
_NO_ROUTE = _Route("other", Role.ADMIN, None)


@dataclass
class _MarkingSend:
    """Adds a header to a reply, and notes its status."""

    send: Send
    header: tuple[bytes, bytes]
    status: int = 0

    async def __call__(self, message: Message) -> None:
        if not self.status:
            self.status = message["status"]
            message["headers"] = [*message["headers"], self.header]
        await self.send(message)


def _failure(error: BaseException, path: str, request_id: bytes) -> tuple[Code, Response]:
    problem = error if isinstance(error, Problem) else scratch_problem(error)
    if isinstance(error, asyncio.CancelledError):  # This is how uvicorn ends what is in flight.
        detail = "The server stopped before the request was finished (JURYBOX_STOP_SECONDS)."
        problem = Problem("not_ready", detail)
    elif problem is None:
        fields = {"request_id": request_id.decode()}
        logger.error("failed", exc_info=error, extra={"fields": fields})
        problem = Problem("internal_error", "The request failed; the log has the trace.")
    return problem.code, problem_response(problem, path)


class RequestMiddleware:
    """The app's innermost middleware, so that any other sees every request and reply."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute], settings: Settings) -> None:
        self.app, self._access, self._logs_all = app, AccessCheck(settings), settings.access_log
        self._by_path: dict[tuple[str, str], _Route] = {}
        self._by_pattern: dict[str, list[tuple[re.Pattern[str], _Route]]] = {}
        for each in iter_route_contexts(routes):
            role, path = declared_role(each.endpoint), each.path or ""
            endpoint = each.endpoint if each.endpoint in _DIRECT else None
            route = _Route(path, Role.ADMIN if role is None else role, endpoint)
            methods = each.methods or set()
            for method in methods | ({"HEAD"} if "GET" in methods else set()):
                if each.param_convertors:
                    self._by_pattern.setdefault(method, []).append((each.path_regex, route))
                else:
                    self._by_path.setdefault((method, path), route)
        self._identifiers = map((os.urandom(4).hex().encode() + b"-%x").__mod__, itertools.count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request."""
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, method, path = perf_counter(), scope["method"], scope["path"]
        headers = scope["header"] = dict(scope["headers"])
        identifier = headers.get(b"x-request-id")
        if identifier is None or not _REQUEST_ID.fullmatch(identifier):
            identifier = next(self._identifiers)
        mark, code, status = (b"x-request-id", identifier), None, 0
        name, needed, endpoint = self._by_path.get((method, path)) or self._match(scope)
        marking, state = None, scope["state"]
        try:
            scope["role"] = self._access.admit(needed, headers)
            reply = await endpoint(Request(scope, receive)) if endpoint else self.app
            if type(reply) is Reply:
                status, marked = reply.status_code, [*reply.raw_headers, mark]
                await send({"type": "http.response.start", "status": status, "headers": marked})
                await send({"type": "http.response.body", "body": reply.body})
            else:
                await reply(scope, receive, marking := _MarkingSend(send, mark))
        except (Exception, asyncio.CancelledError) as error:
            if "held" in state:
                state["held"].release()
            if isinstance(error, ClientDisconnect):
                status = 499
            else:
                code, reply = _failure(error, path, identifier)
                if not status and not (marking and marking.status):
                    await reply(scope, receive, marking := _MarkingSend(send, mark))
            # Their variables would keep the body in memory until the next garbage collection.
            traceback.clear_frames(error.__traceback__)
        finally:
            if "held" in state:
                state["held"].release()

        status = status or (marking.status if marking else 0)
        seconds = perf_counter() - started
        counters = state["service"].counters
        counters.request(method if method in _METHODS else "other", name, status, seconds)
        is_routine = endpoint is not None or method in ("GET", "HEAD")
        if status >= 400 or not is_routine or self._logs_all:
            fields = {"request_id": identifier.decode(), "method": method, "path": path[:200]}
            fields |= {"status": status, "code": code, "ms": round(seconds * 1000, 2)}
            logger.info("request", extra={"fields": fields})

    def _match(self, scope: Scope) -> _Route:
        for pattern, route in self._by_pattern.get(scope["method"], ()):
            if match := pattern.match(scope["path"]):
                scope["path_params"] = match.groupdict()
                return route
        return _NO_ROUTE


class App(FastAPI):
    """FastAPI, with its own layers inside any middleware that is added, and not around it.

    So the routes that `RequestMiddleware` calls directly are spared them, which is a tenth of the
    time of a one-row prediction.
    """

    @override
    def build_middleware_stack(self) -> ASGIApp:
        added, self.user_middleware = self.user_middleware, []
        own = super().build_middleware_stack()
        assert isinstance(own, ServerErrorMiddleware)
        stack, self.user_middleware = own.app, added  # RequestMiddleware answers for every failure.
        for kind, arguments, options in reversed(added):
            stack = kind(stack, *arguments, **options)
        return stack

    @override
    @inspect.markcoroutinefunction
    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Any:
        if self.middleware_stack is None or scope["type"] != "http":
            return super().__call__(scope, receive, send)
        scope["app"] = self
        return self.middleware_stack(scope, receive, send)
