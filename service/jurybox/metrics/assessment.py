"""Scores and curves, of one set of rows or of several folds, as they are reported."""

from collections.abc import Sequence

import numpy as np

from jurybox.arrays import Ints
from jurybox.description import (
    Assessment,
    CalibrationBin,
    Curves,
    Evaluation,
    Mistakes,
    RocCurve,
    Spread,
)
from jurybox.metrics.scorecard import METRICS, Scorecard, guessing, spread
from jurybox.scoring.model import Model
from jurybox.scoring.scores import Scores, joined

_CURVES_FOR_MEMBERS = 12


def assess(model: Model, labels: Ints, scores: Scores, class_counts: Sequence[int]) -> Assessment:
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
    if model.members:
        assessment["members"] = dict(zip(model.members, map(figures, scores.members), strict=True))
    return assessment


def assess_folds(
    model: Model, labels: list[Ints], scores: list[Scores], class_counts: Ints
) -> Evaluation:
    """`labels` and `scores` have an item for each fold, and `class_counts` counts all rows."""

    def spreads(folds: Sequence[Scores]) -> dict[str, Spread]:
        cards = [Scorecard(*fold, model.positive) for fold in zip(labels, folds, strict=True)]
        return {metric: spread([card.figure(metric) for card in cards]) for metric in METRICS}

    guesses = [
        guessing(class_counts - np.bincount(fold, minlength=len(class_counts)), len(fold))
        for fold in labels
    ]
    all_labels, all_scores = np.concatenate(labels), joined(scores)
    evaluation = Evaluation(folds=len(labels), metrics=spreads(scores), baseline=spreads(guesses))
    if model.members:
        by_member = zip(*(fold.members for fold in scores), strict=True)
        evaluation["members"] = dict(zip(model.members, map(spreads, by_member), strict=True))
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
    if len(model.members) <= _CURVES_FOR_MEMBERS:
        for name, member in zip(model.members, scores.members, strict=True):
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
