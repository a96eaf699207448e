"""Scores and curves from labels and probabilities, with the definitions of scikit-learn."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import isnan, nan
from typing import get_args

import numpy as np

from jurybox.checked import Floats, Ints, Mask
from jurybox.description import (
    Assessment,
    CalibrationBin,
    Curves,
    Evaluation,
    Mistakes,
    Number,
    RocCurve,
    Spread,
)
from jurybox.model import Model
from jurybox.options import Metric
from jurybox.scoring.scores import Scores, joined

_ROC_POINTS = 120


class Ranking:
    """True and false positives when predicting from each distinct probability, highest first."""

    def __init__(self, is_positive: Mask, probabilities: Floats) -> None:
        # Sorting values is several times faster than sorting indices, so the label rides in the
        # lowest bit. The bits of a float between 0 and 1 sort as the float does.
        bits = (probabilities + 0.0).view(np.uint64) << np.uint64(1) | is_positive
        bits = np.sort(bits)[::-1]
        ordered = (bits >> np.uint64(1)).view(np.float64)
        ends = np.append(np.flatnonzero(np.diff(ordered)), len(ordered) - 1)
        self.thresholds = ordered[ends]
        self.true = np.cumsum(bits & np.uint64(1))[ends].astype(float)
        self.false = ends + 1 - self.true
        self.positives, self.negatives = float(self.true[-1]), float(self.false[-1])
        self.defined = self.positives > 0 and self.negatives > 0

    def roc_auc(self) -> float:
        """The area under the curve of true against false positive rates."""
        if not self.defined:
            return nan
        area = np.trapezoid(np.append(0, self.true), np.append(0, self.false))
        return float(area) / (self.positives * self.negatives)

    def average_precision(self) -> float:
        """Σ (recall_i − recall_{i−1}) · precision_i."""
        if not self.defined:
            return nan
        precision = self.true / (self.true + self.false)
        return float(np.diff(self.true, prepend=0) @ precision) / self.positives

    def roc_points(self) -> tuple[list[float], list[float]]:
        """False and true positive rates, thinned evenly along the curve."""
        fpr, tpr = (
            np.append(0, self.false / self.negatives),
            np.append(0, self.true / self.positives),
        )
        if len(fpr) > _ROC_POINTS:
            kept = np.searchsorted(fpr + tpr, np.linspace(0, 2, _ROC_POINTS))
            fpr, tpr = fpr[np.unique(kept)], tpr[np.unique(kept)]
        return fpr.round(6).tolist(), tpr.round(6).tolist()

    def best_threshold(self, metric: str) -> float:
        """Midway between the two probabilities where the cut gives the best F1, or balance."""
        if metric == "f1":
            scores = 2 * self.true / (self.true + self.false + self.positives)
        else:
            scores = self.true / self.positives - self.false / self.negatives
        best = int(scores.argmax())
        below = self.thresholds[best + 1] if best + 1 < len(scores) else 0.0
        middle = (self.thresholds[best] + below) / 2
        return float(middle if middle > below else self.thresholds[best])


METRICS: tuple[Metric, ...] = get_args(Metric)
LOWER_IS_BETTER = ("log_loss", "brier")


class Scorecard:
    """With two classes, metrics speak of `positive`; with more, of each class, averaged."""

    def __init__(self, labels: Ints, scores: Scores, positive: int) -> None:
        self.labels, self.scores, self.classes = labels, scores, scores.probabilities.shape[1]
        self.focus = [positive] if self.classes == 2 else list(range(self.classes))

    @cached_property
    def rankings(self) -> dict[int, Ranking]:
        """By class, for those that some rows have and some do not."""
        probabilities = self.scores.probabilities
        ranked = {at: Ranking(self.labels == at, probabilities[:, at]) for at in self.focus}
        return {at: ranking for at, ranking in ranked.items() if ranking.defined}

    @cached_property
    def confusion(self) -> Ints:
        """The rows of each true class, by the class that was predicted."""
        cells = self.labels * self.classes + self.scores.winners
        return np.bincount(cells, minlength=self.classes**2).reshape(self.classes, -1)

    def roc_auc(self) -> float:
        """The chance that a row of the class is ranked above one of the rest."""
        return _mean([ranking.roc_auc() for ranking in self.rankings.values()])

    def average_precision(self) -> float:
        """The area under the steps of precision against recall."""
        return _mean([ranking.average_precision() for ranking in self.rankings.values()])

    def accuracy(self) -> float:
        """The share of rows that are predicted rightly."""
        return float(self.confusion.trace() / len(self.labels))

    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        actual = self.confusion.sum(axis=1)
        return float((self.confusion.diagonal()[actual > 0] / actual[actual > 0]).mean())

    def precision(self) -> float:
        """TP / (TP + FP)."""
        return self._hits_over(self.confusion.sum(axis=0))

    def recall(self) -> float:
        """TP / (TP + FN)."""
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
        """The metric of that name; None where it is undefined."""
        compute: Callable[[], float] = getattr(self, metric)
        return None if isnan(value := compute()) else value

    def figures(self) -> dict[str, Number]:
        """Every metric, by name."""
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


_CURVES_FOR_MEMBERS = 12


def assess(model: Model, labels: Ints, scores: Scores, class_counts: Sequence[int]) -> Assessment:
    """Scores on these rows, beside those of guessing from the training rows' `class_counts`."""

    def figures(scores: Scores) -> dict[str, float | None]:
        return Scorecard(labels, scores, model.positive).figures()

    curves = _curves(model, labels, scores)
    assessment = Assessment(
        rows=len(labels),
        metrics=figures(scores),
        baseline=figures(guessing(class_counts, len(labels))),
        roc=curves["roc"],
        confusion=curves["confusion"],
        calibration=curves["calibration"],
    )
    if model.voters:
        assessment["members"] = dict(zip(model.voters, map(figures, scores.members), strict=True))
    return assessment


