"""scikit-learn's logistic solvers, on our objective's rows and scaling."""

import threading
import warnings
from contextlib import nullcontext

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from service.arrays import Floats
from service.errors import Problem
from service.estimators import Logistic
from service.learners.cross_entropy import CrossEntropy
from service.learners.descent import Descent

_LIBLINEAR = threading.Lock()  # it has one random generator for the whole process


def borrowed(
    objective: CrossEntropy, start: Floats, options: Logistic, solver: str, tol: float, limit: int
) -> Descent:
    """These solvers show no steps between, so the trace is the start and the end."""
    rows, is_penalised = objective.rows, options.penalty != "none"
    if solver == "liblinear" and len(rows.classes) > 2:
        raise Problem(
            "invalid_option", "The solver liblinear fits only two classes. Use 'auto' for more."
        )
    is_lasso = solver == "coordinate_descent"
    used = np.flatnonzero(objective.free[-1, 1:])
    model = LogisticRegression(
        C=options.C if is_penalised else np.inf,
        l1_ratio=options.l1_share,
        solver="liblinear" if is_lasso else solver,
        # liblinear penalises the intercept, as the weight of a constant. So large a one is free.
        intercept_scaling=1e4 / min(max(options.C, 1e-4), 1) if is_lasso else 1,
        tol=tol,
        max_iter=limit,
        random_state=options.random_state,
        warm_start=True,
    )
    model.intercept_, model.coef_ = start[:, 0].copy(), start[:, 1 + used]
    columns = rows.expanded(objective.center, objective.scale, np.float64)
    if len(used) < columns.shape[1]:
        columns = columns[:, used]
    # Not catch_warnings, which folds on several threads would undo for each other.
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    try:
        with _LIBLINEAR if model.solver == "liblinear" else nullcontext():
            model.fit(columns, rows.labels, None if (rows.weights == 1).all() else rows.weights)
    except ValueError as error:
        raise Problem("fit_failed", f"The solver {solver} failed: {error}") from None
    theta = np.zeros(start.shape)
    theta[:, 0], theta[:, 1 + used] = model.intercept_, model.coef_
    if len(theta) > 1 and not is_penalised:
        theta -= theta[0]

    def loss(theta: Floats) -> float:
        lasso = options.l1_share / options.C * float(np.abs(theta[:, 1:]).sum())
        return objective.evaluate(theta)[0] + lasso

    descent, iterations = Descent(start, loss(start)), int(model.n_iter_.max())
    descent.move_to(theta, loss(theta), iterations)
    descent.converged = iterations < limit
    if solver == "lbfgs":  # which gives up in silence when its line search fails
        gradient = objective.evaluate(theta)[1]
        gradient[:, 1 : 1 + rows.schema.numbers] *= objective.scale / rows.scaling[1]
        descent.converged &= bool(
            np.abs(gradient).max() <= max(1e-4, 10 * tol) * rows.weights.sum()
        )
    return descent
