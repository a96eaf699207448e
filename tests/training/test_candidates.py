"""A grid's candidates, and the limits that are checked as they are made."""

import tracemalloc

import pytest
from sklearn.model_selection import ParameterGrid

from jurybox.errors import Problem
from jurybox.options import TrainOptions
from jurybox.settings import Settings
from jurybox.training import candidates
from jurybox.training.automatic import Shape
from jurybox.training.candidates import candidates_for, check_first_candidates
from tests.support.local import SETTINGS


def search(grid, *members, **options):
    estimator = {"type": "majority_vote", "members": list(members)} if members else {}
    return TrainOptions(estimator=estimator, grid=grid, **options)


def in_full(options, settings):
    return candidates_for(options, settings, Shape())


def refusal(check, options, settings=SETTINGS):
    with pytest.raises(Problem) as caught:
        check(options, settings)
    return caught.value.detail


@pytest.fixture
def made(monkeypatch):
    """Every candidate that has been made."""
    found, usual = [], candidates.Candidate
    monkeypatch.setattr(
        candidates, "Candidate", lambda *given: found.append(usual(*given)) or found[-1]
    )
    return found


def test_candidates_are_those_of_parameter_grid():
    grid = {"tree__max_depth": [1, 2], "logistic__C": [3, 4, 5], "weights": [[1, 2], [2, 1]]}
    options = search(grid, "logistic", "tree")
    before, found = options.model_dump(), in_full(options, SETTINGS)
    assert [each.params for each in found] == list(ParameterGrid(grid))
    for each in found:
        logistic, tree = each.voters
        values = tree.options.max_depth, logistic.options.C, [logistic.weight, tree.weight]
        assert dict(zip(grid, values, strict=True)) == each.params
    assert len({voter.key for each in found for voter in each.voters}) == 5
    assert options.model_dump() == before


@pytest.mark.parametrize("check", [in_full, check_first_candidates])
@pytest.mark.parametrize(
    ("options", "cause", "most_made"),
    [
        (
            search({"tree__max_depth": [1] * 4000}, {"type": "tree", "copies": 500}),
            "4,000 candidates times 500 voters is past the limit of 250,000, "
            "which is 50 times JURYBOX_MAX_FITS.",
            1,
        ),
        (search({"tree__copies": [1, 2, 500] * 1000}, "tree"), "times 500 voters", 3),
        (
            search({"tree__max_depth": [*range(1, 400)]}, {"type": "tree", "copies": 500}),
            "5,500 fits or more is past the limit of 5,000 (JURYBOX_MAX_FITS)",
            2,
        ),
        (search({"tree__copies": [10**9] * 4000}, "tree"), "JURYBOX_MAX_MEMBERS", 1),
        (search({"members": [["tree"] * 10_000]}, "tree"), "JURYBOX_MAX_MEMBERS", 0),
        (search({"C": [1] * 4000}, cv=0), "needs cv", 1),
    ],
    ids=["product", "largest", "fits", "copies", "members", "cv"],
)
def test_a_refusal_comes_with_the_first_candidate_past_a_limit(
    made, check, options, cause, most_made
):
    assert cause in refusal(check, options)
    assert len(made) == most_made


def test_the_limit_on_voters_over_all_candidates_is_exact():
    settings, member = Settings(max_fits=100), {"type": "tree", "copies": 1}
    grid = {"vote": ["probability"] * 100}
    assert "times 51 voters" in refusal(in_full, search(grid, member | {"copies": 51}), settings)
    assert "300 fits" in refusal(in_full, search(grid, member | {"copies": 50}), settings)
    options = search({"vote": ["probability"] * 150}, member | {"copies": 50}, cv=2)
    assert len(in_full(options, Settings(max_fits=150))) == 150


@pytest.mark.parametrize(
    ("options", "most_made"),
    [
        (search({"C": [1] * 4999 + [-1]}), 2000),
        (search({"tree__copies": [250] * 19 + [-1]}, "tree"), 8),
        (search({"knn__p": [1] * 49 + [-1]}, "knn", *["tree"] * 99), 20),
        (search({"C": [1] * 9 + [-1], "initial_theta": [[0.5] * 2000]}), 4),
        (search({"initial_theta": [["wrong"] + [0.5] * 10_000]}), 0),
    ],
    ids=["lone", "copies", "members", "long list", "longer list"],
)
def test_the_serving_worker_leaves_the_rest_to_the_job(made, options, most_made):
    check_first_candidates(options, SETTINGS)
    assert most_made / 2 <= len(made) <= most_made
    assert refusal(in_full, options).startswith("grid: ")


def test_copies_do_not_multiply_long_options():
    options = search(None, {"initial_theta": [0.123456789] * 10_000, "copies": 500})
    tracemalloc.start()
    try:
        (candidate,) = in_full(options, SETTINGS)
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()
    assert len({voter.key for voter in candidate.voters}) == 500
