"""One batch's step of the network's fit, in single precision.

With a_0 the inputs, a_l = max(0, a_{l−1} W_l + b_l), and δ the loss's derivative in a layer's sums:

    ∂L/∂W_l = a_{l−1}ᵀ δ_l      ∂L/∂b_l = Σ δ_l      δ_{l−1} = δ_l W_lᵀ where a_{l−1} > 0

A one-hot level adds its row of W_1, and is never spelt out as zeros and ones.
"""

import math

import numpy as np
from numpy.typing import NDArray

from jurybox.checked import Ints, IntVector, Singles
from jurybox.compiled import compiled

type Terms = NDArray[np.int32]
_MOMENTUM, _MEMORY = 0.9, 0.99  # Adam's β₁ and β₂
_TINY = 1e-18  # keeps the moments of an idle weight from subnormal numbers, which are very slow


@compiled("void(f4[:, ::1], i8[::1], f4[::1])")
def _to_derivatives(logits: Singles, labels: Ints, weights: Singles) -> None:
    """Turn each logit into w·(p − [y = k]) / rows."""
    for row in range(len(logits)):
        z, weight = logits[row], weights[row] / len(logits)
        if len(z) == 1:
            z[0] = weight * (1 / (1 + math.exp(-min(max(z[0], -30), 30))) - labels[row])
            continue
        top, total = z.max(), 0.0
        for at in range(len(z)):
            z[at] = math.exp(max(z[at] - top, np.float32(-30)))
            total += z[at]
        for at in range(len(z)):
            z[at] = weight * (z[at] / total - (at == labels[row]))


_BATCH = "f4[:, ::1], i4[:, ::1], i8[::1], f4[::1]"


@compiled(f"void({_BATCH}, i4[::1], f4[::1], f4[::1], f4[::1])")
def find_gradient(
    inputs: Singles,
    terms: Terms,
    labels: Ints,
    weights: Singles,
    sizes: IntVector,
    parameters: Singles,
    kept: Singles,
    gradient: Singles,
) -> None:
    """Of the batch's mean loss. Each hidden value is multiplied by one of `kept`, in turn."""
    values, start, used, last = [inputs], 0, 0, len(sizes) - 2
    for layer in range(last + 1):
        height, units = int(sizes[layer]), int(sizes[layer + 1])
        own = parameters[start : start + (height + 1) * units].reshape(height + 1, units)
        sums = values[-1] @ own[: values[-1].shape[1]]
        for row in range(len(sums)):
            cells = sums[row]
            for term in terms[row, : terms.shape[1] * (layer == 0)]:
                for unit in range(units * (term >= 0)):
                    cells[unit] += own[term, unit]
            for unit in range(units):
                cells[unit] += own[height, unit]
            factors, used = kept[used:], used + units * (layer < last)
            for unit in range(units * (layer < last)):
                cells[unit] = max(cells[unit], np.float32(0)) * factors[unit]
        values.append(sums)
        start += own.size
    delta = values.pop()
    _to_derivatives(delta, labels, weights)
    for layer in range(last, -1, -1):
        height, units, below = int(sizes[layer]), int(sizes[layer + 1]), values.pop()
        start -= (height + 1) * units
        own = gradient[start : start + (height + 1) * units].reshape(height + 1, units)
        own[below.shape[1] :] = 0
        if below.shape[1]:
            np.dot(below.T, delta, own[: below.shape[1]])
        for row in range(len(delta)):
            cells = delta[row]
            for term in terms[row, : terms.shape[1] * (layer == 0)]:
                for unit in range(units * (term >= 0)):
                    own[term, unit] += cells[unit]
            for unit in range(units):
                own[height, unit] += cells[unit]
        if layer:
            delta = delta @ parameters[start : start + height * units].reshape(height, units).T
            used -= delta.size
            flat, active, factors = delta.ravel(), below.ravel(), kept[used:]
            for at in range(len(flat)):
                flat[at] = flat[at] * factors[at] if active[at] > 0 else np.float32(0)


@compiled("void(f4[::1], f4[:, ::1], i8, f8, f8, f8)")
def adam_step(
    gradient: Singles, state: Singles, step: int, rate: float, decay: float, window: float
) -> None:
    """AdamW (Loshchilov and Hutter, 2019), and a moving average over about `window` steps.

    The rows of `state` are the parameters θ, the moments m and v, and the average of θ.
    """
    theta, first, second, average = state[0], state[1], state[2], state[3]
    length = np.float32(rate * math.sqrt(1 - _MEMORY**step) / (1 - _MOMENTUM**step))
    shrink, newest = np.float32(1 - rate * decay), np.float32(1 / min(window, 1 + step / 4))
    for at in range(len(theta)):
        slope = gradient[at] + np.float32(_TINY)
        first[at] += np.float32(1 - _MOMENTUM) * (slope - first[at])
        second[at] += np.float32(1 - _MEMORY) * (slope * slope + np.float32(_TINY) - second[at])
        theta[at] = shrink * theta[at] - length * first[at] / np.sqrt(second[at])
        average[at] += newest * (theta[at] - average[at])
