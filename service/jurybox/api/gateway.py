"""What every request passes through: access, errors, a request id, metrics and the log."""

import itertools
import os
import re
from collections.abc import Iterable
from time import perf_counter

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jurybox.api.access import Guard
from jurybox.api.logs import logger
from jurybox.api.problems import problem_response
from jurybox.api.replies import Reply
from jurybox.errors import Problem
from jurybox.settings import Settings

_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")


class Gateway:
    """Wraps the FastAPI app.

    The `direct` routes take nothing but the request, so they are called from here: FastAPI's
    middleware, routing and dependency solving would cost several times what scoring a row does.
    """

    def __init__(self, app: ASGIApp, direct: Iterable[APIRoute], settings: Settings) -> None:
        self.app, self._guard, self._logs_all = app, Guard(settings), settings.access_log
        posts = [route for route in direct if "POST" in (route.methods or ())]
        self._by_path = {route.path: route for route in posts if not route.param_convertors}
        self._by_pattern = [route for route in posts if route.param_convertors]
        self._identifiers = map((os.urandom(4).hex().encode() + b"-%x").__mod__, itertools.count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, method, path = perf_counter(), scope["method"], scope["path"]
        headers = scope["header"] = dict(scope["headers"])
        identifier = headers.get(b"x-request-id")
        if identifier is None or not _REQUEST_ID.fullmatch(identifier):
            identifier = next(self._identifiers)
        mark, code, route = (b"x-request-id", identifier), None, None
        status = 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if not status:
                status, message["headers"] = message["status"], [*message["headers"], mark]
            await send(message)

        try:
            scope["role"] = self._guard.admit(method, path, headers)
            if method != "POST" or not (route := self._by_path.get(path) or self._match(scope)):
                await self.app(scope, receive, send_marked)
            elif type(reply := await route.endpoint(Request(scope, receive))) is Reply:
                status, marked = reply.status_code, [*reply.raw_headers, mark]
                await send({"type": "http.response.start", "status": status, "headers": marked})
                await send({"type": "http.response.body", "body": reply.body})
            else:
                await reply(scope, receive, send_marked)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if not isinstance(error, Problem):
                logger.exception("failed", extra={"fields": {"request_id": identifier.decode()}})
                error = Problem("internal_error", "The request failed; the log has the trace.")
            code = error.code
            if not status:
                await problem_response(error, path)(scope, receive, send_marked)

        seconds = perf_counter() - started
        name = getattr(route or scope.get("route"), "path", "other")
        meter = scope["state"]["service"].meter
        meter.request(method if method in _METHODS else "other", name, status, seconds)
        is_routine = route is not None or method in ("GET", "HEAD")
        if status >= 400 or not is_routine or self._logs_all:
            fields = {"request_id": identifier.decode(), "method": method, "path": path[:200]}
            fields |= {"status": status, "code": code, "ms": round(seconds * 1000, 2)}
            logger.info("request", extra={"fields": fields})

    def _match(self, scope: Scope) -> APIRoute | None:
        for route in self._by_pattern:
            if match := route.path_regex.match(scope["path"]):
                scope["path_params"] = match.groupdict()
                return route
        return None
