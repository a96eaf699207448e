import pytest

from tests.support.local import classification
from tests.support.server import problem


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"n_classifier": 11, "error": 0.25}, 0.03432750701904297),
        ({"n_classifier": 4, "error": 0.25}, 0.26171875),
        ({"n_classifier": 4, "error": 0.25, "ties": "coin"}, 0.15625),
        ({"n_classifier": 4, "error": 0.25, "ties": "correct"}, 0.05078125),
        ({"n_classifier": 1101, "error": 0.49}, 0.25339523979292705),
        ({"n_classifier": 3, "error": [0, 0.5, 1]}, [0, 0.5, 1]),
        ({"errors": [0.1, 0.2, 0.3]}, 0.098),
        ({"errors": [0.1, 0.2, 0.3], "weights": [3, 1, 1]}, 0.1),
    ],
)
def test_known_figures_by_post_and_by_get(server, options, expected):
    for reply in (
        server.post("/ensemble-error", json=options),
        server.get("/ensemble-error", params=options),
    ):
        assert reply.json()["ensemble_error"] == pytest.approx(expected, rel=1e-12)
        assert reply.json()["ties"] == options.get("ties", "error")


def test_the_number_of_voters_needed(server):
    reply = server.post("/ensemble-error", content='{"error": 0.25, "target_error": 0.035}').json()
    assert reply["n_classifier"] == 11


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"error": 0.5, "target_error": 0.01}, "No number of voters"),
        ({"error": 0.3, "target_error": 0.01, "correlation": 0.3}, "floor"),
        ({"error": 1.5, "n_classifier": 3}, "error"),
        ({"error": "NaN", "n_classifier": 3}, "finite"),
        ({"error": 0.1}, "n_classifier"),
        ({"error": 0.1, "n_classifiers": 3}, "Did you mean 'n_classifier'"),
        ({"errors": [0.1, 0.2], "weights": [1]}, "one weight for each"),
        ({"errors": [0.1] * 60, "weights": [n**0.5 for n in range(60)]}, "too many"),
    ],
)
def test_refusals(server, options, cause):
    assert cause in problem(server.post("/ensemble-error", json=options))


def test_a_trained_vote_shows_why_it_did_not_help(server):
    X, y = classification(0)
    clones = {"type": "majority_vote", "members": ["logistic"] * 3}
    trained = server.train(X, y=y, estimator=clones)
    reply = server.get("/ensemble-error", params={"model": trained["model"]}).json()
    error = 1 - trained["evaluation"]["metrics"]["accuracy"]["mean"]
    assert reply["errors"] == pytest.approx([error] * 3)
    assert reply["observed_error"] == pytest.approx(error)
    assert reply["ensemble_error"] == pytest.approx(3 * error**2 - 2 * error**3)
    assert reply["correlation"] == pytest.approx(1)
    alone = server.train(X, y=y)["model"]
    assert "not a majority vote" in problem(server.get("/ensemble-error", params={"model": alone}))
