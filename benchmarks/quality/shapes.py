"""`auto` on made-up tables of extreme shapes: python -m benchmarks.quality.shapes [NAME ...]"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from benchmarks import servers
from benchmarks.table import markdown
from benchmarks.training import peak_memory
from tests.support.tables import reviews

Tables = tuple[pl.DataFrame, pl.DataFrame]  # to train on, and new rows


def numbers(
    rows: int, columns: int, classes: int = 2, rarity: float = 0, gaps: float = 0
) -> Tables:
    """The label follows the first ten columns, their squares and the products of neighbours."""
    generator, new = np.random.default_rng(0), min(50_000, 40_000_000 // columns)
    values = generator.standard_normal((rows + new, columns), np.float32).round(3)
    first = values[:, :10]
    terms = np.hstack([first, first**2 - 1, first[:, 1:] * first[:, :-1]])
    logits = 2 * terms @ generator.normal(size=(terms.shape[1], classes)) / terms.shape[1] ** 0.5
    logits += generator.gumbel(size=logits.shape)
    labels = logits.argmax(axis=1)
    if rarity:
        labels = np.diff(logits)[:, 0] > np.quantile(np.diff(logits), 1 - rarity)
    values[generator.random(values.shape, np.float32) < gaps] = np.nan
    table = pl.DataFrame(values, orient="row").with_columns(y=labels)
    return table[:rows], table[rows:]


SHAPES: dict[str, Callable[[], Tables]] = {
    "30 × 5": partial(numbers, 30, 5),
    "10,000 × 1": partial(numbers, 10_000, 1),
    "2,000 × 19,999": partial(numbers, 2000, 19_999),
    "50,000 × 1,000": partial(numbers, 50_000, 1000),
    "50,000 × 20, 200 classes": partial(numbers, 50_000, 20, classes=200),
    "100,000 × 20, one positive in 1,000": partial(numbers, 100_000, 20, rarity=0.001),
    "300,000 short texts": lambda: reviews(np.random.default_rng(0), 300_000),
    "1M × 50": partial(numbers, 1_000_000, 50),
    "1M × 50, a tenth of the cells empty": partial(numbers, 1_000_000, 50, gaps=0.1),
    "5M × 10": partial(numbers, 5_000_000, 10),
}


def measure(name: str) -> list[str]:
    train, new = (table.write_csv().encode() for table in SHAPES[name]())
    with servers.jurybox() as server, peak_memory(server) as peak:
        post = partial(server.client.post, timeout=None)
        server.settle()
        started = time.perf_counter()
        reply = post("/train?target=y&estimator=auto", content=train).raise_for_status().json()
        seconds, memory = time.perf_counter() - started, peak[0]
        size = len(server.client.get("/models/default/download").content)
        true = post("/evaluate", content=new).raise_for_status().json()["metrics"]
    metric = "roc_auc" if len(reply["classes"]) == 2 else "log_loss"
    scores = reply["evaluation"]["metrics"][metric]["mean"], true[metric]
    row = [name, f"{seconds:.1f}", f"{memory / 1e9:.1f}", f"{size / 1e6:.0f}"]
    row += [f"{score:.3f}" for score in scores]
    print(*row, np.round(reply["estimator"]["weights"], 2), file=sys.stderr)
    return row


if __name__ == "__main__":
    chosen = [name for name in SHAPES if any(map(name.startswith, sys.argv[1:] or [""]))]
    header = ["Table", "Seconds", "Peak GB", "File MB", "Reported score", "On new rows"]
    print(markdown(header, list(map(measure, chosen))))
