"""What other requests wait, and how much a worker grows, under a flood of each costly kind.

Each kind gets a new server of one worker. Needs Linux. It fails if a target is missed.
"""

import argparse
import asyncio
import gzip
import http.client
import itertools
import multiprocessing
import re
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.servers import HOST, Server, jurybox
from benchmarks.table import markdown
from benchmarks.wrk import compact_json

LONGEST_WAIT, MOST_GROWTH = 1.0, 400e6  # seconds and bytes
PAUSE = 0.5  # seconds before a refused client tries again, which is sooner than it is asked to
VERSIONS = 30  # of a small model, so that a probe can always ask for one that is not loaded
RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Flood:
    sent: bytes
    reads: bool = True  # whether its clients take their replies
    crowd: int = 1  # times the usual number of clients


def request(path: str, body: bytes | dict = b"", *headers: str, method: str = "POST") -> bytes:
    body = body if isinstance(body, bytes) else compact_json(body)
    lines = [f"{method} {path} HTTP/1.1", f"Host: {HOST}", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode() + body


def numbers(rows: int, columns: int = 8) -> list[list[float]]:
    return RANDOM.normal(size=(rows, columns)).round(3).tolist()


def floods() -> dict[str, Flood]:
    def predict(model: str, rows: list, **options: object) -> bytes:
        return request("/predict_proba", {"model": model, "X": rows, **options})

    names = [f"x{at}" for at in range(8)]
    records = [dict(zip(names, map(str, row), strict=True)) for row in numbers(8000)]
    lines = [",".join(map(str, row)) for row in [names, *numbers(20_000)]]
    csv = "\n".join([*lines, ""]).encode()
    large = csv + csv.partition(b"\n")[2] * 19
    voters = {"errors": [0.4] * 9000, "weights": [*range(1, 101)] * 90}
    vote = {"type": "majority_vote", "members": [{"type": "tree", "copies": 490}]}
    grid = {"tree__max_depth": [*range(1, 71)], "random_state": [*range(70)]}
    search = {"X": numbers(60), "y": [0, 1] * 30, "estimator": vote, "grid": grid, "model": "other"}
    field = b'--b\r\nContent-Disposition: form-data; name="keep"\r\n\r\nx0\r\n'
    form = "Content-Type: multipart/form-data; boundary=b"
    return {
        "k-NN, 4,000 rows": Flood(predict("knn", numbers(4000))),
        "k-NN, 20 rows": Flood(predict("knn", numbers(20))),
        "k-NN, 20 rows as CSV": Flood(
            request("/predict?model=knn", "\n".join(lines[:21]).encode())
        ),
        "k-NN, one row": Flood(predict("knn", numbers(1))),
        "9,000 weighted voters": Flood(request("/ensemble-error", voters)),
        "`explain`, 600 rows of 490 trees": Flood(predict("vote", numbers(600), explain=True)),
        "`explain`, 80 rows, replies not read": Flood(
            predict("vote", numbers(80), explain=True), reads=False, crowd=5
        ),
        "A grid of 4,900 such votes": Flood(request("/train", search)),
        "Records of text, 250 kB": Flood(predict("small", records[:2000])),
        "Records of text, 1 MB": Flood(predict("small", records)),
        "CSV, 1 MB": Flood(request("/predict?model=small", csv), crowd=5),
        "CSV, 20 MB": Flood(request("/predict?model=small", large)),
        "gzip that unpacks to 1 GB": Flood(request("/predict", gzip.compress(bytes(10**7)) * 100)),
        "A form of 40,000 fields": Flood(request("/predict", field * 40_000, form)),
        "Reports": Flood(request("/models/vote/report", method="GET")),
        "Downloads": Flood(request("/models/knn/download", method="GET")),
        "A header of 64 MB": Flood(request("/predict", b"", "Cookie: " + "x" * (64 << 20))),
        "500 kB of a body, and then nothing": Flood(request("/predict", csv)[:500_000], crowd=5),
        "50 kB of a body, and then nothing": Flood(request("/predict", csv)[:50_000], crowd=50),
    }


async def client(port: int, flood: Flood, statuses: Counter[str]) -> None:
    while True:
        with suppress(OSError, asyncio.IncompleteReadError):
            reader, writer = await asyncio.open_connection(HOST, port)
            with closing(writer):
                while True:
                    for start in range(0, len(flood.sent), 1 << 18):
                        writer.write(flood.sent[start : start + (1 << 18)])
                        await writer.drain()
                    head = await reader.readuntil(b"\r\n\r\n")
                    statuses[head[9:12].decode()] += 1
                    if not flood.reads:
                        writer.transport.pause_reading()
                        await asyncio.Future()
                    await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
                    await asyncio.sleep(0 if head[9:10] == b"2" else PAUSE)
        await asyncio.sleep(PAUSE)


def pour(port: int, flood: Flood, clients: int, seconds: float) -> Counter[str]:
    """Keep the clients sending, and count their replies by status."""
    statuses = Counter[str]()

    async def run() -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(client(port, flood, statuses) for _ in range(clients)))

    asyncio.run(run())
    return statuses


