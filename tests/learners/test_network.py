from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from jurybox.learners.network.descent import find_gradient
from jurybox.scoring.network import Perceptron, count_parameters
from tests.support.local import classification, fit, probabilities

SHAPES = given(
    seed=st.integers(0, 1000),
    hidden=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    numbers=st.integers(0, 3),
    classes=st.integers(2, 4),
)


class Case:
    """A random network over some numbers and three levels, and scikit-learn's copy of it."""

    def __init__(self, seed, hidden, numbers, classes):
        generator = np.random.default_rng(seed)
        self.sizes = np.array([numbers + 3, *hidden, 1 if classes == 2 else classes], np.int32)
        self.parameters = generator.normal(0, 0.5, count_parameters(self.sizes)).astype(np.float32)
        values, levels = generator.normal(size=(12, numbers)), generator.integers(-1, 3, 12)
        self.matrix = np.column_stack([values, np.where(levels < 0, -1, numbers + levels)])
        self.dense = np.column_stack([values / np.sqrt(1 + values**2 / 9), np.eye(4)[levels, :3]])
        self.labels = np.arange(12) % classes
        self.oracle = MLPClassifier(hidden).partial_fit(
            self.dense, self.labels, classes=range(classes)
        )

    def expected(self, parameters):
        start = 0
        for layer, (inputs, units) in enumerate(pairwise(self.sizes)):
            own = parameters[start : (start := start + (inputs + 1) * units)].reshape(-1, units)
            self.oracle.coefs_[layer], self.oracle.intercepts_[layer] = own[:-1], own[-1]
        return self.oracle.predict_proba(self.dense)


@SHAPES
def test_the_scorer_agrees_with_scikit_learn(seed, hidden, numbers, classes):
    case = Case(seed, hidden, numbers, classes)
    scorer = Perceptron(numbers=numbers, sizes=case.sizes, parameters=case.parameters)
    found = scorer.score(case.matrix).probabilities
    assert_allclose(found, case.expected(case.parameters.astype(float)), atol=1e-5)
    assert (scorer.score(case.matrix[5:6]).probabilities == found[5]).all()


@SHAPES
def test_the_gradient_is_the_slope_of_the_loss(seed, hidden, numbers, classes):
    case, generator = Case(seed, hidden, numbers, classes), np.random.default_rng(seed)
    weights, gradient = generator.uniform(0, 2, 12), np.full_like(case.parameters, np.nan)
    inputs, terms = case.dense[:, :numbers].astype(np.float32), case.matrix[:, -1:].astype(np.int32)
    batch = inputs, terms, case.labels, weights.astype(np.float32)
    find_gradient(*batch, case.sizes, case.parameters, np.ones(400, np.float32), gradient)
    step = 1e-7 * generator.normal(size=len(gradient))
    above, below = (
        -weights @ np.log(case.expected(case.parameters + each)[np.arange(12), case.labels]) / 12
        for each in (step, -step)
    )
    assert gradient @ step == pytest.approx((above - below) / 2, abs=1e-11)


def test_a_batch_larger_than_the_table_is_the_table():
    X, y = classification(0, 60)
    whole, larger = (
        fit(X, y=y, estimator={"type": "network", "batch_size": size, "max_iter": 5})
        for size in (60, 4096)
    )
    assert (probabilities(whole, X) == probabilities(larger, X)).all()


def test_it_learns_a_curved_boundary_in_any_units():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    y, rows = X[:, 0] * X[:, 1] > 0, X * [1e-6, 1e6, 1] + [0, 1e9, 0]
    model = fit(rows[:1000], y=y[:1000], estimator="network")
    assert log_loss(y[1000:], probabilities(model, rows[1000:])) < 0.15
    assert np.isfinite(probabilities(model, [[1e99, -1e99, 0]])).all()
