"""What every scorer is and returns, and how the scores of several members are counted."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from jurybox.checked import Floats, Ints, Plain
from jurybox.compiled import compiled
from jurybox.features.layout import Layout

Rule = Literal["classlabel", "probability", "geometric"]
ROUNDING = 1e-12  # shares of a vote that differ by less are a tie


class Scores(NamedTuple):
    """The answer of a member, or of a vote, for some rows."""

    probabilities: Floats  # a row for each row, and a column for each class
    winners: Ints  # each row's class
    shares: Floats | None = None  # of a vote by class label
    members: tuple[Scores, ...] = ()

    def take(self, rows: Ints | slice) -> Scores:
        """The scores of just these rows."""
        shares = None if self.shares is None else self.shares[rows]
        members = tuple(member.take(rows) for member in self.members)
        return Scores(self.probabilities[rows], self.winners[rows], shares, members)

    def with_threshold(self, positive: int, threshold: float | None) -> Scores:
        """With `positive` the winner from that probability up."""
        if threshold is None:
            return self
        reached = self.probabilities[:, positive] >= threshold
        return self._replace(winners=np.where(reached, positive, 1 - positive))


class Contributions(NamedTuple):
    """For each row, log p(`own`) / p(`rival`) = `baseline` + the sum of its `parts`."""

    own: Ints
    rival: Ints
    baseline: Floats
    parts: Floats  # one for each column of the matrix


class Scorer(Plain):
    """The fitted numbers of one member, which take the matrix that its transforms make."""

    can_explain: ClassVar[bool] = False
    numbers: int  # how many of the matrix's columns are values; the rest are one-hot

    @abstractmethod
    def check(self, layout: Layout, classes: int) -> None:
        """Fail unless it fits. Compiled loops trust their indices, so this vouches for each."""

    @property
    @abstractmethod
    def nanoseconds(self) -> float:
        """Roughly what one row costs."""

    @abstractmethod
    def score(self, matrix: Floats) -> Scores:
        """Each row's probabilities and class."""

    def meets_gaps(self, layout: Layout) -> bool:
        """Whether a gap in the table would reach it unfilled."""
        return layout.has_gaps

    def explain(self, matrix: Floats, reference: Floats) -> Contributions:
        """What sets each row apart from the `reference` row, if the scorer `can_explain`."""
        raise NotImplementedError

    def rescaled(self, factor: float, shifts: Floats) -> Scorer:
        """With each class's logit z as factor · z + shift, if the scorer `can_explain`."""
        raise NotImplementedError


def joined(parts: list[Scores]) -> Scores:
    """The scores of several batches as one."""
    if len(parts) == 1:
        return parts[0]
    shares = [part.shares for part in parts if part.shares is not None]
    return Scores(
        np.concatenate([part.probabilities for part in parts]),
        np.concatenate([part.winners for part in parts]),
        np.concatenate(shares) if shares else None,
        tuple(joined(list(each)) for each in zip(*(part.members for part in parts), strict=True)),
    )


def with_winners(probabilities: Floats) -> Scores:
    """The probabilities, with each row's likeliest class."""
    _pick_winners(probabilities, winners := np.empty(len(probabilities), np.int64))
    return Scores(probabilities, winners)


@compiled("void(f8[:, ::1], i8[::1])", inline=True)
def _pick_winners(shares: Floats, winners: Ints) -> None:
    """For each row, the first class whose share is the greatest but for rounding."""
    for row in range(len(shares)):
        winners[row] = 0
        for index in range(1, shares.shape[1]):
            if shares[row, index] > shares[row, winners[row]] + ROUNDING:
                winners[row] = index


def count_votes(members: Sequence[Scores], weights: Sequence[float], rule: Rule) -> Scores:
    """probabilities = Σ w_j p_j / Σ w_j, and shares[k] = Σ w_j [member j picks k] / Σ w_j."""
    shape, total = members[0].probabilities.shape, sum(weights)
    probabilities, shares = np.zeros(shape), np.zeros(shape)
    for member, weight in zip(members, weights, strict=True):
        _add(member.probabilities, member.winners, weight / total, probabilities, shares)
    winners, by_label = np.empty(shape[0], np.int64), rule == "classlabel"
    _pick_winners(shares if by_label else probabilities, winners)
    return Scores(probabilities, winners, shares if by_label else None, tuple(members))


@compiled("void(f8[:, ::1], i8[::1], f8, f8[:, ::1], f8[:, ::1])")
def _add(
    probabilities: Floats, winners: Ints, weight: float, means: Floats, shares: Floats
) -> None:
    # min() keeps the rounding of the weights from carrying a total past 1.
    for row in range(len(means)):
        shares[row, winners[row]] = min(1.0, shares[row, winners[row]] + weight)
        for index in range(means.shape[1]):
            means[row, index] = min(1.0, means[row, index] + weight * probabilities[row, index])
