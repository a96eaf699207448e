"""Many classes and many neighbours give the right answers in little memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from jurybox.features.layout import Layout
from jurybox.learners.trees import _distinct, plain_trees
from jurybox.registry.migrations import _leaves_of_1
from jurybox.scoring.linear import Linear
from jurybox.scoring.neighbours import Neighbours
from jurybox.scoring.nodes import LEAF
from jurybox.scoring.trees import Trees

LAYOUT = Layout.of(range(3))


def table(rows, classes, columns=3):
    """In float32's values, in which scikit-learn's trees compare."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(rows, columns)).astype(np.float32).astype(np.float64)
    return X, generator.permutation(rows) % classes


def with_peak(function, *arguments):
    """The result, and the most bytes held on the way, which include those of compiled loops."""
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def converted(forest):
    return plain_trees([each.tree_ for each in forest], LAYOUT, lambda terms, limits: limits)


@pytest.mark.parametrize("leaf", [1, 3, 40])
@pytest.mark.parametrize("classes", [2, 4, 5, 200])
def test_a_forest_of_any_number_of_classes_scores_as_scikit_learn(classes, leaf):
    X, y = table(1600, classes)
    forest = RandomForestClassifier(11, min_samples_leaf=leaf, random_state=0)
    scorer = converted(forest.fit(X[:1000], y[:1000], 1 + np.abs(X[:1000, 0])))
    scorer.check(LAYOUT, forest.n_classes_)
    found = scorer.score(X).probabilities
    assert_allclose(found, forest.predict_proba(X), rtol=0, atol=1e-12)
    assert_array_equal(scorer.score(X[-1:]).probabilities, found[-1:])


@pytest.mark.parametrize("leaf", [1, 3])
def test_leaves_never_take_a_place_for_each_class(leaf):
    X, y = table(2000, 200)
    forest = RandomForestClassifier(10, min_samples_leaf=leaf, random_state=0).fit(X, y)
    dense = 8 * 200 * sum(each.get_n_leaves() for each in forest)
    scorer, peak = with_peak(converted, forest)
    assert peak < dense / 2
    assert len(pickle.dumps(scorer.model_dump())) < dense / 15
    assert with_peak(scorer.score, X[:1])[1] < dense / 5
    if leaf == 1:
        assert len(scorer.shares) == 200


def stored(array):
    return {"shape": list(array.shape), "bytes": array.tobytes()}


def migrated(leaves, indices):
    """One tree for each index, which is that leaf alone."""
    columns, children = np.full(len(indices), LEAF, "<i4"), np.c_[indices, indices].astype("<i4")
    parts = _leaves_of_1(stored(leaves), stored(columns), stored(children))
    roots = np.arange(len(indices))
    return Trees(numbers=3, roots=roots, columns=columns, thresholds=roots * 0.0, **parts)


def test_only_equal_leaves_are_shared_by_the_learner_and_by_the_migration():
    leaves = np.zeros((4000, 200))
    leaves[np.arange(4000), np.arange(4000) % 7] = 1
    leaves[-2:, 199] = 1e-30, 2e-30  # too small to change a sum
    distinct, places = _distinct(csr_array(leaves))
    assert distinct.shape == (9, 200)
    assert_array_equal(distinct.toarray()[places], leaves)
    scorer = migrated(leaves, np.arange(4000))
    scorer.check(LAYOUT, 200)
    distinct = csr_array((scorer.shares, scorer.labels, scorer.starts))
    assert distinct.shape == (9, 200)
    assert_array_equal(distinct.toarray()[scorer.children[:, 0]], leaves)


@pytest.mark.parametrize("index", [-1, 2])
def test_the_migration_refuses_a_leaf_that_is_not_there(index):
    with pytest.raises((ValueError, IndexError)):
        migrated(np.eye(2), [0, index])


@pytest.mark.parametrize(
    "change",
    [
        {"classes": 7},
        {"labels": [0, 1, 6]},
        {"labels": [0, -1, 5]},
        {"labels": [0, 1]},
        {"shares": [1.0, 1.0]},
        {"starts": []},
        {"starts": [0, 3]},
        {"starts": [-1, 1, 3]},
        {"starts": [1, 2, 3]},
        {"starts": [0, 1, 4]},
        {"starts": [0, 4, 3]},
        {"starts": [0, -(2**31), 3]},
        {"starts": [0, 3, 3]},
        {"children": [[0, 0], [2, 2]]},
    ],
    ids=str,
)
def test_every_index_into_the_leaves_is_checked(change):
    scorer = migrated(np.array([[1, 0, 0, 0, 0, 0], [0, 0.5, 0, 0, 0, 0.5]]), [0, 1])
    scorer.check(LAYOUT, 6)
    change = {key: np.array(new) if isinstance(new, list) else new for key, new in change.items()}
    with pytest.raises(ValueError, match=r"fit|range|no shares"):
        Trees(**dict(scorer) | change).check(LAYOUT, 6)


def neighbours(X, y, k=5, p=2):
    parts = {"rows": X, "labels": y, "weights": np.ones(len(y))}
    return Neighbours(numbers=X.shape[1], k=k, p=p, classes=y.max() + 1, **parts)


@pytest.mark.parametrize(("rows", "k", "queries"), [(4000, 2500, 1000), (140_000, 135_000, 5)])
def test_many_neighbours_of_many_rows_take_little_memory(rows, k, queries):
    X, y = table(rows + queries, 3)
    scorer, asked = neighbours(X[:rows], y[:rows], k), X[rows:]
    last = scorer.score(asked[-1:]).probabilities
    scores, peak = with_peak(scorer.score, asked)
    assert 16 * k < peak < 3e6
    expected = KNeighborsClassifier(k).fit(X[:rows], y[:rows]).predict_proba(asked)
    assert_allclose(scores.probabilities, expected, rtol=0, atol=1e-12)
    assert_array_equal(scores.probabilities[-1:], last)


def test_estimates_of_cost_rise_with_what_makes_a_row_costly():
    X, y = table(20_000, 2, 40)
    narrow = neighbours(X[:, :2], y).nanoseconds
    assert neighbours(X[:, :2], y, k=2500).nanoseconds > 50 * narrow
    assert neighbours(np.sign(X[:, :2]), y).nanoseconds > 10 * narrow
    assert neighbours(X, y, p=3).nanoseconds > 10 * neighbours(X, y).nanoseconds > 100 * narrow

    def linear(numbers):
        return Linear(numbers=numbers, intercepts=np.zeros(3), weights=np.zeros((3, numbers)))

    assert linear(5000).nanoseconds > 50 * linear(5).nanoseconds
    stumps = RandomForestClassifier(8, max_depth=1, random_state=0)
    few, many = (converted(stumps.fit(*table(1000, classes))).nanoseconds for classes in (2, 200))
    assert many > 5 * few
