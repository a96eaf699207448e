"""The OpenAPI document, with what FastAPI cannot see: the bodies that routes read themselves."""

import re
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, TypeAdapter

from jurybox.api.access import Role, declared_role
from jurybox.api.problems import InferenceError, InvocationError, ProblemDetails, manner_of
from jurybox.api.schemas import WithRows

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_FILE_TYPES = ("text/csv", "application/octet-stream")
_MEANINGS = {
    "400": "The request cannot be read, or is wrong.",
    "401": "The key is missing or wrong.",
    "403": "The key, the origin or a read-only registry does not allow this.",
    "404": "There is no such model, version, job or plot.",
    "409": "This conflicts with the state of the model or the job.",
    "413": "The request is past a limit on size or memory.",
    "422": "The options or the rows are wrong; `detail` says where.",
    "429": "Too much is waiting already; see `Retry-After`.",
    "503": "The registry, the cluster or the server is not available.",
    "507": "The disk is full.",
}
_EXAMPLE = {
    "title": "Unprocessable Entity",
    "status": 422,
    "code": "missing_column",
    "detail": "Column 'age' is absent. Send null for a value that is missing.",
}


def documented(
    *statuses: int, body: type[BaseModel] | None = None, query: type[BaseModel] | None = None
) -> dict[str, Any]:
    """A route's `openapi_extra`: its errors, and the models of what it reads for itself.

    A body with rows may also be a file, with the other fields in the query or a form.
    """
    return {"x-jurybox": {"statuses": statuses, "body": _named(body), "query": _named(query)}}


_MODELS: dict[str, type[BaseModel]] = {}


def _named(model: type[BaseModel] | None) -> str | None:
    return _MODELS.setdefault(model.__name__, model).__name__ if model else None


def build(app: FastAPI) -> dict[str, Any]:
    """The whole document."""
    routes = list(iter_route_contexts(app.routes))
    roles = {
        (method, route.path): declared_role(route.endpoint)
        for route in routes
        for method in route.methods or ()
    }
    document = get_openapi(
        title=app.title,
        version=app.version,
        summary=app.summary,
        description=app.description,
        routes=routes,
        separate_input_output_schemas=False,
    )
    kinds: list[Any] = [ProblemDetails, InferenceError, InvocationError, *_MODELS.values()]
    _, definitions = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in kinds], ref_template=_REFERENCE
    )
    schemas = document["components"]["schemas"] | definitions["$defs"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            extra = operation.pop("x-jurybox", {})
            _add_errors(operation, path, roles[method.upper(), path], extra)
            _add_inputs(operation, path, extra, schemas)
    document["components"] = {
        "schemas": dict(sorted(schemas.items())),
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    return document


def _reference(name: str) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=name)}


def _add_errors(
    operation: dict[str, Any], path: str, role: Role | None, extra: dict[str, Any]
) -> None:
    responses, statuses = operation["responses"], set(extra.get("statuses", ()))
    if "HTTPValidationError" in str(responses.get("422")):
        del responses["422"]
        statuses.add(422)
    if 503 in statuses and not path.endswith(("/ping", "health/ready")) and path != "/ready":
        statuses.add(429)  # Whatever can wait too long for its turn can also find the queue full.
    if role is not Role.ANYONE:
        operation["security"] = [{"key": []}, {}]  # no key is needed on loopback
        statuses |= {401, 403}
    for shape, status, media_type in (manner_of(path, each) for each in sorted(statuses)):
        content: dict[str, Any] = {"schema": _reference(shape.__name__)}
        content |= {"example": _EXAMPLE} if status == 422 else {}
        reply = {"description": _MEANINGS[str(status)], "content": {media_type: content}}
        responses.setdefault(str(status), reply)


def _add_inputs(
    operation: dict[str, Any], path: str, extra: dict[str, Any], schemas: dict[str, Any]
) -> None:
    declared = {each["name"] for each in operation.get("parameters", ())}
    for name in re.findall(r"\{(\w+)\}", path):
        if name not in declared:
            operation.setdefault("parameters", []).append(
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            )
    query, body = extra.get("query"), extra.get("body")
    if body:
        content: dict[str, Any] = {"application/json": {"schema": _reference(body)}}
        content |= operation.get("requestBody", {}).get("content", {})
        operation["requestBody"] = {"required": True, "content": content}
        if issubclass(_MODELS[body], WithRows):
            query, fields = body, {"file": _FILE} | _as_fields(_MODELS[body], schemas)
            schemas[f"{body}Form"] = {
                "type": "object",
                "title": f"{body}Form",
                "required": ["file"],
                "properties": fields,
            }
            content |= {media_type: {"schema": _FILE} for media_type in _FILE_TYPES}
            content["multipart/form-data"] = {"schema": _reference(f"{body}Form")}
    if query:
        operation.setdefault("parameters", []).extend(
            {"name": name, "in": "query", "schema": schema}
            for name, schema in _as_fields(_MODELS[query], schemas).items()
        )


def _as_fields(model: type[BaseModel], schemas: dict[str, Any]) -> dict[str, Any]:
    """The model's options as a query or a form gives them: no nulls, and objects as JSON text."""
    fields = {}
    for name, schema in schemas[model.__name__]["properties"].items():
        options = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
        plain = options[0] if len(options) == 1 else {"anyOf": options}
        if name in ("estimator", "grid"):
            plain = {"type": "string", "description": "As JSON text."}
        plain = {"description": schema.get("description")} | plain
        if name not in ("X", "y"):
            fields[name] = {
                key: value for key, value in plain.items() if key != "default" and value is not None
            }
    return fields
