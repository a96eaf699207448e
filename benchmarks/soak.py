"""Predictions' latency during a large training, and what a server holds after long use.

Needs Linux and wrk. Progress goes to standard error, and Markdown tables to standard output.
"""

import argparse
import http.client
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl

from benchmarks.servers import Server, jurybox
from benchmarks.table import markdown
from benchmarks.wrk import Post, compact_json, measure

COLUMNS = 50
RATE = 200  # predictions a second while their latency is measured
LONGEST = 1800  # seconds that a training may take
ROW = {"model": "small", "X": [0.5] * COLUMNS}


def csv(rows: int) -> Iterator[bytes]:
    generator = np.random.default_rng(0)
    weights = generator.normal(size=COLUMNS)
    for start in range(0, rows, 50_000):
        values = generator.normal(size=(min(50_000, rows - start), COLUMNS)).round(4)
        labels = values @ weights + 3 * generator.logistic(size=len(values)) > 0
        frame = pl.DataFrame(values).with_columns(label=pl.Series(labels))
        yield frame.write_csv(include_header=start == 0).encode()


def train(url: str, file: Path, model: str, estimator: str) -> None:
    options = {"model": model, "target": "label", "estimator": estimator}
    with file.open("rb") as body:
        httpx.post(
            f"{url}/train", params=options, content=body, timeout=LONGEST, trust_env=False
        ).raise_for_status()


def latencies(server: Server, is_over: Callable[[float], bool]) -> list[str]:
    """Each is timed from when it was due, so that a stall counts for all that it delays."""
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    body, start, taken = compact_json(ROW), time.perf_counter(), list[float]()
    while not is_over(elapsed := time.perf_counter() - start) and elapsed < LONGEST:
        due = start + len(taken) / RATE
        time.sleep(max(0, due - time.perf_counter()))
        connection.request("POST", "/predict_proba", body)
        with connection.getresponse() as response:
            if (reply := response.read()) and response.status != 200:
                raise RuntimeError(reply)
        taken.append(time.perf_counter() - due)
    connection.close()
    figures = 1000 * np.percentile(taken, [50, 99, 100])
    return [f"{elapsed:.1f}", f"{len(taken):,}", *(f"{ms:.1f}" for ms in figures)]


def during_training(server: Server, file: Path, rows: int, estimator: str) -> str:
    server.settle()
    idle = latencies(server, lambda seconds: seconds > 3)
    # The upload has a process of its own, so that it does not delay the one that keeps time.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(train, server.url, file.with_stem("small"), "other", "logistic").result()
        training = pool.submit(train, server.url, file, "large", estimator)
        busy = latencies(server, lambda _: training.done())
        training.result()
    what = f"Training on {rows:,} × {COLUMNS} ({file.stat().st_size / 1e6:,.0f} MB)"
    header = ["One-row predictions", "Seconds", "Requests", "Median, ms", "p99, ms", "Worst, ms"]
    return markdown(header, [["Idle", *idle], [what, *busy]])


def holdings(server: Server) -> list[str]:
    server.settle()
    family = server.family()
    return [
        f"{server.process.memory_info().rss / 2**20:,.0f}",
        f"{sum(each.memory_info().rss for each in family) / 2**20:,.0f}",
        str(sum(each.num_threads() for each in family)),
        str(sum(each.num_fds() for each in family)),
    ]


def over_time(server: Server, file: Path, requests: int, trainings: int, rounds: int) -> str:
    post, sent, trained, rows = Post.json(f"{server.url}/predict_proba", ROW), 0.0, 0, []
    for part in range(1, rounds + 1):
        while trained < trainings * part / rounds:
            train(server.url, file, "small", "majority_vote" if trained % 4 == 0 else "logistic")
            trained += 1
        while sent < requests * part / rounds:
            sent += measure(post, seconds=1, connections=16).rate
        rows.append([f"{sent:,.0f}", str(trained), *holdings(server)])
        print(*rows[-1], file=sys.stderr)
    header = ["Requests", "Trainings", "Worker, MiB", "All processes, MiB", "Threads"]
    return markdown([*header, "Descriptors"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large training")
    parser.add_argument("--estimator", default="logistic", help="of the large training")
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--trainings", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5, help="readings along the way")
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        for file, rows in ((small, 500), (large, options.rows)):
            with file.open("wb") as written:
                written.writelines(csv(rows))
        with jurybox() as server:
            train(server.url, small, "small", "logistic")
            print(during_training(server, large, options.rows, options.estimator), end="\n\n")
        with jurybox() as server:
            train(server.url, small, "small", "logistic")
            print(over_time(server, small, options.requests, options.trainings, options.rounds))


if __name__ == "__main__":
    main()
