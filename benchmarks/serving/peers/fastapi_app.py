"""The application that both FastAPI peers share: one route for each model."""

import sys
from collections.abc import Callable

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from benchmarks.serving.models import Rows
from benchmarks.serving.peers.launch import serve

Predictor = Callable[[Rows], np.ndarray]
Number = float | None


class Numbers(BaseModel):
    X: list[list[float]]


class Records(BaseModel):
    X: list[tuple[Number, Number, Number, Number, Number, Number, str, str, str, str, str, str]]


def add_route(app: FastAPI, model: str, predict: Predictor) -> None:
    schema = Records if model == "records" else Numbers

    @app.post(f"/{model}")
    async def predict_proba(request: Request) -> Response:  # async, which saves a hop to a thread
        body = schema.model_validate_json(await request.body())  # as pydantic advises for speed
        reply = {"probabilities": np.ascontiguousarray(predict(body.X))}
        content = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(content, media_type="application/json")


def main(predictor: Callable[[str], Predictor]) -> None:
    port, *names = sys.argv[1:]
    telemetry = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    app = FastAPI(openapi_url=None, telemetry=telemetry)
    for name in names:
        add_route(app, name, predictor(name))
    app.get("/ready")(lambda: True)
    serve(app, int(port))
