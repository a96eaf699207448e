"""k nearest neighbours, whose fit is to keep the rows."""

import numpy as np

from jurybox.errors import Problem
from jurybox.estimators import Knn
from jurybox.learners.rows import Fitted, Rows
from jurybox.scoring.neighbours import Neighbours


def fit_neighbours(options: Knn, rows: Rows) -> Fitted:
    k = options.n_neighbors or min(5, len(rows))
    if k > len(rows):
        raise Problem(
            "too_few_rows", f"n_neighbors is {k}, but there are only {len(rows)} rows to fit."
        )
    numbers = rows.schema.numbers
    center, scale = rows.scaling if options.standardize else (np.zeros(numbers), np.ones(numbers))
    scorer = Neighbours(
        k=k,
        p=options.p,
        classes=len(rows.classes),
        center=center,
        scale=scale,
        rows=rows.matrix[rows.indices],
        labels=rows.labels,
        weights=rows.weights,
    )
    return Fitted(scorer, {"n_neighbors": k})