def timed(port: int, method: str, path: str, body: bytes = b"") -> float:
    """On a new connection, as a probe or a person with curl comes."""
    start = time.perf_counter()
    with closing(http.client.HTTPConnection(HOST, port, timeout=120)) as connection:
        connection.request(method, path, body)
        with connection.getresponse() as response:
            if (reply := response.read()) and response.status != 200:
                raise RuntimeError(f"{path}: {reply!r}")
    return time.perf_counter() - start


def probe(port: int, turn: int) -> list[float]:
    """The seconds of a prediction, a probe and a rollback."""
    row, version = compact_json({"X": [0.5] * 8}), 1 + turn % VERSIONS
    csv = b"x0,x1,x2,x3,x4,x5,x6,x7\n1,2,3,4,5,6,7,8\n"
    predictions = [("", row), ("", csv), (f"&version={VERSIONS + 1 - version}", row)]
    return [
        max(timed(port, "POST", f"/predict?model=small{more}", body) for more, body in predictions),
        timed(port, "GET", "/ready"),
        timed(port, "PUT", f"/models/small/aliases/production?version={version}"),
    ]


def peak_memory(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def measure(registry: str, flood: Flood, clients: int, seconds: float) -> tuple[list[float], str]:
    """The worst waits and the worker's growth, and what the flood was answered."""
    spawn = multiprocessing.get_context("spawn")
    with jurybox("--registry", registry) as server, ProcessPoolExecutor(1, spawn) as pool:
        port = int(server.url.rpartition(":")[2])
        probe(port, 0), pool.submit(timed, port, "GET", "/ready").result()
        server.settle()
        before, worst = server.process.memory_info().rss, np.zeros(3)
        pouring = pool.submit(pour, port, flood, clients * flood.crowd, seconds)
        for turn in itertools.takewhile(lambda _: not pouring.done(), itertools.count(1)):
            worst = np.maximum(worst, probe(port, turn))
            time.sleep(0.1)
        counts = ", ".join(f"{n:,} × {status}" for status, n in sorted(pouring.result().items()))
        return [*worst, peak_memory(server) - before], counts or "none yet"


def train_models(registry: str) -> None:
    vote = {"type": "majority_vote", "members": [{"type": "tree", "copies": 490}]}
    knn = {"type": "knn", "n_neighbors": 2500, "p": 3}
    models = [("knn", knn, 30_000), ("vote", vote, 200), *[("small", "logistic", 200)] * VERSIONS]
    with jurybox("--registry", registry) as server:
        for name, estimator, rows in models:
            body = {"X": numbers(rows), "y": [0, 1] * (rows // 2), "cv": 0, "estimator": estimator}
            server.client.post("/train", json=body | {"model": name}).raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.flood", description=__doc__)
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--only", default="", help="a pattern for the names of the kinds")
    options, rows, is_missed = parser.parse_args(), [], False
    with TemporaryDirectory() as registry:
        train_models(registry)
        for name, flood in floods().items():
            if re.search(options.only, name):
                (*waits, growth), counts = measure(
                    registry, flood, options.clients, options.seconds
                )
                is_missed |= max(waits) > LONGEST_WAIT or growth > MOST_GROWTH
                figures = [f"{1000 * wait:,.0f}" for wait in waits] + [f"{growth / 1e6:,.0f}"]
                rows.append([name, f"{options.clients * flood.crowd:,}", *figures, counts])
                print(*rows[-1], sep=" | ", file=sys.stderr)
    header = ["Flood", "Clients", "Prediction, ms", "Probe, ms", "Rollback, ms", "Growth, MB"]
    print(markdown([*header, "Its replies"], rows))
    sys.exit(is_missed)


if __name__ == "__main__":
    main()
