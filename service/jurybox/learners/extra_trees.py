"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), grown on binned rows.

A node draws some columns and one split of each, and keeps the split that leaves its sides purest.
A number's threshold is drawn evenly among the bins that the node spans. A category's split sets
apart the level of a random row.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Floats, Ints
from jurybox.compiled import compiled
from jurybox.learners.bins import Bins, Bytes, Places
from jurybox.learners.rows import Fitted, Rows, in_parts
from jurybox.members import ExtraTrees
from jurybox.scoring.nodes import LEAF
from jurybox.scoring.trees import Trees

_JUDGED_ROWS = 512  # A larger node chooses its split by a part of its rows.
type Grown = tuple[NDArray[np.int32], Ints, Ints, Floats]


def fit_extra_trees(options: ExtraTrees, rows: Rows, final: bool, near: Fitted | None) -> Fitted:
    """Each tree has a seed of its own, so the number of threads changes nothing."""
    rows, classes = rows.weighted(options.class_weight), len(rows.classes)
    bins = Bins.of(rows, 255)
    cells, width = bins.of_rows(rows).T.copy(), rows.matrix.shape[1]
    share, named = options.max_features, {"sqrt": math.sqrt(width), "log2": math.log2(width)}
    tried = max(1, round(named[share] if isinstance(share, str) else share * width))
    table = cells, np.diff(bins.starts), bins.numbers, rows.labels, rows.weights, classes
    limits = tried, options.min_samples_leaf, options.max_depth or len(rows)
    seeds = np.random.default_rng(options.random_state).integers(2**63, size=options.n_estimators)

    def grown(seed: int) -> Grown:
        rows.check()
        return _grow(*table, *limits, options.criterion != "gini", seed)

    cost = 30.0 * len(rows) * tried
    parts = in_parts(lambda part: list(map(grown, seeds[part])), len(seeds), cost, rows.threads)
    return Fitted(_plain([tree for part in parts for tree in part], bins, classes))


def _plain(trees: list[Grown], bins: Bins, classes: int) -> Trees:
    """The first leaves are those of one class each, and all the trees share them."""
    nodes, widths, labels, shares = map(np.concatenate, zip(*trees, strict=True))
    columns, places, left = nodes.T
    sizes, is_leaf = [len(tree[0]) for tree in trees], columns == LEAF
    roots = np.cumsum([0, *sizes[:-1]])
    earlier = np.repeat(np.cumsum([0, *(len(tree[1]) for tree in trees[:-1])]), sizes)
    left = left + np.where(is_leaf, earlier * (left >= classes), np.repeat(roots, sizes))
    return Trees(
        numbers=bins.numbers,
        classes=classes,
        roots=roots,
        columns=columns,
        thresholds=bins.thresholds_of(columns, places),
        children=np.column_stack([left, left + ~is_leaf]),
        starts=np.cumsum(np.concatenate([[0] + [1] * classes, widths])),
        labels=np.append(np.arange(classes), labels),
        shares=np.append(np.ones(classes), shares),
    )


@compiled("i8(u8[::1], i8)", inline=True)
def _below(state: Any, end: int) -> int:
    """A random whole number from 0 up to `end`, by Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64((state[0] >> np.uint64(32)) * np.uint64(end) >> np.uint64(32)))


@compiled("i8(i8, i8, b1)", inline=True)
def _side(cell: int, first: int, is_number: bool) -> int:
    """1 for the right: a number from the bin `first` on, or a level in just that bin."""
    return int((cell == first) | (is_number & (cell > first)))


@compiled("f8(f8[::1], i8, i8, b1)", inline=True)
def _purity(sums: Floats, start: int, stop: int, by_entropy: bool) -> float:
    """Of the classes' weights W_k, which sum to W: Σ W_k² / W, or Σ W_k log(W_k / W)."""
    total = purity = 0.0
    for at in range(start, stop):
        weight = sums[np.uint64(at)]
        total += weight
        purity += weight * (math.log(weight + 1e-300) if by_entropy else weight)
    return purity - total * math.log(total) if by_entropy else purity / total


_TABLE = "u1[:, ::1], i8[::1], i8"
_SCRATCH = "i8[::1], u1[::1], f8[::1], u8[::1]"


