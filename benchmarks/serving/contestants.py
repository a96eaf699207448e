"""How to start each contestant, what to send it, and how to read its reply."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks import servers
from benchmarks.environments import environment
from benchmarks.serving import models
from benchmarks.serving.work import Work
from benchmarks.wrk import Post, compact_json

Serving = AbstractContextManager[servers.Server]

HEADER_LENGTH = "Inference-Header-Content-Length"

PEER_SETTINGS = {
    "PYTHONPATH": str(Path(__file__).parents[2]),
    "SKLEARN_ASSUME_FINITE": "1",  # scikit-learn's advice for low latency
    "BENTOML_DO_NOT_TRACK": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "OTEL_SDK_DISABLED": "true",
}


class Contestant:
    name: str
    tolerance = 1e-6  # the most that a probability may differ from scikit-learn's

    def __init__(self) -> None:
        self.servers: dict[str, servers.Server] = {}  # by model

    def start(self, names: Sequence[str], core: int, stack: ExitStack) -> None:
        """Serve these models until the stack closes."""
        server = stack.enter_context(self.serving(names, core))
        self.servers |= dict.fromkeys(names, server)

    def serving(self, names: Sequence[str], core: int) -> Serving:
        raise NotImplementedError

    def enters(self, work: Work) -> bool:
        return True

    def post(self, work: Work) -> Post:
        raise NotImplementedError

    def probabilities(self, reply: httpx.Response) -> Any:
        return reply.json()["probabilities"]

    def url(self, work: Work, path: str) -> str:
        return self.servers[work.model].url + path

    def send(self, work: Work, post: Post) -> httpx.Response:
        client = self.servers[work.model].client
        reply = client.post(post.url, content=post.body, headers=post.headers)
        if reply.status_code != 200:
            raise RuntimeError(f"{self.name}, {work.name}: {reply.status_code} {reply.text[:500]}")
        return reply

    def check(self, work: Work) -> None:
        """Fail unless the request that will be timed gets scikit-learn's answer."""
        rows = models.matrix(work.model, work.peer_rows)
        np.testing.assert_allclose(
            np.asarray(self.probabilities(self.send(work, self.post(work))), dtype=float),
            models.fitted(work.model).predict_proba(rows),
            rtol=0,
            atol=self.tolerance,
            strict=True,
            err_msg=f"{self.name} disagrees with scikit-learn on {work.name}",
        )


class Jurybox(Contestant):
    name = "jurybox"
    tolerance = 1e-5  # its own solver stops at its default tolerance

    @contextmanager
    def serving(self, names: Sequence[str], core: int) -> Iterator[servers.Server]:
        with servers.jurybox(core=core) as server:
            for name in names:
                rows, labels = models.training_data(name)
                body = {"model": name, "X": rows, "y": labels, "estimator": models.OPTIONS[name]}
                if name == "records":
                    body["columns"] = models.COLUMNS
                reply = server.client.post("/train", json=body | {"cv": 0})
                if reply.status_code != 201:
                    raise RuntimeError(f"jurybox did not train {name}: {reply.text}")
            server.settle()
            yield server

    def post(self, work: Work) -> Post:
        if work.form == "binary":
            return _binary(self.url(work, f"/v2/models/{work.model}/infer"), work)
        return Post.json(self.url(work, "/predict_proba"), {"model": work.model, "X": _rows(work)})

    def probabilities(self, reply: httpx.Response) -> Any:
        if not reply.url.path.startswith("/v2/"):
            return super().probabilities(reply)
        length = int(reply.headers[HEADER_LENGTH])
        (output,) = json.loads(reply.content[:length])["outputs"]
        return np.frombuffer(reply.content[length:], "<f8").reshape(output["shape"])


class Limit(Contestant):
    """jurybox's own uvicorn, which is sent the same rows and does nothing with them."""

    name = "limit"

    def serving(self, names: Sequence[str], core: int) -> Serving:
        return _running(Path(sys.executable), "limit", names, core, ready="/")

    def post(self, work: Work) -> Post:
        if work.form == "binary":
            return _binary(self.url(work, "/"), work)
        return Post.json(self.url(work, "/"), {"X": _rows(work)})

    def check(self, work: Work) -> None:
        self.send(work, self.post(work))


