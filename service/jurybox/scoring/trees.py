"""A tree or a forest: the mean of the class shares in the leaves that a row reaches."""

from functools import cached_property
from typing import Any, Literal, override

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Floats, FloatVector, IntMatrix, IntVector, require, within
from jurybox.compiled import compiled
from jurybox.features.transforms import Layout
from jurybox.scoring.scores import Scorer, Scores, with_winners

LEAF = -1
# In memory a leaf has a share for each of the first classes, even if it is 0, because a sum over
# several trees is quicker than an addition for each.
_FIRST_CLASSES = 4


class Trees(Scorer):
    """The nodes of all trees, end to end.

    A row goes right when its number is above the threshold, or its category's term equals it.
    Leaves are compressed rows: leaf i gives `shares[j]` to the class `labels[j]`, for each j from
    `starts[i]` up to `starts[i + 1]`. Several nodes may have the same leaf.
    """

    type: Literal["trees"] = "trees"
    classes: int
    roots: IntVector
    columns: IntVector  # of the matrix, or LEAF
    thresholds: FloatVector
    children: IntMatrix  # left and right; for a leaf, its index twice
    starts: IntVector
    labels: IntVector
    shares: FloatVector

    @override
    def check(self, layout: Layout, classes: int) -> None:
        nodes = len(self.columns)
        require(self.children.shape == (nodes, 2), "children do not fit the nodes")
        require(len(self.thresholds) == nodes, "thresholds do not fit the nodes")
        require(self.classes == classes, "the classes do not fit")
        require(len(self.labels) == len(self.shares), "the labels do not fit the shares")
        require(within(self.labels, 0, classes), "a label is out of range")
        ends = [*self.starts[:1], *self.starts[-1:]]
        require(ends == [0, len(self.shares)], "the leaves do not fit the shares")
        require((self.starts[:-1] < self.starts[1:]).all(), "a leaf has no shares")
        require(len(self.roots) and within(self.roots, 0, nodes), "a root is out of range")
        require(within(self.columns, LEAF, len(layout.sources)), "a column is out of range")
        is_leaf = self.columns == LEAF
        require(within(self.children[is_leaf], 0, len(self.starts) - 1), "a leaf is out of range")
        # Children that come after their parent rule out a walk without end.
        after = np.flatnonzero(~is_leaf)[:, None] + 1
        require(within(self.children[~is_leaf], after, nodes), "a child is out of range")

    @property
    @override
    def nanoseconds(self) -> float:
        """4 · trees · (depth + 1) + 2 · trees · shares + 4 · classes, for the mean leaf."""
        is_leaf, depths = self.columns == LEAF, np.zeros(len(self.columns), np.int32)
        _depths(self.columns, self.children, depths)
        shares = np.diff(self.starts)[self.children[is_leaf, 0]].mean()
        walked = -(-len(self.roots) // 8) * 8  # they are walked eight at a time
        steps = walked * (depths[is_leaf].mean() + 1)
        return float(4 * steps + 2 * len(self.roots) * shares + 4 * self.classes)

    @cached_property
    def _steps(self) -> NDArray[np.uint32]:
        """Each node's column, left and right. A leaf leads to itself, and holds its index."""
        is_leaf = self.columns == LEAF
        steps = np.column_stack([self.columns, self.children, self.children[:, 0]])
        steps[is_leaf, 0] = 0
        steps[is_leaf, 1:3] = np.flatnonzero(is_leaf)[:, None]
        return steps.astype(np.uint32)

    @cached_property
    def _arrays(self) -> tuple[IntVector, NDArray[np.uint32], Floats, Floats, Floats]:
        """What `_walk` reads, in few arrays because each one adds to the cost of a call.

        A row of `leaves` has the shares of the first classes, and then the place in `others` at
        which the leaf's other labels and shares start.
        """
        is_first = self.labels < _FIRST_CLASSES
        owners = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        leaves = np.zeros((len(self.starts), min(self.classes, _FIRST_CLASSES) + 1))
        leaves[owners[is_first], self.labels[is_first]] = self.shares[is_first]
        leaves[:, -1] = np.searchsorted(owners[~is_first], np.arange(len(leaves)))
        others = np.column_stack([self.labels[~is_first], self.shares[~is_first]])
        return self.roots, self._steps, self.thresholds, leaves, others

    @override
    def score(self, matrix: Floats) -> Scores:
        means = np.zeros((len(matrix), self.classes))
        _walk(matrix, self.numbers, *self._arrays, means)
        return with_winners(means)


@compiled("void(i4[::1], i4[:, ::1], i4[::1])")
def _depths(columns: IntVector, children: IntMatrix, depths: IntVector) -> None:
    for node in range(len(columns)):
        if columns[node] != LEAF:
            depths[children[node, 0]] = depths[children[node, 1]] = depths[node] + 1


@compiled("u8(u8, u8, f8[::1], i8, u4[:, ::1], f8[::1])", inline=True)
def _step(
    node: Any, start: Any, cells: Floats, numbers: int, steps: NDArray[np.uint32], limits: Floats
) -> Any:
    column = steps[node, 0]
    value, is_number = cells[start + column], column < numbers
    right = (is_number & (value > limits[node])) | (~is_number & (value == limits[node]))
    return steps[node, np.uint64(1 + right)]


@compiled("void(f8[:, ::1], i8, i4[::1], u4[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def _walk(
    matrix: Floats,
    numbers: int,
    roots: NDArray[np.int32],
    steps: NDArray[np.uint32],
    thresholds: Floats,
    leaves: Floats,
    others: Floats,
    means: Floats,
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
                lanes = min(8, len(roots) - tree)
                for index in range(leaves.shape[1] - 1):
                    total = 0.0
                    for lane in range(lanes):
                        total += leaves[steps[nodes[lane], 3], index]
                    means[row, index] += total
                for lane in range(lanes if len(others) else 0):
                    leaf = steps[nodes[lane], 3]
                    for at in range(np.uint32(leaves[leaf, -1]), np.uint32(leaves[leaf + 1, -1])):
                        means[np.uint64(row), np.uint32(others[at, 0])] += others[at, 1]
    means /= len(roots)