@compiled(
    f"UniTuple(i8, 2)({_TABLE}, u4[::1], u4[::1], f8[::1], i8, i8, i8, i8, b1, {_SCRATCH})",
    inline=True,
)
def _choose_split(
    cells: Bytes,
    bins: Ints,
    numbers: int,
    rows: Places,
    slots: Places,
    weights: Floats,
    size: int,
    kinds: int,
    tried: int,
    least: int,
    by_entropy: bool,
    columns: Ints,
    values: Bytes,
    sums: Floats,
    state: Any,
) -> tuple[int, int]:
    """For the first `size` of these rows: the column or LEAF, and the first bin that goes right.

    Columns are drawn until `tried` of them vary, and one of those gives a split.
    """
    best, best_column, best_bin, found = -np.inf, LEAF, 0, 0
    for drawn in range(len(columns)):
        other = drawn + _below(state, len(columns) - drawn)
        column, columns[other] = columns[other], columns[drawn]
        columns[drawn], lowest, highest = column, 255, 0
        for at in range(size):
            values[at] = cell = cells[np.uint64(column), rows[at]]
            lowest, highest = min(lowest, cell), max(highest, cell)
        if lowest == highest:
            continue
        if column < numbers:
            first = lowest + 1 + _below(state, highest - lowest)
        else:  # A category's last bin has no term to ask for.
            first = values[_below(state, size)]
            first = lowest if first == bins[column] - 1 else first
        for at in range(2 * kinds):
            sums[at] = 0
        right, found = 0, found + 1
        for at in range(size):
            side = _side(values[at], first, column < numbers)
            sums[np.uint64(slots[at] + kinds * side)] += weights[at]
            right += side
        if least <= right <= size - least:
            purity = _purity(sums, 0, kinds, by_entropy) + _purity(
                sums, kinds, 2 * kinds, by_entropy
            )
            if purity > best:
                best, best_column, best_bin = purity, column, first
        if found >= tried and best_column != LEAF:
            break
    return best_column, best_bin


_GROWN = "Tuple((i4[:, ::1], i8[::1], i8[::1], f8[::1]))"


@compiled(f"{_GROWN}({_TABLE}, i8[::1], f8[::1], i8, i8, i8, i8, b1, i8)")
def _grow(
    cells: Bytes,
    bins: Ints,
    numbers: int,
    labels: Ints,
    weights: Floats,
    classes: int,
    tried: int,
    least: int,
    depth: int,
    by_entropy: bool,
    seed: int,
) -> Grown:
    """Each node's column, bin, and left child or leaf; and each mixed leaf's labels and shares."""
    count, most = len(labels), max(_JUDGED_ROWS, 16 * least)
    nodes, spans = np.zeros((2 * count, 3), np.int32), np.zeros((2 * count, 3), np.int32)
    widths, leaf_labels, shares = np.empty(count, np.int64), labels.copy(), np.empty(count)
    rows, spare = np.arange(count).astype(np.uint32), np.empty(count, np.uint32)
    judged, slots, own_weights = spare.copy(), spare.copy(), np.empty(count)
    totals, present, slot_of = np.zeros(classes), np.arange(classes), np.arange(classes)
    state = np.full(1, seed, np.uint64)
    scratch = np.arange(len(cells)), np.empty(count, np.uint8), np.empty(2 * classes), state
    node, made, leaves, filled, spans[0, 1] = 0, 1, 0, 0, count
    while node < made:
        start, stop, level = spans[node, 0], spans[node, 1], spans[node, 2]
        kinds = 0  # Only the classes that the node has are counted, each in a slot.
        for at in range(start, stop):
            label = np.uint64(labels[rows[np.uint64(at)]])
            if not totals[label]:
                present[kinds], slot_of[label], kinds = label, kinds, kinds + 1
            totals[label] += weights[rows[np.uint64(at)]]
        column, first, size = LEAF, 0, 0
        if kinds > 1 and stop - start >= 2 * least and level < depth:
            step = 1 + (stop - start - 1) // most
            for at in range(start + _below(state, step), stop, step):
                judged[size] = row = rows[np.uint64(at)]
                slots[size], own_weights[size] = slot_of[np.uint64(labels[row])], weights[row]
                size += 1
            node_rows = judged, slots, own_weights, size, kinds
            column, first = _choose_split(
                cells, bins, numbers, *node_rows, tried, least, by_entropy, *scratch
            )
        nodes[node, 0] = column
        if column != LEAF:
            middle, right = start, 0
            for at in range(start, stop):
                rows[np.uint64(middle)] = spare[np.uint64(right)] = row = rows[np.uint64(at)]
                side = _side(cells[np.uint64(column), row], first, column < numbers)
                middle, right = middle + 1 - side, right + side
            for at in range(right):
                rows[np.uint64(middle + at)] = spare[at]
            nodes[node, 1], nodes[node, 2] = first - (column < numbers), made
            spans[made, 0], spans[made, 1], spans[made, 2] = start, middle, level + 1
            spans[made + 1, 0], spans[made + 1, 1], spans[made + 1, 2] = middle, stop, level + 1
            made += 2
        elif kinds == 1:
            nodes[node, 2] = present[0]
        else:
            nodes[node, 2], widths[leaves], leaves = classes + leaves, kinds, leaves + 1
            total = 0.0
            for at in range(kinds):
                total += totals[present[at]]
            for at in range(kinds):
                leaf_labels[filled], shares[filled] = present[at], totals[present[at]] / total
                filled += 1
        for at in range(kinds):
            totals[present[at]] = 0
        node += 1
    mixed = widths[:leaves].copy(), leaf_labels[:filled].copy(), shares[:filled].copy()
    return nodes[:made].copy(), mixed[0], mixed[1], mixed[2]
