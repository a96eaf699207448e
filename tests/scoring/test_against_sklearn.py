"""The scorer gives what scikit-learn's estimator gives, for every type of model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests.support.local import classification, encoded, fit, probabilities

seeds, class_counts = st.integers(0, 10**6), st.integers(2, 4)
TYPES = ["logistic", "tree", "forest", "knn", "majority_vote"]


def logistic(C=1.0):
    return LogisticRegression(alpha=1 / C, solver="newton-cholesky", tol=1e-14, max_iter=200)


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def agree(seed, classes, estimator, oracle, rows=120):
    X, y = classification(seed, rows + 60, classes=classes)
    stored = fit(X[:rows], y=y[:rows], estimator=estimator)
    scores = stored.model.score(encoded(stored, X[rows:]))
    oracle.fit(X[:rows], y[:rows])
    if hasattr(oracle, "predict_proba"):
        assert_allclose(scores.probabilities, oracle.predict_proba(X[rows:]), rtol=0, atol=1e-9)
    ranked = np.sort(scores.probabilities if scores.shares is None else scores.shares)
    clear = ranked[:, -1] - ranked[:, -2] > 1e-9
    assert_array_equal(scores.winners[clear], oracle.predict(X[rows:])[clear])


@pytest.mark.filterwarnings("ignore:Line search of Newton")
@given(seeds, class_counts, st.sampled_from([0.01, 1, 100]), st.booleans())
def test_logistic(seed, classes, C, standardize):
    oracle = scaled(logistic(C)) if standardize else logistic(C)
    agree(seed, classes, {"type": "logistic", "C": C, "standardize": standardize}, oracle)


@given(seeds, class_counts, st.sampled_from([1, 3, None]), st.sampled_from(["gini", "entropy"]))
def test_tree(seed, classes, max_depth, criterion):
    options = {"max_depth": max_depth, "criterion": criterion, "random_state": seed}
    agree(seed, classes, {"type": "tree"} | options, DecisionTreeClassifier(**options))


@given(seeds, class_counts, st.integers(1, 5))
def test_forest(seed, classes, leaf):
    options = {"n_estimators": 7, "min_samples_leaf": leaf, "random_state": seed}
    agree(seed, classes, {"type": "forest"} | options, RandomForestClassifier(**options))


@given(
    seeds, class_counts, st.integers(1, 30), st.sampled_from([1, 2, 3]), st.sampled_from([50, 900])
)
def test_neighbours(seed, classes, k, p, rows):
    oracle = scaled(KNeighborsClassifier(k, p=p))
    agree(seed, classes, {"type": "knn", "n_neighbors": k, "p": p}, oracle, rows)


@pytest.mark.filterwarnings("ignore:Line search of Newton")
@given(seeds, class_counts, st.booleans(), st.lists(st.integers(1, 5), min_size=3, max_size=3))
def test_vote(seed, classes, soft, weights):
    members = [
        ("logistic", scaled(logistic())),
        ("tree", DecisionTreeClassifier(random_state=0)),
        ("knn", scaled(KNeighborsClassifier())),
    ]
    oracle = VotingClassifier(members, voting="soft" if soft else "hard", weights=weights)
    vote = "probability" if soft else "classlabel"
    agree(seed, classes, {"type": "majority_vote", "vote": vote, "weights": weights}, oracle)


@pytest.mark.parametrize(
    ("estimator", "oracle"),
    [
        ("logistic", logistic()),
        ("knn", KNeighborsClassifier()),
        ({"type": "forest", "n_estimators": 9}, RandomForestClassifier(9, random_state=0)),
    ],
)
def test_categories_score_as_one_hot_columns(estimator, oracle):
    X, y = classification(1, 700, 3, classes=3)
    levels = np.random.default_rng(0).choice(list("abcd"), (700, 2))
    levels[650:, 0] = "unseen"
    rows = [[*numbers, *names] for numbers, names in zip(X.tolist(), levels.tolist(), strict=True)]
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(levels[:500])
    design = np.hstack([StandardScaler().fit(X[:500]).transform(X), one_hot.transform(levels)])
    expected = oracle.fit(design[:500], y[:500]).predict_proba(design[500:])
    stored = fit(rows[:500], y=y[:500], estimator=estimator)
    assert_allclose(probabilities(stored, rows[500:]), expected, rtol=0, atol=1e-9)


@given(seeds, st.integers(1, 12), st.sampled_from([1, 2]))
def test_of_equally_near_rows_the_earlier_wins(seed, k, p):
    generator = np.random.default_rng(seed)
    X, y = generator.integers(0, 4, (600, 5)), generator.integers(0, 3, 600)
    queries = generator.integers(0, 4, (50, 5))
    nearest = np.argsort((abs(queries[:, None] - X) ** p).sum(axis=2), kind="stable")[:, :k]
    expected = np.stack([(y[nearest] == label).mean(axis=1) for label in range(3)], axis=1)
    estimator = {"type": "knn", "n_neighbors": k, "p": p, "standardize": False}
    stored = fit(X / 10, y=y, estimator=estimator)
    assert_allclose(probabilities(stored, queries / 10), expected, atol=1e-12)


@pytest.mark.parametrize("estimator", TYPES)
def test_a_row_scores_the_same_alone_and_in_a_batch(estimator):
    generator = np.random.default_rng(0)
    X = generator.integers(0, 3, (1400, 30))
    stored = fit(X[:400], y=generator.integers(0, 2, 400), estimator=estimator)
    alone = [probabilities(stored, row)[0] for row in X[400:]]
    assert_array_equal(alone, probabilities(stored, X[400:]))


@pytest.mark.parametrize("estimator", TYPES)
def test_units_and_origins_change_nothing(estimator):
    X, y = classification(3, 300, 3)
    X = X.round(1)  # so that there are ties, and values midway between others
    moved = X * [1, 1e-9, 1e5] + [1e5, 0, -3]
    plain, changed = (fit(each[:200], y=y[:200], estimator=estimator) for each in (X, moved))
    assert_allclose(probabilities(changed, moved), probabilities(plain, X), atol=1e-8)


@pytest.mark.parametrize(
    "values",
    [
        [0, 1, 2e6, 8e6],
        [0, 0.01, 1e4, 9e4],
        [0, 1, 1e8, 9e8],
        [5e6, 5e6 + 1, 0, 9e6],
        [-1e8, -1, 0.5, 0.6],
    ],
)
def test_a_tree_tells_close_values_apart_beside_large_ones(values):
    stored = fit([[value] for value in values], y=[0, 1, 0, 1], estimator="tree")
    assert probabilities(stored, [[value] for value in values])[:, 1].tolist() == [0, 1, 0, 1]
