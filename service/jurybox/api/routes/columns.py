"""The route that says how a table would be read."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict

from jurybox.api.bodies import discard, receive_payload
from jurybox.api.openapi import documented
from jurybox.api.replies import json_reply
from jurybox.api.schemas import WithRows
from jurybox.api.state import service_of
from jurybox.operations.columns import Columns, columns_of
from jurybox.options import Reading

router = APIRouter(tags=["training"])


class ColumnsRequest(Reading, WithRows):
    model_config = ConfigDict(json_schema_extra={"examples": [{"X": [{"age": 31, "paid": True}]}]})


@router.post(
    "/columns",
    response_model=Columns,
    openapi_extra=documented(400, 413, 422, 503, 507, body=ColumnsRequest),
)
async def list_columns(request: Request) -> Response:
    """The names of a table's columns, as `/train` would read them. Nothing is stored."""
    service, payload = service_of(request), await receive_payload(request)
    try:
        if isinstance(payload.body, bytes) and not payload.is_packed:
            return json_reply(await asyncio.to_thread(columns_of, payload, service.settings))
        name = "jurybox.operations.columns:columns_of"
        return json_reply(await service.batches.call(name, payload, service.settings))
    finally:
        discard(payload)
