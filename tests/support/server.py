"""A real `jurybox serve` process, for tests to talk to."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

JURYBOX = str(Path(sys.executable).with_name("jurybox"))
_names = itertools.count()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def clean_environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if "JURYBOX" not in name}
    return inherited | {f"JURYBOX_{name.upper()}": str(value) for name, value in settings.items()}


def eventually(condition, seconds=60):
    """The first true value of `condition`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return value


def problem(response, status=422, code=None):
    """The detail of an error reply, once its shape is checked."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status
    assert body["title"]
    assert code in (None, body["code"]), body
    return body["detail"]


def codes(reply):
    return [warning["code"] for warning in reply.get("warnings", [])]


class Server(httpx.Client):
    """Use as a context manager. Keywords are settings; `env` adds other variables."""

    def __init__(self, folder, *arguments, env=None, command=(JURYBOX,), **settings):
        self.port, self.log = free_port(), Path(folder) / f"server-{next(_names)}.log"
        self.registry = settings.setdefault("registry", Path(folder) / "models")
        key = settings.get("api_key")
        super().__init__(
            base_url=f"http://127.0.0.1:{self.port}",
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=120,
            trust_env=False,
        )
        environment = clean_environment(port=self.port, **settings) | {"TMPDIR": str(folder)}
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "serve", *arguments],
                env=environment | (env or {}),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        super().__enter__()
        eventually(self._is_ready, 180)
        return self

    def __exit__(self, *details):
        super().__exit__(*details)
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return self.get("/ready").is_success

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def send_rows(self, path, rows, headers=None, **options):
        """Text or bytes go as a file with the options in the query; anything else as JSON."""
        if isinstance(rows, str | bytes):
            return self.post(path, content=rows, params=options, headers=headers)
        rows = rows.tolist() if hasattr(rows, "tolist") else rows
        options = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in options.items()}
        return self.post(path, json={"X": rows, **options}, headers=headers)

    def try_train(self, rows, **options):
        options.setdefault("model", f"m{os.getpid()}-{next(_names)}")
        return self.send_rows("/train", rows, **options)

    def train(self, rows, **options):
        response = self.try_train(rows, **options)
        assert response.status_code == 201, response.text
        return response.json()

    def try_predict(self, trained, rows, **options):
        """`trained` is a model's name, or the reply to its training."""
        name = trained if isinstance(trained, str) else trained["model"]
        return self.send_rows("/predict_proba", rows, model=name, **options)

    def predict(self, trained, rows, **options):
        response = self.try_predict(trained, rows, **options)
        assert response.status_code == 200, response.text
        return response.json()
