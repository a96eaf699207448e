import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from jurybox.learners.logistic import descent
from jurybox.learners.logistic.objective import CrossEntropy
from jurybox.learners.rows import Rows
from tests.support.local import classification, fit, matrix, probabilities

seeds = st.integers(0, 10**6)
UNPENALISED = {"type": "logistic", "penalty": "none"}


def with_category(X, seed, levels="abc"):
    names = np.random.default_rng(seed).choice(list(levels), len(X))
    return [[*row, name] for row, name in zip(X.tolist(), names.tolist(), strict=True)], names


def estimates(stored, key="estimate"):
    return np.array([row[key] for row in stored.description["coefficients"]])


@given(seeds, st.integers(2, 4))
def test_derivatives_agree_with_numerical_ones(seed, classes):
    X, y = classification(seed, 40, 2, classes)
    table, _ = with_category(X, seed)
    stored, generator = fit(table, y=y), np.random.default_rng(seed)
    schema, weights = stored.model.inputs, generator.uniform(0.5, 2, 40)
    layout = stored.model.layout(stored.model.members[0])
    rows = Rows(schema, layout, range(classes), matrix(stored, table), np.arange(40), y, weights)
    theta = generator.normal(size=(1 if classes == 2 else classes, 1 + layout.terms))
    penalty = generator.uniform(0, 1, theta.shape[1])
    objective = CrossEntropy(rows, *rows.scaling, penalty, np.ones(theta.shape, bool))

    def at(flat):
        return objective.evaluate(flat.reshape(theta.shape))

    gradient = approx_fprime(theta.ravel(), lambda flat: at(flat)[0], 1e-7)
    hessian = approx_fprime(theta.ravel(), lambda flat: at(flat)[1].ravel(), 1e-7)
    assert_allclose(objective.evaluate(theta)[1].ravel(), gradient, atol=1e-4)
    assert_allclose(objective.hessian(theta), hessian, atol=1e-4)


@pytest.mark.parametrize("solver", ["newton", "gradient_descent", "lbfgs", "saga"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("penalty", ["l2", "none"])
def test_every_solver_reaches_the_same_optimum(solver, classes, penalty):
    X, y = classification(5, 200, 3, classes)
    table, _ = with_category(X, 5)
    stored = fit(table, y=y, estimator={"solver": solver, "penalty": penalty})
    assert stored.description["fit"]["converged"]
    assert_allclose(
        estimates(stored), estimates(fit(table, y=y, estimator={"penalty": penalty})), atol=2e-4
    )


@pytest.mark.parametrize("solver", ["newton", "gradient_descent", "lbfgs"])
def test_the_trace_is_the_objective_at_each_theta(solver):
    X, y = classification(2)
    trace = fit(X, y=y, estimator={"solver": solver, "C": 0.5}).description["fit"]
    assert trace["theta"][0] == [0] * 5
    for loss, (intercept, *weights) in zip(trace["loss"], trace["theta"], strict=True):
        entropy = log_loss(y, 1 / (1 + np.exp(-intercept - X @ weights)), normalize=False)
        assert loss == pytest.approx(entropy + ((weights * X.std(axis=0)) ** 2).sum(), rel=1e-9)


@pytest.mark.parametrize("options", [{"penalty": "l1"}, {"penalty": "elasticnet", "l1_ratio": 0.3}])
def test_sparse_penalties(options):
    X, y = classification(1, 300, 8)
    oracle = LogisticRegression(
        alpha=10, l1_ratio=options.get("l1_ratio", 1), solver="saga", tol=1e-10, max_iter=10**5
    ).fit(StandardScaler().fit_transform(X), y)
    found = estimates(fit(X, y=y, estimator=options | {"C": 0.1}))
    assert_allclose(found[1:] * X.std(axis=0), oracle.coef_[0], atol=1e-5)
    assert ((found[1:] == 0) == (oracle.coef_[0] == 0)).all()


@pytest.mark.parametrize(
    "shape", ["tall", "correlated", "rare class", "rare levels", "classes", "wide"]
)
def test_large_problems_end_at_the_optimum(shape, monkeypatch):
    X, y = classification(0, 40_000, 12, classes=4 if shape == "classes" else 2)
    table = X
    if shape == "correlated":
        table = X + 30 * X[:, :1]
    if shape == "rare class":
        y = y * (np.arange(len(y)) % 1000 < 4)
    if shape in ("rare levels", "wide"):
        table, _ = with_category(X, 0, "a" * 5000 + "bcdefghijk")
    exact = fit(table, y=y, estimator={"solver": "newton"})
    if shape == "wide":
        monkeypatch.setattr(descent, "MOST_PARAMETERS", 0)
    stored = fit(table, y=y)
    assert stored.description["fit"]["solver"] == "quasi_newton"
    assert stored.description["fit"]["converged"]
    assert_allclose(estimates(stored), estimates(exact), atol=1e-5)


@given(seeds, st.integers(2, 3))
def test_the_table_agrees_with_statsmodels(seed, classes):
    X, y = classification(seed, 400, 3, classes)
    table, names = with_category(X, seed)
    design = np.column_stack([np.ones(400), X, names == "b", names == "c"])
    oracle = sm.MNLogit(y, design).fit(disp=0, tol=1e-12)
    stored = fit(table, y=y, estimator=UNPENALISED)
    rows = stored.description["coefficients"]
    assert [row["term"] for row in rows[:6]] == ["(intercept)", "x0", "x1", "x2", "x3=b", "x3=c"]
    assert [row["class"] for row in rows[::6]] == list(range(1, classes))
    low, high = np.asarray(oracle.conf_int()).reshape(-1, 2).T
    expected = {"estimate": oracle.params, "std_error": oracle.bse, "z": oracle.tvalues}
    expected |= {"p_value": oracle.pvalues, "odds_ratio": np.exp(oracle.params)}
    for key, values in (expected | {"ci_low": low, "ci_high": high}).items():
        assert_allclose(estimates(stored, key), values.T.ravel(), rtol=1e-6, atol=1e-9)


def test_a_weight_counts_as_that_many_rows():
    X, y = classification(4)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    for estimator, key in ((UNPENALISED, "std_error"), ("logistic", "estimate")):
        weighted = fit(X, y=y, sample_weight=counts, estimator=estimator)
        repeated = fit(X.repeat(counts, axis=0), y=y.repeat(counts), estimator=estimator, group=[])
        assert_allclose(estimates(weighted, key), estimates(repeated, key), rtol=1e-8)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 3}])
