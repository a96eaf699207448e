"""Weights and calibrations, on predictions whose right correction is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from jurybox.learners.combination import geometric_weights, learn_calibration, mean_weights
from jurybox.scoring.scores import with_winners

ROWS = 20_000


def labels_of(generator, probabilities):
    return (np.log(probabilities) + generator.gumbel(size=probabilities.shape)).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 4])
def test_each_rule_finds_the_weights_that_made_the_labels(classes):
    generator, truth = np.random.default_rng(0), np.array([0.7, 0.3, 0])
    members = softmax(3 * generator.normal(size=(3, ROWS, classes)), axis=2)
    labels = labels_of(generator, np.tensordot(truth, members, 1))
    assert_allclose(mean_weights(list(members), labels, np.ones(ROWS)), truth, atol=0.02)
    labels = labels_of(generator, softmax(np.tensordot(truth, np.log(members), 1), axis=1))
    found = geometric_weights(list(np.log(members)), labels, np.ones(ROWS))
    assert_allclose(found, truth, atol=0.02)


def test_two_classes_are_calibrated_as_platt_does():
    generator = np.random.default_rng(0)
    logits, weights = generator.normal(size=(ROWS, 1)), generator.uniform(0, 2, ROWS)
    labels = labels_of(generator, softmax(logits * [0, 0.4] + [0, -2], axis=1))
    given = softmax(logits * [0, 1], axis=1)
    found = learn_calibration(given, labels, weights).apply(with_winners(given))
    oracle = LogisticRegression(alpha=0, tol=1e-10).fit(logits, labels, weights)
    # The prior moves it a little, most for the rows that lie furthest out.
    assert_allclose(found.probabilities, oracle.predict_proba(logits), atol=0.01)


def test_a_ranking_is_never_turned_round():
    given = softmax(np.linspace(-2, 2, 200)[:, None] * [0, 1], axis=1)
    found = learn_calibration(given, (given[:, 1] < 0.5).astype(int), np.ones(200))
    assert (np.diff(found.apply(with_winners(given)).probabilities[:, 1]) > 0).all()
