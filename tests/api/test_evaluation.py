import numpy as np
import pytest
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.support.local import classification
from tests.support.server import codes, problem

X, Y = classification(0, 200)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SCORERS = {name: name for name in ("roc_auc", "accuracy", "f1")} | {"log_loss": "neg_log_loss"}


def logistic():
    return LogisticRegression(solver="newton-cholesky", tol=1e-10)


@pytest.mark.parametrize(
    ("estimator", "oracle"), [({"missing": "median"}, logistic()), ("knn", KNeighborsClassifier())]
)
def test_folds_learn_their_own_preprocessing(server, estimator, oracle):
    generator = np.random.default_rng(0)
    table = np.column_stack([X**3, generator.choice(list("abc"), 200)]).astype(object)
    table[:, :4] = np.where(generator.random(X.shape) < 0.2, None, X**3)
    table[:3, 4] = ["only", "once", "each"]
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, slice(4)), (OneHotEncoder(handle_unknown="ignore"), [4])
    )
    evaluation = server.train(table, y=Y, estimator=estimator)["evaluation"]
    for key, model in (("metrics", oracle), ("baseline", DummyClassifier())):
        expected = cross_validate(
            make_pipeline(columns, model), table, Y, cv=FOLDS, scoring=SCORERS
        )
        for name in SCORERS:
            folds = np.abs(expected[f"test_{name}"])
            assert evaluation[key][name]["folds"] == approx(folds, abs=1e-8)
            assert evaluation[key][name]["std"] == approx(folds.std(), abs=1e-8)


@pytest.mark.parametrize("estimator", ["logistic", "forest", "majority_vote"])
def test_shuffled_labels_score_as_chance(server, estimator):
    generator = np.random.default_rng(1)
    rows = np.column_stack([generator.normal(size=(1500, 40)), generator.integers(0, 150, 1500)])
    trained = server.train(
        rows, y=generator.integers(0, 2, 1500), estimator=estimator, categorical=["x40"]
    )
    assert trained["evaluation"]["metrics"]["roc_auc"]["mean"] == approx(0.5, abs=0.05)


def test_folds_keep_a_customer_together(server):
    generator = np.random.default_rng(0)
    traits, labels = generator.normal(size=(150, 3)), generator.integers(0, 2, 150).repeat(3)
    rows = np.column_stack([np.arange(150), traits]).repeat(3, axis=0)
    options = {"y": labels, "columns": ["customer_id", "a", "b", "c"], "estimator": "forest"}
    grouped = server.train(rows, **options, test_size=0.2)
    assert grouped["evaluation"]["group"] == "customer_id"
    assert grouped["evaluation"]["metrics"]["roc_auc"]["mean"] < 0.7
    assert grouped["evaluation"]["test"]["metrics"]["roc_auc"] < 0.8
    leaky = server.train(rows, **options, group=[])
    assert leaky["evaluation"]["metrics"]["roc_auc"]["mean"] > 0.9


def test_held_out_rows_are_scored_and_never_fitted(server):
    kept, held = train_test_split(range(200), test_size=0.25, stratify=Y, random_state=0)
    oracle = make_pipeline(StandardScaler(), logistic()).fit(X[kept], Y[kept])
    trained = server.train(X, y=Y, test_size=0.25)
    test = trained["evaluation"]["test"]
    assert (trained["rows"], test["rows"]) == (150, 50)
    assert test["metrics"]["roc_auc"] == approx(
        roc_auc_score(Y[held], oracle.decision_function(X[held]))
    )
    assert test["confusion"] == confusion_matrix(Y[held], oracle.predict(X[held])).tolist()
    again = server.send_rows("/evaluate", X[held], y=Y[held], model=trained["model"]).json()
    assert again["metrics"] == approx(test["metrics"])


def test_evaluate_takes_a_file_and_gives_null_where_undefined(server):
    name = server.train("x,y\n1,no\n2,no\n8,yes\n9,yes\n", target="y")["model"]
    reply = server.send_rows("/evaluate", "y,x\nYES,9\nyes,1\n,5\n", model=name).json()
    assert (reply["rows"], reply["metrics"]["roc_auc"], reply["metrics"]["recall"]) == (
        2,
        None,
        0.5,
    )
    assert "'maybe'" in problem(server.send_rows("/evaluate", "y,x\nmaybe,9\n", model=name))


