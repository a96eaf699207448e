"""Replies that are held in memory."""

from typing import Any

from fastapi import Response

from jurybox.operations.operation import to_json


class Reply(Response):
    """A Response made in a third of the time, since it need allow for nothing else."""

    background = None

    def __init__(
        self, body: bytes, media_type: str, status: int = 200, headers: dict[str, str] | None = None
    ) -> None:
        self.body, self.status_code = body, status
        self.raw_headers = [
            (b"content-type", media_type.encode()),
            (b"content-length", b"%d" % len(body)),
        ]
        if headers:
            self.raw_headers += [
                (name.lower().encode(), headers[name].encode()) for name in headers
            ]


def json_reply(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """The value as JSON, without FastAPI's checks of what is known to be right."""
    return Reply(to_json(value), "application/json", status, headers)
