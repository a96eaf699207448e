"""Rows in the order of their probability of one class, and the figures that follow from that."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from jurybox.checked import Floats, Ints, Mask
from jurybox.compiled import compiled


class Estimate(NamedTuple):
    """A metric m, and each row's influence on it: w_i · ∂m/∂w_i, where w_i is the row's weight.

    Leaving a row out lowers m by about its influence. So the influences say how m would vary from
    one sample of rows to another, without computing it again.
    """

    value: float
    influence: Floats
    bias: float = 0.0  # by which so few rows tend to give too much


class Ranking:
    """The weight of true and false positives from each distinct probability up, highest first."""

    def __init__(self, is_positive: Mask, probabilities: Floats, weights: Floats) -> None:
        self._is_positive, self._weights = is_positive, weights
        probabilities = np.ascontiguousarray(probabilities)
        self._places = np.empty(len(weights), np.int64)  # of each row among the thresholds
        self.thresholds, self.true, self.false, self.rows = _accumulate(
            np.argsort(probabilities), probabilities, is_positive, weights, self._places
        )
        self.positives, self.negatives = float(self.true[-1]), float(self.false[-1])
        self.defined = self.positives > 0 and self.negatives > 0

    @cached_property
    def area(self) -> float:
        """The area under the curve of true against false positive rates."""
        area = np.trapezoid(np.append(0, self.true), np.append(0, self.false))
        return min(1.0, float(area) / (self.positives * self.negatives))

    def roc_auc(self) -> Estimate:
        """The area is the chance that a positive row outranks a negative one, with ties as half.

        A row's influence is its share of its class's weight, times how far the share of the other
        class that it is rightly ranked against exceeds that chance.
        """
        true, false, area = np.append(0, self.true), np.append(0, self.false), self.area
        beats = 1 - (false[1:] + false[:-1]) / (2 * self.negatives)
        is_beaten_by = (true[1:] + true[:-1]) / (2 * self.positives)
        slopes = (is_beaten_by - area) / self.negatives, (beats - area) / self.positives
        return Estimate(area, self._influence(*slopes))

    def average_precision(self) -> Estimate:
        """Σ_t r_t · P_t, where P_t = TP_t / N_t is the precision and r_t the rise in recall.

        A row adds to N_t at each threshold t from its own down, and if positive to TP_t too. That
        a positive row counts itself among the n_t rows raises P_t by about (1 − P_t) / n_t.
        """
        flagged = self.true + self.false
        precision, rises = self.true / flagged, np.diff(self.true, prepend=0) / self.positives
        value = min(1.0, float(rises @ precision))
        gain = np.cumsum((rises / flagged)[::-1])[::-1]
        loss = np.cumsum((rises * precision / flagged)[::-1])[::-1]
        own = (precision - value) / self.positives
        bias = float(rises @ ((1 - precision) / self.rows))
        return Estimate(value, self._influence(-loss, own + gain - loss), bias)

    def _influence(self, if_negative: Floats, if_positive: Floats) -> Floats:
        """From ∂m/∂w at each threshold."""
        slopes = np.column_stack([if_negative, if_positive]).ravel()
        return self._weights * slopes[2 * self._places + self._is_positive]

    def best_threshold(self, metric: str) -> float:
        """Midway between the two probabilities where the cut gives the best F1, or balance."""
        if metric == "f1":
            scores = 2 * self.true / (self.true + self.false + self.positives)
        else:
            scores = self.true * self.negatives - self.false * self.positives
        best = int(scores.argmax())
        below = self.thresholds[best + 1] if best + 1 < len(scores) else 0.0
        middle = (self.thresholds[best] + below) / 2
        return float(middle if middle > below else self.thresholds[best])


@compiled("UniTuple(f8[::1], 4)(i8[::1], f8[::1], b1[::1], f8[::1], i8[::1])")
def _accumulate(
    rising: Ints, probabilities: Floats, is_positive: Mask, weights: Floats, places: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each distinct probability, with the positive weight, negative weight and rows from it up."""
    found, place, true, false = np.empty((4, len(rising))), -1, 0.0, 0.0
    for count in range(1, len(rising) + 1):
        row = rising[len(rising) - count]
        place += place < 0 or probabilities[row] != found[0, place]
        true += weights[row] * is_positive[row]
        false += weights[row] * (not is_positive[row])
        places[row] = place
        found[0, place], found[1, place] = probabilities[row], true
        found[2, place], found[3, place] = false, count
    end = place + 1
    return found[0, :end], found[1, :end], found[2, :end], found[3, :end]
