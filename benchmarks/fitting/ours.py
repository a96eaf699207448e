"""jurybox's default logistic fit, from the matrix to the described model."""

from collections.abc import Callable

import numpy as np
from joblib import cpu_count

from benchmarks.fitting.problems import Problem
from jurybox.features.layout import Layout
from jurybox.features.schema import Feature, Schema
from jurybox.learners.logistic.fit import fit_logistic
from jurybox.learners.rows import Rows
from jurybox.members import Logistic


def fitter(problem: Problem) -> Callable[[], np.ndarray]:
    count = problem.numbers.shape[1]
    features = [Feature(name=f"x{at}", kind="number") for at in range(count)]
    features += [
        Feature(name=f"c{at}", kind="category", levels=list(map(str, range(levels))))
        for at, levels in enumerate(problem.levels)
    ]
    schema = Schema(columns=[feature.name for feature in features], features=features)
    matrix = np.hstack([problem.numbers, problem.terms + count])
    sizes = [1] * count + list(problem.levels)
    layout = Layout(list(range(len(sizes))), sizes, count, sum(sizes), has_gaps=False)
    classes, height = list(range(problem.labels.max() + 1)), len(matrix)

    def fit() -> np.ndarray:
        rows = Rows(
            schema,
            layout,
            classes,
            matrix,
            np.arange(height),
            problem.labels,
            np.ones(height),
            cpu_count(),
        )
        scorer = fit_logistic(Logistic(), rows, final=True, near=None).scorer
        return np.column_stack([scorer.intercepts, scorer.weights])

    return fit
