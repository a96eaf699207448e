"""Finding a row's k nearest stored rows, and the shares of the classes among them.

d(a, b)^p = Σ |a_j − b_j|^p over numbers, plus 2 for each category that differs, which is
the Minkowski distance between one-hot rows. Of equally near rows, the earlier wins.

Rough distances in float32, to boxes of rows and then to rows, rule out most rows quickly: sums of
squares, or of absolute values if p is 1. They are trusted only beyond their rounding, and every
choice is made on the distance itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Floats, Ints, IntVector
from jurybox.compiled import compiled

Singles = NDArray[np.float32]
_GROUP = 64  # rows that search together, so that a block is read from memory once a group
_PLACES = 2**17  # the most neighbours that a group holds, at 16 bytes each, unless k is more
_EQUAL = 1 + 1e-10  # distances within this ratio are equal but for rounding
# Each power of two, times this de Bruijn sequence, has other top six bits. So they tell its place.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_BIT_PLACES = np.argsort([(int(_DE_BRUIJN) << place) % 2**64 >> 58 for place in range(64)])


class Index(NamedTuple):
    """The stored rows, halved by their widest column until they are blocks of near rows."""

    points: Floats
    origin: Floats  # taken off before rounding to float32
    radius: float  # of the points about the origin
    blocks: Singles  # by block, column and place
    members: Ints  # each place's row; −1 pads
    boxes: Singles  # each block's least and greatest value of each column
    splits: Floats  # the column and value of each halving, in heap order


def build_index(points: Floats, numbers: int) -> Index:
    """Index rows whose first `numbers` columns are values, and whose others are one-hot."""
    parts, splits = [np.arange(len(points))], []
    # A query looks at every box and into a few blocks, so both are kept to about √rows.
    while len(parts[-1]) > max(160, 3 * math.sqrt(len(points))):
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
    for block, part in enumerate(parts):
        members[block, : len(part)] = part
    origin = points.mean(axis=0)
    origin[numbers:] = 0
    with np.errstate(over="ignore"):
        rounded = (points - origin).astype(np.float32)
        radius = float(np.linalg.norm(rounded[:, :numbers], axis=1).max())
    by_column = rounded[np.where(members < 0, members[:, :1], members)].transpose(0, 2, 1)
    blocks = _aligned(by_column.size).reshape(by_column.shape)
    blocks[...] = by_column
    boxes = np.stack([blocks.min(axis=2), blocks.max(axis=2)], axis=1)
    return Index(points, origin, radius, blocks, members, boxes, np.reshape(splits, (-1, 2)) * 1.0)


@compiled("f4[::1](i8)")
def _aligned(size: int) -> Singles:
    """Room that starts on a cache line, so that no load of 16 values straddles two."""
    room = np.empty(size + 16, np.float32)
    return room[-np.int64(room.ctypes.data) % 64 // 4 :][:size]


@compiled("b1(f8, i8, f8, i8)", inline=True)
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    is_tie = (distance <= other_distance * _EQUAL) & (row < other_row)
    return (distance * _EQUAL < other_distance) | is_tie


@compiled("void(f8[::1], i8[::1], f8, i8)", inline=True)
def _offer(distances: Floats, rows: Ints, distance: float, row: int) -> None:
    """Put a row in place of the farthest of a heap, if it is nearer."""
    if not _before(distance, row, distances[0], rows[0]):
        return
    node, k = 0, len(rows)
    while 2 * node + 1 < k:
        child, other = 2 * node + 1, min(2 * node + 2, k - 1)
        child += _before(distances[child], rows[child], distances[other], rows[other])
        if not _before(distance, row, distances[child], rows[child]):
            break
        distances[node], rows[node] = distances[child], rows[child]
        node = child
    distances[node], rows[node] = distance, row


@compiled("f8(f8[::1], f8[::1], i8, f8)", reorder=True, inline=True)
def _distance(a: Floats, b: Floats, numbers: int, p: float) -> float:
    """To the power p."""
    total = 0.0
    if p == 2:
        for j in range(numbers):
            total += (a[j] - b[j]) * (a[j] - b[j])
    elif p == 1:
        for j in range(numbers):
            total += abs(a[j] - b[j])
    else:
        for j in range(numbers):
            total += abs(a[j] - b[j]) ** p
    for j in range(numbers, len(a)):
        total += 2.0 * (a[j] != b[j])
    return total


@compiled("f4(f4, f8)", inline=True)
def _rough(gap: Any, p: float) -> Any:
    return abs(gap) if p == 1 else gap * gap


@compiled("f4(f4[:, ::1], f4[::1], i8, f8)", reorder=True, inline=True)
def _to_box(box: Singles, point: Singles, numbers: int, p: float) -> float:
    total, zero = np.float32(0), np.float32(0)
    for j in range(numbers):
        below, above = box[0, j] - point[j], point[j] - box[1, j]
        gap = (below if below > zero else zero) + (above if above > zero else zero)
        total += _rough(gap, p)
    for j in range(numbers, len(point)):
        total += np.float32(2 * ((point[j] < box[0, j]) | (point[j] > box[1, j])))
    return total  # type: ignore[return-value]


@compiled("void(f4[:, ::1], f4[::1], i8, f8, f4[::1])", inline=True)
def _to_rows(block: Singles, point: Singles, numbers: int, p: float, roughs: Singles) -> None:
    for i in range(len(roughs)):
        roughs[i] = 0
    for j in range(0, numbers - 4, 5):  # five columns a pass spare stores
        a, b, c, d, e = point[j], point[j + 1], point[j + 2], point[j + 3], point[j + 4]
        for i in range(len(roughs)):
            v, w, x = block[j, i] - a, block[j + 1, i] - b, block[j + 2, i] - c
            y, z = block[j + 3, i] - d, block[j + 4, i] - e
            total = roughs[i] + _rough(v, p) + _rough(w, p) + _rough(x, p)
            roughs[i] = total + _rough(y, p) + _rough(z, p)
    for j in range(numbers - numbers % 5, len(point)):
        a = point[j]
        for i in range(len(roughs)):
            x = block[j, i] - a
            roughs[i] += _rough(x, p) if j < numbers else np.float32(2 * (x != 0))


@compiled("f4(f4[::1], i8[::1], i8, f4[::1])", inline=True)
def _at_least_k_within(roughs: Singles, members: Ints, k: int, least: Singles) -> float:
    """A rough distance that k of the rows are within: the k-th of 16 groups' least, if any."""
    for lane in range(16):
        least[lane] = np.inf
    for start in range(0, len(roughs), 16):
        for lane in range(16):
            rough, is_row = roughs[np.uint64(start + lane)], members[np.uint64(start + lane)] >= 0
            least[lane] = rough if is_row & (rough < least[lane]) else least[lane]
    found = np.float32(np.inf)
    for lane in range(16):
        within = 0
        for other in range(16):
            within += least[other] <= least[lane]
        found = least[lane] if (within >= k) & (least[lane] < found) else found
    return found  # type: ignore[return-value]


