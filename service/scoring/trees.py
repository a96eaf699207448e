"""A tree or a forest: the mean of the class shares in the leaves that a row reaches."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from service.arrays import FloatMatrix, Floats, FloatVector, IntMatrix, IntVector, Plain, require
from service.compiled import compiled
from service.scoring.scores import Scores, first_best
from service.tables.schema import Schema

LEAF = -1
_LANES = 128


class Trees(Plain):
    """The nodes of all trees, end to end.

    A row goes right when its number is above the threshold, or its category's term equals it.
    """

    type: Literal["trees"] = "trees"
    roots: IntVector
    columns: IntVector  # of the matrix, or LEAF
    thresholds: FloatVector
    children: IntMatrix  # left and right; for a leaf, its row of `leaves` twice
    leaves: FloatMatrix  # class shares

    def check(self, schema: Schema, classes: int) -> None:
        nodes = len(self.columns)
        require(self.children.shape == (nodes, 2), "children do not fit the nodes")
        require(len(self.thresholds) == nodes, "thresholds do not fit the nodes")
        require(self.leaves.shape[1] == classes, "leaves do not fit the classes")
        require(len(self.roots) and _within(self.roots, 0, nodes), "a root is out of range")
        require(_within(self.columns, LEAF, len(schema.features)), "a column is out of range")
        is_leaf = self.columns == LEAF
        require(_within(self.children[is_leaf], 0, len(self.leaves)), "a leaf is out of range")
        # Children that come after their parent rule out a walk without end.
        after = np.flatnonzero(~is_leaf)[:, None] + 1
        require(_within(self.children[~is_leaf], after, nodes), "a child is out of range")

    @property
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

    def score(self, matrix: Floats, numbers: int) -> Scores:
        shares = _walk(matrix, numbers, self.roots, self._steps, self.thresholds, self.leaves)
        return Scores(shares, first_best(shares))


def _within(values: NDArray[Any], low: Any, high: int) -> bool:
    return bool(((low <= values) & (values < high)).all())


@compiled("f8[:, ::1](f8[:, ::1], i8, i4[::1], u4[:, ::1], f8[::1], f8[:, ::1])")
def _walk(
    matrix: Floats,
    numbers: int,
    roots: NDArray[np.int32],
    steps: NDArray[np.uint32],
    thresholds: Floats,
    leaves: Floats,
) -> Floats:
    """Several walks advance together without branching, so the processor overlaps their loads."""
    shares, cells = np.zeros((len(matrix), leaves.shape[1])), matrix.ravel()
    nodes, starts = np.empty(_LANES, np.uint32), np.empty(_LANES, np.uint64)
    rows, walking = np.empty(_LANES, np.uint64), np.empty(_LANES, np.uint32)
    for first in range(0, len(matrix), 512):  # so that the rows stay in cache for every tree
        stop = min(first + 512, len(matrix))
        tree, row = 0, first
        while tree < len(roots):
            lanes = 0
            while lanes < _LANES and tree < len(roots):
                nodes[lanes], walking[lanes] = roots[tree], lanes
                rows[lanes], starts[lanes] = row, row * matrix.shape[1]
                lanes, row = lanes + 1, row + 1
                if row == stop:
                    tree, row = tree + 1, first
            count = lanes
            while count:
                still = np.uint64(0)
                for at in range(count):
                    lane = walking[at]
                    node = nodes[lane]
                    column, threshold = steps[node, 0], thresholds[node]
                    value, is_number = cells[starts[lane] + column], column < numbers
                    right = (is_number & (value > threshold)) | (~is_number & (value == threshold))
                    node = steps[node, np.uint32(1 + right)]
                    nodes[lane], walking[still] = node, lane
                    still += np.uint64(steps[node, 1] != node)
                count = np.int64(still)  # type: ignore[assignment]
            for index in range(leaves.shape[1]):
                for lane in range(lanes):
                    shares[rows[lane], index] += leaves[steps[nodes[lane], 3], index]
    shares /= len(roots)
    return shares
