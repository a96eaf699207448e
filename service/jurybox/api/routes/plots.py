"""Routes that draw."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from jurybox.api.access import Role, allow
from jurybox.api.admission import held_by, load, read, run_in
from jurybox.api.openapi import documented
from jurybox.api.state import service_of
from jurybox.options import Name
from jurybox.web import plot_cache
from jurybox.web.plots import (
    PLOTS,
    ErrorPlotOptions,
    PlotOptions,
    draw_version,
    draw_vote_error,
    require_applicable,
    settled,
)

router = APIRouter(tags=["plots"])
_SVG: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/svg+xml": {"schema": {"type": "string"}}}}
}
_ERRORS = (404, 409, 413, 422, 503)
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",  # a plot may hold training rows
}


@router.get(
    "/models/{model}/plots/{plot}.svg",
    response_class=Response,
    responses=_SVG,
    openapi_extra=documented(*_ERRORS),
)
@allow(Role.ADMIN)
async def plot_model(
    request: Request,
    model: Name,
    plot: Annotated[str, Path(json_schema_extra={"enum": list(PLOTS)})],
    given: Annotated[PlotOptions, Query()],
) -> Response:
    """A plot of a version. One that does not apply to it is a 404 that says why."""
    service = service_of(request)
    version = await load(request, model, given.version)
    options = await read(request, settled, version, plot, given)
    key = f"{version.entry.job} {plot} {options!r}"
    draw = partial(draw_version, service.settings, model, plot, options)
    return await _picture(request, key, draw)


@router.get(
    "/ensemble-error.svg",
    response_class=Response,
    responses=_SVG,
    openapi_extra=documented(*_ERRORS),
)
@allow(Role.ADMIN)
async def plot_ensemble_error(
    request: Request, options: Annotated[ErrorPlotOptions, Query()]
) -> Response:
    """A vote's error against its voters', with a trained ensemble's point when one is named."""
    service, job = service_of(request), ""
    if options.model is not None:
        version = await load(request, options.model, options.version)
        require_applicable(version, "ensemble error")
        options, job = options.model_copy(update={"version": version.number}), version.entry.job
    key = f"{job} {options!r}"
    return await _picture(request, key, partial(draw_vote_error, service.settings, options))


async def _picture(request: Request, key: str, draw: Callable[[], bytes]) -> Response:
    service = service_of(request)
    path = plot_cache.path_of(service.scratch, key)
    if (svg := await read(request, plot_cache.kept, path)) is None:
        lane = service.lanes.plots
        svg = await run_in(lane, request, plot_cache.draw_once, path, draw, seconds=0.3)
    held_by(request).reserve(len(svg))
    return Response(svg, 200, _HEADERS, "image/svg+xml")