@compiled("f4(f8, f8, f8, i8)", inline=True)
def _reach(farthest: float, p: float, slack: float, width: int) -> float:
    """The rough distance past which a row cannot be as near. `slack` bounds the rounding's ‖·‖₂.

    In n dimensions ‖x‖₂ ≤ ‖x‖_p · n^max(0, ½ − 1/p).
    """
    if p == 1:
        reach = farthest + slack * math.sqrt(width)
    elif p == 2:
        reach = (math.sqrt(farthest) + slack) ** 2
    else:
        reach = (farthest ** (1 / p) * (2.0 * width) ** max(0.0, 0.5 - 1 / p) + slack) ** 2
    return reach * (1 + 2e-7 * (width + 8)) + 1e-30


@compiled(
    "void(f8[:, ::1], f4[:, ::1], i8[::1], f8[::1], f8[:, ::1], i8[:, ::1], f4[::1], f4[::1], "
    "f4[::1], f8[:, ::1], f4[:, :, ::1], i8[:, ::1], f4[:, :, ::1], i8, f8)",
    inline=True,
)
def _search(
    queries: Floats,
    rounded: Singles,
    homes: Ints,
    slacks: Floats,
    heaps: Floats,
    nearest: Ints,
    reaches: Singles,
    roughs: Singles,
    least: Singles,
    points: Floats,
    blocks: Singles,
    members: Ints,
    boxes: Singles,
    numbers: int,
    p: float,
) -> None:
    """Each query measures its own block first, and then those whose boxes are within reach."""
    width = points.shape[1]
    for visit in range(-1, len(blocks)):
        for at in range(len(nearest)):
            block, reach = homes[at] if visit < 0 else visit, reaches[at]
            if visit == homes[at] or _to_box(boxes[block], rounded[at], numbers, p) > reach:
                continue
            _to_rows(blocks[block], rounded[at], numbers, p, roughs)
            if visit < 0 and p in (1, 2):  # spares most of the offers that fill an empty heap
                rough = _at_least_k_within(roughs, members[block], heaps.shape[1], least)
                reach = _reach(_reach(rough, p, slacks[at], width), p, slacks[at], width)
            for start in range(0, len(roughs), 64):
                within = np.uint64(0)  # a bit for each place
                for i in range(min(64, len(roughs) - start)):
                    within |= np.uint64(not roughs[np.uint64(start + i)] > reach) << np.uint64(i)
                while within:
                    i = start + int(
                        np.int64(_BIT_PLACES[(within & -within) * _DE_BRUIJN >> np.uint64(58)])
                    )
                    within &= within - np.uint64(1)
                    if roughs[i] > reach or members[block, i] < 0:
                        continue
                    row = members[block, i]
                    distance = _distance(queries[at], points[row], numbers, p)
                    _offer(heaps[at], nearest[at], distance, row)
                    reach = reaches[at] = min(reach, _reach(heaps[at, 0], p, slacks[at], width))


