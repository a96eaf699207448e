"""Routes that list, describe, promote, download and delete versions."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from jurybox.api.access import Role, allow
from jurybox.api.admission import change, held_by, load, read
from jurybox.api.bodies import options_of, receive_options
from jurybox.api.openapi import documented
from jurybox.api.replies import json_reply
from jurybox.api.schemas import Alias, AliasTarget, ModelInterface, ModelList, WhichVersion
from jurybox.api.state import service_of
from jurybox.errors import Problem
from jurybox.operations import catalogue
from jurybox.options import Name, validated

router = APIRouter(tags=["models"])
Which = Annotated[WhichVersion, Query()]
_ERRORS = (404, 409, 503)


@router.get("/models", response_model=ModelList, openapi_extra=documented(503))
@allow(Role.ADMIN)
async def list_models(request: Request) -> Response:
    """Every model, with the version that it serves."""
    registry = service_of(request).registry
    return await read(request, lambda: json_reply({"models": catalogue.list_models(registry)}))


@router.get(
    "/models/{model}",
    response_model=catalogue.ModelDescription | ModelInterface,
    openapi_extra=documented(*_ERRORS),
)
@allow(Role.PREDICTOR)
async def get_model(request: Request, model: Name, which: Which) -> Response:
    """A version, as `/train` described it, with an example request."""
    registry = service_of(request).registry

    def reply() -> Response:
        if request.scope["role"] is Role.ADMIN:
            return json_reply(catalogue.describe_version(registry, model, which.version))
        return json_reply(catalogue.interface(registry.load(model, which.version)))

    return await read(request, reply)


@router.delete("/models/{model}", status_code=204, openapi_extra=documented(*_ERRORS, 507))
@allow(Role.ADMIN)
async def delete_model(request: Request, model: Name) -> None:
    """Delete every version. Refused while the model has an alias."""
    if request.query_params:  # ?version=3 must not be taken to mean all of them
        raise Problem(
            "invalid_option",
            "This deletes every version, and takes no options. For one, use /versions/{version}.",
        )
    await change(request, service_of(request).registry.delete, model, None)


@router.get(
    "/models/{model}/versions",
    response_model=catalogue.VersionList,
    openapi_extra=documented(*_ERRORS),
)
@allow(Role.ADMIN)
async def list_versions(request: Request, model: Name) -> Response:
    """The versions, oldest first, and how the aliases have moved."""
    registry = service_of(request).registry
    return await read(request, lambda: json_reply(catalogue.list_versions(registry, model)))


@router.delete(
    "/models/{model}/versions/{version}", status_code=204, openapi_extra=documented(*_ERRORS, 507)
)
@allow(Role.ADMIN)
async def delete_version(request: Request, model: Name, version: int) -> None:
    """Delete a version. Refused while an alias points at it. Its number is never used again."""
    await change(request, service_of(request).registry.delete, model, version)


@router.put(
    "/models/{model}/aliases/{alias}",
    response_model=Alias,
    openapi_extra=documented(*_ERRORS, 413, 507, body=AliasTarget),
)
@allow(Role.ADMIN)
async def set_alias(request: Request, model: Name, alias: Name) -> Response:
    """Promote or roll back. Requests that name no version use the alias `production`."""
    target = validated(AliasTarget, options_of(request, await receive_options(request))).version
    version = await change(request, service_of(request).registry.move_alias, model, alias, target)
    return json_reply(Alias(model=model, alias=alias, version=version))


@router.delete(
    "/models/{model}/aliases/{alias}", status_code=204, openapi_extra=documented(*_ERRORS, 507)
)
@allow(Role.ADMIN)
async def delete_alias(request: Request, model: Name, alias: Name) -> None:
    """Remove an alias."""
    await change(request, service_of(request).registry.remove_alias, model, alias)


@router.get(
    "/models/{model}/download",
    response_class=Response,
    responses={
        200: {
            "content": {
                "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
            }
        }
    },
    openapi_extra=documented(*_ERRORS),
)
@allow(Role.ADMIN)
async def download_model(request: Request, model: Name, which: Which) -> Response:
    """The version's joblib file."""
    registry = service_of(request).registry

    def reply() -> Response:
        # It must be checked, since the user's joblib.load would run a planted file's code.
        entry, data = registry.file(model, which.version)
        name = {"content-disposition": f'attachment; filename="{model}-{entry.version}.joblib"'}
        return Response(data, 200, name, "application/octet-stream")

    size = (await load(request, model, which.version)).size
    patience = service_of(request).settings.max_wait_seconds
    await held_by(request).wait_to_reserve(4 * size, patience)  # Checking the file copies it.
    return await read(request, reply)
