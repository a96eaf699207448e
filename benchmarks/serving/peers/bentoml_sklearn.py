"""A BentoML service around scikit-learn.

Each model has two routes: `/NAME`, and `/NAME_batched` with adaptive batching, which merges
concurrent one-row requests into one call. Both are async, which saves a hop to a thread.
"""

import os
import sys
from pathlib import Path
from typing import Any

import bentoml

from benchmarks.serving import models

Number = float | None
Numbers = list[list[float]]
Records = list[tuple[Number, Number, Number, Number, Number, Number, str, str, str, str, str, str]]

batched = bentoml.api(batchable=True, max_batch_size=16)


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Classifiers:
    def __init__(self) -> None:
        self.estimators = {name: models.fitted(name) for name in models.OPTIONS}

    def predict(self, model: str, rows: Any) -> Numbers:
        return self.estimators[model].predict_proba(models.matrix(model, rows)).tolist()

    @bentoml.api
    async def logistic(self, X: Numbers) -> Numbers:
        return self.predict("logistic", X)

    @batched
    async def logistic_batched(self, X: Numbers) -> Numbers:
        return self.predict("logistic", X)

    @bentoml.api
    async def vote(self, X: Numbers) -> Numbers:
        return self.predict("vote", X)

    @batched
    async def vote_batched(self, X: Numbers) -> Numbers:
        return self.predict("vote", X)

    @bentoml.api
    async def forest(self, X: Numbers) -> Numbers:
        return self.predict("forest", X)

    @batched
    async def forest_batched(self, X: Numbers) -> Numbers:
        return self.predict("forest", X)

    @bentoml.api
    async def records(self, X: Records) -> Numbers:
        return self.predict("records", X)

    @batched
    async def records_batched(self, X: Records) -> Numbers:
        return self.predict("records", X)


if __name__ == "__main__":
    os.environ["BENTOML_HOME"] = str(Path("bentoml-home").resolve())
    address = ["--host", "127.0.0.1", "--port", sys.argv[1]]
    os.execvp("bentoml", ["bentoml", "serve", f"{__spec__.name}:Classifiers", *address])
