"""What Newton's method and gradient descent share: the trace, and the line search."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jurybox.arrays import Floats
from jurybox.learners.cross_entropy import CrossEntropy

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
        if self.iterations % self._stride == 0:
            self._earlier.append((self.iterations, self.loss, self.theta))
        if len(self._earlier) > _TRACE_POINTS:
            self._earlier, self._stride = self._earlier[::2], 2 * self._stride
        self.theta, self.loss, self.iterations = theta, loss, self.iterations + iterations

    @property
    def trace(self) -> list[tuple[int, float, Floats]]:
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
