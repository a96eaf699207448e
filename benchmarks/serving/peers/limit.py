"""The limit for any application under uvicorn: read the body, and answer a constant."""

import sys
from typing import Any

import numpy as np

from benchmarks.serving.peers.launch import serve

BODY = b'{"probabilities":[[0.5,0.5]]}'
HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(BODY))]


async def app(scope: Any, receive: Any, send: Any) -> None:
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 200, "headers": HEADERS})
    await send({"type": "http.response.body", "body": BODY})


if __name__ == "__main__":
    np.empty(8 << 20, np.uint8)  # as jurybox does, so that glibc keeps freed memory
    serve(app, int(sys.argv[1]))
