"""The Open Inference Protocol, version 2, over REST."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response

from jurybox import __version__
from jurybox.api.access import Role, allow
from jurybox.api.admission import load, read
from jurybox.api.dispatch import respond
from jurybox.api.middleware import direct
from jurybox.api.openapi import documented
from jurybox.api.routes.health import ready
from jurybox.api.schemas import Live, LiveAndReady, ModelReady, ServerMetadata, WhichModel
from jurybox.api.state import service_of
from jurybox.operations.protocols import open_inference as protocol
from jurybox.options import validated
from jurybox.registry.registry import Version

router = APIRouter(tags=["open inference"])
_ERRORS = (404, 409, 422, 503)
_JSON_LENGTH = protocol.JSON_LENGTH.encode()


def _of_model(method: str, ending: str, name: str, **details: Any) -> Callable[[Any], None]:
    """Add the route twice: for the version that is served, and for one that the path names."""

    def add(endpoint: Any) -> None:
        for path, which in (("{model}", "model"), ("{model}/versions/{version}", "version")):
            router.add_api_route(
                f"/v2/models/{path}{ending}",
                endpoint,
                methods=[method],
                name=f"v2_{which}_{name}",
                **details,
            )

    return add


async def _load(request: Request) -> Version:
    which = validated(WhichModel, request.path_params)
    return await load(request, which.model, which.version)


@router.get("/v2")
@router.get("/v2/", include_in_schema=False)  # the specification spells it both ways
@allow(Role.PREDICTOR)
async def v2_server_metadata() -> ServerMetadata:
    """The server's name and version, and the protocol's extensions that it has."""
    return ServerMetadata(name="jurybox", version=__version__, extensions=["binary_tensor_data"])


@router.get("/v2/health/live")
@allow(Role.ANYONE)
async def v2_server_live() -> Live:
    """The process is alive."""
    return Live(live=True)


@router.get("/v2/health/ready", openapi_extra=documented(503))
@allow(Role.ANYONE)
async def v2_server_ready(request: Request) -> LiveAndReady:
    """The server has started, and is not stopping."""
    await ready(request)
    return LiveAndReady(live=True, ready=True)  # the specification's key, and KServe's


@_of_model("GET", "", "metadata", openapi_extra=documented(*_ERRORS))
@allow(Role.PREDICTOR)
async def model_metadata(request: Request) -> protocol.ModelMetadata:
    """The tensors that the model takes and gives."""
    return await read(
        request, protocol.metadata, service_of(request).registry, await _load(request)
    )


@_of_model("GET", "/ready", "ready", openapi_extra=documented(*_ERRORS))
@allow(Role.PREDICTOR)
async def model_ready(request: Request) -> ModelReady:
    """The model exists, and loads."""
    return ModelReady(name=(await _load(request)).name, ready=True)


@_of_model(
    "POST",
    "/infer",
    "infer",
    response_model=protocol.InferenceReply,
    responses={
        200: {
            "content": {
                "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
            }
        }
    },
    openapi_extra=documented(*_ERRORS, 413, body=protocol.InferenceRequest),
)
@allow(Role.PREDICTOR)
@direct
async def infer(request: Request) -> Response:
    """Classes or probabilities. Raw tensors may follow the JSON, as in Triton's extension."""
    which = validated(WhichModel, request.path_params)
    json_length = request.scope["header"].get(_JSON_LENGTH)
    return await respond(request, protocol.Inference(which.model, which.version, json_length))
