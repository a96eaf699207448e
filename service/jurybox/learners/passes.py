"""The compiled passes over a matrix's rows that a logistic fit is made of.

The matrix has numbers first and then, for each category, the index of its level's term or −1.
"""

import math

import numpy as np

from jurybox.arrays import Floats, Ints
from jurybox.compiled import compiled

_ROWS = "f8[:, ::1], i8[::1], "  # the matrix, and which of its rows


@compiled(f"f8[:, ::1]({_ROWS}f8[::1], f8[::1])")
def moments(matrix: Floats, indices: Ints, weights: Floats, origin: Floats) -> Floats:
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


@compiled("f8(f8[:, ::1], i8[::1], f8[::1], f8[:, ::1])")
def _to_residuals(logits: Floats, labels: Ints, weights: Floats, probabilities: Floats) -> float:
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
def loss_and_gradient(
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
        loss += _to_residuals(z, labels[start:stop], weights[start:stop], probabilities[start:stop])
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
def rooted_rows(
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
def leverages(matrix: Floats, indices: Ints, numbers: int, width: int) -> tuple[Floats, Floats]:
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
def draw(importance: Floats, size: int) -> tuple[Ints, Floats]:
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
