"""Routes for the chance that a majority is wrong."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict

from jurybox.api.access import Role, allow
from jurybox.api.bodies import json_reply, receive_options
from jurybox.api.openapi import documented
from jurybox.api.state import service_of
from jurybox.operations.vote_error import EnsembleError, ensemble_error
from jurybox.options import EnsembleErrorOptions, validated

router = APIRouter(tags=["ensemble error"])
_ERRORS = (404, 409, 413, 422, 503)


class EnsembleErrorRequest(EnsembleErrorOptions):
    """Give `error` with `n_classifier` or `target_error`; or `errors`; or `model`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"n_classifier": 11, "error": 0.25}]})


@router.get(
    "/ensemble-error",
    operation_id="get_ensemble_error",
    response_model=EnsembleError,
    openapi_extra=documented(*_ERRORS, query=EnsembleErrorRequest),
)
@router.post(
    "/ensemble-error",
    operation_id="ensemble_error",
    response_model=EnsembleError,
    openapi_extra=documented(*_ERRORS, body=EnsembleErrorRequest),
)
@allow(Role.ADMIN)
async def ensemble_error_of(request: Request) -> Response:
    """The chance that the majority of two-class voters is wrong."""
    service, options = (
        service_of(request),
        validated(EnsembleErrorOptions, await receive_options(request)),
    )
    reply = await asyncio.to_thread(ensemble_error, options, service.registry, service.settings)
    return json_reply(reply)