def assess_folds(
    model: Model, labels: list[Ints], scores: list[Scores], class_counts: list[Ints]
) -> Evaluation:
    """For each fold: its test rows' labels and scores, and its training rows' class counts."""

    def spreads(folds: Sequence[Scores]) -> dict[str, Spread]:
        cards = [Scorecard(*fold, model.positive) for fold in zip(labels, folds, strict=True)]
        return {metric: spread([card.figure(metric) for card in cards]) for metric in METRICS}

    guesses = list(map(guessing, class_counts, map(len, labels), strict=True))
    all_labels, all_scores = np.concatenate(labels), joined(scores)
    evaluation = Evaluation(folds=len(labels), metrics=spreads(scores), baseline=spreads(guesses))
    if model.voters:
        by_member = zip(*(fold.members for fold in scores), strict=True)
        evaluation["members"] = dict(zip(model.voters, map(spreads, by_member), strict=True))
        evaluation["mistakes"] = _mistakes(all_labels, all_scores)
    return Evaluation(**evaluation, **_curves(model, all_labels, all_scores))


def _curves(model: Model, labels: Ints, scores: Scores) -> Curves:
    def roc(scores: Scores, member: str | None) -> list[RocCurve]:
        curves = []
        for index, ranking in Scorecard(labels, scores, model.positive).rankings.items():
            fpr, tpr = ranking.roc_points()
            curves.append(
                RocCurve(label=model.classes[index], auc=ranking.roc_auc(), fpr=fpr, tpr=tpr)
            )
            if member is not None:
                curves[-1]["member"] = member
        return curves

    curves = roc(scores, None)
    if len(model.voters) <= _CURVES_FOR_MEMBERS:
        for name, member in zip(model.voters, scores.members, strict=True):
            curves += roc(member, name)
    confusion = Scorecard(labels, scores, model.positive).confusion.tolist()
    return Curves(roc=curves, confusion=confusion, calibration=_calibration(model, labels, scores))


def _calibration(model: Model, labels: Ints, scores: Scores) -> list[CalibrationBin]:
    """How often the class turned up, in ten equal ranges of its predicted probability."""
    if len(model.classes) == 2:
        predicted, happened = scores.probabilities[:, model.positive], labels == model.positive
    else:
        predicted = scores.probabilities.max(axis=1)
        happened = labels == scores.probabilities.argmax(axis=1)
    bins = np.minimum(predicted * 10, 9).astype(int)
    totals = (np.bincount(bins, weights).tolist() for weights in (None, predicted, happened))
    return [
        CalibrationBin(predicted=expected / rows, observed=observed / rows, rows=rows)
        for rows, expected, observed in zip(*totals, strict=True)
        if rows
    ]


def _mistakes(labels: Ints, scores: Scores) -> Mistakes:
    """The correlation is Pearson's, averaged over the pairs of members that both vary."""
    wrong = np.array([member.winners != labels for member in scores.members])
    errors = wrong.mean(axis=1)
    varying = wrong[(errors > 0) & (errors < 1)]
    correlation = None
    if len(varying) > 1:
        correlation = float(np.corrcoef(varying)[np.triu_indices(len(varying), 1)].mean())
    observed = float((scores.winners != labels).mean())
    return Mistakes(errors=errors.tolist(), observed_error=observed, correlation=correlation)