def test_thresholds_speak_of_the_rare_class(server):
    generator = np.random.default_rng(0)
    is_fraud = generator.random(2000) < 0.03
    rows, y = generator.normal(is_fraud * 1.5)[:, None], np.where(is_fraud, "fraud", "legit")
    plain, low, tuned = (server.train(rows, y=y, threshold=each) for each in (None, 0.1, "f1"))
    assert plain["positive"] == "fraud"
    assert "rare_class_missed" in codes(plain)
    scores = [each["evaluation"]["metrics"] for each in (plain, low, tuned)]
    assert scores[1]["recall"]["mean"] > scores[0]["recall"]["mean"] + 0.2
    assert scores[2]["f1"]["mean"] > scores[0]["f1"]["mean"]
    for trained in (low, tuned):
        reply = server.predict(trained, rows)
        assert reply["threshold"] == trained["threshold"]
        reached = np.array(reply["probabilities"])[:, 0] >= trained["threshold"]
        assert reply["predictions"] == np.where(reached, "fraud", "legit").tolist()


def test_a_grid_agrees_with_scikit_learn(server):
    strengths = [10, 0.001, 0.1]
    pipeline, grid = (
        make_pipeline(StandardScaler(), logistic()),
        {"logisticregression__alpha": [1 / C for C in strengths]},
    )
    oracle = GridSearchCV(pipeline, grid, cv=FOLDS, scoring="neg_log_loss").fit(X, Y)
    trained = server.train(X, y=Y, grid={"C": strengths}, scoring="log_loss")
    means = [candidate["mean"] for candidate in trained["search"]["candidates"]]
    assert means == approx(-oracle.cv_results_["mean_test_score"])
    assert trained["estimator"]["C"] == strengths[oracle.best_index_]
    assert server.predict(trained, X)["probabilities"] == approx(oracle.predict_proba(X))


def test_a_grid_over_weights_fits_each_member_once_a_fold(server):
    grid = {"weights": [[1, 0, 0], [0, 1, 0], [1, 1, 1]], "vote": ["classlabel", "probability"]}
    trained = server.train(X, y=Y, estimator="majority_vote", grid=grid)
    (job,) = [job for job in server.get("/jobs").json()["jobs"] if job["model"] == trained["model"]]
    assert job["progress"]["done"] == 3 * 5 + 3
    members = trained["evaluation"]["members"]
    means = [candidate["mean"] for candidate in trained["search"]["candidates"][:2]]
    assert means == approx([members[name]["roc_auc"]["mean"] for name in ("logistic", "tree")])


@pytest.mark.parametrize("classes", [2, 3])
def test_contributions_add_up_to_the_log_odds(server, classes):
    numbers, y = classification(1, 90, 2, classes)
    rows = [{"colour": "rgb"[n % 3], "a": a, "b": b} for n, (a, b) in enumerate(numbers.tolist())]
    asked = [*rows[:9], {"colour": "teal", "a": None, "b": 1}]
    reply = server.predict(server.train(rows, y=y), asked, explain=True)
    for told, p in zip(reply["explanations"], reply["probabilities"], strict=True):
        assert list(told["contributions"]) == ["colour", "a", "b"]
        total = told["baseline"] + sum(told["contributions"].values())
        assert total == approx(np.log(p[told["class"]] / p[told["against"]]), abs=1e-12)
        assert total == approx(told["log_odds"], abs=1e-12)
    assert told["contributions"]["colour"] == told["contributions"]["a"] == 0


def test_held_out_groups_are_a_stratified_share(server):
    sites = np.arange(100).repeat(4)
    rows = [
        {"site": int(site), "city": f"c{site // 2}", "x": n % 7} for n, site in enumerate(sites)
    ]
    trained = server.train(
        rows, y=(sites < 10).astype(int), group="site", test_size=0.2, features=["city", "x"]
    )
    assert np.sum(trained["evaluation"]["test"]["confusion"], axis=1).tolist() == [72, 8]
