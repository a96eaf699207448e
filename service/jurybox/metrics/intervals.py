"""95% intervals for what a metric will be on new rows, from the rows' influence on it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jurybox.description import Interval
from jurybox.metrics.scorecard import Scorecard

# If none of n cases was of some kind, up to 3 / n of all cases may yet be, with 95% confidence.
_UNSEEN = 3
# Folds are fitted to each other's rows, so they err together. Where a model follows its rows' noise
# that can double the variance, and where it is stable it adds nothing.
_SHARED_ROWS = 1.3


class Measured(NamedTuple):
    """A metric on one set of rows."""

    value: float
    variance: float
    units: float  # the independent rows or groups that the variance is estimated from
    cases: float
    bias: float


def measure(card: Scorecard, metric: str) -> Measured | None:
    """The variance is G / (G − 1) · Σ_g (the influence of group g)², over G groups or rows."""
    if (estimate := card.estimate(metric)) is None:
        return None
    sums = card.truth.by_unit(estimate.influence)
    variance = float(sums @ sums) * len(sums) / max(len(sums) - 1, 1)
    return Measured(
        estimate.value, variance, card.truth.independent, card.cases(metric), estimate.bias
    )


def of_rows(card: Scorecard, metric: str) -> Interval:
    """For a model that was fitted to none of the card's rows."""
    if (found := measure(card, metric)) is None:
        return Interval(low=None, high=None)
    low, high = _around(found, metric, card.classes, min(found.units, 2 * found.cases) - 1)
    return Interval(low=float(low), high=float(high))


def of_folds(folds: Sequence[Measured], metric: str, classes: int, is_by_time: bool) -> Interval:
    """Around the mean of k folds, whose variances have the mean v, and whose values vary by s².

    Folds may differ by more than their rows explain: τ² = max(0, s² − v). The mean then has the
    variance (v + τ²) / k. Folds by time are periods, and the next period brings its own τ² too,
    and may be like any of them.
    """
    if not (count := len(folds)):
        return Interval(low=None, high=None)
    values, variances, units, cases, biases = np.array(folds).T
    within = variances.mean()
    between = max(0.0, values.var(ddof=1) - within) if count > 1 else 0.0
    parts = np.array([within / count, between / count + between * is_by_time])
    # Satterthwaite's degrees of freedom, for a sum of two estimated variances.
    freedoms = np.maximum(1, [min(units.sum() - count, 2 * cases.sum()), count - 1])
    freedom = 1 / ((parts / parts.sum()) ** 2 / freedoms).sum() if parts.any() else 1
    variance = parts.sum() * (1 if is_by_time else _SHARED_ROWS)
    mean = Measured(values.mean(), variance, units.sum(), cases.sum(), biases.mean())
    low, high = _around(mean, metric, classes, freedom)
    if is_by_time:
        low, high = min(low, values.min()), max(high, values.max())
    return Interval(low=float(low), high=float(high))


def _around(found: Measured, metric: str, classes: int, freedom: float) -> tuple[float, float]:
    """Symmetric in log m for the log loss. For the others it is Wilson's interval for a share.

    The share p is taken to be of n = p (1 − p) / variance trials. Either interval is then widened
    to allow for a kind of case that these rows did not show, and that scores as the worst does.
    """
    from scipy.special import stdtrit  # slow to import, and predictions do not need it

    value, reach = found.value, float(stdtrit(max(freedom, 1), 0.975)) * math.sqrt(found.variance)
    unseen = _UNSEEN / max(found.cases, _UNSEEN)
    if metric == "log_loss":
        factor = math.exp(min(reach / value, 3))
        # A case that is not seen is taken to have been given a probability of 1 / cases.
        high = max(value * factor, value + reach, value + unseen * math.log(classes + found.cases))
        return min(value / factor, value * (1 - unseen)), high
    top = 2 if metric == "brier" and classes > 2 else 1
    share, reach = min(value / top, 1.0), reach / top
    pull = reach**2 / (share * (1 - share)) if 0 < share < 1 else 0.0  # t² / n
    centre, half = (share + pull / 2) / (1 + pull), math.hypot(reach, pull / 2) / (1 + pull)
    low = min(centre - half - found.bias, share * (1 - unseen))
    high = max(centre + half, share + (1 - share) * unseen)
    return top * max(0.0, low), top * min(1.0, high)
