"""Logistic regression: z = b + w·x, then the sigmoid, or the softmax past two classes."""

import math
from typing import Literal

import numpy as np

from service.arrays import FloatMatrix, Floats, FloatVector, Ints, Plain, require
from service.compiled import compiled
from service.scoring.scores import Scores
from service.tables.schema import Schema


class Linear(Plain):
    """One row of weights for two classes (the second against the first), else one a class."""

    type: Literal["linear"] = "linear"
    intercepts: FloatVector
    weights: FloatMatrix  # a column for each term of the schema

    def check(self, schema: Schema, classes: int) -> None:
        rows = 1 if classes == 2 else classes
        require(self.weights.shape == (rows, schema.width), "the weights do not fit the schema")
        require(len(self.intercepts) == rows, "the intercepts do not fit the classes")

    @property
    def nanoseconds(self) -> float:
        """Roughly what one row costs."""
        return 20.0 * len(self.intercepts)

    def logits(self, matrix: Floats, numbers: int) -> Floats:
        return _logits(matrix, numbers, self.intercepts, self.weights)

    def score(self, matrix: Floats, numbers: int) -> Scores:
        return Scores(*_softmax(self.logits(matrix, numbers)))


@compiled("f8[:, ::1](f8[:, ::1], i8, f8[::1], f8[:, ::1])", reorder=True)
def _logits(matrix: Floats, numbers: int, intercepts: Floats, weights: Floats) -> Floats:
    logits = np.empty((len(matrix), len(intercepts)))
    for row in range(len(matrix)):
        for index in range(len(intercepts)):
            total = 0.0
            for column in range(numbers):
                total += weights[index, column] * matrix[row, column]
            for column in range(numbers, matrix.shape[1]):
                if matrix[row, column] >= 0:
                    total += weights[index, int(matrix[row, column])]
            logits[row, index] = intercepts[index] + total
    return logits


@compiled("Tuple((f8[:, ::1], i8[::1]))(f8[:, ::1])")
def _softmax(logits: Floats) -> tuple[Floats, Ints]:
    """p_k = exp(z_k − max z) / Σ exp(z_j − max z), which cannot overflow; one logit is (0, z).

    The winner follows from the logits, which still differ where probabilities round alike.
    """
    rows, given = logits.shape
    probabilities, winners = np.empty((rows, max(given, 2))), np.zeros(rows, np.int64)
    for row in range(rows):
        if given == 1:
            winner, odds = int(logits[row, 0] > 0), math.exp(-abs(logits[row, 0]))
            probabilities[row, winner] = 1 / (1 + odds)
            probabilities[row, 1 - winner] = odds / (1 + odds)
        else:
            winner, total = 0, 0.0
            for index in range(given):
                if logits[row, index] > logits[row, winner]:
                    winner = index
            for index in range(given):
                probabilities[row, index] = math.exp(logits[row, index] - logits[row, winner])
                total += probabilities[row, index]
            for index in range(given):
                probabilities[row, index] /= total
        winners[row] = winner
    return probabilities, winners
