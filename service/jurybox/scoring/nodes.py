"""The nodes of many trees, and the walk from their roots to their leaves."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Floats, FloatVector, IntMatrix, IntVector, require, within
from jurybox.compiled import compiled
from jurybox.features.layout import Layout
from jurybox.scoring.scores import Scorer

LEAF = -1


class Nodes(Scorer):
    """The nodes of all trees, end to end. Several may have the same leaf.

    A row goes right when its number is above the threshold, or its category's term equals it.
    """

    roots: IntVector
    columns: IntVector  # of the matrix, or LEAF
    thresholds: FloatVector
    children: IntMatrix  # left and right; for a leaf, its index twice

    def check_nodes(self, layout: Layout, leaves: int) -> None:
        """Fail unless every walk ends, at one of so many leaves."""
        nodes, is_leaf = len(self.columns), self.columns == LEAF
        require(self.children.shape == (nodes, 2), "children do not fit the nodes")
        require(len(self.thresholds) == nodes, "thresholds do not fit the nodes")
        require(len(self.roots) and within(self.roots, 0, nodes), "a root is out of range")
        require(within(self.columns, LEAF, len(layout.sources)), "a column is out of range")
        require(within(self.children[is_leaf], 0, leaves), "a leaf is out of range")
        # Children that come after their parent rule out a walk without end.
        after = np.flatnonzero(~is_leaf)[:, None] + 1
        require(within(self.children[~is_leaf], after, nodes), "a child is out of range")

    @property
    def nanoseconds_to_walk(self) -> float:
        """4 · trees · (depth + 1), for the mean leaf."""
        _depths(self.columns, self.children, depths := np.zeros(len(self.columns), np.int32))
        walked = -(-len(self.roots) // 8) * 8  # they are walked eight at a time
        return float(4 * walked * (depths[self.columns == LEAF].mean() + 1))

    @cached_property
    def to_walk(self) -> tuple[IntVector, NDArray[np.uint32], Floats]:
        """The roots, steps and thresholds for `add_leaves`.

        A step is a node's column, left and right. A leaf leads to itself, and holds its index.
        """
        is_leaf = self.columns == LEAF
        steps = np.column_stack([self.columns, self.children, self.children[:, 0]])
        steps[is_leaf, 0] = 0
        steps[is_leaf, 1:3] = np.flatnonzero(is_leaf)[:, None]
        return self.roots, steps.astype(np.uint32), self.thresholds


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


_ROWS_AND_NODES = "f8[:, ::1], i8, i4[::1], u4[:, ::1], f8[::1]"


@compiled(f"void({_ROWS_AND_NODES}, f8[:, ::1], f8[:, ::1], i8, f8[:, ::1])")
def add_leaves(
    matrix: Floats,
    numbers: int,
    roots: NDArray[np.int32],
    steps: NDArray[np.uint32],
    thresholds: Floats,
    leaves: Floats,
    others: Floats,
    divisor: int,
    means: Floats,
) -> None:
    """The sum of the `leaves` that each row reaches, over the divisor.

    If there are `others`, a leaf ends with the place among them where its other columns and values
    start. A row goes down several trees at once without branching, so that their loads overlap.
    """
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
                for index in range(leaves.shape[1] - (len(others) > 0)):
                    total = 0.0
                    for lane in range(lanes):
                        total += leaves[steps[nodes[lane], 3], index]
                    means[row, index] += total
                for lane in range(lanes if len(others) else 0):
                    leaf = steps[nodes[lane], 3]
                    for at in range(np.uint32(leaves[leaf, -1]), np.uint32(leaves[leaf + 1, -1])):
                        means[np.uint64(row), np.uint32(others[at, 0])] += others[at, 1]
    means /= divisor
