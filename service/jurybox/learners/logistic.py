"""Logistic regression: set up the objective, pick a solver, and say how the fit ended."""

from dataclasses import replace

import numpy as np

from jurybox.arrays import Floats
from jurybox.description import Fit, Notice, notice
from jurybox.errors import Problem, listed
from jurybox.estimators import Logistic
from jurybox.learners.borrowed_solvers import borrowed
from jurybox.learners.coefficients import coefficient_table, standard_errors
from jurybox.learners.cross_entropy import CrossEntropy, scorer_of
from jurybox.learners.descent import Descent
from jurybox.learners.gradient_descent import gradient_descent
from jurybox.learners.newton import MOST_PARAMETERS, newton
from jurybox.learners.rows import Fitted, Rows
from jurybox.learners.terms import Terms
from jurybox.scoring.linear import Linear

_TOL_AND_MAX_ITER = {
    "newton": (1e-8, 100),
    "quasi_newton": (1e-6, 2000),
    "gradient_descent": (1e-9, 10_000),
    "lbfgs": (1e-10, 10_000),
    "liblinear": (1e-8, 1000),
    "coordinate_descent": (1e-9, 1000),
    "saga": (1e-7, 10_000),
}
_MOST_TRACED = 200  # parameters


def fit_logistic(options: Logistic, rows: Rows, final: bool, near: Fitted | None) -> Fitted:
    """`near` is a fit to similar rows or options to start from. Only a `final` fit is described."""
    is_penalised = options.penalty != "none"
    solver, terms = _solver(options, rows), Terms(rows.schema, is_penalised)
    objective = _objective(options, rows, terms, solver)
    tol, max_iter = _TOL_AND_MAX_ITER[solver]
    if solver == "quasi_newton" and not final:
        # A fold's model is only scored, and within this its scores move by about 1e-6.
        tol = 1e-4 if len(rows) < 500_000 else 5e-3
    tol = tol if options.tol is None else options.tol
    max_iter = max_iter if options.max_iter is None else options.max_iter

    has_hessian = objective.free.size <= MOST_PARAMETERS
    redundant = [] if is_penalised or not has_hessian else terms.redundant(objective)
    identified = objective.free.copy()
    identified[:, terms.columns[redundant]] = False
    if len(identified) > 1:
        identified[0, 0] = False  # adding one amount to every intercept changes nothing
    if "newton" in solver:
        objective = replace(objective, free=identified)

    start, near = _start(options, objective, terms), near if starts_warm(options) else None
    if near is not None:
        start = _warm_start(objective, near)
    theta = objective.from_user(start)
    if max_iter == 0:
        descent = Descent(theta, objective.evaluate(theta)[0])
    elif "newton" in solver:
        curvature = near.curvature if near else None
        descent = newton(objective, theta, tol, max_iter, solver == "newton", curvature)
    elif solver == "gradient_descent":
        descent = gradient_descent(objective, theta, tol, max_iter, options.learning_rate)
    else:
        descent = borrowed(objective, theta, options, solver, tol, max_iter)

    path = objective.to_user(np.array([theta for _, _, theta in descent.trace]))
    if len(start) > 1 and is_penalised and descent.iterations:
        path[:, :, 0] -= path[:, :, 0].mean(axis=1, keepdims=True)  # as scikit-learn reports them
    path[0] = start  # exactly as given, without the rounding of a change of units
    if not np.abs(path[-1]).max() < 1e150:
        raise Problem("fit_failed", "The coefficients grew without bound. Add a penalty.")
    filled = {"tol": tol, "max_iter": max_iter}
    if options.penalty == "elasticnet":
        filled["l1_ratio"] = options.l1_share
    fitted = Fitted(scorer_of(path[-1]), filled, curvature=descent.curvature)
    if not final:
        fitted.notices = _unfinished(descent, max_iter)
        return fitted

    errors, separation = None, None
    if not is_penalised and has_hessian and max_iter:
        center, scale = rows.scaling
        exact = replace(objective, center=center, scale=scale, free=identified)
        errors, separation = _examine(exact, path[-1], descent, terms)
    fitted.notices = [separation] if separation else _unfinished(descent, max_iter)
    if redundant:
        message = (
            f"{listed(terms.names[index] for index in redundant)}: each is a combination of "
            "earlier terms, so it is redundant and its effect cannot be told from theirs."
        )
        fitted.notices.append(notice("redundant_columns", message))
    fitted.coefficients_note = _why_no_statistics(options, rows, descent, bool(separation), errors)
    if "newton" not in solver and redundant and not fitted.coefficients_note:
        fitted.coefficients_note = "There are no standard errors, because terms are redundant."
    errors = None if fitted.coefficients_note else errors
    first = int(len(start) > 1 and not is_penalised)
    fitted.coefficients = coefficient_table(objective, terms, path[-1], errors, first)
    fitted.fit = Fit(
        solver=solver,
        converged=descent.converged,
        iterations=descent.iterations,
        steps=[step for step, _, _ in descent.trace],
        loss=[loss for _, loss, _ in descent.trace],
    )
    if start.size <= _MOST_TRACED:
        fitted.fit["theta"] = [terms.shown(theta) for theta in path]
    return fitted


