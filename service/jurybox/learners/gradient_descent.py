"""Gradient descent: θ ← θ − η ∇L(θ)."""

import numpy as np

from jurybox.arrays import Floats
from jurybox.errors import Problem
from jurybox.learners.cross_entropy import CrossEntropy
from jurybox.learners.descent import Descent, line_search


def gradient_descent(
    objective: CrossEntropy, start: Floats, tol: float, max_iter: int, rate: float | None
) -> Descent:
    """Until no entry of the mean gradient exceeds `tol`.

    With no `rate`, η is Barzilai and Borwein's s·y / y·y, from the last changes s in θ and y in
    the gradient, and a line search guards it.
    """
    loss, gradient = objective.evaluate(start)
    descent, length = Descent(start, loss), 1 / objective.total_weight
    while np.abs(gradient).max() > tol * objective.total_weight:
        if descent.iterations == max_iter or not descent.loss < 1e100:
            break
        before = descent.theta
        if rate is not None:
            with np.errstate(all="ignore"):
                theta = before - rate * gradient
                value, gradient = objective.evaluate(theta)
            descent.move_to(theta, value)
            continue
        slope = -length * float(np.vdot(gradient, gradient))
        if (moved := line_search(objective, descent, -length * gradient, slope)) is None:
            break
        change, gradient = moved - gradient, moved
        if (bend := float(np.vdot(descent.theta - before, change))) > 0:
            length = bend / float(np.vdot(change, change))
    else:
        descent.converged = True
    if rate is not None and not descent.loss <= loss * (1 + 1e-9):
        raise Problem(
            "fit_failed",
            f"The learning_rate {rate:g} makes the loss grow, from {loss:.4g} to "
            f"{descent.loss:.4g} in {descent.iterations} steps: the fit diverges. "
            "Lower it, or leave it out.",
        )
    return descent
