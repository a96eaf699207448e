"""k nearest neighbours: the weighted class shares among the nearest training rows."""

from functools import cached_property
from typing import Literal, override

import numpy as np
from pydantic import Field

from jurybox.checked import FloatMatrix, Floats, FloatVector, Ints, IntVector, require
from jurybox.compiled import compiled
from jurybox.features.transforms import Layout
from jurybox.scoring.nearest import Index, build_index, find_nearest
from jurybox.scoring.scores import Scorer, Scores, with_winners


class Neighbours(Scorer):
    """The training rows as the member's transforms made them, with their labels and weights."""

    type: Literal["neighbours"] = "neighbours"
    k: int = Field(ge=1)
    p: float = Field(ge=1, allow_inf_nan=False)
    classes: int
    rows: FloatMatrix
    labels: IntVector
    weights: FloatVector

    @override
    def check(self, layout: Layout, classes: int) -> None:
        require(self.rows.shape[1] == len(layout.sources), "the rows do not fit the columns")
        require(self.k <= len(self.rows) == len(self.labels) == len(self.weights), "too few rows")
        require(self.classes == classes, "the classes do not fit")
        require(0 <= self.labels.min() <= self.labels.max() < classes, "a label is out of range")
        require(self.weights.min() > 0, "a weight is zero")

    @property
    @override
    def nanoseconds(self) -> float:
        return len(self.rows) + self.rows.size * (0.1 if self.p in (1, 2) else 20)

    @cached_property
    def _index(self) -> Index:
        return build_index(self.rows, self.numbers)

    @override
    def score(self, matrix: Floats) -> Scores:
        nearest = find_nearest(matrix, self.numbers, self.k, self.p, *self._index)
        shares = np.zeros((len(matrix), self.classes))
        _class_shares(nearest, self.labels, self.weights, shares)
        return with_winners(shares)


@compiled("void(i8[:, ::1], i4[::1], f8[::1], f8[:, ::1])", inline=True)
def _class_shares(nearest: Ints, labels: IntVector, weights: Floats, shares: Floats) -> None:
    for query in range(len(nearest)):
        total = 0.0
        for rank in range(nearest.shape[1]):
            row = min(nearest[query, rank], len(labels) - 1)  # overflow can leave a place unfilled
            shares[query, labels[row]] += weights[row]
            total += weights[row]
        for index in range(shares.shape[1]):
            shares[query, index] /= total
