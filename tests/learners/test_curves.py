"""Logistic regression with a piecewise-linear curve for each number."""

import re

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.support.local import fit, probabilities
from tests.support.tables import drawn


def test_the_named_ramps_give_the_fit_of_statsmodels():
    generator = np.random.default_rng(0)
    age, visits = generator.normal(40, 12, 900).round(1), generator.integers(4, size=900)
    town = generator.choice(["a", "b"], 900)
    y = drawn(generator, np.abs(age - 40) / 8 - 1 + (town == "b"))
    rows = [[*own] for own in zip(town.tolist(), age.tolist(), visits.tolist(), strict=True)]
    estimator = {"curves": True, "penalty": "none"}
    model = fit(rows, y=y, columns=["town", "age", "visits"], estimator=estimator)
    table = model.description["coefficients"]
    plain = {"(intercept)": np.ones(900), "town=b": town == "b", "age": age, "visits": visits}

    def values(term):
        if term in plain:
            return plain[term]
        name, low, high = re.fullmatch(r"(\w+) \((.+) to (.+)\)", term).groups()
        return plain[name].clip(float(low), float(high)) - float(low)

    columns = np.column_stack([values(row["term"]) for row in table])
    assert columns.shape[1] == 4 + 8 + 2
    oracle = sm.Logit(y, columns).fit(disp=0)
    assert_allclose([row["estimate"] for row in table], oracle.params, atol=1e-5)
    assert_allclose([row["std_error"] for row in table], oracle.bse, rtol=1e-4)
    assert_allclose(probabilities(model, rows)[:, 1], oracle.predict(), atol=1e-6)
