"""Growing one tree on binned rows, always by the split that lowers the loss most.

Let G_k and H_k be the sums, over a node's rows, of the loss's first and second derivative in the
logit k. Newton's step for a leaf is −G_k / (H_k + λ), and lowers the loss by half of

    worth = Σ_k G_k² / (H_k + λ)

A split gains its children's worth less its own (Chen and Guestrin, XGBoost, 2016).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Floats, Ints
from jurybox.compiled import compiled
from jurybox.learners.bins import Bytes, Places

# A tree is a row of these for each node. The right child follows the left, and a leaf has none.
COLUMN, BIN, LEFT = range(3)
_START, _STOP, _DEPTH, _SLOT = range(4)  # of a node's rows, and where its histogram is
_LEAST_CURVATURE = 1e-3  # of a leaf, as in scikit-learn


@compiled("void(u1[:, ::1], u4[::1], u4[::1], f8[:, ::1], u4[::1], u4[::1], f8[::1])")
def _count(
    bins: Bytes,
    rows: Places,
    places: Places,
    slopes: Floats,
    columns: Places,
    offsets: Places,
    histogram: Floats,
) -> None:
    """For each bin of each column: its number of rows, and G and H for each logit."""
    width, one, two = np.uint64(1 + slopes.shape[1]), np.uint64(1), np.uint64(2)
    histogram[:] = 0
    for place in places:
        cells, own = bins[rows[place]], slopes[place]
        first, second = own[0], own[1]
        for at in range(len(columns)):
            start = (np.uint64(offsets[at]) + cells[columns[at]]) * width
            histogram[start] += 1
            histogram[start + one] += first
            histogram[start + two] += second
        for at in range(len(columns) if len(own) > 2 else 0):
            start = (np.uint64(offsets[at]) + cells[columns[at]]) * width + one
            for other in range(two, np.uint64(len(own)), two):
                histogram[start + other] += own[other]
                histogram[start + other + one] += own[other + one]


@compiled("f8(f8[::1], f8[::1], f8)", inline=True)
def _worth_of_split(part: Floats, total: Floats, l2: float) -> float:
    worth = own = rest = 0.0
    for at in range(1, len(total), 2):
        first, second = part[np.uint64(at)], part[np.uint64(at + 1)]
        other, curvature = total[np.uint64(at)] - first, total[np.uint64(at + 1)] - second
        worth += first * first / (second + l2) + other * other / (curvature + l2)
        own, rest = own + second, rest + curvature
    return worth if min(own, rest) >= _LEAST_CURVATURE else 0.0


@compiled("Tuple((f8, i8, i8))(f8[:, ::1], u4[::1], u4[::1], i8, i8, f8, f8, u8[::1])")
def _best_split(
    histogram: Floats,
    columns: Places,
    offsets: Places,
    numbers: int,
    least: int,
    l2: float,
    share: float,
    state: Any,
) -> tuple[float, int, int]:
    """Its gain, column and bin. Only a random `share` of each number's thresholds is tried."""
    width = histogram.shape[1]
    total, part = np.zeros(width), np.zeros(width)
    for cell in range(offsets[1]):
        for at in range(width):
            total[at] += histogram[cell, at]
    before = 0.0
    for at in range(1, width, 2):
        before += total[at] ** 2 / (total[at + 1] + l2)
    best, best_column, best_bin = before * (1 + 1e-12), 0, 0
    draw, limit = state[0], np.uint64(share * 2**32)
    for index in range(len(columns)):
        is_number = columns[index] < numbers
        part[:] = 0
        for cell in range(offsets[index], offsets[index + 1] - 1):
            sums = histogram[np.uint64(cell)]
            if not sums[0]:
                continue
            for at in range(width):
                part[at] = sums[at] + (part[at] if is_number else 0.0)
            draw = draw * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            if least <= part[0] <= total[0] - least and draw >> np.uint64(32) < limit:
                worth = _worth_of_split(part, total, l2)
                if worth > best:
                    best, best_column, best_bin = worth, columns[index], cell - offsets[index]
    state[0] = draw
    return best - before * (1 + 1e-12), best_column, best_bin


@compiled("i8(u1[::1], u4[::1], u4[::1], i8, b1, u4[::1])")
def _partition(
    cells: Bytes, rows: Places, places: Places, bin: int, is_number: bool, spare: Places
) -> int:
    """Put the places that go left first, in their order, and count them."""
    left = right = np.uint64(0)
    last = 255 if is_number else bin
    for at in range(len(places)):
        place = places[at]
        cell = cells[rows[place]]
        goes_right = np.uint64((cell >= bin + is_number) & (cell <= last))
        places[left] = spare[right] = place
        left, right = left + np.uint64(1) - goes_right, right + goes_right
    for at in range(right):
        places[left + at] = spare[at]
    return int(left)


_BINNED = "u1[:, ::1], u1[:, ::1], i8[::1], i8"


