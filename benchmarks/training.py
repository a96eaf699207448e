"""Training over HTTP, against scikit-learn in process: python -m benchmarks.training [PART ...]"""

import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import psutil
from joblib import cpu_count
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.servers import Server, jurybox
from benchmarks.table import markdown
from benchmarks.timing import medians, timed
from jurybox.readers.payload import Payload, tables
from jurybox.settings import Settings
from jurybox.training import dataset
from jurybox.training.dataset import prepare
from jurybox.training.fitting import Threads
from jurybox.training.request import TrainRequest
from jurybox.training.train import train as train_prepared

Row = tuple[str, str, str]  # the work, its result and its target
ROWS = 1_000_000


def train(server: Server, file: Path, **options: object) -> dict:
    with file.open("rb") as body:
        chunks = iter(lambda: body.read(1 << 20), b"")
        reply = server.client.post("/train", content=chunks, params={"target": "y", **options})
    return reply.raise_for_status().json()


def write_table(file: Path, rows: int, numbers: int, levels: tuple[int, ...] = ()) -> Path:
    generator = np.random.default_rng(0)
    values = generator.normal(size=(rows, numbers)).round(4)
    logits = values @ generator.normal(size=numbers) / np.sqrt(numbers) + np.cos(2 * values[:, 0])
    frame = pl.DataFrame(values)
    for count in levels:
        codes = generator.integers(count, size=rows)
        logits += 0.3 * generator.normal(size=count)[codes]
        frame = frame.with_columns(("L" + pl.Series(codes).cast(pl.String)).alias(f"of {count}"))
    frame.with_columns(y=(logits > generator.logistic(size=rows)).astype(int)).write_csv(file)
    return file


@contextmanager
def peak_memory(server: Server) -> Iterator[list[int]]:
    """The most that the largest of the server's processes held meanwhile."""
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(psutil.Error):
                peak[0] = max(peak[0], *(each.memory_info().rss for each in server.family()))

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        done.set()


def large(server: Server, folder: Path) -> Iterator[Row]:
    file, scores = write_table(folder / "large.csv", ROWS, 50), {}

    def by_hand(*steps: object) -> None:
        frame = pd.read_csv(file)
        y, X = frame.pop("y").to_numpy(), frame.to_numpy()
        pipeline = make_pipeline(*steps, StandardScaler(), LogisticRegression())
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        scores["peer"] = cross_val_score(
            pipeline, X, y, cv=folds, scoring="roc_auc", n_jobs=-1
        ).mean()
        pipeline.fit(X, y)

    def ours() -> float:
        server.settle()
        started = time.perf_counter()
        reply = train(server, file)
        scores["ours"] = reply["evaluation"]["metrics"]["roc_auc"]["mean"]
        return time.perf_counter() - started

    def one_round() -> tuple[float, ...]:
        peers = timed(lambda: by_hand(SimpleImputer(strategy="median"))), timed(by_hand)
        return *peers, ours()

    full, bare, folded = np.median([one_round() for _ in range(3)], axis=0)
    assert abs(scores["ours"] - scores["peer"]) < 1e-5, scores
    work = "A 1M × 50 CSV to a cross-validated model"
    yield work, f"{folded:.1f} s against {full:.1f} s: {full / folded:.1f}x", "5x"
    yield "The same, if the peer has no imputer", f"{bare:.1f} s: {bare / folded:.1f}x", ""
    with peak_memory(server) as peak:
        train(server, file)
    yield (
        "Its peak memory, over the file's size",
        f"{peak[0] / file.stat().st_size:.1f}x",
        "at most 4x",
    )


def folds(server: Server, folder: Path) -> Iterator[Row]:
    """In process, on rows that are read already, since reading would hide the difference."""
    settings, file = Settings(), write_table(folder / "large.csv", ROWS, 50)
    options, rows = TrainRequest(Payload(file, {"target": "y"})).read(settings)
    prepared = prepare(lambda: tables(rows, options, settings), options, None, settings)

    def fit(cv: int) -> None:
        asked = options.model_copy(update={"cv": cv})
        train_prepared(prepared, asked, settings, Threads(cpu_count()), lambda *progress: None)

    with threadpool_limits(1):
        alone, folded = medians(lambda: fit(0), lambda: fit(5), rounds=5)
    result = f"{folded:.2f} s against {alone:.2f} s: {folded / alone:.1f}x"
    yield (
        "Five scored folds and the final fit, over that fit alone, on 1M × 50",
        result,
        "at most 3x",
    )


