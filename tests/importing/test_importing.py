import io
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from jurybox.description import Described
from jurybox.errors import Problem
from jurybox.importing.files import read_model
from jurybox.readers.table import MatrixTable, Reading
from jurybox.registry.format import from_bytes
from tests.support.model_files import Touch

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = np.random.default_rng(0).normal(size=(80, 3))
LABELS = (ROWS.sum(axis=1) > 0).astype(int)
TREE = DecisionTreeClassifier(random_state=0)


def imported(original):
    file = io.BytesIO()
    joblib.dump(original, file)
    return read_model(file.getvalue())


def scores(result, rows):
    model = from_bytes(result.version.data).model
    return model.score(model.inputs.encode(MatrixTable(rows, Reading()), model.takes_gaps).matrix)


def description(result):
    return Described.of(from_bytes(result.version.data)).description


def after(scalers, classifier):
    return make_pipeline(*map(clone, scalers), clone(classifier)) if scalers else clone(classifier)


def vote(members, voting, weights):
    named = [(f"m{at}", member) for at, member in enumerate(members)]
    return VotingClassifier(named, voting=voting, weights=weights[: len(members)])


scalers = st.lists(
    st.builds(StandardScaler, with_mean=st.booleans(), with_std=st.booleans())
    | st.builds(RobustScaler, with_centering=st.booleans(), with_scaling=st.booleans())
    | st.sampled_from([MinMaxScaler((-2, 5)), MaxAbsScaler(copy=True)]),
    max_size=2,
)
classifiers = {
    "logistic": st.builds(LogisticRegression, fit_intercept=st.booleans(), max_iter=st.just(20)),
    "trees": st.sampled_from(
        [
            TREE,
            RandomForestClassifier(3, random_state=0),
            ExtraTreesClassifier(3, max_depth=4, random_state=0),
        ]
    ),
    "knn": st.builds(KNeighborsClassifier, st.integers(1, 6), p=st.sampled_from([1, 2, 3])),
}
classifiers["vote"] = st.builds(
    vote,
    st.lists(st.builds(after, scalers, st.one_of(*classifiers.values())), min_size=1, max_size=3),
    st.sampled_from(["hard", "soft"]),
    st.lists(st.integers(1, 3), min_size=3, max_size=3),
)


