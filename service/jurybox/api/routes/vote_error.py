"""Routes for the chance that a majority is wrong."""

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict

from jurybox.api.access import Role, allow
from jurybox.api.admission import SECONDS_A_BYTE, compute, held_by, run_in
from jurybox.api.bodies import options_of, receive_options
from jurybox.api.openapi import documented
from jurybox.api.replies import json_reply
from jurybox.api.state import service_of
from jurybox.model import Cost
from jurybox.operations.vote_error import EnsembleError, cost_of, ensemble_error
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
    service, body = service_of(request), await receive_options(request)
    size = len(body) + len(request.scope["query_string"])
    held_by(request).reserve(8 * size)  # Each number becomes a Python object.

    def read_options() -> EnsembleErrorOptions:
        return validated(EnsembleErrorOptions, options_of(request, body))

    options = await compute(request, Cost(SECONDS_A_BYTE * size, 0), read_options)
    lane = service.lanes.light if options.model is None else service.lanes.loads
    cost = await run_in(lane, request, cost_of, options, service.settings)
    return json_reply(await compute(request, cost, ensemble_error, options, service.settings))