@compiled(f"i8[:, ::1]({_BINNED}, u4[::1], u4[::1], f8[:, ::1], i8, i8, i8, f8, f8, u8[::1])")
def grow(
    by_row: Bytes,
    by_column: Bytes,
    starts: Ints,
    numbers: int,
    rows: Places,
    columns: Places,
    slopes: Floats,
    leaves: int,
    depth: int,
    least: int,
    l2: float,
    share: float,
    state: Any,
) -> Ints:
    """A tree over these rows and columns. `slopes` has each row's two derivatives for each logit.

    Only the smaller child of a split is counted. The other's histogram is the rest of its parent's.
    """
    offsets = np.zeros(len(columns) + 1, np.uint32)
    for at, column in enumerate(columns):
        offsets[at + 1] = offsets[at] + starts[column + 1] - starts[column]
    histograms = np.empty((leaves, offsets[-1], 1 + slopes.shape[1]))
    tree, spans = np.zeros((2 * leaves - 1, 3), np.int64), np.zeros((2 * leaves - 1, 4), np.int64)
    places, spare = np.arange(len(rows)).astype(np.uint32), np.empty(len(rows), np.uint32)
    gains, count, newest, spans[0, _STOP] = np.zeros(len(tree)), 1, 0, len(rows)
    _count(by_row, rows, places, slopes, columns, offsets, histograms[0].ravel())
    while True:
        for node in range(newest, count):
            if (
                spans[node, _STOP] - spans[node, _START] >= 2 * least
                and spans[node, _DEPTH] < depth
            ):
                gains[node], tree[node, COLUMN], tree[node, BIN] = _best_split(
                    histograms[spans[node, _SLOT]],
                    columns,
                    offsets,
                    numbers,
                    least,
                    l2,
                    share,
                    state,
                )
        node = int(gains.argmax())
        if gains[node] <= 0:
            break
        gains[node], tree[node, LEFT], newest, count = 0, count, count, count + 2
        if count == len(tree):
            break
        start, stop, level, slot = spans[node]
        column, own = tree[node, COLUMN], places[start:stop]
        left = _partition(by_column[column], rows, own, tree[node, BIN], column < numbers, spare)
        right_is_smaller, new_slot = 2 * left > len(own), count // 2
        spans[newest] = start, start + left, level + 1, slot if right_is_smaller else new_slot
        spans[newest + 1] = start + left, stop, level + 1, new_slot if right_is_smaller else slot
        smaller, larger = histograms[new_slot].ravel(), histograms[slot].ravel()
        counted = own[left:] if right_is_smaller else own[:left]
        _count(by_row, rows, counted, slopes, columns, offsets, smaller)
        for at in range(len(larger)):
            larger[at] -= smaller[at]
    return tree[:count].copy()


@compiled("u2[::1](u1[:, ::1], i8, i8[:, ::1])")
def leaves_reached(by_column: Bytes, numbers: int, tree: Ints) -> NDArray[np.uint16]:
    """The node at which each row ends. All rows take each split at once, which is vectorised."""
    reached = np.zeros(by_column.shape[1], np.uint16)
    for start in range(0, len(reached), 4096):
        nodes = reached[start : start + 4096]
        for index in range(len(tree)):
            column, bin, child = tree[index]
            if not child:
                continue
            cells, node, left = by_column[column, start:], np.uint16(index), np.uint16(child)
            first, last = (
                np.uint8(bin + (column < numbers)),
                np.uint8(255 if column < numbers else bin),
            )
            for at in range(len(nodes)):
                goes_right = np.uint16((cells[at] >= first) & (cells[at] <= last))
                nodes[at] = np.uint16(left + goes_right) if nodes[at] == node else nodes[at]
    return reached


@compiled("f8[:, ::1](u2[::1], u4[::1], f8[:, ::1], i8, f8)")
def newton_steps(
    reached: NDArray[np.uint16], rows: Places, slopes: Floats, nodes: int, l2: float
) -> Floats:
    """−G / (H + λ) for each node and logit, held within ±20 where H is all but 0."""
    sums, steps = np.zeros((nodes, slopes.shape[1])), np.empty((nodes, slopes.shape[1] // 2))
    for place in range(len(rows)):
        node = reached[rows[place]]
        for at in range(slopes.shape[1]):
            sums[node, at] += slopes[place, at]
    for node in range(nodes):
        for at in range(steps.shape[1]):
            step = -sums[node, 2 * at] / (sums[node, 2 * at + 1] + l2)
            steps[node, at] = min(max(step, -20.0), 20.0)
    return steps


@compiled("void(u2[::1], f8[:, ::1], f8[:, ::1])")
def add_values(reached: NDArray[np.uint16], values: Floats, logits: Floats) -> None:
    """Add to each row's logits the values of the node that it reached."""
    for row in range(len(reached)):
        for at in range(values.shape[1]):
            logits[row, at] += values[reached[row], at]
