import math

import numpy as np
from pytest import approx

from tests.support.local import classification

X, Y = classification(0)


def vote(server, chances, **options):
    """The reply of a vote whose members always give these probabilities of b."""
    members = [{"max_iter": 0, "initial_theta": [math.log(p / (1 - p)), 0]} for p in chances]
    estimator = {"type": "majority_vote", "members": members, **options}
    trained = server.train([[0], [1]], y=["a", "b"], estimator=estimator)
    return server.predict(trained, [0], explain=True)


def test_a_heavy_member_outvotes_two_light_ones(server):
    assert vote(server, [0.1, 0.2, 0.6], weights=[0.2, 0.2, 0.6])["predictions"] == ["b"]


def test_by_probability_the_weighted_mean_decides(server):
    reply = vote(server, [0.1, 0.2, 0.6], weights=[0.2, 0.2, 0.6], vote="probability")
    assert reply["probabilities"][0] == approx([0.58, 0.42])
    assert reply["predictions"] == ["a"]
    assert "vote_shares" not in reply


def test_the_two_rules_can_disagree(server):
    reply = vote(server, [0.51, 0.51, 0.01])
    assert reply["predictions"] == ["b"]
    assert reply["vote_shares"][0] == approx([1 / 3, 2 / 3])
    members = reply["explanations"][0]["members"]
    assert {name: each["vote"] for name, each in members.items()} == {
        "logistic-1": "b",
        "logistic-2": "b",
        "logistic-3": "a",
    }
    assert vote(server, [0.51, 0.51, 0.01], vote="probability")["predictions"] == ["a"]


def test_totals_equal_but_for_rounding_go_to_the_first_class(server):
    assert vote(server, [0.9, 0.9, 0.1], weights=[0.1, 0.2, 0.3])["predictions"] == ["a"]


def test_a_members_class_weight_speaks_of_the_users_labels(server):
    member = {"class_weight": {"1": 3}, "standardize": False}
    inside = server.train(X, y=Y + 1, estimator={"type": "majority_vote", "members": [member]})
    weighted = server.train(X, y=Y + 1, sample_weight=3 - 2 * Y, estimator={"standardize": False})
    expected = np.array(server.predict(weighted, X)["probabilities"])
    assert server.predict(inside, X)["probabilities"] == approx(expected)


def test_neighbours_vote_with_their_weights(server):
    estimator = {"type": "majority_vote", "members": [{"type": "knn", "n_neighbors": 3}]}
    trained = server.train(
        [[0], [1], [2]], y=list("aab"), sample_weight=[1, 1, 6], estimator=estimator
    )
    assert server.predict(trained, [0])["probabilities"][0] == approx([0.25, 0.75])


def test_copies_are_fitted_to_different_rows(server):
    member = {"type": "logistic", "copies": 4, "subsample": 0.5}
    trained = server.train(X, y=Y, estimator={"type": "majority_vote", "members": [member]})
    ballots = server.predict(trained, X[0], explain=True)["explanations"][0]["members"]
    assert list(ballots) == list(trained["evaluation"]["members"])
    assert len({ballot["probabilities"][0] for ballot in ballots.values()}) == 4
