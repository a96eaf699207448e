"""A weighted vote of members."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from jurybox.arrays import Floats, FloatVector, Ints, Plain, require
from jurybox.compiled import compiled
from jurybox.scoring.linear import Linear
from jurybox.scoring.neighbours import Neighbours
from jurybox.scoring.scores import Scores, pick_winners
from jurybox.scoring.trees import Trees
from jurybox.tables.schema import Schema

MemberScorer = Linear | Trees | Neighbours
Rule = Literal["classlabel", "probability"]


class Vote(Plain):
    type: Literal["vote"] = "vote"
    rule: Rule
    names: list[str]
    weights: FloatVector
    members: list[Annotated[MemberScorer, Field(discriminator="type")]] = Field(min_length=1)

    def check(self, schema: Schema, classes: int) -> None:
        require(len(self.names) == len(self.weights) == len(self.members), "members do not fit")
        require(self.weights.min() >= 0 < self.weights.max(), "the weights are out of range")
        for member in self.members:
            member.check(schema, classes)

    @property
    def nanoseconds(self) -> float:
        return sum(member.nanoseconds for member in self.members)

    def score(self, matrix: Floats, numbers: int) -> Scores:
        ballots = [member.score(matrix, numbers) for member in self.members]
        return count_votes(ballots, self.weights.tolist(), self.rule)


def count_votes(ballots: Sequence[Scores], weights: Sequence[float], rule: Rule) -> Scores:
    """probabilities = Σ w_j p_j / Σ w_j, and shares[k] = Σ w_j [member j picks k] / Σ w_j."""
    shape, total = ballots[0].probabilities.shape, sum(weights)
    probabilities, shares = np.zeros(shape), np.zeros(shape)
    for ballot, weight in zip(ballots, weights, strict=True):
        _add(ballot.probabilities, ballot.winners, weight / total, probabilities, shares)
    winners, by_label = np.empty(shape[0], np.int64), rule == "classlabel"
    pick_winners(shares if by_label else probabilities, winners)
    return Scores(probabilities, winners, shares if by_label else None, tuple(ballots))


@compiled("void(f8[:, ::1], i8[::1], f8, f8[:, ::1], f8[:, ::1])")
def _add(ballot: Floats, winners: Ints, weight: float, means: Floats, shares: Floats) -> None:
    # min() keeps the rounding of the weights from carrying a total past 1.
    for row in range(len(ballot)):
        shares[row, winners[row]] = min(1.0, shares[row, winners[row]] + weight)
        for index in range(ballot.shape[1]):
            means[row, index] = min(1.0, means[row, index] + weight * ballot[row, index])
