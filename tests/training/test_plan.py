import pytest
from numpy.testing import assert_allclose

from jurybox.registry.format import to_bytes
from tests.local import classification, fit


@pytest.mark.parametrize("options", [{"estimator": "majority_vote"}, {"grid": {"C": [0.1, 1, 10]}}])
def test_the_number_of_cores_changes_nothing(options):
    X, y = classification(0, 3000, 20)
    assert to_bytes(fit(X, y=y, cv=3, **options)) == to_bytes(fit(X, y=y, cv=3, cores=3, **options))


def test_folds_that_start_from_the_final_fit_score_as_those_that_start_cold():
    X, y = classification(0, 20_000, 30)
    warm, cold = (
        fit(X, y=y, cv=5, estimator=estimator).description["evaluation"]["metrics"]["log_loss"]
        for estimator in ({}, {"solver": "newton", "max_iter": 50})
    )
    assert_allclose(warm["folds"], cold["folds"], atol=1e-6)
