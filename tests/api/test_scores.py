"""Weights, searches, the positive class and rows that were fitted, as a client sees them."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from tests.support import tables
from tests.support.local import classification, fit
from tests.support.server import codes, problem

X, Y = classification(0, 300)
WEIGHTS = np.where(Y, 1, 6) * np.random.default_rng(0).uniform(0.5, 2, 300)


def evaluate(server, trained, rows, **options):
    reply = server.send_rows("/evaluate", rows, model=trained["model"], **options)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_weights_reach_the_scores_and_a_threshold_that_the_other_folds_tune(server):
    folds, p = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, Y)), np.empty(300)
    for train, test in folds:
        oracle = LogisticRegression(solver="newton-cholesky", tol=1e-12)
        p[test] = oracle.fit(X[train], Y[train], WEIGHTS[train]).predict_proba(X[test])[:, 1]

    def best(rows):
        precision, recall, cuts = metrics.precision_recall_curve(
            Y[rows], p[rows], sample_weight=WEIGHTS[rows]
        )
        at = (precision * recall / (precision + recall + 1e-300)).argmax()
        return (cuts[at] + cuts[at - 1]) / 2

    options = {"sample_weight": WEIGHTS, "threshold": "f1", "estimator": {"standardize": False}}
    trained = server.train(X, y=Y, **options)
    assert trained["threshold"] == approx(best(np.arange(300)))
    scores = trained["evaluation"]["metrics"]
    for at, (train, test) in enumerate(folds):
        labels, weighted = Y[test], {"sample_weight": WEIGHTS[test]}
        f1 = metrics.f1_score(labels, p[test] >= best(train), **weighted)
        assert scores["f1"]["folds"][at] == approx(f1)
        assert scores["brier"]["folds"][at] == approx(
            metrics.brier_score_loss(labels, p[test], **weighted)
        )
    assert np.sum(trained["evaluation"]["confusion"]) == approx(WEIGHTS.sum())
    assert server.get(f"/models/{trained['model']}/plots/confusion.svg").status_code == 200


def test_evaluate_takes_weights_as_a_list_or_a_column(server):
    trained = server.train(X, y=Y)
    p = np.array(server.predict(trained, X)["probabilities"])[:, 1]
    named = {"columns": ["x0", "x1", "x2", "x3", "w"], "sample_weight": "w"}
    for rows, options in ((X, {"sample_weight": WEIGHTS}), (np.column_stack([X, WEIGHTS]), named)):
        found = evaluate(server, trained, rows, y=Y, **options)["metrics"]["roc_auc"]
        assert found == approx(metrics.roc_auc_score(Y, p, sample_weight=WEIGHTS))
    options = named | {"model": trained["model"], "y": Y}
    assert "row 1" in problem(server.send_rows("/evaluate", np.c_[X, -WEIGHTS], **options))


def test_the_winner_of_a_search_on_noise_scores_as_chance():
    found = []
    for seed in range(40):
        rows = np.random.default_rng(seed).normal(size=(60, 10))
        grid = {"random_state": list(range(20))}
        estimator = {"type": "tree", "subsample": 0.3}
        reply = fit(rows, y=np.arange(60) % 2, cv=3, estimator=estimator, grid=grid).description
        best = max(each["mean"] for each in reply["search"]["candidates"])
        found.append([best, reply["evaluation"]["metrics"]["roc_auc"]["mean"]])
    best, reported = np.mean(found, axis=0)
    assert best > 0.59 and reported == approx(0.5, abs=0.03)


@pytest.mark.parametrize("grid", [None, {"max_depth": [1, 2, 3, 4]}])
def test_the_curves_agree_with_the_figures(server, grid):
    evaluation = server.train(X, y=Y, estimator="tree", grid=grid)["evaluation"]
    (curve,), scores = evaluation["roc"], evaluation["metrics"]
    assert curve["auc"] == approx(scores["roc_auc"]["mean"])
    assert np.trapezoid(curve["tpr"], curve["fpr"]) == approx(curve["auc"], abs=1e-4)
    assert np.sum(evaluation["confusion"], axis=1).tolist() == np.bincount(Y).tolist()
    assert np.trace(evaluation["confusion"]) / 300 == approx(scores["accuracy"]["mean"], abs=0.004)
    assert all(each["low"] < each["mean"] < each["high"] for each in scores.values())


def test_the_positive_class_is_the_served_one_or_else_a_clearly_rarer_one(server):
    def train(first, **options):
        return server.train(X[:100], y=["a"] * first + ["b"] * (100 - first), cv=0, **options)

    assert train(45)["positive"] == "b"
    rare = train(30)
    assert rare["positive"] == train(80, model=rare["model"])["positive"] == "a"
    reply = server.predict(rare, X[:1], explain=True)
    (told,), ((a, b),) = reply["explanations"], reply["probabilities"]
    assert (told["class"], told["against"], told["log_odds"]) == ("a", "b", approx(np.log(a / b)))
    assert told["baseline"] + sum(told["contributions"].values()) == approx(told["log_odds"])


def test_evaluate_counts_the_rows_that_were_fitted(server):
    trained = server.train(X[:200], y=Y[:200])
    for start, seen in ((0, 200), (150, 50), (200, 0)):
        reply = evaluate(server, trained, X[start:], y=Y[start:])
        assert reply["seen_in_training"] == seen
        assert ("seen_in_training" in codes(reply)) == bool(seen)


@pytest.mark.parametrize(("rows", "values"), [(60_000, 1000), (2000, 12), (2000, 2)])
def test_rows_that_are_equal_by_chance_were_not_fitted(server, rows, values):
    table = np.random.default_rng(0).integers(values, size=(2 * rows, 3))
    y = np.random.default_rng(1).integers(2, size=2 * rows)
    trained = server.train(table[:rows], y=y[:rows], cv=0)
    new, half = (
        evaluate(server, trained, table[start:][:rows], y=y[start:][:rows])["seen_in_training"]
        for start in (rows, rows // 2)
    )
    assert (new, half) == ((None, None) if values == 2 else (0, approx(rows / 2, rel=0.1)))


@pytest.mark.parametrize("make", [tables.by_address, tables.drifting])
def test_new_people_and_new_months_are_scored(server, make):
    train, new = make(np.random.default_rng(0))
    trained = server.train(train.write_csv(), target="y", test_size=0.2)
    reply = evaluate(server, trained, new.write_csv())
    held = trained["evaluation"]["test"]["intervals"]["roc_auc"]
    assert held["low"] < reply["metrics"]["roc_auc"] < held["high"]
    assert (
        trained["evaluation"]["split"]["reason"][:22]
        in server.get(f"/models/{trained['model']}/report").text
    )


def test_the_intervals_of_new_rows_respect_their_groups(server):
    train, new = tables.by_address(np.random.default_rng(0), 200)
    trained = server.train(train.write_csv(), target="y")
    grouped, alone = (
        evaluate(server, trained, rows.write_csv())["intervals"]["accuracy"]
        for rows in (new, new.drop("who"))
    )
    assert grouped["high"] - grouped["low"] > 2 * (alone["high"] - alone["low"])
