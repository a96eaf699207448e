"""jurybox's default logistic fit, from the matrix to the described model."""

from collections.abc import Callable

import numpy as np
from joblib import cpu_count

from benchmarks.fitting.problems import Problem
from jurybox.estimators import Logistic
from jurybox.learners.logistic import fit_logistic
from jurybox.learners.rows import Rows
from jurybox.tables.schema import Feature, Schema


def fitter(problem: Problem) -> Callable[[], np.ndarray]:
    count = problem.numbers.shape[1]
    features = [Feature(name=f"x{at}", kind="number") for at in range(count)]
    features += [
        Feature(name=f"c{at}", kind="category", levels=list(map(str, range(levels))))
        for at, levels in enumerate(problem.levels)
    ]
    schema = Schema(columns=[feature.name for feature in features], features=features)
    matrix = np.hstack([problem.numbers, problem.terms + count])
    classes, height = list(range(problem.labels.max() + 1)), len(matrix)

    def fit() -> np.ndarray:
        rows = Rows(
            schema, classes, matrix, np.arange(height), problem.labels, np.ones(height), cpu_count()
        )
        scorer = fit_logistic(Logistic(), rows, final=True, near=None).scorer
        return np.column_stack([scorer.intercepts, scorer.weights])

    return fit
