"""What every scorer returns, and the rule for ties."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np

from service.arrays import Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])
ROUNDING = 1e-12  # shares of a vote that differ by less are a tie


def compiled(signature: str, reorder: bool = False) -> Callable[[Function], Function]:
    """Compile at import, so that no request waits for it, and keep the result on disk.

    `reorder` lets sums be vectorised. The order is still fixed, whatever the batch.
    """
    liberties = {"contract", "reassoc"} if reorder else {"contract"}
    decorate = numba.njit(
        signature, cache=True, nogil=True, fastmath=liberties, error_model="numpy"
    )
    return cast(Callable[[Function], Function], decorate)


class Scores(NamedTuple):
    probabilities: Floats  # a row for each row, and a column for each class
    winners: Ints  # each row's class
    shares: Floats | None = None  # of a vote by class label
    members: tuple["Scores", ...] = ()

    def take(self, rows: Ints | slice) -> "Scores":
        shares = None if self.shares is None else self.shares[rows]
        members = tuple(member.take(rows) for member in self.members)
        return Scores(self.probabilities[rows], self.winners[rows], shares, members)

    def with_threshold(self, positive: int, threshold: float | None) -> "Scores":
        if threshold is None:
            return self
        reached = self.probabilities[:, positive] >= threshold
        return self._replace(winners=np.where(reached, positive, 1 - positive))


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


@compiled("i8[::1](f8[:, ::1])")
def first_best(shares: Floats) -> Ints:
    """For each row, the first class whose share is the greatest but for rounding."""
    winners = np.zeros(len(shares), np.int64)
    for row in range(len(shares)):
        for index in range(1, shares.shape[1]):
            if shares[row, index] > shares[row, winners[row]] + ROUNDING:
                winners[row] = index
    return winners
