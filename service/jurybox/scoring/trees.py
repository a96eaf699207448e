"""A tree or a forest: the mean of the class shares in the leaves that a row reaches."""

from functools import cached_property
from typing import Any, Literal, override

import numpy as np

from jurybox.checked import Floats, FloatVector, IntVector, require, within
from jurybox.features.layout import Layout
from jurybox.scoring.nodes import LEAF, Nodes, add_leaves
from jurybox.scoring.scores import Scores, with_winners

# In memory a leaf has a share for each of the first classes, even if it is 0, because a sum over
# several trees is quicker than an addition for each.
_FIRST_CLASSES = 4


class Trees(Nodes):
    """Leaves are compressed rows.

    Leaf i gives `shares[j]` to the class `labels[j]`, for each j from `starts[i]` up to
    `starts[i + 1]`.
    """

    type: Literal["trees"] = "trees"
    classes: int
    starts: IntVector
    labels: IntVector
    shares: FloatVector

    @override
    def check(self, layout: Layout, classes: int) -> None:
        require(self.classes == classes, "the classes do not fit")
        require(len(self.labels) == len(self.shares), "the labels do not fit the shares")
        require(within(self.labels, 0, classes), "a label is out of range")
        ends = [*self.starts[:1], *self.starts[-1:]]
        require(ends == [0, len(self.shares)], "the leaves do not fit the shares")
        require((self.starts[:-1] < self.starts[1:]).all(), "a leaf has no shares")
        self.check_nodes(layout, len(self.starts) - 1)

    @property
    @override
    def nanoseconds(self) -> float:
        """The walk, and 2 · trees · shares + 4 · classes for the mean leaf."""
        shares = np.diff(self.starts)[self.children[self.columns == LEAF, 0]].mean()
        return float(self.nanoseconds_to_walk + 2 * len(self.roots) * shares + 4 * self.classes)

    @cached_property
    def _arguments(self) -> tuple[int, IntVector, Any, Floats, Floats, Floats, int]:
        """What `add_leaves` reads, in few arrays because each one adds to the cost of a call."""
        is_first = self.labels < _FIRST_CLASSES
        owners = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        leaves = np.zeros((len(self.starts), min(self.classes, _FIRST_CLASSES)))
        leaves[owners[is_first], self.labels[is_first]] = self.shares[is_first]
        others = np.column_stack([self.labels[~is_first], self.shares[~is_first]])
        if len(others):
            places = np.searchsorted(owners[~is_first], np.arange(len(leaves)))
            leaves = np.column_stack([leaves, places])
        return self.numbers, *self.to_walk, leaves, others, len(self.roots)

    @override
    def score(self, matrix: Floats) -> Scores:
        means = np.zeros((len(matrix), self.classes))
        add_leaves(matrix, *self._arguments, means)
        return with_winners(means)