def _with_structure(file: Path, kind: str) -> Path:
    """The table with copies, with people, or in the order of a date."""
    frame, generator = pl.read_csv(file), np.random.default_rng(0)
    if kind == "copies":
        frame = frame[generator.integers(ROWS, size=ROWS)]
    elif kind == "people":
        who = generator.integers(ROWS // 5, size=ROWS)
        frame = frame.with_columns(y=frame["y"][who], who=pl.Series(who).cast(pl.String) + "@x.org")
    elif kind == "dates":
        days = np.datetime64("2020-01-01") + np.sort(generator.integers(1500, size=ROWS))
        frame = frame.with_columns(day=days)
    frame.write_csv(made := file.with_name("structured.csv"))
    return made


def split(server: Server, folder: Path) -> Iterator[Row]:
    """The search for groups and a date is timed in process, and the training over HTTP."""
    settings, plain = Settings(), write_table(folder / "large.csv", ROWS, 50)
    for kind in ("nothing", "copies", "people", "dates"):
        file = _with_structure(plain, kind)
        options, rows = TrainRequest(Payload(file, {"target": "y"})).read(settings)
        with patch.object(dataset, "structure_of", wraps=dataset.structure_of) as spy:
            prepare(partial(tables, rows, options, settings), options, None, settings)
        choosing, whole = medians(
            partial(dataset.structure_of, *spy.call_args.args),
            partial(train, server, file),
            rounds=3,
        )
        result = f"{choosing:.2f} s of {whole:.1f} s: {choosing / whole:.0%}"
        yield f"Choosing the split of 1M × 50, when it finds {kind}", result, "10%"


def levels(server: Server, folder: Path) -> Iterator[Row]:
    file = write_table(folder / "levels.csv", ROWS, 3, (10_000,))
    with peak_memory(server) as peak:
        seconds = timed(lambda: train(server, file))
    yield "1M rows with 10,000 levels", f"{seconds:.1f} s, {peak[0] / 1e6:.0f} MB", "bounded"


def grid(server: Server, folder: Path) -> Iterator[Row]:
    iris = load_iris()
    X, y = iris.data[50:, [1, 2]], iris.target[50:]
    X, _, y, _ = train_test_split(X, y, test_size=0.5, random_state=1, stratify=y)
    vote = VotingClassifier(
        [
            ("logistic", make_pipeline(StandardScaler(), LogisticRegression(solver="liblinear"))),
            ("tree", DecisionTreeClassifier(criterion="entropy", random_state=0)),
            ("knn", make_pipeline(StandardScaler(), KNeighborsClassifier(1))),
        ],
        voting="soft",
    )
    strengths, depths = [0.001, 0.1, 100.0], [1, 2]
    points = {
        "logistic__logisticregression__alpha": [1 / C for C in strengths],
        "tree__max_depth": depths,
    }
    searches = [
        GridSearchCV(vote, points, cv=10, scoring="roc_auc", n_jobs=jobs) for jobs in (1, -1)
    ]
    members = [
        {"type": "logistic", "solver": "liblinear"},
        {"type": "tree", "criterion": "entropy"},
        {"type": "knn", "n_neighbors": 1},
    ]
    request = {"X": X.tolist(), "y": y.tolist(), "cv": 10, "shuffle": False}
    request["estimator"] = {"type": "majority_vote", "members": members}
    request["grid"] = {"logistic__C": strengths, "tree__max_depth": depths}

    def ours() -> list[float]:
        reply = server.client.post("/train", content=json.dumps(request)).raise_for_status()
        return [candidate["mean"] for candidate in reply.json()["search"]["candidates"]]

    np.testing.assert_allclose(ours(), searches[1].fit(X, y).cv_results_["mean_test_score"])
    seconds, *peers = medians(
        ours, *(lambda each=each: each.fit(X, y) for each in searches), rounds=9
    )
    result = f"{seconds:.2f} s against {min(peers):.2f} s: {min(peers) / seconds:.1f}x"
    yield "The textbook grid, against GridSearchCV", result, "5x"


def auto(server: Server, folder: Path) -> Iterator[Row]:
    file = write_table(folder / "census.csv", 16_281, 6, (9, 16, 7, 15, 6, 5, 2, 41))
    (seconds,) = medians(lambda: train(server, file, estimator="auto"), rounds=3)
    yield "`auto` on 16,281 rows, 6 numbers and 8 categories", f"{seconds:.1f} s", "15 s"


def start(server: Server, folder: Path) -> Iterator[Row]:
    registry, seconds = str(folder / "registry"), []
    request = {"model": "iris", "X": [5.1, 3.5, 1.4, 0.2]}
    for _ in range(6):  # the first trains the model
        started = time.perf_counter()
        with jurybox("--demo", "--registry", registry) as fresh:
            fresh.client.post("/predict", json=request).raise_for_status()
            seconds.append(time.perf_counter() - started)
            fresh.client.post(
                "/predict?model=iris&header=false", content="1,2,3,4"
            ).raise_for_status()
            held = fresh.process.memory_info().rss
    yield "Start to first prediction", f"{np.median(seconds[1:]):.2f} s", "2 s"
    yield "Memory of a serving worker, after JSON and CSV", f"{held / 1e6:.0f} MB", "250 MB"


def main() -> None:
    parts = {part.__name__: part for part in (grid, auto, start, levels, large, folds, split)}
    rows: list[Row] = []
    with jurybox() as server, TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            server.settle()
            rows += parts[name](server, Path(folder))
    print(markdown(["Work", "Result", "Target"], rows))


if __name__ == "__main__":
    main()
