"""Logistic regression: z = b + w·x, then the sigmoid, or the softmax past two classes."""

import math
from typing import Literal

import numpy as np

from jurybox.arrays import FloatMatrix, Floats, FloatVector, Ints, Plain, require
from jurybox.compiled import compiled
from jurybox.scoring.scores import Scores, blank_scores
from jurybox.tables.schema import Schema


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
        logits = np.empty((len(matrix), len(self.intercepts)))
        _logits(matrix, numbers, self.intercepts, self.weights, logits)
        return logits

    def score(self, matrix: Floats, numbers: int) -> Scores:
        scores = blank_scores(len(matrix), max(2, len(self.intercepts)))
        _softmax(matrix, numbers, self.intercepts, self.weights, scores[0], scores[1])
        return scores


@compiled("void(f8[:, ::1], i8, f8[::1], f8[:, ::1], f8[:, ::1])", reorder=True, allocates=False)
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


@compiled("void(f8[:, ::1], i8, f8[::1], f8[:, ::1], f8[:, ::1], i8[::1])", allocates=False)
def _softmax(
    matrix: Floats, numbers: int, intercepts: Floats, weights: Floats, p: Floats, winners: Ints
) -> None:
    """p_k = exp(z_k − max z) / Σ exp(z_j − max z), which cannot overflow; one logit is (0, z).

    The winner follows from the logits, which still differ where probabilities round alike.
    """
    _logits(matrix, numbers, intercepts, weights, p)
    for row in range(len(matrix)):
        if len(intercepts) == 1:
            winner, odds = int(p[row, 0] > 0), math.exp(-abs(p[row, 0]))
            p[row, winner], p[row, 1 - winner] = 1 / (1 + odds), odds / (1 + odds)
        else:
            winner, total = 0, 0.0
            for index in range(len(intercepts)):
                if p[row, index] > p[row, winner]:
                    winner = index
            top = p[row, winner]
            for index in range(len(intercepts)):
                p[row, index] = math.exp(p[row, index] - top)
                total += p[row, index]
            for index in range(len(intercepts)):
                p[row, index] /= total
        winners[row] = winner