@given(
    original=st.sampled_from(list(classifiers)).flatmap(
        lambda kind: st.builds(after, scalers, classifiers[kind])
    ),
    classes=st.sampled_from([[-1, 1], [True, False], ["oak", "érable", "ash"]]),
    width=st.integers(1, 5),
    gaps=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_an_import_agrees_with_its_original(original, classes, width, gaps, seed):
    random = np.random.default_rng(seed)
    plain = random.normal(size=(400, width))
    labels = np.array(classes)[(plain[:, 0] + random.normal(size=400)).astype(int) % len(classes)]
    rows = (plain + random.uniform(-30, 30, width)) * 10 ** random.uniform(-1, 1, width)
    if gaps:
        rows[random.random(rows.shape) < 0.01] = np.nan
        original = make_pipeline(SimpleImputer(), original)
    complete = ~np.isnan(rows[:100]).any(axis=1)  # filled rows could be equally near neighbours
    result = imported(original.fit(rows[:100][complete], labels[:100][complete]))
    found = scores(result, rows[100:])
    assert description(result)["classes"] == sorted(classes)
    assert (original.classes_[found.winners] == original.predict(rows[100:])).all()
    if hasattr(original, "predict_proba"):
        assert np.abs(found.probabilities - original.predict_proba(rows[100:])).max() <= 1e-9


@given(scalers, st.floats(-1e3, 1e3), st.floats(0.01, 100))
def test_a_split_is_exact_to_the_last_bit(scalers, low, gap):
    original = after(scalers, TREE).fit([[low], [low + gap], [low + 200]], [0, 1, 1])
    result = imported(original)
    split = from_bytes(result.version.data).model.members[0].scorer.thresholds[0]
    beside = np.array([[split], [np.nextafter(split, np.inf)]])
    assert original.predict(beside).tolist() == scores(result, beside).winners.tolist() == [0, 1]


def test_names_are_kept_through_searches_and_skipped_steps():
    members = [("lr", LogisticRegression()), ("gone", "drop"), ("tree", TREE)]
    steps = [
        ("skipped", "passthrough"),
        ("scale", make_pipeline(StandardScaler(), SimpleImputer(strategy="constant"))),
        ("vote", VotingClassifier(members, voting="soft", weights=[1, 5, 2])),
    ]
    frame = pl.DataFrame(ROWS, ["width", "âge", "depth"])
    original = GridSearchCV(Pipeline(steps), {"vote__lr__alpha": [1]}, cv=2).fit(
        frame, LABELS * 1.0
    )
    result = imported(original)
    assert [each["name"] for each in description(result)["features"]] == frame.columns
    assert [each["name"] for each in description(result)["estimator"]["members"]] == ["lr", "tree"]
    assert description(result)["estimator"]["weights"] == [1, 2]
    assert list(map(type, description(result)["classes"])) == [int, int]
    filled = scores(result, np.full((1, 3), np.nan)).probabilities
    assert filled == pytest.approx(original.predict_proba(frame.mean()), abs=1e-9)


def test_coefficients_are_in_the_users_units():
    original = make_pipeline(StandardScaler(), LogisticRegression()).fit(100 * ROWS + 7, LABELS)
    intercept, *slopes = (
        row["estimate"] for row in description(imported(original))["coefficients"]
    )
    assert intercept + ROWS @ slopes == pytest.approx(original.decision_function(ROWS))


def test_missing_values_are_refused_unless_imputed():
    rows = np.where(LABELS[:, None] & [1, 0, 0], np.nan, ROWS)
    result = imported(clone(TREE).fit(rows, LABELS))
    assert "refuses them" in result.notes[0]
    assert not scores(result, ROWS).winners.any()
    with pytest.raises(Problem, match="no value to stand in"):
        scores(result, rows)


def test_equally_near_neighbours_are_told_of():
    result = imported(KNeighborsClassifier(3).fit(np.sign(ROWS), LABELS))
    assert "equally near neighbours" in result.notes[0]


class Reversed(LogisticRegression):
    def decision_function(self, rows):
        return -super().decision_function(rows)


@pytest.mark.parametrize(
    ("original", "complaint"),
    [
        (make_pipeline(PCA(), TREE), r"Step 'pca' \(PCA\)"),
        (make_pipeline(MinMaxScaler(clip=True), TREE), "'minmaxscaler'.*clips"),
        (make_pipeline(SimpleImputer(add_indicator=True), TREE), "indicator"),
        (make_pipeline(SimpleImputer(missing_values=-1), TREE), "takes -1"),
        (KNeighborsClassifier(weights="distance"), "by their distance"),
        (KNeighborsClassifier(metric="cosine"), "'cosine'"),
        (KNeighborsClassifier(100), "too few rows"),
        (make_pipeline(vote([TREE, GaussianNB()], "soft", [1, 1])), "'votingclassifier__m1'"),
        (vote([vote([TREE], "soft", [1])], "soft", [1]), r"'m0' \(VotingClassifier\)"),
        (Reversed(), "The Reversed cannot"),
        (StandardScaler(), "not a scikit-learn classifier"),
    ],
)
def test_what_cannot_be_reproduced_is_refused(original, complaint):
    with pytest.raises(Problem, match=complaint):
        imported(clone(original).fit(ROWS, LABELS))


def test_values_far_from_zero_keep_their_digits():
    rows = ROWS + 1e12
    original = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, LABELS)
    found = scores(imported(original), rows).probabilities
    assert found == pytest.approx(original.predict_proba(rows), abs=1e-12)


def test_a_copy_that_fails_its_check_is_refused():
    # This scaler multiplies and then adds, which far from zero rounds otherwise than the copy.
    far_from_zero = make_pipeline(MinMaxScaler(), LogisticRegression()).fit(ROWS + 1e12, LABELS)
    with pytest.raises(Problem, match=r"Pipeline.*differ from its own by"):
        imported(far_from_zero)


