"""JSON replies."""

from typing import Any

from fastapi import Response

from service.operations.operation import to_json


def json_reply(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")
