"""k nearest neighbours, whose fit is to keep the rows."""

from jurybox.errors import Problem
from jurybox.features.transforms import Scale, Transform, transformed
from jurybox.learners.rows import Fitted, Rows
from jurybox.members import Knn
from jurybox.scoring.neighbours import Neighbours


def fit_neighbours(options: Knn, rows: Rows, final: bool, near: Fitted | None) -> Fitted:
    """Keep the rows, scaled if the options say so."""
    k = options.n_neighbors or min(5, len(rows))
    if k > len(rows):
        raise Problem(
            "too_few_rows", f"n_neighbors is {k}, but there are only {len(rows)} rows to fit."
        )
    transforms: list[Transform] = []
    if options.standardize:
        transforms.append(Scale(center=rows.scaling[0], scale=rows.scaling[1]))
    scorer = Neighbours(
        numbers=rows.layout.numbers,
        k=k,
        p=options.p,
        classes=len(rows.classes),
        rows=transformed(transforms, rows.matrix[rows.indices]),
        labels=rows.labels,
        weights=rows.weights,
    )
    return Fitted(scorer, transforms, filled={"n_neighbors": k})