def test_each_member_keeps_its_own_imputer():
    members = [
        make_pipeline(SimpleImputer(strategy="constant", fill_value=value), LogisticRegression())
        for value in (-2, 3)
    ]
    original, rows = vote(members, "soft", [1, 2]).fit(ROWS, LABELS), np.array([[np.nan, 1, 0]])
    found = scores(imported(original), rows).probabilities
    assert found == pytest.approx(original.predict_proba(rows), abs=1e-12)


SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize(
    "file", sorted(SAVED.glob("*/*.joblib")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_file_of_an_earlier_scikit_learn_gives_the_answers_that_it_gave_there(file):
    recorded = json.loads((SAVED / f"{file.parent.name}.json").read_text())
    result, before = read_model(file.read_bytes()), recorded["files"][file.stem]
    assert description(result)["classes"] == before["classes"]
    found = scores(result, np.array(recorded["X"])).probabilities
    assert found == pytest.approx(np.array(before["probabilities"]), abs=1e-9)
    assert f"scikit-learn {file.parent.name}" in " ".join(result.notes)


def test_a_file_of_a_later_scikit_learn_is_refused(monkeypatch):
    data = pickle.dumps(clone(TREE).fit(ROWS, LABELS))
    monkeypatch.setattr(sklearn, "__version__", "1.2.0")
    with pytest.raises(Problem, match="Upgrade"):
        read_model(data)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("sparse", [False, True])
def test_plain_pickles(protocol, sparse):
    original = KNeighborsClassifier().fit(csr_array(ROWS) if sparse else ROWS, LABELS)
    found = scores(read_model(pickle.dumps(original, protocol)), ROWS + 0.1).probabilities
    assert found == pytest.approx(original.predict_proba(ROWS + 0.1))


@pytest.mark.parametrize("weights", [range(1, 3), pd.Series([1, 2]), np.array([1, 2]), (1, 2)])
def test_a_votes_weights_may_be_any_sequence(weights):
    members = [("lr", LogisticRegression()), ("tree", TREE)]
    original = VotingClassifier(members, voting="soft", weights=weights).fit(ROWS, LABELS)
    for result in (imported(original), read_model(pickle.dumps(original, 0))):
        assert description(result)["estimator"]["weights"] == [1, 2]


def test_a_tree_with_categorical_features_is_refused():
    original = DecisionTreeClassifier(categorical_features=[0]).fit(ROWS.round().clip(0), LABELS)
    with pytest.raises(Problem, match="categorical"):
        imported(original)


def test_no_code_of_a_pickle_is_run(tmp_path):
    original = clone(TREE).fit(ROWS, LABELS)
    original.note, original.notes = Touch(tmp_path / "ran"), np.array([Touch(tmp_path / "ran")])
    assert (scores(imported(original), ROWS).winners == LABELS).all()
    assert not (tmp_path / "ran").exists()


def test_files_that_hold_no_usable_model():
    with pytest.raises(Problem, match="not been fitted"):
        imported(LogisticRegression())
    with pytest.raises(Problem, match="several targets"):
        imported(clone(TREE).fit(ROWS, np.c_[LABELS, LABELS]))
    with pytest.raises(Problem, match="cannot be loaded"):
        read_model(b"a,b\n1,2\n")
    with pytest.raises(Problem, match="skops"):
        read_model(b"PK\x03\x04")


def test_a_file_that_claims_to_be_juryboxs_runs_no_code(tmp_path):
    class Planted:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    genuine = imported(clone(TREE).fit(ROWS, LABELS)).version.data
    assert read_model(genuine).version.data == genuine
    with pytest.raises(Problem, match="damaged"):
        read_model(pickle.dumps({"format": 1, "digest": "0" * 64, "model": Planted()}, 4))
    with pytest.raises(Problem, match="not a jurybox model file"):
        read_model(pickle.dumps(Planted()), may_unpickle=False)
    assert not (tmp_path / "ran").exists()
