"""The logistic objective, with its gradient and Hessian.

With x̃ = (1, scaled numbers, one-hot levels), z_k = θ_k·x̃ and p = softmax(z):

    L(θ)        = Σ_i w_i (log Σ_k exp z_ik − z_iy)  +  ½ Σ λ θ²
    ∂L/∂θ_k     = Σ_i w_i (p_ik − [y_i = k]) x̃_i  +  λ θ_k
    ∂²L/∂θ_k∂θ_l = Σ_i w_i p_ik ([k = l] − p_il) x̃_i x̃_iᵀ  +  [k = l] λ

For two classes θ has one row and z = (0, θ·x̃), so that p is the sigmoid.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from operator import iadd

import numpy as np

from jurybox.arrays import Floats, Ints, Mask
from jurybox.learners.passes import draw, leverages, loss_and_gradient, rooted_rows
from jurybox.learners.rows import Rows, in_parts
from jurybox.scoring.linear import Linear

_BLOCK_CELLS = 1 << 15  # of scaled rows at a time, to stay in cache


@dataclass
class CrossEntropy:
    rows: Rows
    center: Floats
    scale: Floats
    penalty: Floats  # λ for each column of θ
    free: Mask  # the parameters that are fitted; the others keep their starting values
    _evaluated_at: Floats | None = field(default=None, init=False)

    @cached_property
    def total_weight(self) -> float:
        return float(self.rows.weights.sum())

    @cached_property
    def _probabilities(self) -> Floats:
        """Those of the last evaluation."""
        return np.empty((len(self.rows), len(self.free)))

    @cached_property
    def units(self) -> Floats:
        """What each column of θ is divided by, to give a weight in the user's units."""
        units = np.ones(self.free.shape[1])
        units[1 : 1 + len(self.scale)] = self.scale
        return units

    @cached_property
    def diagonal(self) -> Floats:
        """The Hessian's diagonal where every probability is ½, for scaled numbers."""
        shares = np.maximum(self._rarity[0], 1 / len(self.rows))
        shares[: 1 + len(self.center)] = 1
        return np.asarray(shares * self.total_weight / 4 + self.penalty)

    @cached_property
    def _rarity(self) -> tuple[Floats, Floats]:
        rows = self.rows
        return leverages(rows.matrix, rows.indices, len(self.center), rows.schema.width)

    def to_user(self, theta: Floats) -> Floats:
        """w = θ / scale, and b = θ₀ − w·center."""
        user = theta / self.units
        user[..., 0] -= user[..., 1 : 1 + len(self.center)] @ self.center
        return user

    def from_user(self, user: Floats) -> Floats:
        theta = user * self.units
        theta[:, 0] += user[:, 1 : 1 + len(self.center)] @ self.center
        return theta

    @cached_property
    def pass_cost(self) -> float:
        """Rough nanoseconds for a row, of `evaluate`."""
        count, numbers = len(self.free), len(self.center)
        return 0.5 * numbers + count * (
            12 + 0.1 * numbers + 3 * (len(self.rows.schema.features) - numbers)
        )

    @cached_property
    def hessian_cost(self) -> float:
        """The same of `hessian`."""
        count, numbers = len(self.free), len(self.center)
        categories = len(self.rows.schema.features) - numbers
        one = 20 + 1.5 * numbers + 0.02 * numbers**2 + categories * (numbers + categories)
        return one * count * (count + 1) / 2

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, in one pass over the rows."""
        rows, self._evaluated_at, unscaled = self.rows, theta, theta / self.units
        probabilities = self._probabilities

        def over(part: slice) -> tuple[float, Floats]:
            these = rows.indices[part], rows.labels[part], rows.weights[part]
            return loss_and_gradient(
                rows.matrix, *these, self.center, unscaled, probabilities[part]
            )

        shrinkage = self.penalty * theta
        loss, gradient = 0.5 * float(np.vdot(shrinkage, theta)), shrinkage
        for part_loss, part_gradient in in_parts(over, len(rows), self.pass_cost, rows.threads):
            loss, gradient = loss + part_loss, gradient + part_gradient / self.units
        return loss, gradient * self.free

    def hessian(self, theta: Floats, size: int | None = None) -> Floats:
        """Over the flattened θ. A parameter that is not free has a row of the identity.

        With `size` it is an estimate from that many rows, drawn by how much each would add.
        """
        if self._evaluated_at is not theta:
            self.evaluate(theta)
        rows, p = self.rows, self._probabilities
        indices, weights = rows.indices, rows.weights
        if size is not None and size < len(rows):
            chosen, chances = draw(
                weights * np.einsum("ik,ik->i", p, 1 - p) * self._rarity[1], size
            )
            indices, weights, p = indices[chosen], weights[chosen] / chances, p[chosen]
        count, width = theta.shape
        hessian = np.empty((count, width, count, width))
        for k, j in combinations_with_replacement(range(count), 2):
            if k == j:
                hessian[k, :, k] = self._gram(indices, weights * p[:, k] * (1 - p[:, k]))
            else:
                hessian[k, :, j] = hessian[j, :, k] = -self._gram(
                    indices, weights * p[:, k] * p[:, j]
                )
        flat = hessian.reshape(theta.size, theta.size)
        flat.reshape(-1)[:: theta.size + 1].reshape(count, width)[:] += self.penalty
        if not self.free.all():
            fixed = np.flatnonzero(~self.free)
            flat[fixed] = flat[:, fixed] = 0
            flat[fixed, fixed] = 1
        return flat

    def _gram(self, indices: Ints, sizes: Floats) -> Floats:
        """Σ size · x̃ x̃ᵀ over these rows."""
        rows, width, dense = self.rows, len(self.penalty), 1 + len(self.center)
        step = max(512, _BLOCK_CELLS // dense)

        def over(part: slice) -> Floats:
            total = np.zeros((width, width))
            for start in range(part.start, part.stop, step):
                block = slice(start, min(start + step, part.stop))
                rooted = rooted_rows(
                    rows.matrix, indices[block], sizes[block], self.center, self.scale, total
                )
                total[:dense, :dense] += rooted.T @ rooted
            return total

        cost = self.hessian_cost / (len(self.free) * (len(self.free) + 1) / 2)
        total = reduce(iadd, in_parts(over, len(indices), cost, rows.threads))
        if width > dense:
            total[:, dense:] += np.tril(total[dense:], dense - 1).T
        return total

    def largest_change(self, step: Floats) -> float:
        """The most that a step changes any row's logit."""
        rows, scorer = self.rows, scorer_of(self.to_user(step))
        return float(np.abs(scorer.logits(rows.matrix, rows.schema.numbers)[rows.indices]).max())

    def sampled(self, size: int) -> CrossEntropy:
        """An estimate of this objective from about `size` rows.

        Rare classes and levels are drawn more often, and weighted by the inverse of that chance.
        """
        rows = self.rows
        chosen, chances = draw(self._rarity[1] / np.bincount(rows.labels)[rows.labels], size)
        sample = rows.take(chosen)
        # A copy of the rows is read faster than rows scattered over the matrix.
        copied = replace(sample, matrix=rows.matrix[sample.indices], indices=np.arange(len(chosen)))
        return replace(self, rows=replace(copied, weights=sample.weights / chances))


def scorer_of(user: Floats) -> Linear:
    return Linear(intercepts=user[:, 0], weights=user[:, 1:])
