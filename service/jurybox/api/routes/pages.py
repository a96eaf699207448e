"""Routes for people with a browser.

A browser cannot send a key when it follows a link. So these routes are open, and a caller without
the full key gets a shell that holds no data, whose script asks for the key and fetches again.
"""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from jurybox.api.access import Role, allow
from jurybox.api.admission import read
from jurybox.api.openapi import documented
from jurybox.api.problems import status_of
from jurybox.api.state import service_of
from jurybox.errors import Problem
from jurybox.options import Name, VersionName
from jurybox.web.pages import home_of, render
from jurybox.web.report import report_of

router = APIRouter(tags=["pages"], default_response_class=HTMLResponse)
_FILES = StaticFiles(packages=[("jurybox.web", "static"), ("fastapi_offline", "static")])
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob: data:; connect-src 'self'; form-action 'none'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


@router.get("/", openapi_extra=documented(503))
@allow(Role.ANYONE)
async def home_page(request: Request, model: Name | None = None) -> Response:
    """The models, and forms to train and predict. `model` picks the one to predict with."""
    return await read(
        request, _guarded, request, "home", lambda: home_of(service_of(request).registry, model)
    )


@router.get("/models/{model}/report", openapi_extra=documented(404, 409, 503))
@allow(Role.ANYONE)
async def report_page(
    request: Request, model: Name, version: VersionName | None = None
) -> Response:
    """A version's report. Without the full key, a page that holds no data and asks for it."""
    registry, origin = service_of(request).registry, str(request.base_url).rstrip("/")
    return await read(
        request,
        _guarded,
        request,
        "report",
        lambda: report_of(registry, model, version, origin, _has_key(request)),
    )


@router.get("/docs", include_in_schema=False)
@allow(Role.ANYONE)
async def docs_page() -> Response:
    """The OpenAPI document, for people."""
    return HTMLResponse(render("docs"), 200, _HEADERS)


@router.get("/openapi.json", include_in_schema=False)
@allow(Role.ANYONE)
async def openapi_document(request: Request) -> Response:
    """The OpenAPI document."""
    return await read(request, lambda: JSONResponse(request.app.openapi()))


@router.get("/static/{name}", include_in_schema=False)
@allow(Role.ANYONE)
async def static_file(request: Request, name: str) -> Response:
    """A script, a style sheet or an icon."""
    response = await _FILES.get_response(name, request.scope)
    response.headers.update({"x-content-type-options": "nosniff", "cache-control": "no-cache"})
    return response


def _has_key(request: Request) -> bool:
    return service_of(request).settings.api_key is not None


def _guarded(request: Request, page: str, values: Callable[[], dict[str, Any]]) -> Response:
    has_key = _has_key(request)
    if request.scope["role"] is not Role.ADMIN:
        return HTMLResponse(render("shell", has_key=has_key), 200, _HEADERS)
    try:
        return HTMLResponse(render(page, has_key=has_key, **values()), 200, _HEADERS)
    except Problem as problem:
        if "text/html" not in request.headers.get("accept", ""):
            raise
        html = render("problem", has_key=has_key, detail=problem.detail)
        return HTMLResponse(html, status_of(problem.code), _HEADERS)
