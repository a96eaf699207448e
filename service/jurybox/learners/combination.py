"""Fitting a vote's weights, and calibrations, to predictions for rows that were not fitted."""

import numpy as np
from scipy.optimize import minimize

from jurybox.checked import Floats, Ints
from jurybox.learners.logistic.objective import to_residuals
from jurybox.scoring.calibration import SMALLEST, Calibration

_STEPS = 100
_LEAST_POWER = 1e-3  # A calibration never turns the ranking round.


def mean_weights(probabilities: list[Floats], labels: Ints, weights: Floats) -> Floats:
    """For a vote by probability, from each member's probability p_ij of row i's true class.

    Expectation maximisation raises Σ_i w_i log Σ_j a_j p_ij by a_j ← mean_i (a_j p_ij / Σ a p).
    """
    rows, shares = np.arange(len(labels)), weights / weights.sum()
    likelihoods = np.maximum([each[rows, labels] for each in probabilities], 1e-12).T
    found = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(_STEPS):
        found *= (shares / (likelihoods @ found)) @ likelihoods
    return found


def geometric_weights(logs: list[Floats], labels: Ints, weights: Floats) -> Floats:
    """For a geometric vote, from the logarithms of each member's probabilities."""
    powers = _powers_and_shifts(logs, labels, weights)[0]
    return powers / powers.sum() if powers.any() else np.full(len(logs), 1 / len(logs))


def learn_calibration(probabilities: Floats, labels: Ints, weights: Floats) -> Calibration:
    """The power and shifts under which these probabilities best foretell the labels."""
    # A tree's probability of 0 means only that its rows showed no such case.
    floor = SMALLEST if probabilities.all() else 0.1 / len(labels)
    logs = np.log(probabilities + floor)
    (power,), shifts = _powers_and_shifts([logs], labels, weights, _LEAST_POWER)
    return Calibration(power=power, floor=floor, shifts=shifts)


def _powers_and_shifts(
    logs: list[Floats], labels: Ints, weights: Floats, least: float = 0
) -> tuple[Floats, Floats]:
    """With π the classes' shares, the logits log π + Σ_j a_j (log p_j − log π) + b that minimise

        log loss + Σ_j (a_j − 1 / members)² + 2 Σ_k log(1 + (5 b_k)²)

    The last term holds a shift near 0 unless the rows speak clearly, and then lets it go.
    """
    count, classes, weights = len(logs), logs[0].shape[1], weights / weights.mean()
    prior = np.log((np.bincount(labels, weights, classes) + 0.5) / (len(labels) + classes / 2))
    centred, spare = np.array(logs) - prior, np.empty(logs[0].shape)

    def loss_and_gradient(theta: Floats) -> tuple[float, Floats]:
        powers, shifts = theta[:count], theta[count:]
        residuals = np.tensordot(powers, centred, 1) + (prior + shifts)
        loss = to_residuals(residuals, labels, weights, spare)
        loss += ((powers - 1 / count) ** 2).sum() + 2 * np.log1p(25 * shifts**2).sum()
        by_power = np.tensordot(centred, residuals, 2) + 2 * (powers - 1 / count)
        by_shift = np.einsum("ik->k", residuals) + 100 * shifts / (1 + 25 * shifts**2)
        return loss, np.append(by_power, by_shift)

    start = np.append(np.full(count, 1 / count), np.zeros(classes))
    bounds = [(least, 100)] * count + [(-50, 50)] * classes
    options = {"gtol": 0.01, "ftol": 1e-9, "maxiter": 100}
    theta = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x
    return theta[:count], theta[count:] + (1 - theta[:count].sum()) * prior
