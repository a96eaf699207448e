from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jurybox.members import MEMBER_TYPES
from jurybox.readers.payload import tables
from jurybox.registry.format import to_bytes
from jurybox.training.automatic import Shape
from jurybox.training.candidates import candidates_for
from jurybox.training.dataset import prepare
from jurybox.training.fitting import Task, carry_out
from jurybox.training.request import TrainRequest
from jurybox.training.splits import Split
from tests.support.local import SETTINGS, classification, fit, payload_of, probabilities, trained


@pytest.mark.parametrize("options", [{"estimator": "majority_vote"}, {"grid": {"C": [0.1, 1, 10]}}])
def test_the_number_of_cores_changes_nothing(options):
    X, y = classification(0, 3000, 20)
    assert to_bytes(trained(X, y=y, cv=3, **options)) == to_bytes(
        trained(X, y=y, cv=3, cores=3, **options)
    )


def test_folds_that_start_from_the_final_fit_score_as_those_that_start_cold():
    X, y = classification(0, 20_000, 30)
    warm, cold = (
        fit(X, y=y, cv=5, estimator=estimator).description["evaluation"]["metrics"]["log_loss"]
        for estimator in ({}, {"solver": "newton", "max_iter": 50})
    )
    assert_allclose(warm["folds"], cold["folds"], atol=1e-6)


@pytest.mark.parametrize("kind", MEMBER_TYPES)
def test_a_split_fits_and_scores_just_its_rows(kind):
    """The rows on neither side, and those that are scored, teach nothing: not even a median."""
    X, y = classification(0, 90, 2)
    rows = [[None if n % 7 == 0 else a + n, "pqr"[n % 3], b] for n, (a, b) in enumerate(X.tolist())]
    if "max_iter" in MEMBER_TYPES[kind].options.model_fields and kind != "logistic":
        kind = {"type": kind, "max_iter": 5}
    options, given = TrainRequest(payload_of(rows, y=y, estimator=kind)).read(SETTINGS)
    dataset = prepare(partial(tables, given, options, SETTINGS), options, None, SETTINGS).dataset
    (candidate,) = candidates_for(options, SETTINGS, Shape())
    (outcome,) = carry_out(dataset, Task(candidate.voters, Split(np.arange(40), np.arange(60, 90))))
    expected = probabilities(fit(rows[:40], y=y[:40], estimator=kind), rows[60:])
    assert_allclose(outcome.scores.probabilities, expected, atol=1e-9)
