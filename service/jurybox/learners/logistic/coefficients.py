"""The coefficients as users see them: named terms, with Wald statistics where they are valid."""

import math
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.linalg.lapack import dpotrf

from jurybox.checked import Floats, Ints
from jurybox.description import Coefficient
from jurybox.errors import Problem, listed
from jurybox.features.schema import Schema
from jurybox.features.transforms import Layout, term_labels
from jurybox.learners.logistic.objective import CrossEntropy
from jurybox.members import Logistic


class Terms:
    """The terms in the order of the features. Without a penalty, a first level has none."""

    def __init__(self, schema: Schema, layout: Layout, is_penalised: bool) -> None:
        starts = dict(zip(layout.sources, accumulate([1, *layout.sizes]), strict=False))
        self.names, columns = ["(intercept)"], [0]
        for index, feature in enumerate(schema.features):
            names = [feature.name]
            if feature.is_category:
                names = [f"{feature.name}={label}" for label in term_labels(feature)]
            first = int(feature.is_category and not is_penalised)
            self.names += names[first:]
            columns += range(starts[index] + first, starts[index] + len(names))
        self.columns: Ints = np.array(columns)  # of θ
        self.width = 1 + layout.terms

    def given(self, options: Logistic, count: int) -> Floats:
        """`initial_theta` as a θ with `count` rows."""
        values = options.initial_theta
        assert isinstance(values, list)
        lists: list[Any] = [each for each in values if isinstance(each, list)] or [values]
        if len(lists) == count - 1 and options.penalty == "none":
            lists = [[0.0] * len(self.names), *lists]
        if len(lists) != count or any(len(each) != len(self.names) for each in lists):
            raise Problem(
                "invalid_option",
                f"initial_theta needs {len(self.names)} values ({listed(self.names)})"
                + (f", in a list for each of the {count} classes." if count > 1 else "."),
            )
        theta = np.zeros((count, self.width))
        theta[:, self.columns] = lists
        return theta

    def shown(self, theta: Floats) -> list[float] | list[list[float]]:
        """θ as a reply gives it."""
        chosen = theta[:, self.columns]
        values: list[float] = (chosen[0] if len(chosen) == 1 else chosen).tolist()
        return values

    def redundant(self, objective: CrossEntropy) -> list[int]:
        """The terms, by index, that are linear combinations of earlier ones.

        Eliminating the earlier terms from the Gram matrix leaves nothing of such a term.
        """
        rows, zero = objective.rows, np.zeros((1, self.width))
        two_classes = rows.take(np.arange(len(rows)))
        two_classes.labels[:] = 0
        gram = CrossEntropy(two_classes, *rows.scaling, zero[0], zero == 0).hessian(zero)
        gram = gram[np.ix_(self.columns, self.columns)]
        sizes, found = gram.diagonal().copy(), []
        factor, failed = dpotrf(gram)
        if not failed and (factor.diagonal() ** 2 > 1e-11 * sizes).all():
            return []
        lower = np.zeros(gram.shape)
        for index in range(len(gram)):
            left = gram[index:, index] - lower[index:, :index] @ lower[index, :index]
            if left[0] > 1e-11 * sizes[index] > 0:
                lower[index:, index] = left / np.sqrt(left[0])
            else:
                found.append(index)
        return found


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
