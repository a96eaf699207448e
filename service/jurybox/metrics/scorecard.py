"""The metrics of one set of rows, with the definitions of scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.description import Number
from jurybox.metrics.ranking import Estimate, Ranking
from jurybox.options import Metric
from jurybox.scoring.scores import Scores

METRICS: tuple[Metric, ...] = get_args(Metric)
LOWER_IS_BETTER = ("log_loss", "brier")


@dataclass(frozen=True)
class Truth:
    """What is known of the rows that are scored."""

    labels: Ints
    weights: Floats  # all above 0
    groups: Ints | None = None  # equal for rows that are not independent of each other

    def take(self, rows: Ints) -> Truth:
        """Just these rows."""
        groups = None if self.groups is None else self.groups[rows]
        return Truth(self.labels[rows], self.weights[rows], groups)

    @cached_property
    def units(self) -> Ints:
        """Each row's group, numbered from 0. A row that is not grouped is a group of its own."""
        if self.groups is None:
            return np.arange(len(self.labels))
        return np.unique(self.groups, return_inverse=True)[1]

    def by_unit(self, values: Floats) -> Floats:
        """The sum of each group's values."""
        return values if self.groups is None else np.bincount(self.units, values)

    @cached_property
    def shares(self) -> Floats:
        """Each row's share of the weight."""
        return self.weights / self.weights.sum()

    @cached_property
    def independent(self) -> float:
        """How many independent rows of equal weight these are worth: 1 / Σ share² by group."""
        shares = self.by_unit(self.shares)
        return 1 / float(shares @ shares)

    @cached_property
    def class_rows(self) -> Ints:
        """The number of rows of each class, up to the last that occurs."""
        return np.bincount(self.labels)


class Scorecard:
    """With two classes, metrics speak of `positive`; with more, of each class, averaged.

    Each metric is a method, which gives None where it is undefined.
    """

    def __init__(self, truth: Truth, scores: Scores, positive: int) -> None:
        self.truth, self.scores, self.positive = truth, scores, positive
        self.classes = scores.probabilities.shape[1]
        self.focus = np.array([positive]) if self.classes == 2 else np.arange(self.classes)

    def ranking(self, label: int) -> Ranking:
        """The rows by their probability of this class."""
        truth = self.truth
        return Ranking(truth.labels == label, self.scores.probabilities[:, label], truth.weights)

    @cached_property
    def rankings(self) -> dict[int, Ranking]:
        """By class, for those that some rows have and some do not."""
        ranked = {label: self.ranking(label) for label in self.focus.tolist()}
        return {label: ranking for label, ranking in ranked.items() if ranking.defined}

    @cached_property
    def _cells(self) -> Ints:
        cells: Ints = self.truth.labels * self.classes + self.scores.winners
        return cells

    @cached_property
    def confusion(self) -> Floats:
        """The weight of each true class, by the class that was predicted."""
        cells = np.bincount(self._cells, self.truth.weights, self.classes**2)
        return cells.reshape(self.classes, -1)

    def roc_auc(self) -> Estimate | None:
        """The chance that a row of the class is ranked above one of the rest."""
        return self._over_classes(Ranking.roc_auc)

    def average_precision(self) -> Estimate | None:
        """The area under the steps of precision against recall."""
        return self._over_classes(Ranking.average_precision)

    def _over_classes(self, metric: Callable[[Ranking], Estimate]) -> Estimate | None:
        if not (count := len(self.rankings)):
            return None
        value, bias, influence = 0.0, 0.0, np.zeros(len(self.truth.labels))
        for each in map(metric, self.rankings.values()):
            value, bias = value + each.value, bias + each.bias
            influence += each.influence
        return Estimate(value / count, influence / count, bias / count)

    def accuracy(self) -> Estimate:
        """The share of rows that are predicted rightly."""
        return self._mean(self.truth.labels == self.scores.winners)

    def balanced_accuracy(self) -> Estimate | None:
        """The mean recall of the classes that occur."""
        return self._hit_rate(np.flatnonzero(self.truth.class_rows), by_actual=1)

    def precision(self) -> Estimate | None:
        """TP / (TP + FP)."""
        return self._hit_rate(self.focus, by_actual=0)

    def recall(self) -> Estimate | None:
        """TP / (TP + FN)."""
        return self._hit_rate(self.focus, by_actual=1)

    def f1(self) -> Estimate | None:
        """2·TP / (2·TP + FP + FN)."""
        return self._hit_rate(self.focus, by_actual=0.5)

    def _hit_rate(self, classes: Ints, by_actual: float) -> Estimate | None:
        """The mean of r_k = TP_k / D_k, where D_k = a · actual_k + (1 − a) · predicted_k.

        0/0 counts as 0, but a class that neither occurs nor is predicted does not count. For a row
        of class i that is predicted as j,

            ∂r_k/∂w = ([i = j = k] − r_k · (a [i = k] + (1 − a) [j = k])) / D_k
        """
        actual, predicted = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        if not len(classes := classes[(actual + predicted)[classes] > 0]):
            return None
        totals = by_actual * actual + (1 - by_actual) * predicted
        inverse, is_used = np.zeros(self.classes), classes[totals[classes] > 0]
        inverse[is_used] = 1 / totals[is_used]
        rates = self.confusion.diagonal() / np.where(inverse, totals, np.inf)
        falls = rates * inverse
        slopes = np.diag(inverse) - by_actual * falls[:, None] - (1 - by_actual) * falls
        influence = self.truth.weights * (slopes / len(classes)).ravel()[self._cells]
        return Estimate(float(rates[classes].mean()), influence)

    @cached_property
    def _of_truth(self) -> Floats:
        labels = self.truth.labels
        return self.scores.probabilities[np.arange(len(labels)), labels]

    def log_loss(self) -> Estimate:
        """−mean log p(true class), clipped so that a sure mistake costs 36 and not infinity."""
        epsilon = np.finfo(float).eps
        return self._mean(-np.log(self._of_truth.clip(epsilon, 1 - epsilon)))

    def brier(self) -> Estimate:
        """mean Σ_k (p_k − [y = k])², halved for two classes."""
        if self.classes == 2:
            return self._mean((1 - self._of_truth) ** 2)
        squares = np.einsum("ik,ik->i", self.scores.probabilities, self.scores.probabilities)
        return self._mean(np.maximum(0, squares - 2 * self._of_truth + 1))

    def _mean(self, values: Floats) -> Estimate:
        mean = float((values * self.truth.weights).sum() / self.truth.weights.sum())
        return Estimate(mean, self.truth.shares * (values - mean))

    def estimate(self, metric: str) -> Estimate | None:
        """The metric of that name."""
        compute: Callable[[], Estimate | None] = getattr(self, metric)
        return compute()

    def figure(self, metric: str) -> Number:
        """Just its value."""
        return None if (estimate := self.estimate(metric)) is None else estimate.value

    def figures(self) -> dict[str, Number]:
        """Every metric's value, by name."""
        return {metric: self.figure(metric) for metric in METRICS}

    def cases(self, metric: str) -> float:
        """How many independent cases the metric rests on: a rare class's rows, or all the rows."""
        rows: float = len(self.truth.labels)
        if metric == "precision" and self.classes == 2:
            rows = int((self.scores.winners == self.positive).sum())
        elif metric not in ("accuracy", "log_loss", "brier"):
            counts = self.truth.class_rows[self.truth.class_rows > 0]
            rows = len(counts) / (1 / counts).sum() * len(counts) / 2
        return rows * self.truth.independent / len(self.truth.labels)
