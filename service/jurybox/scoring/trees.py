"""A tree or a forest: the mean of the class shares in the leaves that a row reaches."""

from functools import cached_property
from typing import Any, Literal, override

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import (
    FloatMatrix,
    Floats,
    FloatVector,
    IntMatrix,
    IntVector,
    require,
    within,
)
from jurybox.compiled import compiled
from jurybox.features.transforms import Layout
from jurybox.scoring.scores import Scorer, Scores, with_winners

LEAF = -1


class Trees(Scorer):
    """The nodes of all trees, end to end.

    A row goes right when its number is above the threshold, or its category's term equals it.
    """

    type: Literal["trees"] = "trees"
    roots: IntVector
    columns: IntVector  # of the matrix, or LEAF
    thresholds: FloatVector
    children: IntMatrix  # left and right; for a leaf, its row of `leaves` twice
    leaves: FloatMatrix  # class shares

    @override
    def check(self, layout: Layout, classes: int) -> None:
        nodes = len(self.columns)
        require(self.children.shape == (nodes, 2), "children do not fit the nodes")
        require(len(self.thresholds) == nodes, "thresholds do not fit the nodes")
        require(self.leaves.shape[1] == classes, "leaves do not fit the classes")
        require(len(self.roots) and within(self.roots, 0, nodes), "a root is out of range")
        require(within(self.columns, LEAF, len(layout.sources)), "a column is out of range")
        is_leaf = self.columns == LEAF
        require(within(self.children[is_leaf], 0, len(self.leaves)), "a leaf is out of range")
        # Children that come after their parent rule out a walk without end.
        after = np.flatnonzero(~is_leaf)[:, None] + 1
        require(within(self.children[~is_leaf], after, nodes), "a child is out of range")

    @property
    @override
    def nanoseconds(self) -> float:
        return 10.0 * len(self.roots) * float(np.log2(1 + len(self.columns) / len(self.roots)))

    @cached_property
    def _steps(self) -> NDArray[np.uint32]:
        """Each node's column, left and right. A leaf leads to itself, and holds its row."""
        is_leaf = self.columns == LEAF
        steps = np.column_stack([self.columns, self.children, self.children[:, 0]])
        steps[is_leaf, 0] = 0
        steps[is_leaf, 1:3] = np.flatnonzero(is_leaf)[:, None]
        return steps.astype(np.uint32)

    @override
    def score(self, matrix: Floats) -> Scores:
        shares = np.zeros((len(matrix), self.leaves.shape[1]))
        _walk(matrix, self.numbers, self.roots, self._steps, self.thresholds, self.leaves, shares)
        return with_winners(shares)


@compiled("u8(u8, u8, f8[::1], i8, u4[:, ::1], f8[::1])", inline=True)
def _step(
    node: Any, start: Any, cells: Floats, numbers: int, steps: NDArray[np.uint32], limits: Floats
) -> Any:
    column = steps[node, 0]
    value, is_number = cells[start + column], column < numbers
    right = (is_number & (value > limits[node])) | (~is_number & (value == limits[node]))
    return steps[node, np.uint64(1 + right)]


@compiled("void(f8[:, ::1], i8, i4[::1], u4[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1])")
def _walk(
    matrix: Floats,
    numbers: int,
    roots: NDArray[np.int32],
    steps: NDArray[np.uint32],
    thresholds: Floats,
    leaves: Floats,
    shares: Floats,
) -> None:
    """A row goes down several trees at once without branching, so that their loads overlap."""
    cells, last, nodes = matrix.ravel(), len(roots) - 1, np.empty(8, np.uint64)
    for first in range(0, len(matrix), 512):  # so that the rows stay in cache for every tree
        for tree in range(0, len(roots), 8):
            for lane in range(8):
                nodes[lane] = roots[min(tree + lane, last)]
            top = nodes[0], nodes[1], nodes[2], nodes[3], nodes[4], nodes[5], nodes[6], nodes[7]
            for row in range(first, min(first + 512, len(matrix))):
                walk = np.uint64(row * matrix.shape[1]), cells, numbers, steps, thresholds
                (a, b, c, d, e, f, g, h), before = top, np.uint64(len(steps) * 8)
                while a + b + c + d + e + f + g + h != before:  # a step leads to a later node
                    before = a + b + c + d + e + f + g + h
                    a, b, c, d = _step(a, *walk), _step(b, *walk), _step(c, *walk), _step(d, *walk)
                    e, f, g, h = _step(e, *walk), _step(f, *walk), _step(g, *walk), _step(h, *walk)
                nodes[0], nodes[1], nodes[2], nodes[3] = a, b, c, d
                nodes[4], nodes[5], nodes[6], nodes[7] = e, f, g, h
                for index in range(leaves.shape[1]):
                    total = 0.0
                    for lane in range(min(8, len(roots) - tree)):
                        total += leaves[steps[nodes[lane], 3], index]
                    shares[row, index] += total
    shares /= len(roots)
