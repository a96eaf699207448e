"""Trees and forests: scikit-learn grows them, and they are kept as plain numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from jurybox.checked import Floats, Ints
from jurybox.features.layout import Layout
from jurybox.learners.rows import Fitted, Rows
from jurybox.members import Forest, Tree
from jurybox.scoring.nodes import LEAF
from jurybox.scoring.trees import Trees

_FLOAT32_ROUNDING = 6.1e-8


def fit_trees(options: Tree | Forest, rows: Rows, final: bool, near: Fitted | None) -> Fitted:
    """Grow a tree or a forest, with its thresholds in the units of the matrix."""
    shared = options.model_dump(
        include={"max_depth", "criterion", "min_samples_leaf", "max_features", "random_state"}
    )
    if isinstance(options, Forest):
        model = RandomForestClassifier(options.n_estimators, n_jobs=rows.threads, **shared)
    else:
        model = DecisionTreeClassifier(**shared)
    center, scale, relative, absolute = _for_float32(rows)
    weights = rows.weighted(options.class_weight).weights
    columns = rows.expanded(center, scale, np.float32)
    is_ready = isinstance(options, Tree) and isinstance(columns, np.ndarray)
    unchecked = {"check_input": False} if is_ready else {}
    model.fit(columns, rows.labels, None if (weights == 1).all() else weights, **unchecked)

    def in_user_units(terms: Ints, thresholds: Floats) -> Floats:
        # The margin sends a value midway between two others left, whichever way it was rounded.
        margin = relative[terms] * np.abs(thresholds) + absolute[terms]
        return np.asarray(center[terms] + scale[terms] * (thresholds + margin))

    grown = [each.tree_ for each in getattr(model, "estimators_", [model])]
    return Fitted(plain_trees(grown, rows.layout, in_user_units))


def _for_float32(rows: Rows) -> tuple[Floats, Floats, Floats, Floats]:
    """A center and scale for each number, and how much rounding to float32 then moves a split.

    scikit-learn splits in float32, which cannot tell 1e7 from 1e7 + 0.1, and it ignores gaps under
    1e-7. So a column is moved up to 0, and scaled by a power of two until its gaps are large.
    """
    sample = rows.matrix[rows.indices[:: 1 + len(rows) // 2000], : rows.layout.numbers]
    center = np.clip(0, sample.min(axis=0), sample.max(axis=0))
    largest = np.maximum(np.abs(sample - center).max(axis=0), rows.scaling[1])
    scale = 2.0 ** (np.ceil(np.log2(largest)) - 64)
    scaled = (sample - center) / scale
    relative = _FLOAT32_ROUNDING * (scaled != scaled.astype(np.float32)).any(axis=0)
    # A split between values on either side of 0 is moved by more than its own size suggests.
    smallest = np.where(scaled != 0, np.abs(scaled), 2.0**64).min(axis=0)
    return (
        center,
        scale,
        relative,
        np.minimum(relative * 2.0**64, 1e-4 * smallest) * (scaled.min(axis=0) < 0),
    )


def plain_trees(
    parts: Sequence[Any], layout: Layout, in_user_units: Callable[[Ints, Floats], Floats]
) -> Trees:
    """scikit-learn's `tree_` structures, grown over a layout's terms, as one scorer."""
    sizes = [part.node_count for part in parts]
    roots = np.cumsum([0, *sizes[:-1]])
    terms = np.concatenate([part.feature for part in parts])
    is_leaf = terms < 0
    is_number = ~is_leaf & (terms < layout.numbers)

    thresholds = terms.astype(np.float64)  # a split on a one-hot column asks for that term
    given = np.concatenate([part.threshold for part in parts])
    thresholds[is_number] = in_user_units(terms[is_number], given[is_number])
    columns = np.repeat(np.arange(len(layout.sizes)), layout.sizes)

    children = np.concatenate([np.c_[part.children_left, part.children_right] for part in parts])
    children += np.repeat(roots, sizes)[:, None]
    leaves, of_nodes = _distinct(_leaves(parts))
    children[is_leaf] = of_nodes[:, None]
    return Trees(
        numbers=layout.numbers,
        classes=leaves.shape[1],
        roots=roots,
        columns=np.where(is_leaf, LEAF, columns[np.maximum(terms, 0)]),
        thresholds=thresholds,
        children=children,
        starts=leaves.indptr,
        labels=leaves.indices,
        shares=leaves.data,
    )


def _leaves(parts: Sequence[Any]) -> csr_array:
    """A row for each leaf: share_k = value_k / Σ value_j."""
    found, count = [], 0
    for part in parts:
        values, is_leaf = part.value[:, 0], part.feature < 0
        nodes, labels = np.nonzero(values)
        nodes, labels = nodes[is_leaf[nodes]], labels[is_leaf[nodes]]
        found.append((count + np.cumsum(is_leaf)[nodes] - 1, labels, values[nodes, labels]))
        count += is_leaf.sum()
    rows, labels, values = map(np.concatenate, zip(*found, strict=True))
    shares, starts = (
        values / np.bincount(rows, values)[rows],
        np.searchsorted(rows, np.arange(count + 1)),
    )
    return csr_array((shares, labels, starts), (count, parts[0].value.shape[2]))


def _distinct(rows: csr_array) -> tuple[csr_array, Ints]:
    """The rows without their repeats, and where each row is among those.

    Equal rows have equal sums Σ x_k / (k + π). A row that only shares its sum is kept apart.
    """
    sums = rows @ (1 / (np.arange(rows.shape[1]) + np.pi))
    _, first, groups = np.unique(sums, return_index=True, return_inverse=True)
    differs = (rows != rows[first[groups]]).count_nonzero(axis=1) > 0
    kept, places = np.unique(
        np.where(differs, np.arange(len(sums)), first[groups]), return_inverse=True
    )
    return rows[kept], places
