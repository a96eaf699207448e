"""Boosted trees: the logits are a baseline plus the values in the leaves that a row reaches."""

from typing import Literal, override

import numpy as np

from jurybox.checked import FloatMatrix, Floats, FloatVector, require
from jurybox.features.layout import Layout
from jurybox.scoring.linear import from_logits, logits_for
from jurybox.scoring.nodes import Nodes, add_leaves
from jurybox.scoring.scores import Scores

_NO_OTHERS = np.empty((0, 2))


class Boosted(Nodes):
    """`values` has a row for each leaf, and a column for each logit."""

    type: Literal["boosted"] = "boosted"
    baseline: FloatVector
    values: FloatMatrix

    @override
    def check(self, layout: Layout, classes: int) -> None:
        self.check_nodes(layout, len(self.values))
        outputs = logits_for(classes)
        require(len(self.baseline) == self.values.shape[1] == outputs, "the classes do not fit")

    @property
    @override
    def nanoseconds(self) -> float:
        """The walk, and 1 for each tree and 25 more for each logit."""
        return self.nanoseconds_to_walk + (len(self.roots) + 25) * len(self.baseline)

    @override
    def score(self, matrix: Floats) -> Scores:
        sums = np.zeros((len(matrix), len(self.baseline)))
        add_leaves(matrix, self.numbers, *self.to_walk, self.values, _NO_OTHERS, 1, sums)
        return from_logits(sums + self.baseline)
