"""Choosing among candidates by their scores, and taking the luck of that choice out again.

The best of many noisy scores is too good. So the choice is made again on many bootstrap samples of
the out-of-fold predictions, and each time the winner is scored on the rows that the sample left
out (Tsamardinos, Greasidou and Borboudakis, Machine Learning 107, 2018). Nothing is fitted again.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from jurybox.checked import Floats, Ints
from jurybox.description import Number, Spread
from jurybox.metrics.assessment import spread
from jurybox.metrics.scorecard import LOWER_IS_BETTER, Scorecard, Truth
from jurybox.scoring.scores import ROUNDING, Scores

_SAMPLES = 1000
_MOST_BUNDLES = 1000  # More rows or groups than this are drawn in bundles.
_MOST_TILT = 3.0  # by which a row's log weight moves for each standard deviation of its influence


class Contest:
    """Candidates that were scored on the same folds. A merit is a score, or minus a loss."""

    def __init__(self, folds: Sequence[Truth], metric: str, positive: int, seed: int) -> None:
        self._folds, self._metric, self._positive = folds, metric, positive
        self._generator = np.random.default_rng(seed)
        self._sign = -1 if metric in LOWER_IS_BETTER else 1
        self._merits: list[float] = []
        self._influences: list[Floats] = []
        sizes = [len(fold.labels) for fold in folds]
        units = np.arange(sum(sizes))
        if groups := [fold.groups for fold in folds if fold.groups is not None]:
            units = np.unique(np.concatenate(groups), return_inverse=True)[1]
        self._count = min(int(units.max()) + 1, _MOST_BUNDLES)
        bundles = self._generator.permutation(units.max() + 1)[units] % self._count
        self._bundles = np.split(bundles, np.cumsum(sizes)[:-1])

    def add(self, scores: Sequence[Scores]) -> Spread:
        """Enter a candidate by its scores in each fold."""
        values, influence = list[Number](), np.zeros(self._count)
        for truth, each, bundles in zip(self._folds, scores, self._bundles, strict=True):
            estimate = Scorecard(truth, each, self._positive).estimate(self._metric)
            values.append(None if estimate is None else estimate.value)
            if estimate is not None:
                influence += np.bincount(bundles, estimate.influence, self._count)
        found = spread(values)
        self._merits.append(-np.inf if found["mean"] is None else self._sign * found["mean"])
        self._influences.append(self._sign * influence / max(1, len(values) - values.count(None)))
        return found

    @property
    def winner(self) -> int:
        """The best candidate, and the first of equals."""
        return int(_first_best(np.array([self._merits]))[0])

    def without_luck(self, scores: Sequence[Scores]) -> list[Truth] | None:
        """The folds with weights under which the winner's `scores` have the merit to be expected.

        The rows that favoured it weigh less, by w · exp(−t · influence). So each other metric and
        curve loses as much luck as it shares with this one. None if there is no luck to take out.
        """
        cards = [Scorecard(*fold, self._positive) for fold in zip(self._folds, scores, strict=True)]
        expected = self._expected_merit()
        if not self._merits[self.winner] > expected + ROUNDING:
            return None
        slopes = list(map(self._slopes, cards))
        if not (deviation := np.concatenate(slopes).std()) > ROUNDING:
            return None

        def tilted(tilt: float) -> list[Truth]:
            factors = (np.exp((-tilt * each / deviation).clip(-20, 20)) for each in slopes)
            return list(map(_reweighted, self._folds, factors, strict=True))

        @cache
        def luck(tilt: float) -> float:
            folds = zip(tilted(tilt), scores, strict=True)
            figures = [Scorecard(*fold, self._positive).figure(self._metric) for fold in folds]
            return self._sign * (spread(figures)["mean"] or 0) - expected

        if luck(_MOST_TILT) >= 0:
            return tilted(_MOST_TILT)
        return tilted(brentq(luck, 0, _MOST_TILT, xtol=1e-4))

    def _expected_merit(self) -> float:
        """A sample in which each bundle u counts n_u times has the merit m + Σ_u n_u · influence_u.

        That holds to first order, where the counts average 1.
        """
        merits, influences = np.array(self._merits), np.array(self._influences)
        draws = self._generator.multinomial(self._count, [1 / self._count] * self._count, _SAMPLES)
        if not len(draws := draws[(draws == 0).any(axis=1)]):
            return np.inf
        winners = _first_best(merits + draws.astype(float) @ influences.T)
        left_out = (draws == 0) / (draws == 0).mean(axis=1, keepdims=True)
        return float((merits[winners] + (left_out * influences[winners]).sum(axis=1)).mean())

    def _slopes(self, card: Scorecard) -> Floats:
        """For each row, its group's influence on the merit, over that group's share of weight."""
        truth, estimate = card.truth, card.estimate(self._metric)
        influence = np.zeros(len(truth.labels)) if estimate is None else estimate.influence
        slopes = self._sign * truth.by_unit(influence) / truth.by_unit(truth.shares)
        return np.take(slopes, truth.units)


def _first_best(merits: Floats) -> Ints:
    return np.argmax(merits >= merits.max(axis=1, keepdims=True) - ROUNDING, axis=1)


def _reweighted(truth: Truth, factors: Floats) -> Truth:
    """Each class keeps its weight."""
    weights, labels = truth.weights * factors, truth.labels
    before, after = (np.bincount(labels, each)[labels] for each in (truth.weights, weights))
    return replace(truth, weights=weights * before / after)
