"""The vote that `auto` stands for. It follows from the table's shape alone, never from a clock.

Each member has a budget of work. A table that would exceed it gets fewer and longer steps, or a
part of its rows or columns.
"""

from collections.abc import Callable
from typing import NamedTuple

from jurybox.members import Boosting, ExtraTrees, Logistic, MemberOptions, Network
from jurybox.options import Auto, MajorityVote


class Shape(NamedTuple):
    """All that `auto` knows of the table."""

    rows: int = 1000
    columns: int = 10
    classes: int = 2


def automatic(auto: Auto, shape: Shape) -> MajorityVote:
    """The members come in the order in which a time limit should keep them."""
    members = [
        _logistic(shape),
        _on_best_columns(_boosting, shape, 2000),
        _on_best_columns(_network, shape, 300),
        _on_best_columns(_extra_trees, shape, 500),
        _on_best_columns(_curves, shape, 100 if shape.columns < 1000 else 30),
    ]
    return MajorityVote(
        members=members,
        vote="geometric",
        weights="learned",
        calibrate=auto.calibrate,
        random_state=auto.random_state,
    )


def _on_best_columns(
    member_for: Callable[[Shape], MemberOptions], shape: Shape, most: int
) -> MemberOptions:
    """Members that keep different numbers of columns suit few strong ones, and many weak ones."""
    if shape.columns <= 1.5 * most:
        return member_for(shape)
    return member_for(shape._replace(columns=most)).model_copy(update={"best_columns": most})


def _share(most: float, of: float) -> float:
    """In round figures, since the reply shows it."""
    return min(1.0, float(f"{most / of:.2g}"))


def _within(value: float, low: int, high: int) -> int:
    return min(max(round(value), low), high)


def _logistic(shape: Shape) -> Logistic:
    rows = 2e8 / (shape.columns * shape.classes)
    return Logistic(tol=1e-3, subsample=_share(max(rows, 50 * shape.classes), shape.rows))


def _curves(shape: Shape) -> Logistic:
    rows = 1e7 / (shape.columns * shape.classes)
    return Logistic(
        name="curves",
        curves=True,
        C=0.03,
        tol=1e-3,
        subsample=_share(max(rows, 50 * shape.classes, 2000), shape.rows),
    )


def _boosting(shape: Shape) -> Boosting:
    rows, columns, classes = shape
    features = min(0.5 if columns > 4 else 1.0, _share(150, columns))
    seen = features * columns
    samples = min(0.85, _share(max(min(5e6 / seen, 200_000), rows / 10), rows))
    # A tree costs about so many nanoseconds, and each fold may take some 20 seconds of them.
    cost = rows * (samples * (14 * seen * min(classes - 1, 4) + 10 * classes) + 3 * classes)
    steps = _within(min(2e10 / cost, 20_000 / classes), 100, 1000)
    return Boosting(
        max_iter=steps,
        early_stopping=True,
        learning_rate=min(0.3, round(max(60 / steps, 0.06 * (classes - 1) ** 0.3), 2)),
        max_leaf_nodes=_within(rows**0.5 / 4, 20, 128),
        min_samples_leaf=_within(rows / 2000, 4, 50),
        l2_regularization=0.3,
        max_bins=64 if seen > 100 else 128 if rows < 10_000 else 255,
        max_features=features,
        max_samples=samples,
        max_thresholds=0.2,
    )


def _network(shape: Shape) -> Network:
    # A row costs about so many nanoseconds in each pass, and each fold may take some 15 seconds.
    cost = 1500 + 8 * min(9 * shape.columns, 400 + shape.columns) + 20 * shape.classes
    passes = _within(1.5e10 / cost / shape.rows, 3, 200)
    subsample = _share(1.5e10 / cost / 3, shape.rows)
    return Network(max_iter=passes, early_stopping=True, subsample=subsample)


def _extra_trees(shape: Shape) -> ExtraTrees:
    features = min(0.5, _share(2 * shape.columns**0.5 + 10, shape.columns))
    rows = min(shape.rows, 100_000)
    return ExtraTrees(
        n_estimators=_within(400_000 / rows, 40, 100),
        criterion="entropy",
        max_features=features if shape.columns > 4 else 1.0,
        # Larger leaves keep the model of a long table small.
        min_samples_leaf=_within(rows / 20_000 + 0.3, 1, 10),
        subsample=_share(rows, shape.rows),
    )
