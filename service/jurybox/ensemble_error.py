"""The chance that a majority of two-class voters is wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jurybox.checked import Floats
from jurybox.errors import Problem

TIE_COST = {"error": 1.0, "coin": 0.5, "correct": 0.0}
MOST_VOTERS = 10**12
_MOST_TOTALS = 1 << 20


def shared_rate(voters: int, error: float, ties: str, correlation: float = 0.0) -> float:
    """P(K > n/2) + cost · P(K = n/2), where K of the n voters are wrong."""
    if error in (0, 1) or correlation == 1:
        return float(error)
    if correlation < 1e-100:
        strict, loose = _binomial_tails(voters, error)
    else:
        chances = _beta_binomial(voters, error, correlation)
        strict, loose = chances[voters // 2 + 1 :].sum(), chances[(voters + 1) // 2 :].sum()
    return min(1.0, float((1 - TIE_COST[ties]) * strict + TIE_COST[ties] * loose))


def _binomial_tails(voters: int, error: float) -> tuple[float, float]:
    """P(K > n/2) and P(K ≥ n/2), from P(K ≥ k) = I_ε(k, n − k + 1), the incomplete beta function.

    That loses digits when both its parameters are huge. There, with m = ⌈n/2⌉ and d = 1 − 2ε,
    the mean of the two tails is I_ε(m, m) = ½(1 − I_d²(½, m)) for ε ≤ ½, and an even split has
    the chance (1 − d²)^m (1 − 1/8m) / √(πm).
    """
    from scipy.special import betainc, betaincc  # slow to import, and only this route needs it

    m, gap = (voters + 1) // 2, (1 - 2 * error) ** 2
    if voters <= 10**6:
        return betainc(voters // 2 + 1, m, error), betainc(m, voters - m + 1, error)
    lesser, split = betaincc(0.5, m, gap) / 2, 0.0
    if voters % 2 == 0 and gap < 1:
        split = np.exp(m * np.log1p(-gap)) * (1 - 1 / (8 * m)) / np.sqrt(np.pi * m)
    mean = lesser if error <= 0.5 else 1 - lesser
    return max(0.0, mean - split / 2), mean + split / 2


def _beta_binomial(voters: int, error: float, correlation: float) -> Floats:
    """P(K = k) for each k, when the voters share a rate drawn from Beta(α, β).

    α + β = 1/ρ − 1 and α = ε(α + β). The terms follow from their ratios, which unlike beta
    functions lose no digits as ρ nears 0:  P(k+1)/P(k) = (n−k)(k+α) / ((k+1)(n−k−1+β)).
    """
    total = (1 - np.longdouble(correlation)) / correlation
    k = np.arange(voters, dtype=np.longdouble)
    ratios = (voters - k) * (k + error * total) / ((k + 1) * (voters - k - 1 + (1 - error) * total))
    logs = np.concatenate([[0], np.cumsum(np.log(ratios))])
    chances: Floats = np.exp((logs - logs.max()).astype(float))
    chances /= chances.sum()
    return chances


def unequal_rates(errors: Sequence[float], weights: Sequence[float] | None, ties: str) -> float:
    """P(W > ½) + cost · P(W = ½), where W is the wrong voters' share of the weight.

    The voters are split in two, and each half's totals are listed exactly, so that n voters
    with unrelated weights cost 2^(n/2) and not 2^n.
    """
    shares = np.array(weights or [1.0] * len(errors))
    shares /= shares.sum()
    rates = np.array(errors)
    halves: list[tuple[Any, Any]] = [(np.zeros(1), np.ones(1))] * 2
    for share in np.unique(shares):
        # Among voters of one weight the number wrong is Poisson-binomial.
        alike: Floats = np.ones(1)
        for rate in rates[shares == share]:
            alike = np.convolve(alike, [1 - rate, rate])
        totals, chances = halves[0]
        if len(totals) * len(alike) > _MOST_TOTALS:
            raise Problem(
                "limit_exceeded",
                "These weights have too many different totals to count exactly. "
                "Round them, or use at most 40 voters.",
            )
        sums = np.add.outer(totals, share * np.arange(len(alike))).ravel()
        _, first, merged = np.unique(sums.round(13), return_index=True, return_inverse=True)
        halves[0] = sums[first], np.bincount(merged, np.outer(chances, alike).ravel())
        halves.sort(key=lambda half: len(half[0]))
    (totals, chances), (other_totals, other_chances) = halves
    at_least = np.append(np.cumsum(other_chances[::-1])[::-1], 0)
    strict, loose = (
        chances @ at_least[np.searchsorted(other_totals, 0.5 + rounding - totals)]
        for rounding in (1e-11, -1e-11)
    )
    return min(1.0, float((1 - TIE_COST[ties]) * strict + TIE_COST[ties] * loose))


def totals_listed(weights: Sequence[float]) -> float:
    """At most how many totals `unequal_rates` lists, over all its steps, for these weights."""
    halves, listed = [1, 1], 0
    for count in np.unique(weights, return_counts=True)[1].tolist():
        halves = sorted([min(halves[0] * (count + 1), _MOST_TOTALS), halves[1]])
        listed += halves[1]
    return listed


def voters_needed(error: float, target: float, correlation: float, most: int) -> int:
    """The smallest odd number of voters, up to `most`, whose majority errs at most `target`."""

    def reaches(pairs: int) -> bool:
        return shared_rate(2 * pairs + 1, error, "error", correlation) <= target * (1 + 1e-12)

    if reaches(0):
        return 1
    if error >= 0.5:
        raise Problem(
            "invalid_option",
            "No number of voters reaches target_error: "
            "at an error of 0.5 or more, more voters do no better than one.",
        )
    low, high = 0, (most - 1) // 2
    if not reaches(high):
        cause = ": correlated mistakes put a floor under the error" if correlation else ""
        raise Problem(
            "invalid_option", f"No number of voters up to {most:,} reaches target_error{cause}."
        )
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return 2 * high + 1
