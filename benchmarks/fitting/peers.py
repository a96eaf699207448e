"""The peers, in their own environment and with all of the machine's cores.

Each solver gets the loosest tolerance at which it is within 1e-5 of the optimum. Finding that is
not timed, although a user would not know it. This answers one line of JSON for each line asked,
which is the number of untimed fits to make before each timed one.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import tabmat
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression

from benchmarks.fitting.problems import Problem, make

Fit = Callable[[float], np.ndarray]  # from a tolerance to the intercepts and weights


def solvers(problem: Problem) -> Iterator[tuple[str, Fit]]:
    matrix = problem.one_hot() if problem.levels else problem.numbers

    def scikit(solver: str) -> Fit:
        def fit(tol: float) -> np.ndarray:
            model = LogisticRegression(solver=solver, tol=tol, max_iter=1000)
            model.fit(matrix, problem.labels)
            return np.column_stack([model.intercept_, model.coef_])

        return fit

    for solver in ("newton-cholesky", "lbfgs", "newton-cg"):
        yield solver, scikit(solver)
    if problem.labels.max() > 1:
        return  # glum has no multinomial
    columns = tabmat.DenseMatrix(problem.numbers)
    if problem.levels:
        columns = tabmat.SplitMatrix([columns, *map(tabmat.CategoricalMatrix, problem.codes.T)])

    def glum(tol: float) -> np.ndarray:
        alpha = 1 / len(problem.labels)
        model = GeneralizedLinearRegressor(family="binomial", alpha=alpha, gradient_tol=tol)
        model.fit(columns, problem.labels)
        return np.append(model.intercept_, model.coef_)[None]

    yield "glum", glum


def tuned(problem: Problem) -> tuple[np.ndarray, dict[str, Callable[[], object]]]:
    fits = dict(solvers(problem))
    optimum, found, best = fits["newton-cholesky"](1e-13), {}, np.inf
    for name, fit in fits.items():
        for tol in 10 ** -np.arange(3, 13, 0.5):
            started = time.perf_counter()
            error = np.abs(fit(tol) - optimum).max()
            seconds = time.perf_counter() - started
            if error <= 1e-5:
                found[name], best = (lambda fit=fit, tol=tol: fit(tol)), min(best, seconds)
            if error <= 1e-5 or seconds > 2 * best + 0.1:  # a tighter one is only slower
                break
    return optimum, found


def main() -> None:
    warnings.simplefilter("ignore")
    optimum, fits = tuned(make(sys.argv[1]))
    print(json.dumps(optimum.tolist()), flush=True)
    for warm_ups in sys.stdin:
        seconds = {}
        for name, fit in fits.items():
            for _ in range(int(warm_ups)):
                fit()
            started = time.perf_counter()
            fit()
            seconds[name] = time.perf_counter() - started
        print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main()
