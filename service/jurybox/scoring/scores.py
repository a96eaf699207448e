"""What every scorer returns, and the rule for ties."""

from typing import NamedTuple

import numpy as np

from jurybox.arrays import Floats, Ints
from jurybox.compiled import compiled

ROUNDING = 1e-12  # shares of a vote that differ by less are a tie


class Scores(NamedTuple):
    probabilities: Floats  # a row for each row, and a column for each class
    winners: Ints  # each row's class
    shares: Floats | None = None  # of a vote by class label
    members: tuple[Scores, ...] = ()

    def take(self, rows: Ints | slice) -> Scores:
        shares = None if self.shares is None else self.shares[rows]
        members = tuple(member.take(rows) for member in self.members)
        return Scores(self.probabilities[rows], self.winners[rows], shares, members)

    def with_threshold(self, positive: int, threshold: float | None) -> Scores:
        if threshold is None:
            return self
        reached = self.probabilities[:, positive] >= threshold
        return self._replace(winners=np.where(reached, positive, 1 - positive))


def blank_scores(rows: int, classes: int) -> Scores:
    """For a compiled loop to fill, which costs less than having it return arrays."""
    return Scores(np.zeros((rows, classes)), np.zeros(rows, np.int64))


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


@compiled("void(f8[:, ::1], i8[::1])", allocates=False)
def pick_winners(shares: Floats, winners: Ints) -> None:
    """For each row, the first class whose share is the greatest but for rounding."""
    for row in range(len(shares)):
        winners[row] = 0
        for index in range(1, shares.shape[1]):
            if shares[row, index] > shares[row, winners[row]] + ROUNDING:
                winners[row] = index
