"""The rows that a learner fits, and what it returns."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jurybox.checked import Floats, Ints
from jurybox.compiled import compiled
from jurybox.description import Results
from jurybox.errors import Notice
from jurybox.features.layout import Layout
from jurybox.features.levels import Label, class_named
from jurybox.features.schema import Schema
from jurybox.features.transforms import Transform, transformed
from jurybox.members import ClassWeight
from jurybox.scoring.scores import Scorer

_SAMPLE_CELLS = 1_000_000


def in_parts[Result](
    work: Callable[[slice], Result], rows: int, cost: float, threads: int
) -> list[Result]:
    """The work on some rows, at `cost` nanoseconds each, in parts if that pays.

    The parts do not depend on the number of threads, so neither does the rounding of their sum.
    """
    count = 1 if rows * cost < 2e6 else 4 if rows * cost < 4e7 or cost > 5000 else 8
    parts = [slice(rows * at // count, rows * (at + 1) // count) for at in range(count)]
    if threads == 1 or count == 1:
        return list(map(work, parts))
    return list(_pool(threads).map(work, parts))


_pool = cache(ThreadPoolExecutor)


@dataclass(frozen=True)
class Rows:
    """Some rows of a matrix, by index, so that a fold costs no copy of a large table."""

    schema: Schema
    layout: Layout
    classes: Sequence[Label]
    matrix: Floats  # as the member's transforms made it
    indices: Ints
    labels: Ints  # one for each of `indices`, as are the weights
    weights: Floats
    threads: int = 1
    positive: int = 1  # of two classes, the one that results speak of
    groups: Ints | None = None  # for each row of the matrix, where rows are not independent
    seen: Ints | None = None  # the rows from which transforms are learned, if not just these
    watched: Watched | None = None  # for a fit that stops early
    check: Callable[[], None] = lambda: None  # A long fit calls it often, and it may raise.

    def __len__(self) -> int:
        return len(self.indices)

    def take(self, chosen: Ints) -> Rows:
        """Some of these rows, by their place among them."""
        labels, weights = self.labels[chosen], self.weights[chosen]
        return replace(self, indices=self.indices[chosen], labels=labels, weights=weights)

    def sample(self) -> Floats:
        """Some rows of the matrix, to learn a transform from."""
        seen = self.indices if self.seen is None else self.seen
        return self.matrix[seen[:: 1 + len(seen) * self.matrix.shape[1] // _SAMPLE_CELLS]]

    def after(self, transforms: list[Transform]) -> Rows:
        """Just these rows, in a matrix of their own as the transforms make it."""
        layout = self.layout.after(transforms)
        matrix = np.empty((len(self), len(layout.sources)))
        for start in range(0, len(self), 8192):
            block = self.matrix[self.indices[start : start + 8192]]
            matrix[start : start + 8192] = transformed(transforms, block)
        groups = None if self.groups is None else self.groups[self.indices]
        indices = np.arange(len(self))
        return replace(self, layout=layout, matrix=matrix, indices=indices, groups=groups)

    def weighted(self, class_weight: ClassWeight) -> Rows:
        """With each row's weight times its class's; "balanced" is W / (classes · W_class)."""
        if class_weight is None:
            return self
        factors = np.ones(len(self.classes))
        if class_weight == "balanced":
            factors = self.weights.sum() / (len(factors) * np.bincount(self.labels, self.weights))
        else:
            for label, factor in class_weight.items():
                factors[class_named(label, self.classes, "class_weight")] = factor
        return self.times(factors)

    def times(self, factors: Floats) -> Rows:
        """With each class's weight times its factor, in the watched rows too."""
        watched = self.watched and self.watched._replace(rows=self.watched.rows.times(factors))
        return replace(self, weights=self.weights * factors[self.labels], watched=watched)

    def baseline(self) -> Floats:
        """The logits that give every row the classes' shares of the weight."""
        logs = np.log(np.bincount(self.labels, self.weights))
        return np.diff(logs) if len(logs) == 2 else logs - logs.mean()

    @cached_property
    def scaling(self) -> tuple[Floats, Floats]:
        """Each number's weighted mean and standard deviation; 1 where it is constant."""
        # With d = x − x₀, mean = x₀ + E[d] and variance = E[d²] − E[d]², which keeps the digits.
        origin = self.matrix[self.indices[0], : self.layout.numbers].copy()
        sums = in_parts(
            lambda part: _moments(self.matrix, self.indices[part], self.weights[part], origin),
            len(self),
            len(origin),
            self.threads,
        )
        first, second = np.sum(sums, axis=0) / self.weights.sum()
        mean, variance = origin + first, second - first**2
        return mean, np.where(variance > 1e-28 * mean**2, np.sqrt(np.abs(variance)), 1.0)

    def expanded(self, center: Floats, scale: Floats, dtype: type[Any]) -> Any:
        """Scaled numbers and one-hot levels for scikit-learn: sparse if that would be large."""
        numbers, width = self.layout.numbers, self.layout.terms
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


class Watched(NamedTuple):
    """Rows that are not fitted, and tell a fit when to stop. `middle` parts their two halves."""

    rows: Rows
    middle: int


@dataclass
class Fitted:
    """What a learner returns."""

    scorer: Scorer
    transforms: list[Transform] = field(default_factory=list)  # to follow those that made the rows
    filled: dict[str, Any] = field(default_factory=dict)  # the defaults that depend on the rows
    notices: list[Notice] = field(default_factory=list)
    results: Results = field(default_factory=Results)  # what it adds to a lone estimator's reply
    memo: Any = None  # whatever helps a neighbouring fit of the same learner to start
    steps: int = 0  # after which it stopped early
    for_halves: tuple[Scorer, Scorer] | None = None  # of the watched rows; see `stopping`


# It takes the options, the rows, whether the fit is the one to be served, and a neighbouring fit.
type Learner = Callable[[Any, Rows, bool, Fitted | None], Fitted]


@compiled("f8[:, ::1](f8[:, ::1], i8[::1], f8[::1], f8[::1])")
def _moments(matrix: Floats, indices: Ints, weights: Floats, origin: Floats) -> Floats:
    """Σ w·d and Σ w·d² for each number, where d = x − origin."""
    first, second = np.zeros(len(origin)), np.zeros(len(origin))
    for at in range(len(indices)):
        row, weight = np.uint64(indices[at]), weights[at]
        for column in range(len(origin)):
            offset = matrix[row, column] - origin[column]
            first[column] += weight * offset
            second[column] += weight * offset * offset
    sums = np.empty((2, len(origin)))
    for column in range(len(origin)):
        sums[0, column], sums[1, column] = first[column], second[column]
    return sums
