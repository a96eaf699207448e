from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from jurybox.metrics.ranking import Ranking
from jurybox.metrics.scorecard import Scorecard, Truth
from jurybox.scoring.scores import Scores


def sample(seed, classes):
    """Probabilities with many ties, and with exact zeros."""
    generator = np.random.default_rng(seed)
    counts = generator.multinomial(6, np.ones(classes) / classes, 80)
    labels = np.append(np.arange(classes), generator.integers(0, classes, 80 - classes))
    return (
        labels,
        counts / 6,
        counts.argmax(axis=1),
        generator.choice([0.5, 1, 4], 80) ** (seed % 2),
    )


@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(0, 1))
def test_every_metric_agrees_with_scikit_learn(seed, classes, positive):
    labels, probabilities, winners, weights = sample(seed, classes)
    weighted = {"sample_weight": weights}
    truth, ranked = np.eye(classes)[labels], probabilities
    how = {"average": "macro", "zero_division": 0} | weighted
    if classes == 2:
        truth, ranked = truth[:, positive], probabilities[:, positive]
        how = {"pos_label": positive, "zero_division": 0} | weighted
    card = Scorecard(Truth(labels, weights), Scores(probabilities, winners), positive)
    assert card.figures() == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(truth, ranked, **weighted),
            "average_precision": metrics.average_precision_score(truth, ranked, **weighted),
            "accuracy": metrics.accuracy_score(labels, winners, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, winners, **weighted),
            "precision": metrics.precision_score(labels, winners, **how),
            "recall": metrics.recall_score(labels, winners, **how),
            "f1": metrics.f1_score(labels, winners, **how),
            "log_loss": metrics.log_loss(labels, probabilities, **weighted),
            "brier": metrics.brier_score_loss(labels, probabilities, **weighted),
        },
        rel=1e-12,
    )


@given(st.integers(0, 10**6), st.sampled_from(["f1", "balanced_accuracy"]))
def test_no_threshold_beats_the_tuned_one(seed, metric):
    labels, probabilities, _, weights = sample(seed, 2)
    score, p = (
        partial(getattr(metrics, f"{metric}_score"), sample_weight=weights),
        probabilities[:, 1],
    )
    tuned = Ranking(labels == 1, p, weights).best_threshold(metric)
    assert score(labels, p >= tuned) == pytest.approx(
        max(score(labels, p >= cut) for cut in set(p))
    )
