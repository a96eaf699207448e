"""Logistic regression: set up the objective, pick a solver, and say how the fit ended."""

from dataclasses import dataclass, replace

import numpy as np

from jurybox.checked import Floats, Mask
from jurybox.description import Fit, Results
from jurybox.errors import Notice, Problem, listed, notice
from jurybox.features.ramps import Ramps
from jurybox.features.transforms import Transform
from jurybox.learners.logistic.coefficients import coefficient_table, count_groups, standard_errors
from jurybox.learners.logistic.descent import (
    MOST_PARAMETERS,
    Curvature,
    Descent,
    gradient_descent,
    newton,
)
from jurybox.learners.logistic.objective import CrossEntropy, scorer_of
from jurybox.learners.logistic.sklearn_solvers import solve_with_sklearn
from jurybox.learners.logistic.terms import Terms
from jurybox.learners.rows import Fitted, Rows
from jurybox.members import Logistic
from jurybox.scoring.linear import Linear, logits_for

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
_MOST_RAMPS, _MOST_CURVED_CELLS = 1000, 200_000_000  # A larger table gets fewer pieces.


@dataclass(frozen=True)
class _Setup:
    """The problem that a solver is given."""

    options: Logistic
    solver: str
    tol: float
    max_iter: int
    terms: Terms
    objective: CrossEntropy
    identified: Mask  # the parameters that the rows can tell apart
    redundant: list[int]  # the terms that are combinations of earlier ones

    @property
    def is_penalised(self) -> bool:
        return self.options.penalty != "none"


def fit_logistic(options: Logistic, rows: Rows, final: bool, near: Fitted | None) -> Fitted:
    """`near` is a fit to similar rows or options to start from. Only a `final` fit is described."""
    transforms: list[Transform] = []
    if options.curves:
        transforms = [_ramps(rows)]
        rows = rows.after(transforms)
    setup = _set_up(options, rows, final)
    if near and near.scorer.numbers != rows.layout.numbers:
        near = None  # Other rows may give another number of ramps.
    start = _warm_start(setup.objective, near) if near else _start(setup)
    descent = _descend(setup, start, near.memo if near else None)
    path = _path_in_user_units(setup, start, descent)
    filled = {"tol": setup.tol, "max_iter": setup.max_iter, "missing": options.gaps}
    if options.alpha is None:
        filled["C"] = options.C or 1.0
    if options.penalty == "elasticnet":
        filled["l1_ratio"] = options.l1_share
    scorer = scorer_of(path[-1], rows.layout.numbers)
    fitted = Fitted(scorer, transforms, filled, memo=descent.curvature)
    if final:
        fitted.results, fitted.notices = _describe(setup, rows, descent, path)
    else:
        fitted.notices = _unfinished(descent, setup.max_iter)
    return fitted


