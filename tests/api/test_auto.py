"""The members and options behind `auto`, as a client meets them."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.support.local import classification
from tests.support.server import codes, problem
from tests.support.tables import reviews

TRAIN, NEW = reviews(np.random.default_rng(0), 400)
NEW = NEW.head(500)
MEMBERS = ["logistic", "boosting", "network", "extra_trees", "curves"]


@pytest.fixture(scope="module")
def auto(server):
    return server.train(TRAIN.write_csv(), target="y", estimator="auto")


def chances(server, trained, table):
    return np.array(server.predict(trained, table.to_dicts())["probabilities"])[:, 1]


def test_auto_uses_text_and_tells_each_members_score_and_weight(server, auto):
    assert auto["features"][0] == {"name": "review", "kind": "text"}
    assert roc_auc_score(NEW["y"], chances(server, auto, NEW)) > 0.85
    *members, vote = auto["search"]["candidates"]
    assert [each["params"]["estimator"]["name"] for each in members] == MEMBERS
    assert [each["weight"] for each in members] == auto["estimator"]["weights"]
    assert sum(auto["estimator"]["weights"]) == approx(1)
    scores = auto["evaluation"]["members"]
    assert [each["mean"] for each in members] == [scores[x]["roc_auc"]["mean"] for x in MEMBERS]
    assert vote["mean"] == auto["evaluation"]["metrics"]["roc_auc"]["mean"]
    page = server.get(f"/models/{auto['model']}/report").text
    assert all(f">{weight:.0%}<" in page for weight in auto["estimator"]["weights"])


@pytest.mark.parametrize("cv", [0, 5])
def test_the_best_of_its_search_is_a_request_for_the_same_model(server, auto, cv):
    again = server.train(TRAIN.to_dicts(), target="y", cv=cv, **auto["search"]["best"])
    assert (chances(server, again, NEW) == chances(server, auto, NEW)).all()


def test_auto_finds_a_curved_boundary(server):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    curved = server.train(rows, y=(rows**2).sum(axis=1) > 1.4, estimator="auto", cv=3)
    assert curved["evaluation"]["metrics"]["roc_auc"]["mean"] > 0.95


def test_the_rest_of_the_service_takes_a_model_with_text(server, auto):
    name = auto["model"]
    assert server.post("/predict", json=auto["example"]).status_code == 200
    assert server.get(f"/ensemble-error?model={name}").json()["members"] == MEMBERS
    evaluated = server.send_rows("/evaluate", TRAIN.write_csv(), model=name).json()
    assert evaluated["seen_in_training"] == len(TRAIN)
    for plot in ("boundary", "search"):
        assert server.get(f"/models/{name}/plots/{plot}.svg").status_code == 200
    assert "text" in problem(server.get(f"/models/{name}/plots/boundary.svg?x=review"))
    assert b"lovely" not in server.get(f"/models/{name}/download").content
    odd = [{"review": cell, "price": 0} for cell in (None, "", " ", "🙂", 7, "a" * 50_000)]
    first, *rest = server.predict(auto, odd)["probabilities"]
    assert rest[:2] == [first, first]
    problem(server.try_predict(auto, [{"review": ["a"], "price": 0}]), code="invalid_rows")


def test_other_estimators_use_text_when_it_is_named_or_is_all_there_is(server):
    plain = server.train(TRAIN.write_csv(), target="y")
    assert [each["name"] for each in plain["features"]] == ["price"]
    assert "name it in text" in plain["warnings"][0]["message"]
    named = server.train(TRAIN.write_csv(), target="y", text="review", estimator="forest", cv=0)
    assert roc_auc_score(NEW["y"], chances(server, named, NEW)) > 0.8
    alone = server.train(TRAIN.drop("price").write_csv(), target="y")
    typed = "review\nlovely and quick\nawful; broken\nkind, sturdy\nrude and late\nquick or kind\n"
    assert server.predict(alone, typed)["predictions"] == [1, 0, 1, 0, 1]
    both = server.try_train(TRAIN.write_csv(), target="y", text="review", categorical="review")
    assert "text and categorical" in problem(both)
    lost = server.try_train(TRAIN.write_csv(), target="y", text="review", ignore="review")
    assert "no feature" in problem(lost)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_explanation_adds_up_with_text_curves_and_calibration(server, classes):
    labels = (TRAIN["y"] + (TRAIN["price"] > 1).cast(int) * (classes - 2)).to_list()
    estimator = {"curves": True, "calibrate": True}
    trained = server.train(
        TRAIN.drop("y").to_dicts(), y=labels, text=["review"], estimator=estimator
    )
    reply = server.predict(trained, NEW.head(20).to_dicts(), explain=True)
    for told, p in zip(reply["explanations"], reply["probabilities"], strict=True):
        assert all(told["contributions"][name] for name in ("review", "price"))
        assert told["log_odds"] == approx(np.log(p[told["class"]] / p[told["against"]]), abs=1e-9)


@pytest.mark.parametrize("kind", ["boosting", "extra_trees", "network"])
def test_a_member_takes_weights_gaps_categories_and_many_classes(server, kind):
    """Each row comes with two labels, and only the weights say which is right."""
    X, _ = classification(0, 360, 2)
    rows = [[None if n % 4 == 0 else a, b, f"c{n % 12}"] for n, (a, b) in enumerate(X.tolist())]
    right = np.arange(360) % 12
    labels, weights = np.append(right, (right + 1) % 12), np.repeat([1, 0.01], 360)
    trained = server.train(rows * 2, y=labels, sample_weight=weights, estimator=kind, cv=3)
    assert server.predict(trained, rows)["predictions"] == right.tolist()
    reply = server.predict(trained, [[None, 0, "c4"], [0, None, "c7"], [0, 0, "new"]])
    assert reply["predictions"][:2] == [4, 7]
    assert "unseen_categories" in codes(reply)


def test_what_is_learned_from_folds_needs_enough_rows(server):
    calibrated = server.try_train([[0], [1]], y=[0, 1], estimator={"calibrate": True})
    assert "need folds" in problem(calibrated, code="too_few_rows")
