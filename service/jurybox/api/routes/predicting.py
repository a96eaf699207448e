"""Routes that send rows to a stored model."""

from typing import Any

from fastapi import APIRouter, Request, Response

from jurybox.api.access import Role, allow
from jurybox.api.dispatch import respond
from jurybox.api.middleware import direct
from jurybox.api.openapi import documented
from jurybox.api.schemas import (
    EvaluateRequest,
    EvaluationReply,
    Predictions,
    PredictRequest,
    Probabilities,
)
from jurybox.operations.evaluation import Evaluating
from jurybox.operations.prediction import Prediction

router = APIRouter(tags=["predicting"])
_ERRORS = (400, 404, 409, 413, 422, 503)
_OR_CSV: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}}
}


def _wants_csv(request: Request) -> bool:
    accept: bytes = request.scope["header"].get(b"accept", b"")
    return accept.find(b"text/csv") >= 0 and not accept.startswith(b"application/json")


@router.post(
    "/predict",
    response_model=Predictions,
    responses=_OR_CSV,
    openapi_extra=documented(*_ERRORS, body=PredictRequest),
)
@allow(Role.PREDICTOR)
@direct
async def predict(request: Request) -> Response:
    """The class of each row. `Accept: text/csv` gives a file."""
    return await respond(request, Prediction(False, _wants_csv(request)))


@router.post(
    "/predict_proba",
    response_model=Probabilities,
    responses=_OR_CSV,
    openapi_extra=documented(*_ERRORS, body=PredictRequest),
)
@allow(Role.PREDICTOR)
@direct
async def predict_proba(request: Request) -> Response:
    """Each row's probability of each class, and its class. `Accept: text/csv` gives a file."""
    return await respond(request, Prediction(True, _wants_csv(request)))


@router.post(
    "/evaluate",
    response_model=EvaluationReply,
    openapi_extra=documented(*_ERRORS, body=EvaluateRequest),
)
@allow(Role.ADMIN)
@direct
async def evaluate(request: Request) -> Response:
    """Score a stored model on labelled rows."""
    return await respond(request, Evaluating())
