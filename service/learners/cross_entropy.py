"""The logistic objective, with its gradient and Hessian.

With x̃ = (1, scaled numbers, one-hot levels), z_k = θ_k·x̃ and p = softmax(z):

    L(θ)        = Σ_i w_i (log Σ_k exp z_ik − z_iy)  +  ½ Σ λ θ²
    ∂L/∂θ_k     = Σ_i w_i (p_ik − [y_i = k]) x̃_i  +  λ θ_k
    ∂²L/∂θ_k∂θ_l = Σ_i w_i p_ik ([k = l] − p_il) x̃_i x̃_iᵀ  +  [k = l] λ

For two classes θ has one row and z = (0, θ·x̃), so that p is the sigmoid.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from service.arrays import Floats, Ints, Mask
from service.learners.rows import Rows
from service.scoring.linear import Linear
from service.scoring.scores import compiled

_BLOCK_CELLS = 1 << 17  # of scaled rows at a time, to stay in cache


@dataclass
class CrossEntropy:
    rows: Rows
    center: Floats
    scale: Floats
    penalty: Floats  # λ for each column of θ
    free: Mask  # the parameters that are fitted; the others keep their starting values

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
        rows, numbers = self.rows, len(self.center)
        weights = np.full(len(self.penalty), self.total_weight)
        terms = rows.matrix[rows.indices, numbers:].astype(np.int64) + 1
        by_term = np.bincount(terms.ravel(), rows.weights.repeat(terms.shape[1]), len(weights))
        weights[1 + numbers :] = np.maximum(by_term[1 + numbers :], rows.weights.min())
        return np.asarray(weights / 4 + self.penalty)

    def to_user(self, theta: Floats) -> Floats:
        """w = θ / scale, and b = θ₀ − w·center."""
        user = theta / self.units
        user[..., 0] -= user[..., 1 : 1 + len(self.center)] @ self.center
        return user

    def from_user(self, user: Floats) -> Floats:
        theta = user * self.units
        theta[:, 0] += user[:, 1 : 1 + len(self.center)] @ self.center
        return theta

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, in one pass over the rows."""
        rows, self._evaluated_at = self.rows, theta
        loss, gradient = _loss_and_gradient(
            rows.matrix,
            rows.indices,
            rows.labels,
            rows.weights,
            self.center,
            theta / self.units,
            self._probabilities,
        )
        shrinkage = self.penalty * theta
        loss += 0.5 * float(np.vdot(shrinkage, theta))
        return loss, (gradient / self.units + shrinkage) * self.free

    def hessian(self, theta: Floats) -> Floats:
        """Over the flattened θ. A parameter that is not free has a row of the identity."""
        if getattr(self, "_evaluated_at", None) is not theta:
            self.evaluate(theta)
        count, size = theta.shape
        hessian = np.zeros((count, size, count, size))
        pairs = list(combinations_with_replacement(range(count), 2))
        step = max(256, _BLOCK_CELLS // (1 + len(self.center)))
        for start in range(0, len(self.rows), step):
            block = slice(start, start + step)
            weights, p = self.rows.weights[block], self._probabilities[block]
            for k, j in pairs:
                # Off the diagonal every term is negative, so those blocks are summed by size.
                sizes = weights * p[:, k] * (1 - p[:, k] if k == j else p[:, j])
                self._add_outer_products(self.rows.indices[block], sizes, hessian[k, :, j])
        dense = 1 + len(self.center)
        for k, j in pairs:
            part = hessian[k, :, j]
            part[:dense, dense:] = part[dense:, :dense].T
            if k != j:
                hessian[j, :, k] = hessian[k, :, j] = -part
        flat = hessian.reshape(theta.size, theta.size)
        flat.flat[:: theta.size + 1] += np.tile(self.penalty, count)
        if len(fixed := np.flatnonzero(~self.free)):
            flat[fixed] = flat[:, fixed] = 0
            flat[fixed, fixed] = 1
        return flat

    def _add_outer_products(self, indices: Ints, sizes: Floats, total: Floats) -> None:
        """total += Σ size · x̃ x̃ᵀ, but for the levels' block above the diagonal."""
        rooted = _rooted(self.rows.matrix, indices, sizes, self.center, self.scale, total)
        dense = rooted.shape[1]
        total[:dense, :dense] += rooted.T @ rooted

    def largest_change(self, step: Floats) -> float:
        """The most that a step changes any row's logit."""
        rows, scorer = self.rows, scorer_of(self.to_user(step))
        return float(np.abs(scorer.logits(rows.matrix, rows.schema.numbers)[rows.indices]).max())

    def sampled(self, size: int) -> "CrossEntropy":
        """An estimate of this objective from about `size` rows.

        Rare classes and levels are drawn more often, and weighted by the inverse of that chance.
        """
        rows, numbers = self.rows, self.rows.schema.numbers
        if 2 * size > len(rows):
            return self
        counts = np.bincount(rows.labels)
        chance = (size / len(counts) / counts)[rows.labels]
        for column in range(numbers, rows.matrix.shape[1]):
            terms = rows.matrix[rows.indices, column].astype(np.int64) + 1
            chance = np.maximum(chance, size / rows.schema.width / np.bincount(terms)[terms])
        chosen = np.flatnonzero(np.random.default_rng(size).random(len(rows)) < chance)
        sample = rows.take(chosen)
        weights = sample.weights / np.minimum(chance[chosen], 1)
        # A copy of the rows is read faster than rows scattered over the matrix.
        matrix, indices = rows.matrix[sample.indices], np.arange(len(chosen))
        return replace(self, rows=replace(sample, matrix=matrix, indices=indices, weights=weights))


def scorer_of(user: Floats) -> Linear:
    return Linear(intercepts=user[:, 0], weights=user[:, 1:])


@compiled(
    "Tuple((f8, f8[:, ::1]))"
    "(f8[:, ::1], i8[::1], i8[::1], f8[::1], f8[::1], f8[:, ::1], f8[:, ::1])",
    reorder=True,
)
def _loss_and_gradient(
    matrix: Floats,
    indices: Ints,
    labels: Ints,
    weights: Floats,
    center: Floats,
    theta: Floats,
    probabilities: Floats,
) -> tuple[float, Floats]:
    """The unpenalised loss and its gradient, for a θ over centred but unscaled numbers."""
    count, numbers = len(theta), len(center)
    slopes, slope_gradient = theta[:, 1 : 1 + numbers].copy(), np.zeros((count, numbers))
    loss, gradient = 0.0, np.zeros(theta.shape)
    x, z = np.empty(numbers), np.empty(count)
    for at in range(len(indices)):
        row, label, weight = np.uint64(indices[at]), labels[at], weights[at]
        for column in range(numbers):
            x[column] = matrix[row, column] - center[column]
        for k in range(count):
            total = theta[k, 0]
            for column in range(numbers):
                total += slopes[k, column] * x[column]
            for column in range(numbers, matrix.shape[1]):
                if matrix[row, column] >= 0:
                    total += theta[k, 1 + int(matrix[row, column])]
            z[k] = total
        if count == 1:
            margin = z[0] if label else -z[0]
            odds = math.exp(-abs(margin))
            loss += weight * (max(-margin, 0.0) + math.log1p(odds))
            wrong = (odds if margin > 0 else 1.0) / (1 + odds)
            probabilities[at, 0] = wrong  # the Hessian needs only p(1 − p), exact this way round
            z[0] = -wrong if label else wrong
        else:
            top, total = z.max(), 0.0
            loss += weight * (top - z[label])
            for k in range(count):
                z[k] = math.exp(z[k] - top)
                total += z[k]
            loss += weight * math.log(total)
            for k in range(count):
                z[k] = probabilities[at, k] = z[k] / total
            z[label] -= 1
        for k in range(count):
            residual = weight * z[k]
            gradient[k, 0] += residual
            for column in range(numbers):
                slope_gradient[k, column] += residual * x[column]
            for column in range(numbers, matrix.shape[1]):
                if matrix[row, column] >= 0:
                    gradient[k, 1 + int(matrix[row, column])] += residual
    for k in range(count):
        for column in range(numbers):
            gradient[k, 1 + column] = slope_gradient[k, column]
    return loss, gradient


@compiled("f8[:, ::1](f8[:, ::1], i8[::1], f8[::1], f8[::1], f8[::1], f8[:, :])")
def _rooted(
    matrix: Floats, indices: Ints, sizes: Floats, center: Floats, scale: Floats, total: Floats
) -> Floats:
    """√size · (1, scaled numbers) for each row. The levels' products go straight into `total`."""
    numbers, inverse = len(center), 1 / scale
    rooted = np.empty((len(indices), 1 + numbers))
    for at in range(len(indices)):
        row, root = np.uint64(indices[at]), math.sqrt(sizes[at])
        rooted[at, 0] = root
        for column in range(numbers):
            rooted[at, 1 + column] = root * (matrix[row, column] - center[column]) * inverse[column]
        for column in range(numbers, matrix.shape[1]):
            term = 1 + int(matrix[row, column])
            if term > 0:
                for other in range(1 + numbers):
                    total[term, other] += root * rooted[at, other]
                for other in range(numbers, matrix.shape[1]):
                    if matrix[row, other] >= 0:
                        total[term, 1 + int(matrix[row, other])] += sizes[at]
    return rooted
