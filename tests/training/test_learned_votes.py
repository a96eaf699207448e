"""What is learned from the folds must not flatter the score on those folds."""

import time

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, roc_auc_score

from jurybox.options import Auto
from jurybox.registry.format import to_bytes
from jurybox.settings import Settings
from jurybox.training import fitting
from jurybox.training.automatic import Shape, automatic
from tests.support import tables
from tests.support.local import classification, fit, probabilities, trained


def reported(model, metric):
    return model.description["evaluation"]["metrics"][metric]["mean"]


@pytest.mark.parametrize(
    "estimator",
    [
        {"type": "boosting", "learning_rate": 0.5},
        {"type": "network", "learning_rate": 0.03, "hidden_layer_sizes": [8]},
        {"type": "logistic", "best_columns": 1},
        {
            "type": "majority_vote",
            "members": [{"type": "knn", "n_neighbors": k} for k in (1, 2, 3, 5, 8, 13, 21, 34)],
            "vote": "geometric",
            "weights": "learned",
            "calibrate": True,
        },
    ],
    ids=["boosting", "network", "columns", "weights"],
)
def test_noise_is_not_reported_as_signal(estimator):
    found = []
    for seed in range(30):
        X = np.random.default_rng(seed).normal(size=(60, 4))
        found.append(reported(fit(X, y=np.arange(60) % 2, estimator=estimator, cv=5), "roc_auc"))
    assert np.mean(found) < 0.535


def test_the_scores_of_texts_and_levels_never_see_a_rows_own_label():
    generator = np.random.default_rng(0)
    levels = [f"v{at}" for at in generator.integers(200, size=1200)]
    texts = [" ".join(f"w{at}" for at in generator.integers(3000, size=6)) for _ in levels]
    noise = pl.DataFrame({"level": levels, "text": texts, "y": generator.integers(2, size=1200)})
    model = fit(noise.write_csv(), target="y", estimator="auto", cv=5)
    assert [each.type for each in model.model.evidence] == ["levels", "text"]
    for scores in model.description["evaluation"]["members"].values():
        assert scores["roc_auc"]["mean"] < 0.55
    # A member that had learned from leaked scores would be sure of itself, and wrong.
    assert model.description["evaluation"]["members"]["boosting"]["log_loss"]["mean"] < 0.71


@pytest.mark.parametrize("make", [tables.reviews, tables.by_address, tables.drifting])
def test_auto_gets_its_reported_score_on_new_rows(make):
    train, new = make(np.random.default_rng(0))
    model = fit(train.write_csv(), target="y", estimator="auto", cv=5)
    true = roc_auc_score(new["y"], probabilities(model, new.write_csv())[:, 1])
    assert reported(model, "roc_auc") == pytest.approx(true, abs=0.05)


@pytest.mark.parametrize("estimator", ["logistic", "boosting", "network"])
def test_a_fold_does_not_learn_how_many_rows_a_level_will_have(estimator):
    """Each day an account leaves with the same chance, so only its number of rows tells."""
    generator = np.random.default_rng(0)
    lives, starts = generator.geometric(0.2, 900), generator.integers(300, size=900)
    rows = [
        {"account": f"a{at}", "day": int(start + day), "y": bool(day == life - 1)}
        for at, (life, start) in enumerate(zip(lives, starts, strict=True))
        for day in range(life)
        if start + day < 300
    ]
    options = {"categorical": ["account"], "time": "day", "group": [], "estimator": estimator}
    assert reported(fit(rows, target="y", cv=5, **options), "roc_auc") < 0.54


def test_words_that_are_never_seen_again_leave_the_probabilities_right():
    generator = np.random.default_rng(0)
    y = generator.integers(2, size=3000)
    moods = np.array(["bad", "good"])[y ^ (generator.random(3000) < 0.25)]
    names = (generator.integers(10**9, size=generator.integers(2, 15)) for _ in y)
    rows = [
        [" ".join([mood, *map("{:x}".format, own)])] for mood, own in zip(moods, names, strict=True)
    ]
    model = fit(rows[:1000], y=y[:1000], cv=5)
    true = log_loss(y[1000:], probabilities(model, rows[1000:]))
    assert reported(model, "log_loss") == pytest.approx(true, abs=0.04)


def test_text_is_learned_although_a_fold_has_one_group():
    train = tables.reviews(np.random.default_rng(0))[0].with_columns(shop=np.arange(600) % 2)
    model = fit(train.write_csv(), target="y", text="review", group="shop", cv=2)
    assert reported(model, "roc_auc") > 0.78  # The price alone gives under 0.7.


def test_the_best_columns_are_found_by_value_spread_gaps_or_level():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(600, 300)), generator.integers(2, size=600)
    X[:, 7], X[:, 80] = X[:, 7] + y, X[:, 80] * (1 + 2 * y)
    X[generator.random(600) < 0.1 + 0.4 * y, 150] = np.nan
    levels = {
        "noise": generator.integers(30, size=600),
        "town": generator.integers(3, size=600) + y,
    }
    table = pl.DataFrame(X, nan_to_null=True).with_columns(
        **{name: "v" + pl.Series(own).cast(str) for name, own in levels.items()}, y=y
    )
    model = fit(
        table.write_csv(), target="y", estimator={"type": "boosting", "best_columns": 4}, cv=3
    )
    (member,) = model.model.members
    assert member.transforms[0].columns.tolist() == [7, 80, 150, 301]
    # With six, the folds differ in the noise that they keep, and each must still fill its gaps.
    model = fit(
        table.write_csv(), target="y", estimator={"type": "boosting", "best_columns": 6}, cv=3
    )
    assert roc_auc_score(y, probabilities(model, table.write_csv())[:, 1]) > 0.9


