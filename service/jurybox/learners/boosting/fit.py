"""Gradient boosting: each tree takes a short step of Newton's method on the log loss.

With more than two classes one tree serves them all, with a value for each in every leaf. Its splits
are chosen for a few classes, drawn by how much they have to gain (Iosipoi and Vakhrushev,
SketchBoost, 2022). So a step costs little more for 200 classes than for 4.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Floats, Ints
from jurybox.compiled import compiled
from jurybox.learners.bins import Bins, Bytes, Places
from jurybox.learners.boosting import growing
from jurybox.learners.boosting.growing import BIN, COLUMN, LEFT
from jurybox.learners.logistic.objective import to_residuals
from jurybox.learners.rows import Fitted, Rows
from jurybox.learners.stopping import Stopping
from jurybox.members import Boosting
from jurybox.scoring.boosted import Boosted
from jurybox.scoring.nodes import LEAF

_CLASSES_A_TREE = 4


class _Tree(NamedTuple):
    nodes: Ints
    values: Floats  # for each node


def fit_boosting(options: Boosting, rows: Rows, final: bool, near: Fitted | None) -> Fitted:
    """Add trees up to `max_iter`, or until the watched rows stop gaining from them."""
    rows = rows.weighted(options.class_weight)
    bins, baseline = Bins.of(rows, options.max_bins), rows.baseline()
    least = options.min_samples_leaf or min(20, 1 + len(rows) // 30)
    grown = _trees(options, rows, bins, baseline, least)
    if watched := rows.watched:
        stopping, trees = Stopping[int](watched, options.n_iter_no_change), list[_Tree]()
        watched_bins = bins.of_rows(watched.rows).T.copy()
        logits = np.tile(baseline, (len(watched.rows), 1))
        for tree in grown:
            trees.append(tree)
            reached = growing.leaves_reached(watched_bins, bins.numbers, tree.nodes)
            growing.add_values(reached, tree.values, logits)
            if not stopping.goes_on(len(trees), logits.copy(), len(trees)):
                break
        fitted = stopping.best(lambda count: _plain(trees[:count], bins, baseline))
    else:
        fitted = Fitted(_plain(list(grown), bins, baseline))
    fitted.filled = {"min_samples_leaf": least}
    return fitted


def _trees(
    options: Boosting, rows: Rows, bins: Bins, baseline: Floats, least: int
) -> Iterator[_Tree]:
    generator, by_row = np.random.default_rng(options.random_state), bins.of_rows(rows)
    by_column: Bytes = by_row.T.copy()
    binned = by_row, by_column, bins.starts, bins.numbers
    logits, weights = np.tile(baseline, (len(rows), 1)), rows.weights / rows.weights.mean()
    width, l2 = by_row.shape[1], max(options.l2_regularization, 1e-12)
    leaves, depth = options.max_leaf_nodes, options.max_depth or options.max_leaf_nodes
    state = generator.integers(2**63, size=1, dtype=np.uint64)
    # Every row of a rare class is always drawn, since the few that there are say the most.
    counts = np.bincount(rows.labels)
    drawn_of_class = options.max_samples * len(rows) / len(counts)
    chances = np.clip(drawn_of_class / 4 / counts, options.max_samples, 1)[rows.labels]
    weights = weights / chances * options.max_samples
    for _ in range(options.most_steps):
        rows.check()
        drawn = _draw(chances, state)
        slopes = _slopes(logits.take(drawn, 0), rows.labels.take(drawn), weights.take(drawn))
        columns = generator.permutation(width)[: math.ceil(options.max_features * width)]
        chosen = drawn, np.sort(columns).astype(np.uint32), _of_few_classes(slopes, generator)
        nodes = growing.grow(
            *binned, *chosen, leaves, depth, least, l2, options.max_thresholds, state
        )
        reached = growing.leaves_reached(by_column, bins.numbers, nodes)
        steps = growing.newton_steps(reached, drawn, slopes, len(nodes), l2)
        growing.add_values(reached, values := options.learning_rate * steps, logits)
        yield _Tree(nodes, values)


def _slopes(logits: Floats, labels: Ints, weights: Floats) -> Floats:
    """w·(p − [y = k]) and w·p·(1 − p), side by side for each logit."""
    to_residuals(logits, labels, weights, probabilities := np.empty(logits.shape))
    return _with_curvatures(logits, probabilities, weights)


@compiled("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[::1])")
def _with_curvatures(residuals: Floats, probabilities: Floats, weights: Floats) -> Floats:
    slopes = np.empty((len(weights), 2 * residuals.shape[1]))
    for row in range(len(weights)):
        for at in range(residuals.shape[1]):
            p = probabilities[row, at]
            slopes[row, 2 * at] = residuals[row, at]
            slopes[row, 2 * at + 1] = weights[row] * p * (1 - p)
    return slopes


def _of_few_classes(slopes: Floats, generator: np.random.Generator) -> Floats:
    if slopes.shape[1] <= 2 * _CLASSES_A_TREE:
        return slopes
    # Sorting by size over an exponential draw takes each class with a chance that follows its size.
    sizes = np.einsum("ik,ik->k", slopes, slopes)[::2]
    classes = np.argsort(-sizes / generator.exponential(size=len(sizes)))[:_CLASSES_A_TREE]
    return slopes.take(np.repeat(2 * classes, 2) + np.arange(2 * len(classes)) % 2, axis=1)


@compiled("u4[::1](f8[::1], u8[::1])")
def _draw(chances: Floats, state: NDArray[np.uint64]) -> Places:
    """Each row with its chance, by Knuth's linear congruential generator."""
    drawn, count, draw = np.empty(len(chances), np.uint32), 0, np.uint64(state[0])
    for row in range(len(chances)):
        draw = draw * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        drawn[count] = row
        count += np.uint32(draw >> np.uint64(32)) < chances[row] * 2**32
    state[0] = draw
    return drawn[:count]


def _plain(trees: list[_Tree], bins: Bins, baseline: Floats) -> Boosted:
    sizes = [len(tree.nodes) for tree in trees]
    nodes, roots = np.vstack([tree.nodes for tree in trees]), np.cumsum([0, *sizes[:-1]])
    is_leaf = nodes[:, LEFT] == 0
    children = (nodes[:, LEFT] + np.repeat(roots, sizes))[:, None] + [0, 1]
    children[is_leaf] = np.arange(is_leaf.sum())[:, None]
    columns = np.where(is_leaf, LEAF, nodes[:, COLUMN])
    return Boosted(
        numbers=bins.numbers,
        roots=roots,
        columns=columns,
        thresholds=bins.thresholds_of(columns, nodes[:, BIN]),
        children=children,
        baseline=baseline,
        values=np.vstack([tree.values for tree in trees])[is_leaf],
    )
