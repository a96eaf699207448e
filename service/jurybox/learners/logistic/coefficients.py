"""The coefficients as users see them, with Wald statistics where those are valid."""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from jurybox.checked import Floats, Ints
from jurybox.description import Coefficient
from jurybox.learners.logistic.objective import CrossEntropy, scorer_of
from jurybox.learners.logistic.terms import Terms
from jurybox.learners.rows import Rows

_Z_95 = 1.959963984540054
_BLOCK_CELLS = 1 << 22  # of the rows' gradients at a time


def standard_errors(objective: CrossEntropy, theta: Floats) -> Floats | None:
    """√diag(T V Tᵀ), where T takes θ to the user's units; NaN where θ was not free.

    For independent rows V = H⁻¹. For N rows in G groups, and K parameters, it is the sandwich

        V = G / (G − 1) · (N − 1) / (N − K) · H⁻¹ (Σ_g s_g s_gᵀ) H⁻¹

    where s_g is the gradient of one group's rows.
    """
    try:
        covariance = cho_solve(cho_factor(objective.hessian(theta)), np.eye(theta.size))
    except LinAlgError:
        return None
    rows = objective.rows
    if rows.groups is not None:
        count, spare = count_groups(rows), len(rows) - objective.free.sum()
        if count < 2 or spare < 1:
            return None
        spread = _gradients_squared(objective, theta, rows.groups[rows.indices])
        covariance = covariance @ spread @ covariance
        covariance *= count / (count - 1) * (len(rows) - 1) / spare
    size, variances = theta.shape[1], []
    for index, free in enumerate(objective.free):
        own = slice(index * size, (index + 1) * size)
        block = covariance[own, own] * np.outer(free, free)
        variances.append(objective.to_user(objective.to_user(block).T).diagonal())
    return np.sqrt(np.where(objective.free, np.abs(variances), np.nan))


def count_groups(rows: Rows) -> int:
    """How many groups these rows fall in; 0 if they are not grouped."""
    return (
        0 if rows.groups is None else int(np.count_nonzero(np.bincount(rows.groups[rows.indices])))
    )


def _gradients_squared(objective: CrossEntropy, theta: Floats, groups: Ints) -> Floats:
    """Σ_g s_g s_gᵀ over the flattened θ, where s_gk = Σ_{i in g} w_i (p_ik − [y_i = k]) x̃_i."""
    scorer = scorer_of(objective.to_user(theta), len(objective.center))
    order = np.argsort(groups, kind="stable")
    total, unfinished, last = np.zeros((theta.size, theta.size)), np.zeros(theta.size), None
    for block in np.array_split(order, 1 + len(order) * theta.size // _BLOCK_CELLS):
        rows = objective.rows.take(block)
        residuals = scorer.score(rows.matrix[rows.indices]).probabilities
        residuals[np.arange(len(rows)), rows.labels] -= 1
        columns = rows.expanded(objective.center, objective.scale, np.float64)
        columns = np.column_stack([np.ones(len(rows)), columns])
        terms = residuals[:, -len(theta) :, None] * columns[:, None]
        present, places = np.unique(groups[block], return_inverse=True)
        adding = sparse.csr_array((rows.weights, (places, np.arange(len(rows)))))
        sums = np.vstack([unfinished, adding @ terms.reshape(len(rows), -1)])
        if present[0] == last:  # One group lies across two blocks.
            sums[1], sums[0] = sums[1] + sums[0], 0
        total += sums[:-1].T @ sums[:-1]
        unfinished, last = sums[-1], present[-1]
    return total + np.outer(unfinished, unfinished)


def coefficient_table(
    rows: Rows, terms: Terms, user: Floats, errors: Floats | None, first: int
) -> list[Coefficient]:
    """The rows of θ from `first` on. With two classes the table speaks of the positive one."""
    table, classes = [], rows.classes
    if len(classes) == 2:
        classes, user = [classes[rows.positive]], user if rows.positive else 0.0 - user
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
