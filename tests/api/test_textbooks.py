"""Two worked examples: a course's logistic regression, and chapter 7 of Raschka's
Python Machine Learning."""

import pytest
from pytest import approx
from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import train_test_split

X, Y = make_classification(
    n_features=2, n_informative=2, n_redundant=0, n_clusters_per_class=1, random_state=20
)
IRIS = load_iris()
X_TRAIN, X_TEST, Y_TRAIN, Y_TEST = train_test_split(
    IRIS.data[50:, [1, 2]],
    IRIS.target[50:] - 1,
    test_size=0.5,
    random_state=1,
    stratify=IRIS.target[50:],
)
VOTE = {
    "cv": 10,
    "shuffle": False,
    "estimator": {
        "type": "majority_vote",
        "members": [
            {"type": "logistic", "solver": "liblinear", "C": 0.001},
            {"type": "tree", "max_depth": 1, "criterion": "entropy"},
            {"type": "knn", "n_neighbors": 1},
        ],
    },
}


@pytest.mark.parametrize("solver", ["auto", "newton"])
def test_maximum_likelihood(server, solver):
    trained = server.train(
        X, y=Y, estimator={"type": "logistic", "penalty": None, "solver": solver}
    )
    assert trained["fit"]["theta"][-1] == approx([-2.44751183, -3.3470849, 4.81780968], abs=1e-4)
    reply = server.predict(trained, [1.0, 0.0])
    assert reply["probabilities"][0] == approx([0.99696528, 0.00303472], abs=1e-6)
    assert reply["predictions"] == [0]


def test_ten_steps_of_gradient_descent(server):
    estimator = {"penalty": "none", "standardize": False, "solver": "gradient_descent"}
    start = [-0.20470765948471295, 0.47894333805754824, -0.5194387150567381]
    estimator |= {"learning_rate": 0.01, "max_iter": 10, "initial_theta": start}
    fit = server.train(X, y=Y, estimator=estimator)["fit"]
    losses = [102.8943247, 68.4564296, 52.6719500, 45.2721960, 40.9522466, 38.0286881]
    losses += [35.8665864, 34.1735959, 32.7946880, 31.6390411, 30.6494090]
    assert fit["loss"] == approx(losses, abs=1e-6)
    assert fit["theta"][-1] == approx([-0.10712835, -0.34091105, 1.65329032], abs=1e-6)


def test_given_parameters_are_served_exactly(server):
    estimator = {"penalty": "none", "max_iter": 0, "initial_theta": [-2.5, -3.3, 5.0]}
    trained = server.train(X, y=Y, estimator=estimator)
    assert [row["estimate"] for row in trained["coefficients"]] == [-2.5, -3.3, 5.0]
    probabilities = server.predict(trained, [1.0, 0.0])["probabilities"][0]
    assert probabilities == approx([0.9969815836752915, 0.003018416324708424], rel=1e-13)


def test_the_vote_beats_its_members(server):
    trained = server.train(X_TRAIN, y=Y_TRAIN, **VOTE)
    scores = trained["evaluation"]["members"] | {"vote": trained["evaluation"]["metrics"]}
    found = {
        name: (each["roc_auc"]["mean"], each["roc_auc"]["std"]) for name, each in scores.items()
    }
    assert found == {
        "logistic": approx((0.9167, 0.1537), abs=1e-3),
        "tree": approx((0.8667, 0.1833), abs=1e-3),
        "knn": approx((0.85, 0.1333), abs=1e-3),
        "vote": approx((0.9833, 0.05), abs=1e-3),
    }
    test = server.send_rows("/evaluate", X_TEST, y=Y_TEST, model=trained["model"]).json()
    found = [each["roc_auc"] for each in [*test["members"].values(), test["metrics"]]]
    # One test row is equally near both classes, which moves the last two figures.
    assert found == approx([0.9536, 0.9, 0.86, 0.9488], abs=0.025)


def test_the_grid(server):
    grid = {"tree__max_depth": [1, 2], "logistic__C": [0.001, 0.1, 100.0]}
    search = server.train(X_TRAIN, y=Y_TRAIN, grid=grid, **VOTE)["search"]
    assert search["best"] == {"logistic__C": 0.001, "tree__max_depth": 1}
    means = [candidate["mean"] for candidate in search["candidates"]]
    assert means == approx([0.9833] * 4 + [0.9667] * 2, abs=1e-3)
    assert "also used to choose it" in search["note"]
