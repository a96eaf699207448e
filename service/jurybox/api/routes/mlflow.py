"""MLflow's scoring protocol."""

from fastapi import APIRouter, Request, Response

from jurybox.api.access import Role, allow
from jurybox.api.dispatch import respond
from jurybox.api.middleware import direct
from jurybox.api.openapi import documented
from jurybox.api.routes.health import ready
from jurybox.api.schemas import InvocationReply, InvocationRequest
from jurybox.operations.protocols.mlflow import Invocation, InvocationOptions

router = APIRouter(tags=["mlflow"])


@router.post(
    "/invocations",
    response_model=InvocationReply,
    openapi_extra=documented(
        404, 409, 413, 422, 503, body=InvocationRequest, query=InvocationOptions
    )
    | {"requestBody": {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
@allow(Role.PREDICTOR)
@direct
async def invocations(request: Request) -> Response:
    """The class of each row, from the default model unless one is named."""
    return await respond(request, Invocation())


@router.get("/ping", response_class=Response, openapi_extra=documented(503))
@router.post("/ping", include_in_schema=False)  # SageMaker's guide names both methods
@allow(Role.ANYONE)
async def ping(request: Request) -> Response:
    """The server has started, and is not stopping."""
    await ready(request)
    return Response("\n", media_type="text/plain")
