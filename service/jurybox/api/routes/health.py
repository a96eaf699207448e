"""Routes for probes and scrapers."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from jurybox.api.access import Role, allow
from jurybox.api.admission import compute
from jurybox.api.openapi import documented
from jurybox.api.schemas import Status
from jurybox.api.state import service_of
from jurybox.errors import Problem
from jurybox.model import Cost

router = APIRouter(tags=["operations"])


@router.get("/health")
@allow(Role.ANYONE)
async def health() -> Status:
    """The process is alive."""
    return Status(status="ok")


@router.get("/ready", openapi_extra=documented(503))
@allow(Role.ANYONE)
async def ready(request: Request) -> Status:
    """The server has started, and is not stopping."""
    if service_of(request).is_stopping:
        raise Problem("not_ready", "The server is stopping.")
    return Status(status="ready")


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=documented(503))
@allow(Role.PREDICTOR)
async def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over the server's workers."""
    media_type = "text/plain; version=0.0.4; charset=utf-8"
    (counters := service_of(request).counters).save()
    return Response(
        await compute(request, Cost(0.005, 0), counters.exposition), media_type=media_type
    )
