"""The rows that a learner fits, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from service.arrays import Floats, Ints
from service.description import Coefficient, Fit, Notice
from service.estimators import ClassWeight
from service.options import Label
from service.scoring.scores import compiled
from service.scoring.vote import MemberScorer
from service.tables.labels import class_named
from service.tables.schema import Schema


@dataclass(frozen=True)
class Rows:
    """Some rows of a matrix, by index, so that a fold costs no copy of a large table."""

    schema: Schema
    classes: Sequence[Label]
    matrix: Floats  # with no missing values
    indices: Ints
    labels: Ints  # one for each of `indices`, as are the weights
    weights: Floats

    def __len__(self) -> int:
        return len(self.indices)

    def take(self, chosen: Ints) -> "Rows":
        labels, weights = self.labels[chosen], self.weights[chosen]
        return replace(self, indices=self.indices[chosen], labels=labels, weights=weights)

    def weighted(self, class_weight: ClassWeight) -> "Rows":
        """With each row's weight times its class's; "balanced" is W / (classes · W_class)."""
        if class_weight is None:
            return self
        factors = np.ones(len(self.classes))
        if class_weight == "balanced":
            factors = self.weights.sum() / (len(factors) * np.bincount(self.labels, self.weights))
        else:
            for label, factor in class_weight.items():
                factors[class_named(label, self.classes, "class_weight")] = factor
        return replace(self, weights=self.weights * factors[self.labels])

    @cached_property
    def scaling(self) -> tuple[Floats, Floats]:
        """Each number's weighted mean and standard deviation; 1 where it is constant."""
        mean, variance = _moments(self.matrix, self.indices, self.weights, self.schema.numbers)
        return mean, np.where(variance > 1e-28 * mean**2, np.sqrt(np.abs(variance)), 1.0)

    def expanded(self, center: Floats, scale: Floats, dtype: type[Any]) -> Any:
        """Scaled numbers and one-hot levels for scikit-learn: sparse if that would be large."""
        numbers, width = self.schema.numbers, self.schema.width
        scaled = np.empty((len(self), numbers), dtype)
        for start in range(0, len(self), 8192):
            block = self.matrix[self.indices[start : start + 8192], :numbers]
            scaled[start : start + 8192] = ((block - center) / scale).clip(-1e30, 1e30)
        if numbers == width:
            return scaled
        terms = self.matrix[self.indices, numbers:].astype(np.int32)
        row, column = np.nonzero(terms >= 0)
        places = row.astype(np.int32), terms[row, column] - numbers
        levels = sparse.csr_array((np.ones(len(row), dtype), places), (len(self), width - numbers))
        if len(self) * (width - numbers) < 5e7:
            return np.hstack([scaled, levels.toarray()])
        return sparse.hstack([sparse.csr_array(scaled), levels], format="csr")


@dataclass
class Fitted:
    scorer: MemberScorer
    filled: dict[str, Any] = field(default_factory=dict)  # the defaults that depend on the rows
    notices: list[Notice] = field(default_factory=list)
    fit: Fit | None = None
    coefficients: list[Coefficient] | None = None
    coefficients_note: str | None = None
    curvature: Any = None  # a logistic fit's last Hessian, for a neighbouring fit to start with


@compiled("UniTuple(f8[::1], 2)(f8[:, ::1], i8[::1], f8[::1], i8)")
def _moments(matrix: Floats, indices: Ints, weights: Floats, numbers: int) -> tuple[Floats, Floats]:
    """mean = x₀ + E[d] and variance = E[d²] − E[d]², where d = x − x₀ keeps the digits."""
    origin = matrix[indices[0], :numbers].copy()
    first, second = np.zeros(numbers), np.zeros(numbers)
    for at in range(len(indices)):
        row, weight = np.uint64(indices[at]), weights[at]
        for column in range(numbers):
            offset = matrix[row, column] - origin[column]
            first[column] += weight * offset
            second[column] += weight * offset * offset
    first /= weights.sum()
    return origin + first, second / weights.sum() - first**2
