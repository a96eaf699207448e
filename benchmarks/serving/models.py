"""The race's data and models. Peers import this too, so it needs only scikit-learn."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

Rows = list[list[Any]]

NUMBERS = ["age", "income", "balance", "tenure", "visits", "score"]
LEVELS = {"plan": 3, "channel": 4, "device": 5, "region": 8, "job": 12, "city": 20}
COLUMNS = [*NUMBERS, *LEVELS]

# What jurybox is asked to train. `estimator` builds the same models in scikit-learn.
OPTIONS = {
    "logistic": {"type": "logistic"},
    "vote": {
        "type": "majority_vote",
        "vote": "probability",
        "members": [
            {"type": "logistic"},
            {"type": "tree", "max_depth": 5, "random_state": 0},
            {"type": "knn", "n_neighbors": 5},
        ],
    },
    "forest": {"type": "forest", "n_estimators": 100, "random_state": 0},
    "records": {"type": "logistic"},
}


def estimator(model: str) -> Any:
    logistic = LogisticRegression(solver="newton-cholesky", tol=1e-12)  # at the optimum
    match model:
        case "logistic":
            return make_pipeline(StandardScaler(), logistic)
        case "vote":
            members = [
                ("logistic", estimator("logistic")),
                ("tree", DecisionTreeClassifier(max_depth=5, random_state=0)),
                ("knn", make_pipeline(StandardScaler(), KNeighborsClassifier(5))),
            ]
            return VotingClassifier(members, voting="soft", flatten_transform=False)
        case "forest":
            return RandomForestClassifier(100, random_state=0)
        case "records":
            numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
            categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            steps = [
                ("numbers", numbers, list(range(len(NUMBERS)))),
                ("categories", categories, list(range(len(NUMBERS), len(COLUMNS)))),
            ]
            return make_pipeline(ColumnTransformer(steps), logistic)
    raise ValueError(f"There is no model called {model!r}.")


@cache
def fitted(model: str) -> Any:
    rows, labels = training_data(model)
    return estimator(model).fit(matrix(model, for_peers(model, rows)), labels)


def matrix(model: str, rows: Rows) -> np.ndarray:
    """Rows as scikit-learn takes them fastest: an array, not a data frame."""
    return np.array(rows, dtype=object if model == "records" else np.float64)


def for_peers(model: str, rows: Rows) -> Rows:
    """Spell a missing category as "", which every peer can treat as one more level."""
    if model != "records":
        return rows
    split = len(NUMBERS)
    return [row[:split] + [level or "" for level in row[split:]] for row in rows]


def training_data(model: str) -> tuple[Rows, list[int]]:
    if model == "records":
        return _records(5000, seed=0)
    features, labels = load_breast_cancer(return_X_y=True)
    return features.tolist(), labels.tolist()


def queries(model: str, count: int) -> Rows:
    """Rows to predict. The first record lacks a number and a category."""
    if model == "records":
        rows, _ = _records(count, seed=1)
        rows[0][0] = rows[0][-1] = None
        return rows
    rows, _ = training_data(model)
    return [rows[index] for index in np.random.default_rng(1).integers(len(rows), size=count)]


def _records(count: int, seed: int) -> tuple[Rows, list[int]]:
    """Customers with six numbers and six categories; one cell in twenty is missing."""
    random = np.random.default_rng(seed)
    scores = random.normal(size=(count, len(NUMBERS)))
    numbers = np.round(np.exp(scores / 2) * [40, 50_000, 2_000, 24, 10, 600], 2)
    codes = random.integers(list(LEVELS.values()), size=(count, len(LEVELS)))
    levels = [[f"{name}-{code}" for name, code in zip(LEVELS, row, strict=True)] for row in codes]
    log_odds = scores @ np.linspace(-1, 1, len(NUMBERS)) + np.cos(2 * codes).sum(axis=1) / 2
    labels = (log_odds > random.logistic(size=count)).astype(int)
    cells = np.hstack([numbers.astype(object), np.array(levels, dtype=object)])
    cells[random.random(cells.shape) < 0.05] = None
    return cells.tolist(), labels.tolist()
