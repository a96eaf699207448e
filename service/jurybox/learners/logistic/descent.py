"""The solvers that go downhill on the objective: Newton's method, and gradient descent."""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from jurybox.checked import Floats
from jurybox.errors import Problem
from jurybox.learners.logistic.objective import CrossEntropy

_TRACE_POINTS = 200


@dataclass
class Descent:
    """Where a solver has got to, and the way there, thinned evenly once it is long."""

    theta: Floats
    loss: float
    iterations: int = 0
    converged: bool = False
    last_step: Floats | None = None  # of a Newton fit whose loss stopped falling before θ settled
    curvature: Any = None
    _earlier: list[tuple[int, float, Floats]] = field(default_factory=list)
    _stride: int = 1

    def move_to(self, theta: Floats, loss: float, iterations: int = 1) -> None:
        """Record a step, or several that a solver took unseen."""
        if self.iterations % self._stride == 0:
            self._earlier.append((self.iterations, self.loss, self.theta))
        if len(self._earlier) > _TRACE_POINTS:
            self._earlier, self._stride = self._earlier[::2], 2 * self._stride
        self.theta, self.loss, self.iterations = theta, loss, self.iterations + iterations

    @property
    def trace(self) -> list[tuple[int, float, Floats]]:
        """The steps so far, the loss and θ, at each point that was kept."""
        return [*self._earlier, (self.iterations, self.loss, self.theta)]


def line_search(
    objective: CrossEntropy, descent: Descent, step: Floats, slope: float, first: float = 1.0
) -> Floats | None:
    """Move along `step` and return the new gradient; None if no length of it lowers the loss.

    A length t is taken when L(θ + t·step) ≤ L(θ) + 10⁻⁴ · t · slope (Armijo's rule), give or
    take the rounding of L. Otherwise t goes to the least of the parabola through what is known.
    """
    length, rounding = first, 1e-13 * descent.loss
    for _ in range(60):
        theta = descent.theta + length * step
        loss, gradient = objective.evaluate(theta)
        rise = loss - descent.loss
        if rise <= 1e-4 * length * slope + rounding:
            descent.move_to(theta, loss)
            return gradient
        least = -slope * length / (2 * (rise - slope * length)) if np.isfinite(rise) else 0.0
        length *= min(0.5, max(0.1, least))
    return None


MOST_PARAMETERS = 3000  # past this a Hessian costs more to factor than it saves


@dataclass(frozen=True)
class Curvature:
    """A Hessian's Cholesky factor, for an objective of that total weight."""

    factor: Floats
    total_weight: float

    @classmethod
    def of(cls, hessian: Floats, total_weight: float) -> Curvature:
        """A singular Hessian is damped, to H + εI, by as little as lets it be factored."""
        factor, failed = dpotrf(hessian.T, lower=1, clean=0)
        damping = 1e-14 * max(hessian.diagonal().max(), 1e-12 * total_weight)
        while failed and damping < np.inf:
            hessian.flat[:: len(hessian) + 1] += (damping := 100 * damping)
            factor, failed = dpotrf(hessian.T, lower=1, clean=0)
        return cls(factor, total_weight)

    def solve(self, gradient: Floats, total_weight: float) -> Floats:
        """H⁻¹∇L, with H scaled to an objective of this total weight."""
        solved: Floats = dpotrs(self.factor, gradient.ravel(), lower=1)[0]
        return solved.reshape(gradient.shape) * (self.total_weight / total_weight)


