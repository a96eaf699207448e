"""k nearest neighbours: the weighted class shares among the nearest training rows."""

import math
from collections import Counter
from functools import cached_property
from typing import Literal, override

import numpy as np
from pydantic import Field

from jurybox.checked import FloatMatrix, Floats, FloatVector, IntVector, require
from jurybox.features.layout import Layout
from jurybox.scoring.nearest import Index, build_index, count_nearest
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
        """The sum of three costs, with constants measured on rows that have no structure.

        Of n rows in any order, k · (1 + ln(n / k)) enter the heap. The boxes rule out fewer rows
        with each column, and rough distances rule out fewer as 1 / p moves away from ½.
        """
        (count, width), is_plain = self.rows.shape, self.p in (1, 2)
        entering = self.k * (1 + math.log(count / self.k))
        looseness = 1 if is_plain else (1 + width**2 / 12) ** max(1, abs(3 - 6 / self.p))
        exact = min(count, entering * looseness + self._most_equal_rows())
        rough = min(count, exact + 5 * math.sqrt(count) * 1.4 ** min(width, 100))
        powers = 0 if is_plain else self.numbers
        return float(
            20 * entering * math.log2(1 + self.k)
            + exact * (30 + 0.6 * width + 28 * powers)
            + rough * (1 + 0.25 * width)
        )

    def _most_equal_rows(self) -> float:
        """Judged from a sample. Equal rows tie, so no distance can rule any of them out."""
        sample = self.rows[:: 1 + len(self.rows) // 500]
        most = max(Counter(row.tobytes() for row in sample).values())
        return (most - 1) * len(self.rows) / len(sample)

    @cached_property
    def _index(self) -> Index:
        return build_index(self.rows, self.numbers)

    @override
    def score(self, matrix: Floats) -> Scores:
        shares = np.zeros((len(matrix), self.classes))
        count_nearest(
            matrix, self.numbers, self.k, self.p, self.labels, self.weights, shares, *self._index
        )
        return with_winners(shares)
