"""Boosted trees, against scikit-learn's where the algorithms are the same."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from tests.support.local import classification, fit, probabilities


def with_gaps(X):
    return [[None if np.isnan(cell) else cell for cell in row] for row in X.tolist()]


@given(
    seed=st.integers(0, 1000),
    options=st.fixed_dictionaries(
        {
            "max_leaf_nodes": st.integers(2, 12),
            "max_depth": st.none() | st.integers(1, 4),
            "min_samples_leaf": st.integers(10, 30),
            "l2_regularization": st.sampled_from([0.0, 3.0]),
            "learning_rate": st.sampled_from([0.05, 0.3]),
        }
    ),
    has_gaps=st.booleans(),
)
def test_two_classes_are_fitted_as_scikit_learn_fits_them(seed, options, has_gaps):
    """With under 255 values a column, both have a bin for each. Uneven weights rule out ties."""
    X, y = classification(seed, 250, 3)
    generator = np.random.default_rng(seed)
    if has_gaps:
        X[generator.random(len(X)) < 0.1 + 0.2 * y, 0] = np.nan
    weights = generator.uniform(0.5, 1.5, len(y))
    weights /= weights.mean()
    estimator = {"type": "boosting", "max_iter": 8, **options}
    ours = fit(with_gaps(X), y=y, estimator=estimator, sample_weight=weights)
    theirs = HistGradientBoostingClassifier(max_iter=8, **options).fit(X, y, weights)
    assert_allclose(probabilities(ours, with_gaps(X)), theirs.predict_proba(X), atol=1e-6)


def test_one_tree_gives_each_class_its_newton_step():
    x = np.repeat([0.0, 1.0], 30)
    y = np.array([0] * 20 + [1] * 6 + [2] * 4 + [0] * 5 + [1] * 10 + [2] * 15)
    estimator = {"type": "boosting", "max_iter": 1, "learning_rate": 0.5, "l2_regularization": 2}
    shares = np.bincount(y) / 60
    counts = np.array([np.bincount(y[x == side]) for side in (0, 1)])
    steps = (counts - 30 * shares) / (30 * shares * (1 - shares) + 2)
    found = probabilities(fit(x[:, None], y=y, estimator=estimator), [[0], [1]])
    assert_allclose(found, softmax(np.log(shares) + 0.5 * steps, axis=1), atol=1e-12)


@pytest.mark.parametrize("cv", [0, 2, 5])
def test_it_stops_early_and_does_as_well_as_scikit_learn_with_many_classes(cv):
    X, y = classification(0, 4000, 6, classes=7)
    ours = fit(X[:1500], y=y[:1500], estimator="boosting", cv=cv)
    theirs = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    their_loss = log_loss(y[1500:], theirs.fit(X[:1500], y[:1500]).predict_proba(X[1500:]))
    assert log_loss(y[1500:], probabilities(ours, X[1500:])) < their_loss


def test_a_level_is_split_off_whatever_its_place():
    rows = [["abcde"[n % 5] if n % 11 else None] for n in range(220)]
    y = [cell in ("c", None) for (cell,) in rows]
    model = fit(rows, y=y, estimator={"type": "boosting", "max_iter": 60})
    found = probabilities(model, [["a"], ["c"], ["e"], [None]])[:, 1]
    assert_allclose(found, [0, 1, 0, 1], atol=0.03)
