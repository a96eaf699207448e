"""The scores of a model as a reply gives them: on one set of rows, or over folds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jurybox.checked import Floats
from jurybox.description import Assessment, Evaluation, Mistakes, Number, RocCurve, Spread
from jurybox.metrics import intervals
from jurybox.metrics.curves import calibration, roc_curves
from jurybox.metrics.scorecard import METRICS, Scorecard, Truth
from jurybox.model import Model
from jurybox.scoring.scores import Scores

_CURVES_FOR_MEMBERS = 12


class Fold(NamedTuple):
    """One fold's test rows, a model's scores for them, and each class's weight in its training."""

    truth: Truth
    scores: Scores
    trained_on: Floats


def spread(folds: list[Number]) -> Spread:
    """The mean and the population standard deviation of the folds where a metric is defined."""
    defined = np.array([value for value in folds if value is not None])
    if not len(defined):
        return Spread(mean=None, std=None, folds=folds)
    return Spread(mean=float(defined.mean()), std=float(defined.std()), folds=folds)


def guessing(class_weights: Sequence[float] | Floats, rows: int) -> Scores:
    """Always the commonest class, with the classes' shares as probabilities."""
    shares = np.array(class_weights) / np.sum(class_weights)
    return Scores(np.tile(shares, (rows, 1)), np.full(rows, shares.argmax()))


def assess(
    model: Model, truth: Truth, scores: Scores, trained_on: Sequence[float] | Floats
) -> Assessment:
    """Scores on these rows, beside those of guessing from each class's weight in training."""
    card, rows = Scorecard(truth, scores, model.positive), len(truth.labels)
    assessment = Assessment(
        rows=rows,
        metrics=card.figures(),
        intervals={metric: intervals.of_rows(card, metric) for metric in METRICS},
        baseline=Scorecard(truth, guessing(trained_on, rows), model.positive).figures(),
        roc=roc_curves([card], model.classes),
        confusion=_listed(card.confusion),
        calibration=calibration([card]),
    )
    for at, name in enumerate(model.voters):
        member = Scorecard(truth, scores.members[at], model.positive)
        assessment.setdefault("members", {})[name] = member.figures()
        assessment["roc"] += _member_roc(model, name, [member])
    return assessment


def assess_folds(
    model: Model, folds: Sequence[Fold], without_luck: Sequence[Truth] | None, is_by_time: bool
) -> Evaluation:
    """After a search, the model itself is scored with the weights `without_luck`."""
    plain = [fold.truth for fold in folds]

    def cards_of(scores: Iterable[Scores], truths: Sequence[Truth] = plain) -> list[Scorecard]:
        return [Scorecard(*fold, model.positive) for fold in zip(truths, scores, strict=True)]

    def spreads(cards: list[Scorecard]) -> dict[str, Spread]:
        return {metric: _with_interval(cards, metric, is_by_time) for metric in METRICS}

    guessed = [
        Scorecard(truth, guessing(trained_on, len(truth.labels)), model.positive).figures()
        for truth, _, trained_on in folds
    ]
    cards = cards_of((fold.scores for fold in folds), without_luck or plain)
    confusion = np.sum([card.confusion for card in cards], axis=0)
    if without_luck and all(_is_whole(fold.truth.weights) for fold in folds):
        # Rounding the running total keeps each class's number of rows.
        confusion = np.diff(confusion.cumsum(axis=1).round(), prepend=0)
    evaluation = Evaluation(
        folds=len(folds),
        metrics=spreads(cards),
        baseline={metric: spread([each[metric] for each in guessed]) for metric in METRICS},
        roc=roc_curves(cards, model.classes),
        confusion=_listed(confusion),
        calibration=calibration(cards),
    )
    if model.voters:
        evaluation["members"], evaluation["mistakes"] = {}, _mistakes(folds)
    for at, name in enumerate(model.voters):
        cards = cards_of(fold.scores.members[at] for fold in folds)
        evaluation["members"][name] = spreads(cards)
        evaluation["roc"] += _member_roc(model, name, cards)
    return evaluation


def _with_interval(cards: Sequence[Scorecard], metric: str, is_by_time: bool) -> Spread:
    measured = [intervals.measure(card, metric) for card in cards]
    found = spread([None if each is None else each.value for each in measured])
    defined = [each for each in measured if each is not None]
    interval = intervals.of_folds(defined, metric, cards[0].classes, is_by_time)
    return Spread(mean=found["mean"], **interval, std=found["std"], folds=found["folds"])


def _member_roc(model: Model, name: str, cards: Sequence[Scorecard]) -> list[RocCurve]:
    curves = roc_curves(cards, model.classes) if len(model.voters) <= _CURVES_FOR_MEMBERS else []
    for curve in curves:
        curve["member"] = name
    return curves


def _is_whole(cells: Floats) -> bool:
    return bool(np.allclose(cells, cells.round(), rtol=1e-9, atol=0) and cells.max() < 2**53)


def _listed(confusion: Floats) -> list[list[int | float]]:
    shown = confusion.round().astype(np.int64) if _is_whole(confusion) else confusion
    cells: list[list[int | float]] = shown.tolist()
    return cells


def _mistakes(folds: Sequence[Fold]) -> Mistakes:
    """The correlation is Pearson's, averaged over the pairs of members that both vary."""
    weights = np.concatenate([fold.truth.weights for fold in folds])
    wrong = np.hstack(
        [
            [each.winners != fold.truth.labels for each in (fold.scores, *fold.scores.members)]
            for fold in folds
        ]
    )
    observed, *errors = (min(1.0, float(weights[each].sum() / weights.sum())) for each in wrong)
    varying = wrong[1:][wrong[1:].any(axis=1) & ~wrong[1:].all(axis=1)]
    correlation = None
    if len(varying) > 1:
        covariance = np.cov(varying, aweights=weights, ddof=0)
        deviations = np.sqrt(covariance.diagonal())
        pairs = (covariance / np.outer(deviations, deviations))[np.triu_indices(len(varying), 1)]
        correlation = float(pairs.clip(-1, 1).mean())
    return Mistakes(errors=errors, observed_error=observed, correlation=correlation)
