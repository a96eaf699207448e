"""Every feature at several sizes, to show cliffs: python -m benchmarks.features [WORD ...]

Each cell is the median milliseconds of a request from Python, on a table of 8 numbers with gaps,
3 categories and a date.
"""

import datetime
import io
import json
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.servers import Server, jurybox
from benchmarks.table import markdown
from benchmarks.timing import medians, timed

SIZES = (1, 30, 1000, 100_000)
Request = Callable[[int], dict | None]  # from a size to the arguments of a POST


@cache
def table(rows: int, seed: int = 0) -> pl.DataFrame:
    generator = np.random.default_rng(seed)
    numbers = generator.lognormal(size=(rows, 8)).round(2)
    labels = np.log(numbers + 0.01) @ np.linspace(-1, 1, 8) > generator.logistic(size=rows)
    numbers[generator.random(numbers.shape) < 0.02] = np.nan
    days = generator.integers(2000, size=rows).tolist()
    return pl.DataFrame(numbers, nan_to_null=True).with_columns(
        **{
            f"of {n}": "L" + pl.Series(generator.integers(n, size=rows)).cast(str)
            for n in (3, 9, 30)
        },
        day=pl.Series([datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in days]),
        y=pl.Series(np.where(labels, "yes", "no")),
    )


def written(write: Callable[[io.BytesIO], object]) -> bytes:
    write(file := io.BytesIO())
    return file.getvalue()


def as_json(value: object) -> bytes:
    return json.dumps(value, default=str).encode()


FORMS: dict[str, Callable[[pl.DataFrame], bytes]] = {
    "arrays": lambda frame: as_json({"X": frame.rows()}),
    "records": lambda frame: as_json({"X": frame.to_dicts()}),
    "CSV": lambda frame: written(frame.write_csv),
    "CSV with decimal commas": lambda frame: frame.write_csv(
        separator=";", decimal_comma=True
    ).encode(),
    "Parquet": lambda frame: written(frame.write_parquet),
    "xlsx": lambda frame: written(frame.write_excel),
}
ESTIMATORS = ("logistic", "tree", "knn", "forest", "majority_vote")


def post(
    path: str, form: str = "CSV", least: int = 1, headers: dict | None = None, **query: object
) -> Request:
    def request(rows: int) -> dict | None:
        arguments = {"url": path, "params": query, "headers": headers}
        return arguments | {"content": FORMS[form](table(rows, 1))} if rows >= least else None

    return request


def tensors(rows: int) -> dict:
    inputs = [
        {"name": each.name, "shape": [rows, 1], "data": each.to_list()}
        | {"datatype": "FP64" if each.dtype.is_float() else "BYTES"}
        for each in table(rows, 1)
    ]
    return {"url": "/v2/models/logistic/infer", "content": as_json({"inputs": inputs})}


def invocation(rows: int) -> dict:
    split = {"columns": table(rows, 1).columns, "data": table(rows, 1).rows()}
    headers = {"content-type": "application/json"}
    return {
        "url": "/invocations",
        "content": as_json({"dataframe_split": split}),
        "headers": headers,
    }


def features() -> Iterator[tuple[str, Request]]:
    for form in FORMS:
        yield f"predict, {form}", post("/predict_proba", form, model="logistic")
    yield (
        "predict, an upload",
        lambda rows: {
            "url": "/predict?model=logistic",
            "files": {"file": FORMS["CSV"](table(rows, 1))},
        },
    )
    yield (
        "predict, CSV back",
        post("/predict_proba", headers={"accept": "text/csv"}, model="logistic", keep="day"),
    )
    for name in (*ESTIMATORS[1:], "knn-100000"):
        yield f"predict, {name}", post("/predict_proba", "records", model=name)
    for name in ("logistic", "majority_vote"):
        yield f"explain, {name}", post("/predict_proba", "records", model=name, explain=True)
    yield "evaluate", post("/evaluate", model="logistic")
    yield "Open Inference, a tensor a column", tensors
    yield "MLflow, dataframe_split", invocation
    yield (
        "ensemble error, voters",
        lambda n: {
            "url": "/ensemble-error",
            "json": {"n_classifier": n, "error": 0.4, "correlation": 0.1},
        },
    )
    for name in (*ESTIMATORS, "auto"):
        yield f"train, {name}", post("/train", least=30, target="y", estimator=name)
    for form in ("records", "Parquet"):
        yield f"train, logistic from {form}", post("/train", form, 30, target="y")
    yield (
        "train, a grid of 8",
        post(
            "/train", least=30, target="y", grid=json.dumps({"C": np.logspace(-4, 3, 8).tolist()})
        ),
    )


def milliseconds(server: Server, arguments: dict | None) -> str:
    def send() -> None:
        reply = server.client.post(**arguments)
        assert reply.is_success, reply.text

    if arguments is None:
        return ""
    seconds = timed(send)
    if seconds < 5:
        (seconds,) = medians(send, rounds=15 if seconds < 0.05 else 3 if seconds < 1 else 1)
    return f"{seconds * 1000:,.{int(seconds < 0.01)}f}"


def fetched(server: Server, path: str) -> list[str]:
    def fetch() -> None:
        server.client.get(path).raise_for_status()

    return [
        f"GET {path}",
        *(f"{each * 1000:,.0f}" for each in (timed(fetch), *medians(fetch, rounds=5))),
    ]


def reading(server: Server, registry: Path) -> Iterator[list[str]]:
    (log := registry / "many" / "log").mkdir(parents=True)
    entry = json.loads((registry / "logistic" / "log" / "00000001.json").read_text())
    for number in range(1, 10_001):
        (log / f"{number:08d}.json").write_text(json.dumps(entry | {"version": number}))
    yield fetched(server, "/models/many/versions")
    for path in ("report", "plots/coefficients.svg", "plots/training.svg", "plots/boundary.svg"):
        yield fetched(server, f"/models/logistic/{path}?version=1")
    yield fetched(server, "/models/majority_vote/plots/boundary.svg")


def main() -> None:
    rows = []
    with (
        TemporaryDirectory() as registry,
        jurybox("--default-model", "logistic", "--registry", registry) as server,
    ):
        for name, size in [*((name, 2000) for name in ESTIMATORS), ("knn-100000", 100_000)]:
            options = {"model": name, "target": "y", "estimator": name.partition("-")[0], "cv": 0}
            server.client.post(
                "/train", params=options, content=FORMS["CSV"](table(size))
            ).raise_for_status()
        for name, request in features():
            if all(word in name for word in sys.argv[1:]):
                rows.append([name, *(milliseconds(server, request(size)) for size in SIZES)])
                print(*rows[-1], sep="  ", file=sys.stderr)
        reads = list(reading(server, Path(registry)))
    print(markdown(["Milliseconds", "The first time", "Again"], reads), end="\n\n")
    print(markdown(["Milliseconds for rows", *(f"{size:,}" for size in SIZES)], rows))


if __name__ == "__main__":
    main()
