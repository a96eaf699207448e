"""Against exact fractions."""

import itertools
from fractions import Fraction
from math import comb, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom, binom, norm

from jurybox.ensemble_error import shared_rate, unequal_rates, voters_needed

COSTS = {"error": 1, "coin": Fraction(1, 2), "correct": 0}
rates, ties = st.integers(0, 100).map(lambda n: Fraction(n, 100)), st.sampled_from(list(COSTS))


def cost(wrong, total, rule):
    return COSTS[rule] if 2 * wrong == total else int(2 * wrong > total)


def close(exact):
    return pytest.approx(float(exact), rel=1e-9, abs=1e-300)


@given(st.integers(1, 1500), rates, ties)
def test_one_rate(n, rate, rule):
    wrong, right = rate.numerator, rate.denominator - rate.numerator
    ways = sum(cost(k, n, rule) * comb(n, k) * wrong**k * right ** (n - k) for k in range(n + 1))
    assert shared_rate(n, float(rate), rule) == close(Fraction(ways, rate.denominator**n))


@pytest.mark.parametrize("n", [999_999, 10**6, 10**6 + 1, 10**6 + 2, 3 * 10**6])
@pytest.mark.parametrize("rate", [0.49, 0.4995, 0.5, 0.5005])
def test_millions_of_voters_agree_with_a_sum_of_the_terms(n, rate):
    k = np.arange(n // 2 - 20_000, n // 2 + 20_000)
    terms = binom.pmf(k, n, rate)
    assert shared_rate(n, rate, "error") == close(terms[2 * k >= n].sum())
    assert shared_rate(n, rate, "correct") == close(terms[2 * k > n].sum())


def test_a_hundred_billion_voters_follow_the_normal_limit():
    n, rate = 10**11 + 1, 0.499998
    expected = norm.sf((0.5 - rate) * (n / (rate * (1 - rate))) ** 0.5)
    assert shared_rate(n, rate, "error") == pytest.approx(expected, rel=1e-9)


@given(st.lists(st.tuples(rates, st.integers(1, 6)), min_size=1, max_size=8), ties)
def test_unequal_rates_and_weights(voters, rule):
    exact, total = 0, sum(weight for _, weight in voters)
    for outcome in itertools.product([0, 1], repeat=len(voters)):
        pairs = list(zip(outcome, voters, strict=True))
        chance = prod(rate if wrong else 1 - rate for wrong, (rate, _) in pairs)
        exact += chance * cost(sum(wrong * weight for wrong, (_, weight) in pairs), total, rule)
    errors, weights = [float(rate) for rate, _ in voters], [weight / 10 for _, weight in voters]
    assert unequal_rates(errors, weights, rule) == close(exact)


@given(st.integers(1, 200), st.floats(0.01, 0.99), st.floats(0.001, 0.99), ties)
def test_correlated_voters(n, rate, correlation, rule):
    size = 1 / correlation - 1
    chances = betabinom(n, rate * size, (1 - rate) * size).pmf(range(n + 1))
    expected = sum(float(cost(k, n, rule)) * chance for k, chance in enumerate(chances))
    assert shared_rate(n, rate, rule, correlation) == close(expected)


def test_correlation_joins_up_with_independence_and_with_one_voter():
    assert shared_rate(10_001, 0.49, "error", 1e-18) == close(shared_rate(10_001, 0.49, "error"))
    assert shared_rate(101, 0.2, "error", 1) == 0.2


@given(st.floats(0.01, 0.499), st.floats(1e-12, 0.009))
def test_voters_needed_is_the_smallest_odd_number(rate, target):
    n = voters_needed(rate, target, 0, 10**12)
    assert n % 2 == 1
    assert (
        shared_rate(n, rate, "error")
        <= target * (1 + 1e-9)
        < shared_rate(n - 2, rate, "error") * (1 + 2e-9)
    )