def _ramps(rows: Rows) -> Ramps:
    numbers = max(1, rows.layout.numbers)
    by_size = min(_MOST_RAMPS, _MOST_CURVED_CELLS // len(rows)) // numbers
    pieces = max(1, min(8, len(rows.matrix) // 10, by_size))
    return Ramps.between_quantiles(rows.sample(), rows.layout.numbers, pieces)


def _set_up(options: Logistic, rows: Rows, final: bool) -> _Setup:
    is_penalised = options.penalty != "none"
    solver, terms = _solver(options, rows), Terms.to_fit(options, rows)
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
        identified[0, 0] = False  # Adding one amount to every intercept changes nothing.
    if "newton" in solver:
        objective = replace(objective, free=identified)
    return _Setup(options, solver, tol, max_iter, terms, objective, identified, redundant)


def _descend(setup: _Setup, start: Floats, curvature: Curvature | None) -> Descent:
    objective, solver, tol, max_iter = setup.objective, setup.solver, setup.tol, setup.max_iter
    theta = objective.from_user(start)
    if max_iter == 0:
        return Descent(theta, objective.evaluate(theta)[0])
    if "newton" in solver:
        return newton(objective, theta, tol, max_iter, solver == "newton", curvature)
    if solver == "gradient_descent":
        return gradient_descent(objective, theta, tol, max_iter, setup.options.learning_rate)
    return solve_with_sklearn(objective, theta, setup.options, solver, tol, max_iter)


def _path_in_user_units(setup: _Setup, start: Floats, descent: Descent) -> Floats:
    """θ at each point of the trace. The last is the fit."""
    path = setup.objective.to_user(np.array([theta for _, _, theta in descent.trace]))
    if len(start) > 1 and setup.is_penalised and descent.iterations:
        path[:, :, 0] -= path[:, :, 0].mean(axis=1, keepdims=True)  # as scikit-learn reports them
    path[0] = start  # exactly as given, without the rounding of a change of units
    if not np.abs(path[-1]).max() < 1e150:
        raise Problem("fit_failed", "The coefficients grew without bound. Add a penalty.")
    return path


def _describe(
    setup: _Setup, rows: Rows, descent: Descent, path: Floats
) -> tuple[Results, list[Notice]]:
    """The trace and the coefficients, and what the user should know of them."""
    terms, errors, separation = setup.terms, None, None
    if not setup.is_penalised and setup.identified.size <= MOST_PARAMETERS and setup.max_iter:
        center, scale = rows.scaling
        exact = replace(setup.objective, center=center, scale=scale, free=setup.identified)
        errors, separation = _examine(exact, path[-1], descent, terms)
    notices = [separation] if separation else _unfinished(descent, setup.max_iter)
    if setup.redundant:
        message = (
            f"{listed(terms.names[index] for index in setup.redundant)}: each is a combination of "
            "earlier terms, so it is redundant and its effect cannot be told from theirs."
        )
        notices.append(notice("redundant_columns", message))

    fit = Fit(
        solver=setup.solver,
        converged=descent.converged,
        iterations=descent.iterations,
        steps=[step for step, _, _ in descent.trace],
        loss=[loss for _, loss, _ in descent.trace],
    )
    if path[0].size <= _MOST_TRACED:
        fit["theta"] = [terms.shown(theta) for theta in path]
    if not setup.is_penalised:
        _add_deviances(fit, setup)
    note = _why_no_statistics(setup, rows, descent, bool(separation), errors)
    if not note and rows.groups is not None:
        fit["groups"] = count_groups(rows)
    first = int(len(path[0]) > 1 and not setup.is_penalised)
    table = coefficient_table(rows, terms, path[-1], None if note else errors, first)
    results = Results(fit=fit, coefficients=table)
    if note:
        results["coefficients_note"] = note
    return results, notices


def _add_deviances(fit: Fit, setup: _Setup) -> None:
    """The deviance is 2·L, and AIC adds twice the number of parameters, as in R's glm.

    With only an intercept, L = −Σ_k W_k log(W_k / W), where W_k is the weight of class k.
    """
    totals = np.bincount(setup.objective.rows.labels, setup.objective.rows.weights)
    fit["deviance"] = 2 * fit["loss"][-1]
    fit["null_deviance"] = float(-2 * totals @ np.log(totals / totals.sum()))
    fit["aic"] = fit["deviance"] + 2 * int(setup.identified.sum())


def _solver(options: Logistic, rows: Rows) -> str:
    count = logits_for(len(rows.classes))
    parameters = count * (1 + rows.layout.terms)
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
    count = logits_for(len(rows.classes))
    free = np.zeros((count, terms.width), bool)
    free[int(count > 1 and options.penalty == "none") :, terms.columns] = True
    penalty = np.full(terms.width, (1 - options.l1_share) * options.strength)
    penalty[0] = 0
    if not options.standardize:
        if "newton" in solver or (solver == "gradient_descent" and options.learning_rate is None):
            # Scaling is then only a change of variables that helps the solver: λw² = (λ/s²)θ².
            penalty[1 : 1 + len(scale)] /= np.maximum(scale, 1e-100) ** 2
        else:
            center, scale = np.zeros(len(center)), np.ones(len(scale))
    return CrossEntropy(rows.weighted(options.class_weight), center, scale, penalty, free)


def _start(setup: _Setup) -> Floats:
    """The starting point in the user's units."""
    options, objective = setup.options, setup.objective
    if options.initial_theta is None:
        return np.zeros(objective.free.shape)
    if options.initial_theta == "random":
        drawn = np.random.default_rng(options.random_state).normal(size=objective.free.shape)
        return objective.to_user(drawn * objective.free)
    return setup.terms.given(options, len(objective.free))


def _warm_start(objective: CrossEntropy, near: Fitted) -> Floats:
    assert isinstance(near.scorer, Linear)
    start = np.column_stack([near.scorer.intercepts, near.scorer.weights])
    # A column that does not vary in these rows must not keep what other rows taught it. What
    # it adds to each score, w · x, goes to the intercept.
    constant = 1 + np.flatnonzero(objective.scale == 1)
    start[:, 0] += start[:, constant] @ objective.center[constant - 1]
    start[:, constant] = 0
    start[:, 1:] *= objective.free[:, 1:]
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
    setup: _Setup, rows: Rows, descent: Descent, is_separated: bool, errors: Floats | None
) -> str | None:
    reasons = {
        "a penalty shrinks the estimates; set penalty to 'none'": setup.is_penalised,
        "the classes are separated": is_separated,
        "the fit did not converge": not descent.converged,
        "class weights distort the likelihood": setup.options.class_weight is not None,
        "the row weights are not whole counts": (rows.weights % 1).any(),
        "all the rows are of one group": errors is None and count_groups(rows) == 1,
        "the Hessian is too large, or singular": errors is None,
        "terms are redundant": setup.redundant and "newton" not in setup.solver,
    }
    reason = next((reason for reason, holds in reasons.items() if holds), None)
    return reason and f"There are no standard errors or p-values, because {reason}."
