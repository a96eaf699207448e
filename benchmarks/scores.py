"""Reported scores against those of new rows: python -m benchmarks.scores [PART ...]"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn import metrics

from benchmarks.table import markdown
from tests.support import tables
from tests.support.local import encoded, fit

Maker = Callable[[np.random.Generator], tuple[pl.DataFrame, pl.DataFrame]]


def reported_and_true(make: Maker, seed: int, **options: object) -> tuple[dict, dict[str, float]]:
    """A training's evaluation, and what scikit-learn makes of its predictions for new rows."""
    train, new = make(np.random.default_rng(seed))
    found = fit(train.write_csv(), target="y", cv=5, **options)
    scores, y = found.model.score(encoded(found, new.write_csv())), new["y"].to_numpy()
    p, predicted = scores.probabilities[:, 1], scores.winners
    return found.description["evaluation"], {
        "roc_auc": metrics.roc_auc_score(y, p),
        "average_precision": metrics.average_precision_score(y, p),
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        "precision": metrics.precision_score(y, predicted, zero_division=0),
        "recall": metrics.recall_score(y, predicted),
        "f1": metrics.f1_score(y, predicted),
        "log_loss": metrics.log_loss(y, p),
        "brier": metrics.brier_score_loss(y, p),
    }


def many(make: Maker, count: int, options: dict) -> list[tuple[dict, dict[str, float]]]:
    return Parallel(-1)(delayed(reported_and_true)(make, seed, **options) for seed in range(count))


def gaps() -> Iterator[list[str]]:
    """Reported less true ROC AUC: its mean over six tables, and the largest."""
    yield ["Table", "logistic", "forest", "auto", "forest, with shuffled folds"]
    plain = {"estimator": "forest", "group": [], "time": ""}
    for make in tables.MISLEADING:
        row = [make.__name__]
        for options in [{"estimator": each} for each in ("logistic", "forest", "auto")] + [plain]:
            runs = many(make, 6, options)
            found = [own["metrics"]["roc_auc"]["mean"] - true["roc_auc"] for own, true in runs]
            row.append(f"{np.mean(found):+.3f} ({max(found, key=abs):+.3f})")
        yield row


SEARCH = {
    "estimator": "tree",
    "grid": {"max_depth": [1, 2, 3, 5], "min_samples_leaf": [*range(1, 21)]},
}


def search() -> Iterator[list[str]]:
    """The best of 80 trees, on 60 rows of noise, over 200 tables."""
    yield ["The best candidate's own ROC AUC", "Reported"]
    found = []
    for seed in range(200):
        noise = tables.measurements(np.random.default_rng(seed), 60, 10)
        train = noise.with_columns(y=np.arange(60) % 2)
        reply = fit(train.write_csv(), target="y", cv=5, **SEARCH).description
        best = max(each["mean"] for each in reply["search"]["candidates"])
        found.append([best, reply["evaluation"]["metrics"]["roc_auc"]["mean"]])
    yield [f"{each:.3f}" for each in np.mean(found, axis=0)]


def coverage() -> Iterator[list[str]]:
    """How often the 95% interval holds the score on new rows, over 200 tables."""
    small_forest = {"estimator": {"type": "forest", "n_estimators": 30, "min_samples_leaf": 3}}
    cases = {
        "100 rows": (partial(tables.independent, rows=100), {}),
        "1,000 rows": (tables.independent, {}),
        "300 rows, forest": (partial(tables.independent, rows=300), small_forest),
        "300 rows, tree": (partial(tables.independent, rows=300), {"estimator": "tree"}),
        "1,000 rows, 4% positive": (
            partial(tables.independent, intercept=-3.5),
            {"threshold": "f1"},
        ),
        "200 rows, a search": (
            partial(tables.independent, rows=200),
            SEARCH | {"grid": {"max_depth": [1, 2, 3, 5], "min_samples_leaf": [1, 5, 20]}},
        ),
        "100 people": (partial(tables.by_habit, people=100), {}),
        "Copies, forest": (partial(tables.rare_class_copied, rows=500), small_forest),
        "By time": (partial(tables.drifting, rows=2000), {}),
    }
    for at, (name, (make, options)) in enumerate(cases.items()):
        held: dict[str, list[bool]] = {}
        for own, true in many(make, 200, options):
            for metric, value in true.items():
                each = own["metrics"][metric]
                held.setdefault(metric, []).append(each["low"] <= value <= each["high"])
        if not at:
            yield ["Table", *held]
        yield [name, *(f"{np.mean(each):.0%}" for each in held.values())]


if __name__ == "__main__":
    parts = {each.__name__: each for each in (gaps, search, coverage)}
    for name in sys.argv[1:] or parts:
        heading, *rows = parts[name]()
        print(f"{parts[name].__doc__}\n\n{markdown(heading, rows)}\n", flush=True)
