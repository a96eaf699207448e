"""A logistic model's terms as users see them: in their order, and without reference levels."""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf

from jurybox.arrays import Floats, Ints
from jurybox.errors import Problem, listed
from jurybox.estimators import Logistic
from jurybox.learners.cross_entropy import CrossEntropy
from jurybox.tables.schema import Schema


class Terms:
    def __init__(self, schema: Schema, is_penalised: bool) -> None:
        self.names, columns = ["(intercept)"], [0]
        for feature in schema.features:
            # Without a penalty the first level is the reference, and has no term.
            first = int(feature.kind == "category" and not is_penalised)
            self.names += feature.terms[first:]
            columns += [1 + term for term in schema.spans[feature.name][first:]]
        self.columns: Ints = np.array(columns)  # of θ
        self.width = 1 + schema.width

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
