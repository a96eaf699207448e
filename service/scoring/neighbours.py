"""k nearest neighbours: the weighted class shares among the k nearest training rows.

d(a, b)^p = Σ |a_j − b_j|^p over scaled numbers, plus 2 for each category that differs, which is
the Minkowski distance between one-hot rows. Of equally near rows, the earlier wins.
"""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from service.arrays import FloatMatrix, Floats, FloatVector, Ints, IntVector, Plain, require
from service.scoring.scores import Scores, compiled, first_best
from service.tables.schema import Schema

_BLOCK_ROWS = 160
_EQUAL = 1 + 1e-10  # distances within this ratio are equal but for rounding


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
    def _blocks(self) -> tuple[Floats, Ints, Floats, Floats]:
        """The rows, halved by their widest column until they are blocks of near rows.

        Gives the blocks column by column, their row numbers (−1 pads), their bounding boxes,
        and the (column, value) of each split in heap order.
        """
        points, numbers = self.rows.copy(), len(self.scale)
        points[:, :numbers] = (points[:, :numbers] - self.center) / self.scale
        parts, splits = [np.arange(len(points))], []
        while len(parts[-1]) > _BLOCK_ROWS:
            halves = []
            for part in parts:
                spread = points[part[:: 1 + len(part) // 256]].std(axis=0)
                spread[numbers:] = np.minimum(spread[numbers:], 0.7)  # any two levels are as far
                column, middle = int(spread.argmax()), len(part) // 2
                order = part[np.argpartition(points[part, column], middle)]
                splits.append((column, points[order[middle], column]))
                halves += [order[:middle], order[middle:]]
            parts = halves
        members = np.full((len(parts), -(-max(map(len, parts)) // 16) * 16), -1)
        for index, part in enumerate(parts):
            members[index, : len(part)] = part
        blocks = points[np.where(members < 0, members[:, :1], members)].transpose(0, 2, 1).copy()
        boxes = np.stack([blocks.min(axis=2), blocks.max(axis=2)], axis=1)
        return blocks, members, boxes, np.array(splits, np.float64).reshape(-1, 2)

    def score(self, matrix: Floats, numbers: int) -> Scores:
        nearest = _nearest(matrix, self.center, self.scale, *self._blocks, self.k, self.p)
        shares = _tally(nearest, self.labels, self.weights, self.classes)
        return Scores(shares, first_best(shares))


@compiled("b1(f8, i8, f8, i8)")
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    if distance * _EQUAL < other_distance:
        return True
    return distance <= other_distance * _EQUAL and row < other_row


@compiled("void(f8[:, ::1], i8, i8[:, ::1], i8, f8, i8)")
def _offer(heaps: Floats, at: int, nearest: Ints, query: int, distance: float, row: int) -> None:
    """Put a row in place of the farthest, if it is nearer. `heaps[at]` holds the distances."""
    if not _before(distance, row, heaps[at, 0], nearest[query, 0]):
        return
    node, k = 0, heaps.shape[1]
    while 2 * node + 1 < k:
        child, other = 2 * node + 1, min(2 * node + 2, k - 1)
        if _before(
            heaps[at, child], nearest[query, child], heaps[at, other], nearest[query, other]
        ):
            child = other
        if not _before(distance, row, heaps[at, child], nearest[query, child]):
            break
        heaps[at, node], nearest[query, node] = heaps[at, child], nearest[query, child]
        node = child
    heaps[at, node], nearest[query, node] = distance, row


@compiled(
    "i8[:, ::1](f8[:, ::1], f8[::1], f8[::1], f8[:, :, ::1], i8[:, ::1], f8[:, :, ::1], "
    "f8[:, ::1], i8, f8)"
)
def _nearest(
    matrix: Floats,
    center: Floats,
    scale: Floats,
    blocks: Floats,
    members: Ints,
    boxes: Floats,
    splits: Floats,
    k: int,
    p: float,
) -> Ints:
    """Each row's k nearest, kept as a heap with the farthest on top.

    A row starts with its own block, then measures only the blocks whose boxes are near enough.
    Rows go in small groups, so that a block is read from memory once a group.
    """
    numbers, (count, width, size) = len(scale), blocks.shape
    nearest = np.full((len(matrix), k), 2**62)
    group = min(64, len(matrix))
    points, homes, heaps = np.empty((group, width)), np.empty(group, np.int64), np.empty((group, k))
    distances = np.empty(size)
    for start in range(0, len(matrix), 64):
        group = min(64, len(matrix) - start)
        heaps[:] = np.inf
        for at in range(group):
            for j in range(width):
                value = matrix[start + at, j]
                points[at, j] = (value - center[j]) / scale[j] if j < numbers else value
            node = 0
            while node < len(splits):
                node = 2 * node + 1 + int(points[at, int(splits[node, 0])] >= splits[node, 1])
            homes[at] = node - len(splits)
        for visit in range(-1, count):
            for at in range(group):
                if visit == homes[at]:
                    continue
                block, reach = homes[at] if visit < 0 else visit, heaps[at, 0] * _EQUAL
                bound = 0.0
                for j in range(width):
                    value = points[at, j]
                    gap = max(boxes[block, 0, j] - value, value - boxes[block, 1, j], 0.0)
                    if j >= numbers:
                        bound += 2.0 * (gap > 0)
                    else:
                        bound += gap * gap if p == 2 else gap if p == 1 else gap**p
                if bound > reach:
                    continue

                for i in range(size):
                    distances[i] = 0.0
                unrolled = numbers // 4 if p == 2 else 0  # four columns a pass spare stores
                for quarter in range(unrolled):
                    j = 4 * quarter
                    a, b, c, d = (
                        points[at, j],
                        points[at, j + 1],
                        points[at, j + 2],
                        points[at, j + 3],
                    )
                    for i in range(size):
                        e, f = blocks[block, j, i] - a, blocks[block, j + 1, i] - b
                        g, h = blocks[block, j + 2, i] - c, blocks[block, j + 3, i] - d
                        distances[i] = distances[i] + e * e + f * f + g * g + h * h
                for j in range(4 * unrolled, width):
                    a = points[at, j]
                    if j >= numbers:
                        for i in range(size):
                            distances[i] += 2.0 if blocks[block, j, i] != a else 0.0
                    elif p == 1 or p == 2:
                        for i in range(size):
                            e = abs(blocks[block, j, i] - a)
                            distances[i] += e * e if p == 2 else e
                    else:
                        for i in range(size):
                            distances[i] += abs(blocks[block, j, i] - a) ** p

                for i in range(size):
                    if distances[i] <= reach and members[block, i] >= 0:
                        _offer(heaps, at, nearest, start + at, distances[i], members[block, i])
                        reach = heaps[at, 0] * _EQUAL
    return nearest


@compiled("f8[:, ::1](i8[:, ::1], i4[::1], f8[::1], i8)")
def _tally(nearest: Ints, labels: IntVector, weights: Floats, classes: int) -> Floats:
    shares = np.zeros((len(nearest), classes))
    for query in range(len(nearest)):
        total = 0.0
        for rank in range(nearest.shape[1]):
            row = min(nearest[query, rank], len(labels) - 1)  # overflow can leave a place unfilled
            shares[query, labels[row]] += weights[row]
            total += weights[row]
        for index in range(classes):
            shares[query, index] /= total
    return shares
