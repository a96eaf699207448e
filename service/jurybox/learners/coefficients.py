"""The coefficient table, with Wald statistics where they are valid."""

import math

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from jurybox.arrays import Floats
from jurybox.description import Coefficient
from jurybox.learners.cross_entropy import CrossEntropy
from jurybox.learners.terms import Terms

_Z_95 = 1.959963984540054


def standard_errors(objective: CrossEntropy, theta: Floats) -> Floats | None:
    """√diag(T H⁻¹ Tᵀ), where T takes θ to the user's units; NaN where θ was not free."""
    try:
        covariance = cho_solve(cho_factor(objective.hessian(theta)), np.eye(theta.size))
    except LinAlgError:
        return None
    size, variances = theta.shape[1], []
    for index, free in enumerate(objective.free):
        own = slice(index * size, (index + 1) * size)
        block = covariance[own, own] * np.outer(free, free)
        variances.append(objective.to_user(objective.to_user(block).T).diagonal())
    return np.sqrt(np.where(objective.free, np.abs(variances), np.nan))


def coefficient_table(
    objective: CrossEntropy, terms: Terms, user: Floats, errors: Floats | None, first: int
) -> list[Coefficient]:
    """The rows of θ from `first` on. A single row speaks of the second class."""
    table, classes = [], objective.rows.classes[-len(user) :]
    for index in range(first, len(user)):
        for term, column in zip(terms.names, terms.columns.tolist(), strict=True):
            estimate = float(user[index, column])
            row: Coefficient = {"class": classes[index], "term": term, "estimate": estimate}
            if errors is not None and (error := float(errors[index, column])) > 0:
                low, high = estimate - _Z_95 * error, estimate + _Z_95 * error
                row["std_error"], row["z"] = error, estimate / error
                row["p_value"] = math.erfc(abs(estimate / error) / math.sqrt(2))  # 2·Φ(−|z|)
                row["ci_low"], row["ci_high"] = low, high
                row["odds_ratio"] = _exp(estimate)
                row["odds_ratio_low"], row["odds_ratio_high"] = _exp(low), _exp(high)
            table.append(row)
    return table


def _exp(value: float) -> float | None:
    return math.exp(value) if value < 700 else None