@compiled("void(i8[:, ::1], i4[::1], f8[::1], f8[:, ::1])", inline=True)
def _class_shares(nearest: Ints, labels: IntVector, weights: Floats, shares: Floats) -> None:
    """shares[c] = Σ w_i [y_i = c] / Σ w_i, over each query's nearest."""
    for query in range(len(nearest)):
        total = 0.0
        for rank in range(nearest.shape[1]):
            row = min(nearest[query, rank], len(labels) - 1)  # overflow can leave a place unfilled
            shares[query, labels[row]] += weights[row]
            total += weights[row]
        for index in range(shares.shape[1]):
            shares[query, index] /= total


@compiled(
    "void(f8[:, ::1], i8, i8, f8, i4[::1], f8[::1], f8[:, ::1], "
    "f8[:, ::1], f8[::1], f8, f4[:, :, ::1], i8[:, ::1], f4[:, :, ::1], f8[:, ::1])"
)
def count_nearest(
    matrix: Floats,
    numbers: int,
    k: int,
    p: float,
    labels: IntVector,
    weights: Floats,
    shares: Floats,
    points: Floats,
    origin: Floats,
    radius: float,
    blocks: Singles,
    members: Ints,
    boxes: Singles,
    splits: Floats,
) -> None:
    """Fill `shares`, which are 0, from each row's k nearest. From `points` on comes an Index."""
    size, width = max(1, min(_GROUP, _PLACES // k, len(matrix))), matrix.shape[1]
    nearest = np.empty((size, k), np.int64)
    rounded = np.empty((size, width), np.float32)
    homes, slacks, heaps = np.empty(size, np.int64), np.empty(size), np.empty((size, k))
    reaches, roughs = np.empty(size, np.float32), _aligned(blocks.shape[2])
    for start in range(0, len(matrix), size):
        queries, found = matrix[start : start + size], nearest[: len(matrix) - start]
        found[:], heaps[:], reaches[:] = 2**62, np.inf, np.inf
        for at in range(len(found)):
            length, node = 0.0, 0
            for j in range(numbers):
                length += (queries[at, j] - origin[j]) ** 2
            for j in range(width):
                rounded[at, j] = queries[at, j] - origin[j]
            while node < len(splits):
                node = 2 * node + 1 + int(queries[at, int(splits[node, 0])] >= splits[node, 1])
            homes[at], slacks[at] = node - len(splits), 1.2e-7 * (math.sqrt(length) + radius)
        state = homes, slacks, heaps, found, reaches, roughs, np.empty(16, np.float32)
        _search(queries, rounded, *state, points, blocks, members, boxes, numbers, p)
        _class_shares(found, labels, weights, shares[start : start + size])