class Peer(Contestant):
    """Each gets records in the form that it reads fastest, unless it can take jurybox's own."""

    module: str
    ready = "/ready"

    def serving(self, names: Sequence[str], core: int) -> Serving:
        return _running(environment(self.name), self.module, names, core, ready=self.ready)

    def enters(self, work: Work) -> bool:
        return work.rival == "peers"

    def post(self, work: Work) -> Post:
        return Post.json(self.url(work, f"/{work.model}"), {"X": work.peer_rows})


class FastapiSklearn(Peer):
    name = "fastapi-sklearn"
    module = "fastapi_sklearn"

    def post(self, work: Work) -> Post:
        if work.form != "objects":
            return super().post(work)
        return Post.json(self.url(work, "/objects"), {"X": _objects(work.peer_rows)})


class FastapiOnnx(FastapiSklearn):
    name = "fastapi-onnx"
    module = "fastapi_onnx"
    tolerance = 1e-4  # float32


class Mlserver(Peer):
    name = "mlserver"
    module = "mlserver_sklearn"

    def serving(self, names: Sequence[str], core: int) -> Serving:
        self.ready = f"/v2/models/{names[-1]}/ready"
        return super().serving(names, core)

    def post(self, work: Work) -> Post:
        rows = work.peer_rows
        if work.model == "records":  # a tensor holds one type, so each column is a tensor
            columns = zip(models.COLUMNS, zip(*rows, strict=True), strict=True)
            inputs = [
                _tensor(name, "FP64" if name in models.NUMBERS else "BYTES", [len(rows), 1], data)
                for name, data in columns
            ]
        else:
            inputs = [_tensor("X", "FP64", np.shape(rows), np.ravel(rows).tolist())]
        model = f"{work.model}-batched" if work.count == 1 else work.model
        return Post.json(self.url(work, f"/v2/models/{model}/infer"), {"inputs": inputs})

    def probabilities(self, reply: httpx.Response) -> Any:
        (output,) = reply.json()["outputs"]
        return np.reshape(output["data"], output["shape"])


class Bentoml(Peer):
    name = "bentoml"
    module = "bentoml_sklearn"
    ready = "/readyz"

    def post(self, work: Work) -> Post:
        path = f"/{work.model}_batched" if work.count == 1 else f"/{work.model}"
        return Post.json(self.url(work, path), {"X": work.peer_rows})

    def probabilities(self, reply: httpx.Response) -> Any:
        return reply.json()


class Mlflow(Peer):
    name = "mlflow"
    module = "mlflow_sklearn"
    ready = "/ping"

    def start(self, names: Sequence[str], core: int, stack: ExitStack) -> None:
        for name in names:  # an MLflow server holds one model
            super().start([name], core, stack)

    def post(self, work: Work) -> Post:
        return Post.json(self.url(work, "/invocations"), {"inputs": work.peer_rows})

    def probabilities(self, reply: httpx.Response) -> Any:
        return reply.json()["predictions"]


PEERS = {peer.name: peer for peer in (FastapiSklearn, FastapiOnnx, Mlserver, Bentoml, Mlflow)}


def _running(python: Path, module: str, names: Sequence[str], core: int, ready: str) -> Serving:
    port = servers.free_port()
    command = [python, "-m", f"benchmarks.serving.peers.{module}", port, *names]
    path = {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    env = os.environ | PEER_SETTINGS | path
    return servers.running(servers.pinned(command, core), port, ready=ready, env=env)


def _rows(work: Work) -> list[Any]:
    return _objects(work.rows) if work.form == "objects" else work.rows


def _objects(rows: models.Rows) -> list[Any]:
    return [dict(zip(models.COLUMNS, row, strict=True)) for row in rows]


def _tensor(name: str, datatype: str, shape: Sequence[int], data: Sequence[Any]) -> dict[str, Any]:
    return {"name": name, "datatype": datatype, "shape": shape, "data": data}


def _binary(url: str, work: Work) -> Post:
    """The Open Inference Protocol's binary extension: a JSON header, and then the raw numbers."""
    rows = np.array(work.rows, dtype="<f8")
    tensor = {"name": "X", "datatype": "FP64", "shape": rows.shape}
    header = compact_json(
        {
            "inputs": [tensor | {"parameters": {"binary_data_size": rows.nbytes}}],
            "outputs": [{"name": "predict_proba"}],
            "parameters": {"binary_data_output": True},
        }
    )
    headers = (("Content-Type", "application/octet-stream"), (HEADER_LENGTH, str(len(header))))
    return Post(url, header + rows.tobytes(), headers)
