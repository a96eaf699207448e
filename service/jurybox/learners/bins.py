"""Each cell as one byte, so that a tree can be grown from counts in place of sorted rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Floats, Ints
from jurybox.compiled import compiled
from jurybox.features.preparing import BEYOND
from jurybox.learners.rows import Rows
from jurybox.scoring.nodes import LEAF

type Bytes = NDArray[np.uint8]
type Places = NDArray[np.uint32]  # of rows or columns
_SAMPLE_CELLS = 5_000_000
_MOST_LEVELS = 255


@dataclass(frozen=True)
class Bins:
    """Column c has the thresholds from `starts[c]` up to `starts[c + 1]`, one for each bin.

    A number is in the first bin whose threshold it does not exceed. A category's bin holds the
    term that is its threshold. The last bin of either takes all the rest.
    """

    numbers: int
    starts: Ints
    thresholds: Floats

    @classmethod
    def of(cls, rows: Rows, most: int) -> Bins:
        """At most so many for a number. The commonest levels of a category get one each."""
        numbers, step = rows.layout.numbers, 1 + len(rows) * rows.matrix.shape[1] // _SAMPLE_CELLS
        sample = np.sort(rows.matrix[rows.indices[:: min(step, 1 + len(rows) // 2000)]].T.copy())
        found = [_edges(column, most) for column in sample[:numbers]]
        found += map(_commonest, sample[numbers:])
        return cls(numbers, np.cumsum([0, *map(len, found)]), np.concatenate(found))

    def of_rows(self, rows: Rows) -> Bytes:
        """The bin of each cell."""
        return _binned(rows.matrix, rows.indices, self.numbers, self.starts, self.thresholds)

    def thresholds_of(self, columns: Ints, bins: Ints) -> Floats:
        """For nodes that split these columns at these bins. A leaf has 0."""
        return np.where(columns == LEAF, 0, self.thresholds[self.starts[columns.clip(0)] + bins])


def _commonest(terms: Floats) -> Floats:
    distinct, counts = np.unique(terms[terms >= 0], return_counts=True)
    return np.append(np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]), np.inf)


@compiled("f8[::1](f8[::1], i8)")
def _edges(ordered: Floats, most: int) -> Floats:
    """Midway between values. Each bin takes an equal share of the rows that are still left.

    Gaps, which lie BEYOND the numbers, always have a bin of their own.
    """
    distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    edges, count, start = np.empty(most + 2), 0, 0
    for at in range(1, len(ordered)):
        low, high = ordered[at - 1], ordered[at]
        if low == high:
            continue
        distinct -= 1
        if low == -BEYOND or high == BEYOND:
            edges[count], count, start = (low + high) / 2, count + 1, at
        elif count < most - 1:
            left = most - count
            if distinct < left or (at - start) * left >= len(ordered) - start:
                middle = (low + high) / 2
                edges[count], count, start = middle if middle < high else low, count + 1, at
    edges[count] = np.inf
    return edges[: count + 1]


@compiled("u1[:, ::1](f8[:, ::1], i8[::1], i8, i8[::1], f8[::1])")
def _binned(matrix: Floats, indices: Ints, numbers: int, starts: Ints, thresholds: Floats) -> Bytes:
    """By a binary search with no branch that depends on the cell."""
    bins = np.empty((len(indices), matrix.shape[1]), np.uint8)
    for row in range(len(indices)):
        for column in range(matrix.shape[1]):
            cell, first = matrix[indices[row], column], starts[column]
            at, span = first, starts[column + 1] - first
            while span > 1:
                at += span // 2 * (thresholds[np.uint64(at + span // 2 - 1)] < cell)
                span -= span // 2
            is_other = column >= numbers and thresholds[at] != cell
            bins[row, column] = (starts[column + 1] - 1 if is_other else at) - first
    return bins
