import json

import numpy as np
import pytest
from pytest import approx

from tests.support.local import classification
from tests.support.server import codes, problem

X, Y = classification(0)
FOUR = {"rows": [[1], [2], [8], [9]], "y": [0, 0, 1, 1]}


@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], ["oak", "érable"], [False, True], ["0", "1"]])
def test_labels_keep_their_values_and_types(server, labels):
    trained = server.train(FOUR["rows"], y=[labels[0]] * 2 + [labels[1]] * 2)
    reply = server.predict(trained, [[0], [10]])
    described = server.get(f"/models/{trained['model']}").json()
    for found in (trained["classes"], reply["classes"], reply["predictions"], described["classes"]):
        assert json.dumps(found) == json.dumps(labels)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("1 0 1.0 NA 0", [0, 1]),
        ("TRUE false True FALSE true", [False, True]),
        ("Yes no yes yes no", ["no", "yes"]),
        ("A a A a a", ["A", "a"]),
        ("01 1 01 1 1", ["01", "1"]),
    ],
)
def test_labels_in_a_file(server, labels, classes):
    text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in enumerate(labels.split()))
    assert json.dumps(server.train(text, target="y")["classes"]) == json.dumps(classes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y": [1, 1, 1, 1]}, "Every label is 1"),
        ({"y": [0.13, 2.7, 5.01, 1]}, "not a classification target"),
        ({"y": [0, "a", 0, "a"]}, "mix types"),
        ({"y": [0, True, 0, 1]}, "mix types"),
        ({"y": [0, [1], 0, 1]}, "row 2"),
        ({"y": [0, 10**30, 0, 1]}, "classification"),
        ({"y": [0, 1]}, "2 values, but there are 4 rows"),
        ({"y": None}, "target"),
        ({"estimator": {"C": "NaN"}}, "finite"),
        ({"estimator": {"type": "tree", "max_dept": 2}}, "Did you mean 'max_depth'"),
        ({"estimator": "forrest"}, "Did you mean 'forest'"),
        ({"targett": "x"}, "Did you mean 'target'"),
        ({"estimator": {"type": "knn", "n_neighbors": 5}}, "only 4 rows"),
        ({"estimator": {"learning_rate": 50}}, "diverges"),
        ({"estimator": {"initial_theta": [1]}}, "needs 2 values"),
        ({"estimator": {"class_weight": {"2": 3}}}, "not a class"),
        ({"estimator": {"solver": "newton", "penalty": "l1"}}, "L1"),
        ({"estimator": {"type": "majority_vote", "weights": [0, 0, 0]}}, "above zero"),
        ({"estimator": {"type": "majority_vote", "weights": [1, -1, 1]}}, "greater than or equal"),
        ({"estimator": {"type": "majority_vote", "weights": [1, 1]}}, "each of the 3"),
        ({"estimator": "majority_vote", "threshold": 0.3}, "'probability'"),
        ({"grid": {"CC": [1]}}, "Did you mean 'C'"),
        ({"grid": {"C": [-1]}}, "grid: C"),
        ({"grid": {"C": list(range(1, 2000))}}, "JURYBOX_MAX_FITS"),
        ({"sample_weight": [1, 1]}, "sample_weight"),
        ({"test_size": 0.9}, "each class"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_no_version(server, options, cause):
    assert cause in problem(server.try_train(**FOUR | options, model="refused"))
    problem(server.get("/models/refused"), 404, "model_not_found")


@pytest.mark.parametrize("token", ["NaN", "Infinity", "1e999"])
def test_a_bare_non_finite_option(server, token):
    body = f'{{"X": [[1], [2]], "y": [0, 1], "estimator": {{"C": {token}}}}}'
    assert "finite" in problem(server.post("/train", content=body))
    assert server.get("/models").is_success


def test_separated_classes(server):
    trained = server.train(**FOUR, estimator={"penalty": "none"})
    assert "separation" in codes(trained)
    assert "separated" in trained["coefficients_note"]
    assert all("p_value" not in row for row in trained["coefficients"])
    penalised = server.train(**FOUR)
    assert penalised["fit"]["converged"]
    assert "penalty" in penalised["coefficients_note"]


def test_extreme_scores_do_not_overflow(server):
    trained = server.train(**FOUR, estimator={"max_iter": 0, "initial_theta": [0, 1]})
    assert server.predict(trained, [[-1000], [1000]])["probabilities"] == [[1, 0], [0, 1]]
    assert server.predict(trained, [[0], [1e-17]])["predictions"] == [0, 1]


def test_identical_columns_without_a_penalty(server):
    doubled, unpenalised = np.column_stack([X, X[:, 0]]), {"penalty": "none"}
    trained = server.train(doubled, y=Y, estimator=unpenalised)
    assert "'x4'" in trained["warnings"][codes(trained).index("redundant_columns")]["message"]
    expected = server.predict(server.train(X, y=Y, estimator=unpenalised), X)["probabilities"]
    assert server.predict(trained, doubled)["probabilities"] == approx(np.array(expected))


def test_columns_of_very_different_sizes_converge(server):
    trained = server.train(X * [1, 1e-4, 1, 1] + [1e7, 0, 0, 0], y=Y, estimator={"penalty": "none"})
    assert trained["fit"]["converged"]
    assert all(row["std_error"] > 0 for row in trained["coefficients"])


@pytest.mark.parametrize("solver", ["auto", "gradient_descent", "lbfgs", "liblinear", "saga"])
def test_a_fit_cut_short_says_so(server, solver):
    trained = server.train(X, y=Y, estimator={"max_iter": 1, "solver": solver})
    assert trained["fit"]["converged"] is False
    assert "not_converged" in codes(trained)


@pytest.mark.parametrize("estimator", ["logistic", "knn", "majority_vote", "auto"])
@pytest.mark.parametrize("labels", ["aaaaaabbbbbbc", "aabb", "ab"])
def test_tiny_tables_train_under_the_defaults(server, estimator, labels):
    trained = server.train(X[: len(labels)], y=list(labels), estimator=estimator)
    assert {"folds_reduced", "evaluation_skipped"} & set(codes(trained))
    assert server.predict(trained, X[0])["predictions"][0] in labels


def test_every_option_is_filled_in(server):
    vote = server.train(X, y=Y, estimator="majority_vote", seed=7)["estimator"]
    logistic, tree, knn = vote["members"]
    assert (vote["vote"], vote["weights"]) == ("classlabel", [1, 1, 1])
    assert (logistic["C"], tree["random_state"], knn["n_neighbors"]) == (1, 7, 5)


def test_like_reuses_options_and_kinds_and_changes_are_told(server):
    rows = "".join(f"{n % 3},{n % 7},{n % 2}\n" for n in range(40))
    estimator = json.dumps({"type": "tree", "max_depth": 2})
    first = server.train(
        "zone,x,y\nnorth,1,0\nsouth,2,1\neast,3,1\n" + rows, target="y", estimator=estimator
    )
    name = first["model"]
    second = server.train("zone,x,y\n" + rows, model=name, like=1)
    assert (second["version"], second["estimator"]["max_depth"]) == (2, 2)
    assert [feature["kind"] for feature in second["features"]] == ["category", "number"]
    assert "changed_from_served" not in codes(second)
    third = server.train("zone,x,y\n" + rows, model=name, target="y", ignore="x", threshold=0.4)
    (message,) = [
        each["message"] for each in third["warnings"] if each["code"] == "changed_from_served"
    ]
    for change in ("'zone' is a number and was a category", "removed: 'x'", "threshold is 0.4"):
        assert change in message


def test_like_does_not_read_a_new_file_as_it_read_the_old_one(server):
    old = "x;note;y\n1,5;a;0\n2,5;b;1\n"
    name = server.train(old, target="y", decimal=",", separator=";", ignore="note", threshold=0.4)[
        "model"
    ]
    again = server.train("x,y\n1.125,0\n2.125,1\n", model=name, like=1, threshold="")
    assert again["example"]["X"] == [{"x": 1.6}]
    assert "threshold" not in again
    name = server.train([[1, 0], [2, 1]], columns=["x", "y"], target="y")["model"]
    for rows in ([[3, 0], [4, 1]], "y,x\n0,3\n1,4\n", [{"y": 0, "x": 3}, {"y": 1, "x": 4}]):
        assert server.train(rows, model=name, like=1)["example"]["X"] == [{"x": 3.5}]


def test_a_reused_threshold_speaks_of_the_same_class(server):
    rows = [[n] for n in range(6)]
    name = server.train(rows, y=list("aabbbb"), threshold=0.2)["model"]
    assert server.train(rows, y=list("aaaabb"), model=name, positive="b")["positive"] == "b"
    assert server.train(rows, y=list("aaaabb"), model=name, like=1)["positive"] == "a"