def starts_warm(options: Logistic) -> bool:
    """Whether the fit ends at one optimum wherever it starts, so that its start cannot leak."""
    chosen = (options.initial_theta, options.max_iter, options.tol, options.learning_rate)
    is_plain = all(value is None for value in chosen)
    return is_plain and options.penalty == "l2" and options.solver in ("auto", "newton")


def _solver(options: Logistic, rows: Rows) -> str:
    count = 1 if len(rows.classes) == 2 else len(rows.classes)
    parameters = count * (1 + rows.schema.width)
    if options.solver == "newton" and parameters > 2 * MOST_PARAMETERS:
        raise Problem(
            "limit_exceeded",
            f"The solver newton fits up to {2 * MOST_PARAMETERS:,} parameters, and this model "
            f"has {parameters:,}. Use 'auto'.",
        )
    if options.solver != "auto":
        return options.solver
    if options.l1_share:
        is_lasso = options.l1_share == 1 and count == 1 and options.initial_theta is None
        return "coordinate_descent" if is_lasso else "saga"
    if options.learning_rate is not None:
        return "gradient_descent"
    is_small = len(rows) * (count * (1 + rows.matrix.shape[1])) ** 2 + parameters**3 < 4e6
    return "newton" if is_small else "quasi_newton"


def _objective(options: Logistic, rows: Rows, terms: Terms, solver: str) -> CrossEntropy:
    center, scale = rows.scaling
    count = 1 if len(rows.classes) == 2 else len(rows.classes)
    free = np.zeros((count, terms.width), bool)
    free[int(count > 1 and options.penalty == "none") :, terms.columns] = True
    penalty = np.full(terms.width, (options.penalty != "none") * (1 - options.l1_share) / options.C)
    penalty[0] = 0
    if not options.standardize:
        if "newton" in solver or (solver == "gradient_descent" and options.learning_rate is None):
            # Scaling is then only a change of variables that helps the solver: λw² = (λ/s²)θ².
            penalty[1 : 1 + len(scale)] /= np.maximum(scale, 1e-100) ** 2
        else:
            center, scale = np.zeros(len(center)), np.ones(len(scale))
    return CrossEntropy(rows.weighted(options.class_weight), center, scale, penalty, free)


def _start(options: Logistic, objective: CrossEntropy, terms: Terms) -> Floats:
    """The starting point in the user's units."""
    if options.initial_theta is None:
        return np.zeros(objective.free.shape)
    if options.initial_theta == "random":
        drawn = np.random.default_rng(options.random_state).normal(size=objective.free.shape)
        return objective.to_user(drawn * objective.free)
    return terms.given(options, len(objective.free))


def _warm_start(objective: CrossEntropy, near: Fitted) -> Floats:
    assert isinstance(near.scorer, Linear)
    start = np.column_stack([near.scorer.intercepts, near.scorer.weights])
    # A column that does not vary in these rows must not keep what other rows taught it.
    start[:, 1 : 1 + len(objective.scale)] *= objective.scale != 1
    return start


def _examine(
    objective: CrossEntropy, user: Floats, descent: Descent, terms: Terms
) -> tuple[Floats | None, Notice | None]:
    """An unpenalised fit's standard errors if it is at the optimum, or a notice that there is none.

    Newton's method goes on from the fit. Where classes are separated the loss flattens while
    each step still moves some logits by about 1, and the terms that move are the cause.
    """
    theta = objective.from_user(user)
    onward = newton(objective, theta, 1e-7, 100)
    step = onward.theta if onward.last_step is None else onward.last_step
    runs_off = onward.last_step is not None and objective.largest_change(step) > 0.3
    if not runs_off and onward.loss > 1e-9 * objective.total_weight:
        return (standard_errors(objective, theta) if descent.converged else None), None
    descent.converged, sizes = False, np.abs(step[:, terms.columns[1:]]).max(axis=0)
    causes = [terms.names[1 + at] for at in np.flatnonzero(sizes >= 0.1 * sizes.max())]
    return None, notice(
        "separation",
        f"The classes are separated: {listed(causes, 5)} can tell some rows apart perfectly, so "
        "without a penalty the coefficients grow without bound and have no p-values. Use the "
        "default penalty, or leave that column out.",
    )


def _unfinished(descent: Descent, max_iter: int) -> list[Notice]:
    if descent.converged:
        return []
    message = f"The solver stopped after {descent.iterations} steps, and did not converge."
    remedy = "Raise max_iter." if descent.iterations >= max_iter else "Try the solver 'auto'."
    if max_iter == 0:
        message, remedy = "With max_iter 0 nothing was fitted.", "The model is its starting point."
    return [notice("not_converged", f"{message} {remedy}")]


def _why_no_statistics(
    options: Logistic, rows: Rows, descent: Descent, is_separated: bool, errors: Floats | None
) -> str | None:
    reasons = {
        "a penalty shrinks the estimates; set penalty to 'none'": options.penalty != "none",
        "the classes are separated": is_separated,
        "the fit did not converge": not descent.converged,
        "class weights distort the likelihood": options.class_weight is not None,
        "the row weights are not whole counts": (rows.weights % 1).any(),
        "the Hessian is too large, or singular": errors is None,
    }
    reason = next((reason for reason, holds in reasons.items() if holds), None)
    return reason and f"There are no standard errors or p-values, because {reason}."
