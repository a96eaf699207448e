"""Gaps, reference levels, deviance and grouped rows, against statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from jurybox.errors import Problem
from jurybox.learners.logistic import coefficients
from tests.support.local import classification, fit, probabilities

NO_PENALTY = {"penalty": "none"}


def table(classes=2):
    X, y = classification(3, 400, 2, classes)
    generator = np.random.default_rng(0)
    race, site = (
        generator.choice(["asian", "black", "white"], 400),
        generator.integers(40, size=400),
    )
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "race": race, "site": site, "y": y})


def trained(frame, **options):
    return fit(frame.to_csv(index=False, na_rep="NA"), target="y", **options)


def column(found, key):
    return [row[key] for row in found.description["coefficients"]]


def test_a_table_with_gaps_gives_the_figures_of_glm():
    frame = table().drop(columns="site")
    frame.loc[::7, "a"], frame.loc[::11, "race"] = np.nan, None
    formula = "y ~ C(race, Treatment('white')) + a + b"
    oracle = smf.glm(formula, frame, family=sm.families.Binomial()).fit(tol=1e-13)
    found = trained(frame, estimator=NO_PENALTY | {"reference": {"race": "White"}})
    order, reply = [0, 3, 4, 1, 2], found.description
    assert column(found, "term") == ["(intercept)", "a", "b", "race=asian", "race=black"]
    assert column(found, "estimate") == approx(oracle.params.to_numpy()[order], rel=1e-6)
    assert column(found, "std_error") == approx(oracle.bse.to_numpy()[order], rel=1e-6)
    for name in ("deviance", "null_deviance", "aic"):
        assert reply["fit"][name] == approx(getattr(oracle, name))
    (warning,) = reply["warnings"]
    assert (reply["rows"], warning["count"]) == (oracle.nobs, 400 - oracle.nobs)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("block", [50, 1 << 22])
def test_grouped_rows_have_cluster_robust_errors(classes, block, monkeypatch):
    monkeypatch.setattr(coefficients, "_BLOCK_CELLS", block)
    frame = table(classes)
    X = sm.add_constant(pd.get_dummies(frame[["a", "b", "race"]], drop_first=True, dtype=float))
    model = (sm.Logit if classes == 2 else sm.MNLogit)(frame["y"].to_numpy(), X.to_numpy())
    oracle = model.fit(disp=0, cov_type="cluster", cov_kwds={"groups": frame["site"].to_numpy()})
    found = trained(frame, estimator=NO_PENALTY, group="site")
    assert column(found, "std_error") == approx(oracle.bse.T.ravel(), rel=1e-6)
    assert found.description["fit"]["groups"] == 40


def test_a_gap_is_a_signal():
    X, y = classification(0, 500, 2)
    X[(y == 1) & (np.arange(500) % 2 == 0), 0] = X[::50, 0] = np.nan
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    logistic = LogisticRegression(alpha=4, solver="newton-cholesky", tol=1e-12)
    oracle = make_pipeline(make_union(numbers, MissingIndicator()), logistic).fit(X, y)
    found = fit(X, y=y, estimator={"alpha": 4})
    assert column(found, "term") == ["(intercept)", "x0", "x0=(missing)", "x1"]
    assert probabilities(found, X) == approx(oracle.predict_proba(X), abs=1e-7)


def test_coefficients_speak_of_the_positive_class_and_theta_of_the_second():
    second, first = (trained(table(), estimator=NO_PENALTY, positive=each) for each in (1, 0))
    assert set(column(first, "class")) == {0}
    assert column(first, "odds_ratio_low") == approx(
        1 / np.array(column(second, "odds_ratio_high"))
    )
    assert first.description["fit"]["theta"] == second.description["fit"]["theta"]


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        ({"C": 1, "alpha": 1}, "not both"),
        ({"reference": {"race": "whit"}}, "no level 'whit'.*white"),
        ({"reference": {"a": 1}}, "is a number"),
        ({"reference": {"rice": "white"}}, "'rice'"),
    ],
)
def test_a_wrong_option_is_named(estimator, cause):
    with pytest.raises(Problem, match=cause):
        trained(table(), estimator=estimator)


def test_a_class_with_no_complete_row_is_told_the_remedy():
    frame = table()
    frame.loc[frame["y"] == 1, "a"] = np.nan
    with pytest.raises(Problem, match="indicator"):
        trained(frame, estimator=NO_PENALTY)
