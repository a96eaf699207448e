"""scikit-learn's logistic solvers, on our objective's rows and scaling."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from jurybox.checked import Floats
from jurybox.errors import Problem
from jurybox.learners.logistic.descent import Descent, newton
from jurybox.learners.logistic.objective import CrossEntropy
from jurybox.members import Logistic


def solve_with_sklearn(
    objective: CrossEntropy, start: Floats, options: Logistic, solver: str, tol: float, limit: int
) -> Descent:
    """These solvers show no steps between, so the trace is the start and the end."""
    rows, is_penalised = objective.rows, options.penalty != "none"
    if solver == "liblinear" and len(rows.classes) > 2:
        raise Problem(
            "invalid_option", "The solver liblinear fits only two classes. Use 'auto' for more."
        )
    if solver == "liblinear" and not options.l1_share:
        # scikit-learn is dropping liblinear, whose objective differs only in this one term.
        penalty = np.append(options.strength, objective.penalty[1:])
        is_small = start.size**2 * len(rows) < 4e6
        found = newton(replace(objective, penalty=penalty), start, tol, limit, exact=is_small)
        theta, iterations = found.theta, found.iterations
    else:
        theta, iterations = _fit(objective, start, options, solver, tol, limit)
    if len(theta) > 1 and not is_penalised:
        theta -= theta[0]

    def loss(theta: Floats) -> float:
        lasso = options.l1_share * options.strength * float(np.abs(theta[:, 1:]).sum())
        return objective.evaluate(theta)[0] + lasso

    descent = Descent(start, loss(start))
    descent.move_to(theta, loss(theta), iterations)
    descent.converged = iterations < limit
    if solver == "lbfgs":  # which gives up in silence when its line search fails
        gradient = objective.evaluate(theta)[1]
        gradient[:, 1 : 1 + rows.layout.numbers] *= objective.scale / rows.scaling[1]
        descent.converged &= bool(
            np.abs(gradient).max() <= max(1e-4, 10 * tol) * rows.weights.sum()
        )
    return descent


def _fit(
    objective: CrossEntropy, start: Floats, options: Logistic, solver: str, tol: float, limit: int
) -> tuple[Floats, int]:
    """θ, and the number of steps to it."""
    rows, used = objective.rows, np.flatnonzero(objective.free[-1, 1:])
    columns = rows.expanded(objective.center, objective.scale, np.float64)
    if len(used) < columns.shape[1]:
        columns = columns[:, used]
    # To liblinear the intercept is the penalised weight of a constant column.
    if has_constant := solver == "liblinear":
        join = sparse.hstack if sparse.issparse(columns) else np.hstack
        columns = join([np.ones((len(rows), 1)), columns])
    model = LogisticRegression(
        alpha=options.strength,
        l1_ratio=options.l1_share,
        solver=solver if solver in ("lbfgs", "saga") else "auto",  # which is coordinate descent
        fit_intercept=not has_constant,
        tol=tol,
        max_iter=limit,
        random_state=options.random_state,
        warm_start=not has_constant,
    )
    model.intercept_, model.coef_ = start[:, 0].copy(), start[:, 1 + used]
    # Not catch_warnings, which folds on several threads would undo for each other.
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    try:
        model.fit(columns, rows.labels, None if (rows.weights == 1).all() else rows.weights)
    except ValueError as error:
        raise Problem("fit_failed", f"The solver {solver} failed: {error}") from None
    theta = np.zeros(start.shape)
    fitted = model.coef_ if has_constant else np.column_stack([model.intercept_, model.coef_])
    theta[:, [0, *(1 + used)]] = fitted
    return theta, int(model.n_iter_.max())
