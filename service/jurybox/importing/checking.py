"""Comparing an imported model with its original, on made-up rows."""

from typing import Any

import numpy as np

from jurybox.arrays import Floats, Mask
from jurybox.importing.classifiers import Converted
from jurybox.importing.preparation import refuse
from jurybox.options import Reading
from jurybox.scoring.model import Model
from jurybox.scoring.neighbours import Neighbours
from jurybox.scoring.scores import Scores
from jurybox.scoring.trees import Trees
from jurybox.tables.encoding import LARGEST, encode
from jurybox.tables.table import MatrixTable

TOLERANCE = 1e-9
_ROWS = 2000


def check(original: Any, model: Model, parts: list[Converted]) -> list[str]:
    """Refuse a model that answers otherwise than the original. Gives what the user should know."""
    generator = np.random.default_rng(0)
    rows = np.vstack([_rows(part, -(-_ROWS // len(parts)), generator) for part in parts])
    if model.inputs.features[0].median is not None:
        rows[::10][generator.random(rows[::10].shape) < 0.3] = np.nan
    scores = model.score(encode(model.inputs, MatrixTable(rows, Reading())).matrix)

    excused, close = np.zeros(len(rows), bool), _is_close_call(scores)
    for part, own in zip(parts, scores.members or [scores], strict=True):
        name, estimator = part.step.name, part.step.estimator
        prepared = part.step.before.transform(rows)
        gaps = np.abs(estimator.predict_proba(prepared) - own.probabilities).max(axis=1)
        if isinstance(part.scorer, Neighbours):
            tied = (gaps > TOLERANCE) & _has_tied_neighbours(estimator, prepared)
            gaps[tied], excused = 0, excused | tied
        _require_agreement(name, estimator, gaps)
        close |= _is_close_call(own)

    if hasattr(original, "predict_proba"):
        gaps = np.abs(original.predict_proba(rows.copy()) - scores.probabilities).max(axis=1)
        _require_agreement("", original, gaps[~excused])
    differs = original.predict(rows.copy()) != original.classes_[scores.winners]
    if count := (differs & ~excused & ~close).sum():
        refuse("", original, f"its copy gives another class in {count:,} of {len(rows):,} rows")
    if count := excused.sum():
        return [
            f"In {count:,} of {len(rows):,} made-up rows, equally near neighbours give other "
            "probabilities: jurybox takes the earlier training row, and scikit-learn any."
        ]
    return []


def _require_agreement(name: str, estimator: Any, gaps: Floats) -> None:
    if not (worst := gaps.max(initial=0)) <= TOLERANCE:
        refuse(name, estimator, f"its copy's probabilities differ from its own by {worst:.1e}")


def _rows(part: Converted, count: int, generator: np.random.Generator) -> Floats:
    """Rows where a fault would show: at every scale, among neighbours, and right at the splits."""
    before, scorer = part.step.before, part.scorer
    noise = generator.normal(size=(count, len(before.center)))
    rows: Floats = before.center + before.scale * noise * 10 ** generator.uniform(-3, 2, (count, 1))
    if isinstance(scorer, Neighbours):
        near = scorer.rows[generator.integers(len(scorer.rows), size=count)]
        rows = near + 0.3 * noise * scorer.rows.std(axis=0)
    elif isinstance(scorer, Trees):
        # A split of the missing from the rest lies beyond any value.
        columns = np.where(np.abs(scorer.thresholds) < LARGEST, scorer.columns, -1)
        for column in np.unique(columns[columns >= 0]):
            splits = generator.choice(scorer.thresholds[columns == column], count)
            rows[:, column] = np.where(noise[:, column] > 0, np.nextafter(splits, np.inf), splits)
    return rows


def _is_close_call(scores: Scores) -> Mask:
    """Where rounding may pick the class."""
    best = np.sort(scores.probabilities if scores.shares is None else scores.shares)
    return best[:, -1] - best[:, -2] <= 2 * TOLERANCE


def _has_tied_neighbours(estimator: Any, prepared: Floats) -> Mask:
    """Whether the last neighbour to count is as near as the first not to."""
    count = min(estimator.n_neighbors + 1, estimator.n_samples_fit_)
    distances = estimator.kneighbors(prepared, count)[0]
    tied: Mask = np.isclose(distances[:, -1], distances[:, estimator.n_neighbors - 1], 1e-7, 0)
    return tied
