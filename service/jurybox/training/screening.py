"""Choosing, among very many columns, those that say the most of the label on their own.

Each column gets a χ² statistic with d degrees of freedom, and they are ranked by (χ² − d) / √d. For
a category it compares the levels. For a number it compares the classes' means of the value, or of
its distance from the middle, whichever says more.
"""

import numpy as np
from scipy import sparse

from jurybox.checked import Floats, Ints
from jurybox.features.preparing import term_indices
from jurybox.training.dataset import Dataset

_MOST_CELLS, _BLOCK_CELLS = 20_000_000, 1 << 18
_LEAST_ROWS = 2000


def best_columns(dataset: Dataset, rows: Ints, count: int) -> list[int]:
    """So many of the features, in their own order, as judged by these rows alone."""
    features, labels = dataset.schema.features, dataset.labels[rows]
    # A large class gives only part of its rows.
    enough = max(_LEAST_ROWS, _MOST_CELLS / len(features)) / len(dataset.classes)
    chances = np.minimum(1, enough / np.bincount(labels))[labels]
    rows = rows[np.random.default_rng(0).random(len(rows)) < chances]
    labels, weights = dataset.labels[rows], dataset.weights[rows] / dataset.weights[rows].mean()
    by_class = sparse.csr_array((weights, (labels, np.arange(len(rows)))))
    step, parts = 1 + _BLOCK_CELLS // len(rows), []
    for start in range(0, len(features), step):
        parts.append(_of_numbers(dataset.matrix[rows, start : start + step], by_class))
    worth = np.concatenate(parts)
    for at in dataset.schema.of_kind["category"]:
        worth[at] = _of_levels(term_indices(features[at], dataset.matrix[rows, at]), by_class)
    return sorted(np.argsort(-worth, kind="stable")[:count].tolist())


def _of_numbers(cells: Floats, by_class: sparse.csr_array) -> Floats:
    """χ² = Σ_k (Σ_{i in k} w_i z_i)² / W_k, for standard scores z. A gap counts as far out."""
    totals, is_gap = by_class.sum(axis=1) + 1e-300, np.isnan(cells)
    middles = np.where(is_gap, 0, cells).sum(axis=0) / np.maximum((~is_gap).sum(axis=0), 1)
    values = _standard(np.where(is_gap, middles, cells), by_class).clip(-3, 3)
    sums = (by_class @ _standard(each, by_class) for each in (values, np.abs(values) + 3 * is_gap))
    statistics = np.maximum(*((1 / totals) @ each**2 for each in sums))
    return np.asarray((statistics - (len(totals) - 1)) / np.sqrt(len(totals) - 1))


def _standard(values: Floats, by_class: sparse.csr_array) -> Floats:
    shares = by_class.sum(axis=0) / len(values)
    centred = (shifted := values - values[0]) - shares @ shifted
    return np.asarray(centred / (np.sqrt(shares @ centred**2) + 1e-100))


def _of_levels(levels: Ints, by_class: sparse.csr_array) -> float:
    """Pearson's χ² = Σ (observed − expected)² / expected."""
    one_hot = sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))
    observed = (by_class @ one_hot).toarray()
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    freedom = max(1, (len(observed) - 1) * (int(observed.any(axis=0).sum()) - 1))
    return float(
        (((observed - expected) ** 2 / (expected + 1e-300)).sum() - freedom) / freedom**0.5
    )