def test_whole_numbers_are_taken_as_codes_only_where_they_are():
    generator = np.random.default_rng(0)
    store, age = generator.integers(150, size=6000), generator.integers(18, 90, 6000)
    y = tables.drawn(generator, 1.5 * generator.normal(size=150)[store] + np.sin(age / 8))
    X = np.column_stack([age, store])
    model = fit(X[:3000], y=y[:3000], estimator={"type": "network", "max_iter": 5}, group=[])
    assert [each.column for each in model.model.evidence] == [1]
    assert roc_auc_score(y[3000:], probabilities(model, X[3000:])[:, 1]) > 0.77
    # Copies make any value look like a code.
    X, y = generator.integers(300, size=(1000, 3)).repeat(3, axis=0), y[:1000].repeat(3)
    assert fit(X, y=y, estimator={"type": "network", "max_iter": 1}).model.evidence == []


@pytest.mark.parametrize(
    "estimator", [{"type": "tree"}, {"type": "logistic", "class_weight": "balanced"}]
)
def test_calibration_mends_probabilities_that_are_off(estimator):
    train, new = tables.independent(np.random.default_rng(0), 3000, intercept=-3)
    model = fit(train.write_csv(), target="y", estimator=estimator | {"calibrate": True}, cv=5)
    found = probabilities(model, new.write_csv())
    assert found[:, 1].mean() == pytest.approx(new["y"].mean(), abs=0.01)
    assert reported(model, "log_loss") == pytest.approx(log_loss(new["y"], found), abs=0.03)


@pytest.mark.parametrize("rule", ["probability", "geometric"])
def test_the_reply_has_the_weights_that_are_served(rule):
    X, y = classification(0, 300, 4, 3)
    members = [{"type": "logistic"}, {"type": "tree", "copies": 2, "subsample": 0.5}]
    vote = {"type": "majority_vote", "members": members, "weights": "learned", "vote": rule}
    model = fit(X, y=y, estimator=vote, cv=3)
    logistic, tree = model.description["estimator"]["weights"]
    assert logistic + 2 * tree == pytest.approx(1)
    assert logistic > 0.8
    scores = model.model.score(X)
    each = np.array([member.probabilities for member in scores.members])
    expected = np.tensordot([logistic, tree, tree], each, 1)
    if rule == "geometric":
        floored = each + 0.02 * np.bincount(y) / len(y)
        expected = (floored ** np.array([logistic, tree, tree])[:, None, None]).prod(axis=0)
    assert_allclose(scores.probabilities, expected / expected.sum(axis=1, keepdims=True))


def test_the_number_of_cores_changes_nothing():
    X, y = classification(0, 600, 10, 3)
    alone, shared = (trained(X, y=y, cv=3, estimator="auto", cores=cores) for cores in (1, 3))
    assert to_bytes(alone) == to_bytes(shared)


def test_a_grid_serves_the_model_that_its_winner_gives_alone():
    X, y = classification(0, 300)
    grid = fit(X, y=y, cv=3, estimator="boosting", grid={"max_leaf_nodes": [2, 20]})
    best = {"type": "boosting"} | grid.description["search"]["best"]
    assert (probabilities(grid, X) == probabilities(fit(X, y=y, cv=3, estimator=best), X)).all()


@pytest.fixture
def a_second_a_fit(monkeypatch):
    """A clock that moves only when a fit begins."""
    now, usual = [time.time()], fitting._own_options_and_rows
    monkeypatch.setattr(time, "time", lambda: now[0])

    def counted(*given):
        now[0] += 1
        return usual(*given)

    monkeypatch.setattr(fitting, "_own_options_and_rows", counted)


@pytest.mark.usefixtures("a_second_a_fit")
@pytest.mark.parametrize(
    ("limit", "kept"), [(0.001, ["logistic"]), (13.5, ["logistic", "boosting"])]
)
def test_a_time_limit_keeps_the_members_that_finished(limit, kept):
    X, y = classification(0, 200)
    model = fit(X, y=y, cv=5, estimator="auto", time_limit=limit)
    assert model.model.voters == list(model.description["evaluation"]["members"]) == kept
    (warning,) = model.description["warnings"]
    assert warning["code"] == "time_limit"
    assert "'network', 'extra_trees'" in warning["message"]
    again = fit(X, y=y, cv=5, **model.description["search"]["best"])
    assert (probabilities(again, X) == probabilities(model, X)).all()


@pytest.mark.usefixtures("a_second_a_fit")
def test_a_time_limit_keeps_the_candidates_that_finished():
    X, y = classification(0, 200)
    reply = fit(X, y=y, cv=3, grid={"C": [9, 1, 5, 2]}, time_limit=7.5).description
    assert [each["params"] for each in reply["search"]["candidates"]] == [{"C": 9}, {"C": 1}]
    assert [(each["code"], each["count"]) for each in reply["warnings"]] == [("time_limit", 2)]


@pytest.mark.parametrize("rows", [2, 30, 10**4, 5 * 10**7])
@pytest.mark.parametrize("columns", [1, 50, 20_000])
@pytest.mark.parametrize("classes", [2, 200])
def test_every_shape_has_a_vote_within_the_limits(rows, columns, classes):
    vote = automatic(Auto(), Shape(rows, columns, classes))
    assert 0 < sum(member.trees for member in vote.members) <= Settings().max_trees
