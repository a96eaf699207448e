import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import brier_score_loss

from tests.support.local import classification, fit, probabilities


def mixed_rows(X):
    return [[a, None if n % 5 == 0 else b, "pqr"[n % 3]] for n, (a, b) in enumerate(X.tolist())]


@given(st.integers(0, 1000), st.integers(2, 7))
def test_full_trees_give_every_training_row_its_own_class(seed, classes):
    X, y = classification(seed, 100, 2, classes)
    model = fit(mixed_rows(X), y=y, estimator={"type": "extra_trees", "n_estimators": 3})
    assert (probabilities(model, mixed_rows(X)) == np.eye(classes)[y]).all()


@given(st.integers(0, 1000), st.integers(1, 4), st.integers(1, 30))
def test_a_leaf_holds_the_weighted_shares_of_the_rows_that_reach_it(seed, depth, least):
    X, y = classification(seed, 1200, 2, 3)
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(y))
    tree = {"type": "extra_trees", "n_estimators": 1, "max_depth": depth, "min_samples_leaf": least}
    found = probabilities(
        fit(mixed_rows(X), y=y, estimator=tree, sample_weight=weights), mixed_rows(X)
    )
    shares, leaves, sizes = np.unique(found, axis=0, return_inverse=True, return_counts=True)
    assert 1 < len(shares) <= 2**depth
    assert sizes.min() >= least
    for leaf, own in enumerate(shares):
        totals = np.bincount(y[leaves == leaf], weights[leaves == leaf], 3)
        assert_allclose(own, totals / totals.sum(), atol=1e-12)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_it_does_as_well_as_scikit_learn(criterion):
    """Most columns are noise, so splits that were chosen badly would show."""
    X = np.random.default_rng(0).uniform(-1, 1, (4000, 12))
    y = (np.hypot(X[:, 0], X[:, 1]) * 2).astype(int)
    options = {"criterion": criterion, "max_features": 0.5, "n_estimators": 40}
    ours = fit(X[:1500], y=y[:1500], estimator={"type": "extra_trees", **options})
    theirs = ExtraTreesClassifier(**options, random_state=0).fit(X[:1500], y[:1500])
    assert brier_score_loss(y[1500:], probabilities(ours, X[1500:])) == pytest.approx(
        brier_score_loss(y[1500:], theirs.predict_proba(X[1500:])), rel=0.1
    )
