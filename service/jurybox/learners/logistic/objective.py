"""The logistic objective, with its gradient and Hessian.

With x̃ = (1, scaled numbers, one-hot levels), z_k = θ_k·x̃ and p = softmax(z):

    L(θ)        = Σ_i w_i (log Σ_k exp z_ik − z_iy)  +  ½ Σ λ θ²
    ∂L/∂θ_k     = Σ_i w_i (p_ik − [y_i = k]) x̃_i  +  λ θ_k
    ∂²L/∂θ_k∂θ_l = Σ_i w_i p_ik ([k = l] − p_il) x̃_i x̃_iᵀ  +  [k = l] λ

For two classes θ has one row and z = (0, θ·x̃), so that p is the sigmoid. The compiled
passes at the end read a matrix as `Layout` describes it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from operator import iadd

import numpy as np

from jurybox.checked import Floats, Ints, Mask
from jurybox.compiled import compiled
from jurybox.learners.rows import Rows, in_parts
from jurybox.scoring.linear import Linear

_BLOCK_CELLS = 1 << 15  # of scaled rows at a time, to stay in cache


@dataclass
class CrossEntropy:
    """The objective over some rows, whose numbers count as (x − center) / scale."""

    rows: Rows
    center: Floats
    scale: Floats
    penalty: Floats  # λ for each column of θ
    free: Mask  # the parameters that are fitted; the others keep their starting values
    _evaluated_at: Floats | None = field(default=None, init=False)

    @cached_property
    def total_weight(self) -> float:
        """Σ w."""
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
        return _leverages(rows.matrix, rows.indices, len(self.center), rows.layout.terms)

    def to_user(self, theta: Floats) -> Floats:
        """w = θ / scale, and b = θ₀ − w·center."""
        user = theta / self.units
        user[..., 0] -= user[..., 1 : 1 + len(self.center)] @ self.center
        return user

    def from_user(self, user: Floats) -> Floats:
        """The inverse of `to_user`."""
        theta = user * self.units
        theta[:, 0] += user[:, 1 : 1 + len(self.center)] @ self.center
        return theta

    @cached_property
    def pass_cost(self) -> float:
        """Rough nanoseconds for a row, of `evaluate`."""
        count, numbers = len(self.free), len(self.center)
        return 0.5 * numbers + count * (
            12 + 0.1 * numbers + 3 * (len(self.rows.layout.sources) - numbers)
        )

    @cached_property
    def hessian_cost(self) -> float:
        """The same of `hessian`."""
        count, numbers = len(self.free), len(self.center)
        categories = len(self.rows.layout.sources) - numbers
        one = 20 + 1.5 * numbers + 0.02 * numbers**2 + categories * (numbers + categories)
        return one * count * (count + 1) / 2

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, in one pass over the rows."""
        rows, self._evaluated_at, unscaled = self.rows, theta, theta / self.units
        probabilities = self._probabilities

        def over(part: slice) -> tuple[float, Floats]:
            these = rows.indices[part], rows.labels[part], rows.weights[part]
            return _loss_and_gradient(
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
            chosen, chances = _draw(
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
                rooted = _rooted_rows(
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
        rows, scorer = self.rows, scorer_of(self.to_user(step), len(self.center))
        return float(np.abs(scorer.logits(rows.matrix)[rows.indices]).max())

    def sampled(self, size: int) -> CrossEntropy:
        """An estimate of this objective from about `size` rows.

        Rare classes and levels are drawn more often, and weighted by the inverse of that chance.
        """
        rows = self.rows
        chosen, chances = _draw(self._rarity[1] / np.bincount(rows.labels)[rows.labels], size)
        sample = rows.take(chosen)
        # A copy of the rows is read faster than rows scattered over the matrix.
        copied = replace(sample, matrix=rows.matrix[sample.indices], indices=np.arange(len(chosen)))
        return replace(self, rows=replace(copied, weights=sample.weights / chances))


def scorer_of(user: Floats, numbers: int) -> Linear:
    """The scorer for a θ in the user's units."""
    return Linear(numbers=numbers, intercepts=user[:, 0], weights=user[:, 1:])


_ROWS = "f8[:, ::1], i8[::1], "  # the matrix, and which of its rows


@compiled("f8(f8[:, ::1], i8[::1], f8[::1], f8[:, ::1])")
def to_residuals(logits: Floats, labels: Ints, weights: Floats, probabilities: Floats) -> float:
    """Turn each logit z into w·(p − [y = k]), and return the loss."""
    loss, count = 0.0, logits.shape[1]
    for at in range(len(logits)):
        label, weight = np.uint64(labels[at]), weights[at]
        if count == 1:
            sign = 2.0 * label - 1
            margin = sign * logits[at, 0]
            odds = math.exp(-abs(margin))
            softplus = math.log(1 + odds) if odds > 1e-8 else odds  # log1p, at half its cost
            loss += weight * (max(-margin, 0.0) + softplus)
            wrong = max(odds, 1.0 * (margin < 0)) / (1 + odds)
            probabilities[at, 0] = wrong  # the Hessian needs only p(1 − p), exact this way round
            logits[at, 0] = -sign * weight * wrong
            continue
        top, total = logits[at, 0], 0.0
        for k in range(count):
            top = max(top, logits[at, k])
        for k in range(count):
            probabilities[at, k] = math.exp(logits[at, k] - top)
            total += probabilities[at, k]
        loss += weight * (top - logits[at, label] + math.log(total))
        for k in range(count):
            probabilities[at, k] *= 1 / total
            logits[at, k] = weight * probabilities[at, k]
        logits[at, label] -= weight
    return loss


@compiled(f"Tuple((f8, f8[:, ::1]))({_ROWS}i8[::1], f8[::1], f8[::1], f8[:, ::1], f8[:, ::1])")
def _loss_and_gradient(
    matrix: Floats,
    indices: Ints,
    labels: Ints,
    weights: Floats,
    center: Floats,
    theta: Floats,
    probabilities: Floats,
) -> tuple[float, Floats]:
    """The unpenalised loss and its gradient, for a θ over centred but unscaled numbers.

    A block of rows is read from memory once, and stays in cache for both products.
    """
    count, numbers = len(theta), len(center)
    size = max(16, min(256, 3000 // (1 + numbers)))
    slopes, sums = np.empty((1 + numbers, count)), np.zeros((count, 1 + numbers))
    for k in range(count):
        for column in range(1 + numbers):
            slopes[column, k] = theta[k, column]
    loss, gradient, buffer = 0.0, np.zeros(theta.shape), np.ones((size, 1 + numbers))
    for start in range(0, len(indices), size):
        stop = min(start + size, len(indices))
        x, rows = buffer[: stop - start], indices[start:stop]
        for at in range(len(x)):
            row = np.uint64(rows[at])
            for column in range(numbers):
                x[at, 1 + column] = matrix[row, column] - center[column]
        z = (x @ slopes.ravel()).reshape(-1, 1) if count == 1 else x @ slopes
        for k in range(count):
            for column in range(numbers, matrix.shape[1]):
                for at in range(len(x)):
                    term = np.uint64(1 + matrix[np.uint64(rows[at]), np.uint64(column)])
                    z[at, k] += theta[k, term] if term else 0.0
        loss += to_residuals(z, labels[start:stop], weights[start:stop], probabilities[start:stop])
        product = (z.ravel() @ x).reshape(1, -1) if count == 1 else z.T @ x
        for k in range(count):
            for column in range(1 + numbers):
                sums[k, column] += product[k, column]
            for at in range(len(x)):
                for column in range(numbers, matrix.shape[1]):
                    term = np.uint64(1 + matrix[np.uint64(rows[at]), np.uint64(column)])
                    gradient[k, term] += z[at, k]
    for k in range(count):  # which also wipes what the levels with no term added at 0
        for column in range(1 + numbers):
            gradient[k, column] = sums[k, column]
    return loss, gradient


@compiled(f"f8[:, ::1]({_ROWS}f8[::1], f8[::1], f8[::1], f8[:, ::1])")
def _rooted_rows(
    matrix: Floats, indices: Ints, sizes: Floats, center: Floats, scale: Floats, total: Floats
) -> Floats:
    """√size · (1, scaled numbers) for each row.

    The levels' share of Σ size · x̃ x̃ᵀ goes straight into the lower triangle of `total`.
    """
    numbers, inverse = len(center), 1 / scale
    rooted, terms = np.empty((len(indices), 1 + numbers)), np.empty(matrix.shape[1], np.uint64)
    for at in range(len(indices)):
        row, root, seen = np.uint64(indices[at]), math.sqrt(sizes[at]), 0
        rooted[at, 0] = root
        for column in range(numbers):
            rooted[at, 1 + column] = root * (matrix[row, column] - center[column]) * inverse[column]
        for column in range(numbers, matrix.shape[1]):
            term = np.uint64(1 + matrix[row, column])
            if term:
                terms[seen], seen = term, seen + 1
                for other in range(1 + numbers):
                    total[term, other] += root * rooted[at, other]
                for other in range(seen):
                    total[term, terms[other]] += sizes[at]
    return rooted


@compiled(f"Tuple((f8[::1], f8[::1]))({_ROWS}i8, i8)")
def _leverages(matrix: Floats, indices: Ints, numbers: int, width: int) -> tuple[Floats, Floats]:
    """Each term's share of the rows; and each row's rough leverage, 1 + numbers + Σ 1 / share."""
    shares, found = np.zeros(1 + width), np.full(len(indices), 1.0 + numbers)
    for row in indices:
        for column in range(numbers, matrix.shape[1]):
            shares[np.uint64(1 + matrix[row, column])] += 1 / len(indices)
    inverse = 1 / shares
    for at in range(len(indices)):
        for column in range(numbers, matrix.shape[1]):
            found[at] += inverse[np.uint64(1 + matrix[indices[at], column])]
    return shares, found


@compiled("Tuple((i8[::1], f8[::1]))(f8[::1], i8)")
def _draw(importance: Floats, size: int) -> tuple[Ints, Floats]:
    """Up to `size` rows, with chances in proportion to their importance; and those chances.

    A row is taken each time that the running total of the chances passes a whole number.
    """
    chosen, chances = np.empty(size + 1, np.int64), np.empty(size + 1)
    count, running, factor = 0, 0.5, size / max(importance.sum(), 1e-300)
    for row in range(len(importance)):
        chance = min(1.0, factor * importance[row])
        running += chance
        if running >= 1 and count <= size:
            chosen[count], chances[count], count, running = row, chance, count + 1, running - 1
    return chosen[:count], chances[:count]