def test_class_weights(class_weight):
    X, y = classification(6)
    oracle = LogisticRegression(class_weight=class_weight, solver="newton-cholesky", tol=1e-12)
    given = class_weight if isinstance(class_weight, str) else {"1": 3}
    stored = fit(X, y=y, estimator={"class_weight": given, "standardize": False})
    assert_allclose(probabilities(stored, X), oracle.fit(X, y).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("solver", ["auto", "gradient_descent", "lbfgs"])
@pytest.mark.parametrize("rows", [60, 40_000])
def test_one_pure_level_is_separation(solver, rows):
    X, y = classification(0, rows, 12 if rows > 60 else 1)
    table, names = with_category(X, 0)
    y[names == "a"] = 1
    options = UNPENALISED | {"solver": solver, "max_iter": 200}
    description = fit(table, y=y, estimator=options).description
    (message,) = [
        each["message"] for each in description["warnings"] if each["code"] == "separation"
    ]
    assert "=b'" in message
    assert "'x0'" not in message
    assert not description["fit"]["converged"]
    assert "p_value" not in description["coefficients"][0]


@given(seeds)
def test_newton_recovers_from_a_far_start(seed):
    X, y = classification(seed)
    start = np.random.default_rng(seed).normal(size=5) * 100
    stored = fit(X, y=y, estimator=UNPENALISED | {"initial_theta": start})
    assert_allclose(estimates(stored), estimates(fit(X, y=y, estimator=UNPENALISED)), atol=1e-6)


def test_liblinear_ends_on_values_whose_squares_underflow():
    stored = fit(
        [[1e-200], [2e-200], [3e-200], [5e-200]], y=[0, 0, 1, 1], estimator={"solver": "liblinear"}
    )
    assert probabilities(stored, [0]).tolist() == [[0.5, 0.5]]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("rows", "columns"), [(60, 3), (30_000, 15)])
def test_liblinear_gives_the_optimum_of_that_library(penalty, standardize, rows, columns):
    X, y = classification(3, rows, columns)
    options = {"solver": "liblinear", "penalty": penalty, "C": 0.1, "standardize": standardize}
    given = StandardScaler().fit_transform(X) if standardize else X
    oracle = LogisticRegression(
        alpha=10,
        l1_ratio=int(penalty == "l1"),
        solver="liblinear",
        tol=1e-8,
        random_state=0,
        max_iter=1000,
    ).fit(given, y)
    found = probabilities(fit(X, y=y, estimator=options), X)
    assert_allclose(found, oracle.predict_proba(given), atol=1e-5)
