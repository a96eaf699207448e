from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

from jurybox.metrics import intervals
from jurybox.metrics.curves import calibration
from jurybox.metrics.ranking import Ranking
from jurybox.metrics.scorecard import METRICS, Scorecard, Truth
from jurybox.scoring.scores import Scores, with_winners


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


@given(st.integers(0, 10**6), st.integers(2, 3), st.sampled_from(METRICS))
def test_an_influence_is_the_weight_times_the_slope(seed, classes, metric):
    labels, probabilities, winners, weights = sample(seed, classes)

    def estimate(factors):
        truth = Truth(labels, weights * factors)
        return Scorecard(truth, Scores(probabilities, winners), 0).estimate(metric)

    step = 1e-5 * np.random.default_rng(seed).normal(size=80)
    change = estimate(1 + step).value - estimate(1 - step).value
    assert change == pytest.approx(2 * step @ estimate(1).influence, rel=1e-5, abs=1e-12)


def test_a_share_has_the_interval_of_wilson():
    labels, winners = np.arange(2000) % 2, (np.arange(2000) + (np.arange(2000) < 300)) % 2
    card = Scorecard(Truth(labels, np.ones(2000)), Scores(np.eye(2)[winners], winners), 1)
    found = intervals.of_rows(card, "accuracy")
    expected = proportion_confint(1700, 2000, method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(expected, abs=3e-5)


@pytest.mark.parametrize("each", [1, 8])
def test_intervals_hold_the_true_score_19_times_in_20(each):
    """Each person has so many rows, which are all the same."""
    generator = np.random.default_rng(0)

    def card(people):
        p = generator.beta(2, 3, people)
        labels, groups = (generator.random(people) < p).astype(int), np.arange(people).repeat(each)
        scores = with_winners(np.column_stack([1 - p, p])).take(groups)
        return Scorecard(Truth(labels[groups], np.ones(len(groups)), groups), scores, 1)

    true, cards = card(100_000).figures(), [card(300) for _ in range(400)]
    for metric, value in true.items():
        found = [intervals.of_rows(each, metric) for each in cards]
        assert 0.92 <= np.mean([x["low"] <= value <= x["high"] for x in found]) <= 0.98, metric


@given(st.integers(0, 10**6))
def test_calibration_bins_hold_equally_many_rows(seed):
    generator = np.random.default_rng(seed)
    p = generator.beta(0.2, 20, 1000)
    labels = (generator.random(1000) < p).astype(int)
    card = Scorecard(Truth(labels, np.ones(1000)), with_winners(np.column_stack([1 - p, p])), 1)
    observed, predicted = calibration_curve(labels, p, n_bins=10, strategy="quantile")
    bins = calibration([card])
    assert [each["rows"] for each in bins] == [100] * 10
    assert [each["predicted"] for each in bins] == pytest.approx(predicted, abs=1e-12)
    assert [each["observed"] for each in bins] == pytest.approx(observed)
