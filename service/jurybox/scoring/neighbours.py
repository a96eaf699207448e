"""k nearest neighbours: the weighted class shares among the nearest training rows."""

from functools import cached_property
from typing import Literal

from pydantic import Field

from jurybox.arrays import FloatMatrix, Floats, FloatVector, Ints, IntVector, Plain, require
from jurybox.compiled import compiled
from jurybox.scoring.nearest import Index, build_index, find_nearest
from jurybox.scoring.scores import Scores, blank_scores, pick_winners
from jurybox.tables.schema import Schema


class Neighbours(Plain):
    type: Literal["neighbours"] = "neighbours"
    k: int = Field(ge=1)
    p: float = Field(ge=1, allow_inf_nan=False)
    classes: int
    center: FloatVector  # a number counts as (x − center) / scale
    scale: FloatVector
    rows: FloatMatrix
    labels: IntVector
    weights: FloatVector

    def check(self, schema: Schema, classes: int) -> None:
        require(self.rows.shape[1] == len(schema.features), "the rows do not fit the schema")
        require(len(self.center) == len(self.scale) == schema.numbers, "the scaling does not fit")
        require(self.k <= len(self.rows) == len(self.labels) == len(self.weights), "too few rows")
        require(self.classes == classes, "the classes do not fit")
        require(0 <= self.labels.min() <= self.labels.max() < classes, "a label is out of range")
        require(self.weights.min() > 0 and self.scale.all(), "a weight or a scale is zero")

    @property
    def nanoseconds(self) -> float:
        return len(self.rows) + self.rows.size * (0.1 if self.p in (1, 2) else 20)

    @cached_property
    def _index(self) -> Index:
        points, numbers = self.rows.copy(), len(self.scale)
        points[:, :numbers] = (points[:, :numbers] - self.center) / self.scale
        return build_index(points, numbers)

    def score(self, matrix: Floats, numbers: int) -> Scores:
        nearest = find_nearest(matrix, self.center, self.scale, self.k, self.p, *self._index)
        scores = blank_scores(len(matrix), self.classes)
        _tally(nearest, self.labels, self.weights, scores[0])
        pick_winners(*scores[:2])
        return scores


@compiled("void(i8[:, ::1], i4[::1], f8[::1], f8[:, ::1])", allocates=False)
def _tally(nearest: Ints, labels: IntVector, weights: Floats, shares: Floats) -> None:
    for query in range(len(nearest)):
        total = 0.0
        for rank in range(nearest.shape[1]):
            row = min(nearest[query, rank], len(labels) - 1)  # overflow can leave a place unfilled
            shares[query, labels[row]] += weights[row]
            total += weights[row]
        for index in range(shares.shape[1]):
            shares[query, index] /= total
