"""The application that both FastAPI peers share: one route for each model."""

import sys
from collections.abc import Callable
from operator import itemgetter

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from typing_extensions import TypedDict

from benchmarks.serving.models import COLUMNS, LEVELS, NUMBERS, Rows
from benchmarks.serving.peers.launch import serve

Predictor = Callable[[Rows], np.ndarray]
Number = float | None


class Numbers(BaseModel):
    X: list[list[float]]


class Arrays(BaseModel):
    X: list[tuple[Number, Number, Number, Number, Number, Number, str, str, str, str, str, str]]


Record = TypedDict("Record", dict.fromkeys(NUMBERS, Number) | dict.fromkeys(LEVELS, str))


class Records(BaseModel):
    X: list[Record]


def add_route(app: FastAPI, path: str, schema: type[BaseModel], predict: Predictor) -> None:
    @app.post(path)
    async def predict_proba(request: Request) -> Response:  # async, which saves a hop to a thread
        body = schema.model_validate_json(await request.body())  # as pydantic advises for speed
        reply = {"probabilities": np.ascontiguousarray(predict(body.X))}
        content = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(content, media_type="application/json")


def from_records(predict: Predictor) -> Predictor:
    in_order = itemgetter(*COLUMNS)
    return lambda records: predict(list(map(in_order, records)))


def main(predictor: Callable[[str], Predictor]) -> None:
    port, *names = sys.argv[1:]
    telemetry = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    app = FastAPI(openapi_url=None, telemetry=telemetry)
    for name in names:
        add_route(app, f"/{name}", Arrays if name == "records" else Numbers, predictor(name))
        if name == "records":
            add_route(app, "/objects", Records, from_records(predictor(name)))
    app.get("/ready")(lambda: True)
    serve(app, int(port))
