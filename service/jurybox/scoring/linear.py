"""Logistic regression: z = b + w·x, then the sigmoid, or the softmax past two classes."""

import math
from typing import Literal, override

import numpy as np

from jurybox.checked import FloatMatrix, Floats, FloatVector, Ints, require
from jurybox.compiled import compiled
from jurybox.features.layout import Layout
from jurybox.scoring.scores import Contributions, Scorer, Scores


class Linear(Scorer):
    """One row of weights for two classes (the second against the first), else one a class."""

    can_explain = True
    type: Literal["linear"] = "linear"
    intercepts: FloatVector
    weights: FloatMatrix  # a column for each term

    @override
    def check(self, layout: Layout, classes: int) -> None:
        rows = logits_for(classes)
        require(self.weights.shape == (rows, layout.terms), "the weights do not fit the terms")
        require(len(self.intercepts) == rows, "the intercepts do not fit the classes")

    @property
    @override
    def nanoseconds(self) -> float:
        """For each logit: 25, and 0.3 a number, and 3 a category, of which there may be 20."""
        categories = min(20, self.weights.shape[1] - self.numbers)  # only their terms are known
        return len(self.intercepts) * (25 + 0.3 * self.numbers + 3 * categories)

    def logits(self, matrix: Floats) -> Floats:
        """z, with a column for each row of weights."""
        logits = np.empty((len(matrix), len(self.intercepts)))
        _logits(matrix, self.numbers, self.intercepts, self.weights, logits)
        return logits

    @override
    def score(self, matrix: Floats) -> Scores:
        probabilities = np.empty((len(matrix), max(2, len(self.intercepts))))
        winners = np.empty(len(matrix), np.int64)
        _score(matrix, self.numbers, self.intercepts, self.weights, probabilities, winners)
        return Scores(probabilities, winners)

    @override
    def explain(self, matrix: Floats, reference: Floats) -> Contributions:
        """A number contributes w·(x − reference), and a category its level's weight.

        With two classes this speaks of the second. With more it speaks of the predicted class,
        against the runner-up.
        """
        numbers = self.numbers
        # The extra column of zeros is the weight of NO_TERM, which is −1.
        weights, intercepts = np.pad(self.weights, ((0, 0), (0, 1))), self.intercepts
        if len(intercepts) == 1:
            weights, intercepts = np.pad(weights, ((1, 0), (0, 0))), np.pad(intercepts, (1, 0))
            own, rival = np.ones(len(matrix), np.int64), np.zeros(len(matrix), np.int64)
        else:
            own, rival = np.argsort(-self.logits(matrix), axis=1, kind="stable")[:, :2].T
        slopes = weights[own, :numbers] - weights[rival, :numbers]
        terms = matrix[:, numbers:].astype(np.int64)
        levels = weights[own[:, None], terms] - weights[rival[:, None], terms]
        parts = np.hstack([slopes * (matrix[:, :numbers] - reference[:numbers]), levels])
        baseline = intercepts[own] - intercepts[rival] + slopes @ reference[:numbers]
        return Contributions(own, rival, baseline, parts)

    @override
    def rescaled(self, factor: float, shifts: Floats) -> Linear:
        intercepts = factor * self.intercepts + (np.diff(shifts) if len(shifts) == 2 else shifts)
        return Linear(numbers=self.numbers, intercepts=intercepts, weights=factor * self.weights)


def logits_for(classes: int) -> int:
    """Two classes need one logit: that of the second against the first."""
    return 1 if classes == 2 else classes


def from_logits(logits: Floats) -> Scores:
    """The probabilities and classes that these logits stand for."""
    rows, count = logits.shape
    scores = Scores(np.empty((rows, max(2, count))), np.empty(rows, np.int64))
    _softmax(logits, count, scores.probabilities, scores.winners)
    return scores


@compiled("void(f8[:, ::1], i8, f8[::1], f8[:, ::1], f8[:, ::1])", reorder=True, inline=True)
def _logits(matrix: Floats, numbers: int, intercepts: Floats, weights: Floats, z: Floats) -> None:
    for row in range(len(matrix)):
        for index in range(len(intercepts)):
            total = 0.0
            for column in range(numbers):
                total += weights[index, column] * matrix[row, column]
            for column in range(numbers, matrix.shape[1]):
                if matrix[row, column] >= 0:
                    total += weights[index, int(matrix[row, column])]
            z[row, index] = intercepts[index] + total


@compiled("void(f8[:, ::1], i8, f8[:, ::1], i8[::1])", inline=True)
def _softmax(z: Floats, logits: int, p: Floats, winners: Ints) -> None:
    """p_k = exp(z_k − max z) / Σ exp(z_j − max z), which cannot overflow; one logit is (0, z).

    The winner follows from the logits, which still differ where probabilities round alike.
    """
    for row in range(len(p)):
        if logits == 1:
            winner, odds = int(z[row, 0] > 0), math.exp(-abs(z[row, 0]))
            p[row, winner], p[row, 1 - winner] = 1 / (1 + odds), odds / (1 + odds)
        else:
            winner, total = 0, 0.0
            for index in range(logits):
                if z[row, index] > z[row, winner]:
                    winner = index
            top = z[row, winner]
            for index in range(logits):
                p[row, index] = math.exp(z[row, index] - top)
                total += p[row, index]
            for index in range(logits):
                p[row, index] /= total
        winners[row] = winner


@compiled("void(f8[:, ::1], i8, f8[::1], f8[:, ::1], f8[:, ::1], i8[::1])", inline=True)
def _score(
    matrix: Floats, numbers: int, intercepts: Floats, weights: Floats, p: Floats, winners: Ints
) -> None:
    _logits(matrix, numbers, intercepts, weights, p)
    _softmax(p, len(intercepts), p, winners)