def newton(
    objective: CrossEntropy,
    start: Floats,
    tol: float,
    max_iter: int,
    exact: bool = True,
    curvature: Curvature | None = None,
    is_sample: bool = False,
) -> Descent:
    """Until θ is within `tol` of the optimum, or the loss stops falling.

    When not `exact`, H comes from a sample of the rows (or is given), and L-BFGS corrects it by
    the gradients seen since. A new H is made only once slow steps have cost as much as it will,
    so where it is dear the fit starts, and may end, with just its diagonal.
    """
    weight, size = objective.total_weight, _sample_size(objective)
    if exact or start.any() or is_sample or len(objective.rows) < 10 * _start_size(objective):
        loss, gradient = objective.evaluate(start)
        descent = Descent(start, loss)
    else:
        descent, gradient = _start_from_sample(objective)
    # Without a penalty the loss can flatten while θ runs off, so it stops well above rounding.
    flat = weight * (1e-17 if objective.penalty.any() else 1e-11)
    corrections: deque[tuple[Floats, Floats, float]] = deque(maxlen=20)
    age, rate, last_length = 0, 0.5, 0.0
    while descent.iterations < max_iter:
        price = 0 if exact else _passes_per_hessian(objective, size)
        if exact or (curvature is None and price < 3) or (rate > 0.15 and age >= max(price, 2)):
            curvature = Curvature.of(
                objective.hessian(descent.theta, None if exact else size), weight
            )
            corrections.clear()
            age, size = 0, min(2 * size, len(objective.rows))
        step = -_solve(objective, gradient, curvature, corrections)
        slope, length = float(np.vdot(gradient, step)), float(np.abs(step).max())
        # Steps that shrink at this rate have length · rate / (1 − rate) left to go after this one.
        rate = min(max(length / last_length, 0.1, rate / 4), 0.9) if last_length else 0.5
        is_near = length * rate / (1 - rate) <= tol
        if is_near or -slope <= flat:
            # So near the optimum the loss is quadratic, and falls by half the slope.
            descent.move_to(descent.theta + step, max(descent.loss + slope / 2, 0.0))
            descent.converged, descent.last_step = True, None if is_near else step
            break
        # Far from the optimum the curvature falls along the step, so Newton's is too short.
        before, first = descent.theta, 1.5 if exact and -slope > 0.15 * descent.loss else 1.0
        if (moved := line_search(objective, descent, step, slope, first)) is None:
            break
        if not exact:
            shift, change = descent.theta - before, moved - gradient
            if (bend := float(np.vdot(shift, change))) > 0:
                corrections.append((shift, change, bend))
        gradient, age, last_length = moved, age + 1, length
    descent.curvature = curvature
    return descent


def _solve(
    objective: CrossEntropy,
    gradient: Floats,
    curvature: Curvature | None,
    corrections: deque[tuple[Floats, Floats, float]],
) -> Floats:
    """H⁻¹∇L by the two-loop recursion of L-BFGS, over pairs (s, y, s·y)."""
    result, amounts = gradient.copy(), []
    for shift, change, bend in reversed(corrections):
        amounts.append(np.vdot(shift, result) / bend)
        result -= amounts[-1] * change
    if curvature is not None:
        result = curvature.solve(result, objective.total_weight)
    else:
        diagonal = objective.diagonal
        result /= diagonal
        if corrections:
            _, change, bend = corrections[-1]
            result *= bend / np.vdot(change, change / diagonal)
    for shift, change, bend in corrections:
        result += (amounts.pop() - np.vdot(change, result) / bend) * shift
    return result * objective.free


def _sample_size(objective: CrossEntropy) -> int:
    """A Hessian is off by about √(columns / rows): take what half a pass buys, or 30 a column."""
    affordable = len(objective.rows) * objective.pass_cost / objective.hessian_cost / 2
    return min(len(objective.rows), max(int(affordable), 30 * len(objective.penalty), 2000))


def _start_size(objective: CrossEntropy) -> int:
    return max(len(objective.rows) // 25, 40 * len(objective.penalty), 2000)


def _passes_per_hessian(objective: CrossEntropy, size: int) -> float:
    if objective.free.size > MOST_PARAMETERS:
        return np.inf
    factoring = 0.015 * objective.free.size**3
    one_pass = 30_000 + len(objective.rows) * objective.pass_cost
    return (size * objective.hessian_cost + factoring) / one_pass


def _start_from_sample(objective: CrossEntropy) -> tuple[Descent, Floats]:
    """A first step from θ = 0 to near a sample's optimum, if that is an improvement."""
    sample, zero = objective.sampled(_start_size(objective)), np.zeros(objective.free.shape)
    # A mild penalty keeps the start finite where the sample alone is separable.
    mild = np.maximum(objective.penalty, objective.total_weight / len(objective.rows) * 4)
    mild[0] = 0
    near = newton(replace(sample, penalty=mild), zero, 3e-3, 25, False, is_sample=True).theta
    descent = Descent(zero, objective.total_weight * float(np.log(max(2, len(zero)))))
    loss, gradient = objective.evaluate(near)
    if loss >= descent.loss:
        return descent, objective.evaluate(zero)[1]
    descent.move_to(near, loss)
    return descent, gradient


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
