"""Problems as HTTP replies, in the shape of RFC 9457 or of the protocol that was spoken."""

from http import HTTPStatus
from typing import Any, NotRequired, TypedDict

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from jurybox.errors import Code, Problem
from jurybox.operations.operation import to_json
from jurybox.options import invalid_options

MEDIA_TYPE = "application/problem+json"
_CODES_BY_STATUS: dict[int, list[Code]] = {
    400: ["bad_request"],
    401: ["unauthorized"],
    403: ["forbidden", "read_only"],
    404: ["not_found", "model_not_found", "version_not_found", "job_not_found", "not_applicable"],
    405: ["method_not_allowed"],
    408: ["request_timeout"],
    409: ["version_in_use", "damaged_model", "job_finished", "job_cancelled"],
    413: ["body_too_large", "out_of_memory"],
    429: ["queue_full", "busy"],
    431: ["headers_too_large"],
    500: ["internal_error"],
    503: ["overloaded", "process_lost", "not_ready", "registry_unavailable", "cluster_unavailable"],
    507: ["storage_full"],
}
_STATUSES = {code: status for status, codes in _CODES_BY_STATUS.items() for code in codes}
_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    429: {"retry-after": "5"},
    503: {"retry-after": "5"},
}
_NOT_IN_V2 = ", or set bad_rows=null to skip such rows"  # a tensor holds no null
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    413: "RESOURCE_EXHAUSTED",
    429: "REQUEST_LIMIT_EXCEEDED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
    507: "RESOURCE_EXHAUSTED",
}


class FieldError(TypedDict):
    """One wrong option."""

    loc: list[str | int]
    msg: str


class ProblemDetails(TypedDict):
    """`code` is stable. `detail` names the cause, and what would be accepted."""

    title: str
    status: int
    code: Code
    detail: str
    errors: NotRequired[list[FieldError]]


class InferenceError(TypedDict):
    """An error, as the Open Inference Protocol gives it."""

    error: str


class InvocationError(TypedDict):
    """An error, as MLflow gives it."""

    error_code: str
    message: str


def status_of(code: Code) -> int:
    """The HTTP status of an error with this code."""
    return _STATUSES.get(code, 422)


def manner_of(path: str, status: int) -> tuple[type, int, str]:
    """The shape, status and media type of an error on this path."""
    if path != "/invocations" and not f"{path}/".startswith("/v2/"):
        return ProblemDetails, status, MEDIA_TYPE
    shape = InvocationError if path == "/invocations" else InferenceError
    # KServe's client shows the text only under exactly this type.
    return shape, 400 if status == 422 else status, "application/json"


def problem_response(problem: Problem, path: str) -> Response:
    """The reply to a failed request on this path."""
    shape, status, media_type = manner_of(path, status_of(problem.code))
    body: dict[str, Any] = {
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": problem.code,
        "detail": problem.detail,
    }
    if problem.errors:
        body["errors"] = problem.errors
    if shape is InferenceError:
        body = {"error": problem.detail.replace(_NOT_IN_V2, "")}
    elif shape is InvocationError:
        body = {"error_code": _MLFLOW_CODES.get(status, "BAD_REQUEST"), "message": problem.detail}
    return Response(to_json(body), status, _HEADERS.get(status), media_type)


async def handle(request: Request, error: Exception) -> Response:
    """FastAPI's own errors, in the same shape."""
    if isinstance(error, RequestValidationError):
        route = request.scope["route"].dependant
        models = [
            getattr(each.field_info.annotation, "model_fields", ()) for each in route.query_params
        ]
        error = invalid_options(error.errors(), [name for fields in models for name in fields])
    if isinstance(error, HTTPException):
        code = _CODES_BY_STATUS.get(error.status_code, ["bad_request"])[0]
        allowed = (error.headers or {}).get("Allow")
        advice = f"Try {allowed}" if allowed else "The routes are listed at /docs"
        detail = f"{str(error.detail).rstrip('.')}. {advice}."
        response = problem_response(Problem(code, detail), request.url.path)
        response.headers.update(error.headers or {})
        return response
    raise error  # a Problem is answered by the middleware, like any other
