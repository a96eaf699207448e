"""Time one request, sent over and over by wrk."""

import json
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from benchmarks.servers import pinned

SCRIPT = Path(__file__).with_suffix(".lua")


@dataclass(frozen=True)
class Post:
    url: str
    body: bytes
    headers: tuple[tuple[str, str], ...] = (("Content-Type", "application/json"),)

    @classmethod
    def json(cls, url: str, value: object) -> Post:
        return cls(url, compact_json(value))


@dataclass(frozen=True)
class Sample:
    rate: float  # replies a second
    p99_ms: float


def compact_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def measure(post: Post, *, seconds: int, connections: int, core: int | None = None) -> Sample:
    """Run wrk once. Any failed request is an error, since failures can be fast."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", SCRIPT]
    for name, value in post.headers:
        command += ["-H", f"{name}: {value}"]
    with NamedTemporaryFile() as body:
        body.write(post.body)
        body.flush()
        output = subprocess.check_output(pinned([*command, post.url, "--", body.name], core))
    result = json.loads(output.splitlines()[-1])
    if result["bad_statuses"] or result["socket_errors"] or not result["replies"]:
        raise RuntimeError(f"{post.url} failed under load: {result}")
    return Sample(result["replies"] / result["seconds"], result["p99_ms"])


def median(samples: Sequence[Sample]) -> Sample:
    return Sample(
        statistics.median(sample.rate for sample in samples),
        statistics.median(sample.p99_ms for sample in samples),
    )
