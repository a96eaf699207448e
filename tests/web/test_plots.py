import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_iris

from jurybox.description import Described, new_version
from jurybox.registry.format import Record, Stored, from_bytes
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.web.drawing.plane import Plane
from jurybox.web.drawing.solver import steps
from jurybox.web.plots import PLOTS, PlotOptions
from tests.support.server import problem
from tests.web.samples import NO, PRICE, SIZE, TOWN, YES, awkward_rows, words


@pytest.fixture(scope="module")
def logistic(server):
    return server.train(awkward_rows(), target="sold", estimator={"penalty": "none"})


@pytest.fixture(scope="module")
def vote(server):
    iris = load_iris()
    options = {"estimator": "majority_vote", "grid": {"tree__max_depth": [1, 3]}, "test_size": 0.2}
    return server.train(iris.data, y=iris.target_names[iris.target], cv=2, **options)


def get(server, trained, plot, **options):
    return server.get(f"/models/{trained['model']}/plots/{plot}.svg", params=options)


def shown(server, trained, plot, **options):
    response = get(server, trained, plot, **options)
    assert response.headers["content-type"] == "image/svg+xml", response.text
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert response.headers["x-content-type-options"] == "nosniff"
    return words(response.content)


def stored(server, trained):
    return Described.of(from_bytes(server.get(f"/models/{trained['model']}/download").content))


@pytest.mark.parametrize(
    ("plot", "expected"),
    [
        ("boundary", [PRICE, YES, NO, "Predicted class", "typical values"]),
        ("confusion", [YES, NO, "Out of fold"]),
        ("calibration", [YES, "sigmoid"]),
        ("coefficients", [PRICE, SIZE, f"{TOWN}=القاهرة", "95% intervals"]),
        ("training", [PRICE, SIZE, "(intercept)", "Loss", "converged after"]),
    ],
)
def test_names_show_as_typed(server, logistic, plot, expected):
    text = shown(server, logistic, plot)
    assert [each for each in expected if each not in text] == []


def test_any_pair_can_be_chosen_and_the_rest_are_named(server, logistic):
    text = shown(server, logistic, "boundary", x=TOWN, y=SIZE, narrow=True)
    median = np.median([row[PRICE] for row in awkward_rows()])
    assert "<u>Oslo</u>" in text
    assert f"$x^2$={median:.4g}".replace("-", "−") in text


def test_the_plane_is_scored_as_a_request_would_be(server, logistic):
    version = stored(server, logistic)
    plane = Plane(version, PlotOptions(x=PRICE, y=TOWN), finest=20)
    size, towns = np.median([row[SIZE] for row in awkward_rows()]), plane.scales[1].levels
    points = zip(plane.grid[0].ravel().tolist(), plane.grid[1].ravel().tolist(), strict=True)
    rows = [{PRICE: price, SIZE: float(size), TOWN: towns[round(band)]} for price, band in points]
    served = server.predict(logistic, rows)["probabilities"]
    np.testing.assert_allclose(plane.score(version.model).probabilities, served, atol=1e-12)


def test_steps_run_from_the_start_to_the_served_model(server, logistic, monkeypatch):
    version, scored, score = stored(server, logistic), [], Plane.score
    monkeypatch.setattr(
        Plane, "score", lambda self, m: scored.append(m.members[0].scorer) or score(self, m)
    )
    steps(version, PlotOptions(x=PRICE, y=SIZE))
    assert not scored[0].weights.any()
    np.testing.assert_array_equal(scored[-1].weights, version.model.members[0].scorer.weights)


def test_a_vote_is_drawn_beside_its_members(server, vote):
    boundary, roc = shown(server, vote, "boundary"), shown(server, vote, "roc")
    assert all(f"Member: {name}" in boundary for name in ("logistic", "tree", "knn"))
    assert "30 held-out rows" in roc
    for curve in vote["evaluation"]["test"]["roc"]:
        assert f"{curve.get('member', 'The vote')} (AUC {curve['auc']:.3f})" in roc
    search = shown(server, vote, "search")
    assert search.index("tree__max_depth=3") < search.index("tree__max_depth=1")


def test_one_feature_gives_curves(server):
    trained = server.train([[0], [1], [2], [3]], y=[False, True, False, True], cv=0)
    assert "Probability of each class" in shown(server, trained, "boundary")
    assert "one feature" in problem(get(server, trained, "steps"), 404, "not_applicable")
    assert "not scored" in problem(get(server, trained, "roc"), 404, "not_applicable")


def test_ensemble_error(server, vote, logistic):
    def ask(**options):
        return server.get("/ensemble-error.svg", params=options)

    assert "0.25 gives 0.0343" in words(ask(error=0.25).content)
    observed = vote["evaluation"]["mistakes"]["observed_error"]
    assert f"Observed: {observed:.3g}" in words(ask(model=vote["model"]).content)
    assert "not a majority vote" in problem(ask(model=logistic["model"]), 404, "not_applicable")
    assert "own voters" in problem(ask(model=vote["model"], n_classifier=3))
    problem(ask(n_classifier=10**9, correlation=0.1), 422, "limit_exceeded")


def test_refusals_say_why(server, logistic, vote):
    assert "no grid" in problem(get(server, logistic, "search"), 404, "not_applicable")
    assert "not a logistic" in problem(get(server, vote, "training"), 404, "not_applicable")
    assert "'boundary'" in problem(get(server, vote, "boundry"), 404, "not_found")
    problem(get(server, vote, "roc", version=9), 404, "version_not_found")
    assert "no column 'z'" in problem(get(server, vote, "boundary", x="z"))
    assert "different" in problem(get(server, vote, "boundary", x="x0", y="x0"))
    assert "boundary and steps" in problem(get(server, vote, "roc", x="x0"))
    assert "'narrow'" in problem(get(server, vote, "roc", narow=True))


def test_a_new_version_gets_its_own_plot(server):
    first = server.train(awkward_rows(30), target="sold", cv=2)
    before = get(server, first, "confusion").content
    server.train(awkward_rows(60), target="sold", cv=2, model=first["model"])
    assert get(server, first, "confusion").content != before
    assert get(server, first, "confusion", version=1).content == before


def test_a_model_with_no_record_of_its_training(server, logistic):
    """As an imported one is."""
    version = stored(server, logistic)
    bare = Stored(model=version.model, record=Record(rows=0, estimator={"type": "logistic"}))
    registry = Registry.open(Settings(registry=str(server.registry)))
    registry.publish("web-bare", new_version(bare), "abc")
    for plot in PLOTS:
        problem(get(server, {"model": "web-bare"}, plot), 404, "not_applicable")
    report = server.get("/models/web-bare/report").text
    assert "was not scored" in report
    assert "<figure" not in report


def test_serving_loads_nothing_that_only_draws_or_fits():
    code = "import sys, jurybox.api.server, jurybox.api.app; "
    code += (
        "print({'matplotlib', 'jinja2', 'sklearn', 'polars', 'scipy.linalg'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
