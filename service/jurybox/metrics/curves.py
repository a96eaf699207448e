"""ROC curves and calibration, of one or several sets of rows."""

from collections.abc import Sequence

import numpy as np

from jurybox.checked import Floats
from jurybox.description import CalibrationBin, RocCurve
from jurybox.features.levels import Label
from jurybox.metrics.ranking import Ranking
from jurybox.metrics.scorecard import Scorecard

_ROC_POINTS = 120
_CALIBRATION_BINS = 10


def roc_curves(cards: Sequence[Scorecard], classes: Sequence[Label]) -> list[RocCurve]:
    """For each class, the mean of the cards' curves, whose area is the mean of their areas."""
    ranked = sorted({label for card in cards for label in card.rankings})
    return [
        _mean_roc([card.rankings[at] for card in cards if at in card.rankings], classes[at])
        for at in ranked
    ]


def _mean_roc(rankings: Sequence[Ranking], label: Label) -> RocCurve:
    """Along a curve fpr + tpr rises from 0 to 2, so curves are averaged at equal values of that."""
    curves = []
    for each in rankings:
        fpr, tpr = (
            np.append(0, each.false / each.negatives),
            np.append(0, each.true / each.positives),
        )
        along = _thinned(fpr + tpr)
        curves.append((along, np.interp(along, fpr + tpr, tpr)))
    along = _thinned(np.unique(np.concatenate([curve[0] for curve in curves]).round(9)))
    tpr = np.mean([np.interp(along, *curve) for curve in curves], axis=0)
    fpr, tpr = (np.maximum.accumulate(x.clip(0, 1)).round(6) for x in (along - tpr, tpr))
    area = float(np.mean([each.area for each in rankings]))
    return RocCurve(label=label, auc=area, fpr=fpr.tolist(), tpr=tpr.tolist())


def _thinned(along: Floats) -> Floats:
    return along if len(along) <= _ROC_POINTS else np.linspace(0, 2, _ROC_POINTS)


def calibration(cards: Sequence[Scorecard]) -> list[CalibrationBin]:
    """How often the class turned up, in ten bins of equally many rows, by its probability.

    Rows of one probability that lie across bins are shared out evenly, so their order is no matter.
    """
    predicted, happened = map(np.concatenate, zip(*map(_forecasts, cards), strict=True))
    ranking = Ranking(happened, predicted, np.concatenate([card.truth.weights for card in cards]))
    count = min(_CALIBRATION_BINS, len(predicted))
    edges, weight = len(predicted) * np.arange(count + 1) // count, ranking.true + ranking.false
    expected = np.cumsum(np.diff(weight, prepend=0) * ranking.thresholds)
    weights, expectations, observations = (
        np.diff(np.interp(edges, np.append(0, ranking.rows), np.append(0, running))).tolist()
        for running in (weight, expected, ranking.true)
    )
    bins = zip(np.diff(edges).tolist(), weights, expectations, observations, strict=True)
    return [
        CalibrationBin(
            predicted=min(1.0, expected / weight), observed=min(1.0, observed / weight), rows=rows
        )
        for rows, weight, expected, observed in bins
        if weight > 0
    ][::-1]


def _forecasts(card: Scorecard) -> tuple[Floats, Floats]:
    """The probability of the positive class, or else of the likeliest, and whether it came."""
    probabilities, labels = card.scores.probabilities, card.truth.labels
    if card.classes == 2:
        return probabilities[:, card.positive], labels == card.positive
    return probabilities.max(axis=1), labels == probabilities.argmax(axis=1)
