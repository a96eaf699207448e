"""Every metric of one set of predictions."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import isnan, nan
from typing import get_args

import numpy as np

from jurybox.arrays import Floats, Ints
from jurybox.description import Number, Spread
from jurybox.metrics.ranking import Ranking
from jurybox.options import Metric
from jurybox.scoring.scores import Scores

METRICS: tuple[Metric, ...] = get_args(Metric)
LOWER_IS_BETTER = ("log_loss", "brier")


class Scorecard:
    """With two classes, metrics speak of `positive`; with more, of each class, averaged."""

    def __init__(self, labels: Ints, scores: Scores, positive: int) -> None:
        self.labels, self.scores, self.classes = labels, scores, scores.probabilities.shape[1]
        self.focus = [positive] if self.classes == 2 else list(range(self.classes))

    @cached_property
    def rankings(self) -> dict[int, Ranking]:
        probabilities = self.scores.probabilities
        ranked = {at: Ranking(self.labels == at, probabilities[:, at]) for at in self.focus}
        return {at: ranking for at, ranking in ranked.items() if ranking.defined}

    @cached_property
    def confusion(self) -> Ints:
        cells = self.labels * self.classes + self.scores.winners
        return np.bincount(cells, minlength=self.classes**2).reshape(self.classes, -1)

    def roc_auc(self) -> float:
        return _mean([ranking.roc_auc() for ranking in self.rankings.values()])

    def average_precision(self) -> float:
        return _mean([ranking.average_precision() for ranking in self.rankings.values()])

    def accuracy(self) -> float:
        return float(self.confusion.trace() / len(self.labels))

    def balanced_accuracy(self) -> float:
        actual = self.confusion.sum(axis=1)
        return float((self.confusion.diagonal()[actual > 0] / actual[actual > 0]).mean())

    def precision(self) -> float:
        return self._hits_over(self.confusion.sum(axis=0))

    def recall(self) -> float:
        return self._hits_over(self.confusion.sum(axis=1))

    def f1(self) -> float:
        """2·TP / (2·TP + FP + FN)."""
        return self._hits_over((self.confusion.sum(axis=0) + self.confusion.sum(axis=1)) / 2)

    def _hits_over(self, totals: Floats | Ints) -> float:
        """0/0 counts as 0, but a class that neither occurs nor is predicted does not count."""
        matrix = self.confusion
        counted = [at for at in self.focus if matrix[at].any() or matrix[:, at].any()]
        return _mean([matrix[at, at] / totals[at] if totals[at] else 0.0 for at in counted])

    @cached_property
    def _of_truth(self) -> Floats:
        return self.scores.probabilities[np.arange(len(self.labels)), self.labels]

    def log_loss(self) -> float:
        """−mean log p(true class), clipped so that a sure mistake costs 36 and not infinity."""
        epsilon = np.finfo(float).eps
        return float(-np.log(self._of_truth.clip(epsilon, 1 - epsilon)).mean())

    def brier(self) -> float:
        """mean Σ_k (p_k − [y = k])², halved for two classes."""
        probabilities = self.scores.probabilities
        total = np.vdot(probabilities, probabilities) - 2 * self._of_truth.sum() + len(self.labels)
        return max(0.0, float(total)) / len(self.labels) / (2 if self.classes == 2 else 1)

    def figure(self, metric: str) -> Number:
        compute: Callable[[], float] = getattr(self, metric)
        return None if isnan(value := compute()) else value

    def figures(self) -> dict[str, Number]:
        return {metric: self.figure(metric) for metric in METRICS}


def _mean(values: Sequence[float]) -> float:
    return float(sum(values) / len(values)) if values else nan


def spread(folds: list[Number]) -> Spread:
    """The mean and the population standard deviation of the folds where a metric is defined."""
    defined = np.array([value for value in folds if value is not None])
    if not len(defined):
        return Spread(mean=None, std=None, folds=folds)
    return Spread(mean=float(defined.mean()), std=float(defined.std()), folds=folds)


def guessing(class_counts: Sequence[float] | Ints, rows: int) -> Scores:
    """Always the commonest class, with the classes' shares as probabilities."""
    shares = np.array(class_counts) / np.sum(class_counts)
    return Scores(np.tile(shares, (rows, 1)), np.full(rows, shares.argmax()))
