"""Comparing an imported model with its original, on made-up rows."""

import warnings
from typing import Any

import numpy as np
import sklearn

from jurybox.checked import Floats, Mask
from jurybox.features.schema import LARGEST
from jurybox.features.transforms import transformed
from jurybox.importing.classifiers import Converted, release, saved_by
from jurybox.importing.preparation import refuse
from jurybox.importing.stand_ins import rebuilt
from jurybox.model import Member, Model
from jurybox.scoring.neighbours import Neighbours
from jurybox.scoring.scores import Scores
from jurybox.scoring.trees import Trees

TOLERANCE = 1e-9
_ROWS = 2000


def check(original: Any, model: Model, parts: list[Converted]) -> list[str]:
    """Refuse a model that answers otherwise than the original. Gives what the user should know.

    Only the release of scikit-learn that saved a model is sure to give its answers. The layouts of
    earlier releases no longer change, and the tests hold files of theirs.
    """
    saved, installed = saved_by(original), sklearn.__version__
    if release(saved) > release(installed):
        reason = f"it is from scikit-learn {saved}, and {installed} is installed. Upgrade that"
        refuse("", original, reason)
    generator, notes = np.random.default_rng(0), []
    rows = np.vstack([_rows(part, -(-_ROWS // len(parts)), generator) for part in parts])
    if model.takes_gaps:
        rows[::10][generator.random(rows[::10].shape) < 0.3] = np.nan
    tied = np.any([_rests_on_a_tie(member, rows) for member in model.members], axis=0)
    if count := tied.sum():
        notes.append(
            f"In {count:,} of {len(rows):,} made-up rows, equally near neighbours can give other "
            "probabilities: jurybox takes the earlier training row, and scikit-learn any."
        )
    if release(saved) < release(installed):
        notes.append(
            f"The file is from scikit-learn {saved}, and {installed} is installed. Its stored "
            "numbers were copied, but there was no original to compare the copy's answers with."
        )
    elif not tied.all():
        # Made-up rows have no column names, of which every step would complain.
        with warnings.catch_warnings(action="ignore"):
            _compare(rebuilt(original), model, rows[~tied])
    return notes


def _compare(original: Any, model: Model, rows: Floats) -> None:
    scores = model.score(rows)
    if hasattr(original, "predict_proba"):
        gap = np.abs(original.predict_proba(rows.copy()) - scores.probabilities).max()
        if not gap <= TOLERANCE:
            refuse("", original, f"its copy's probabilities differ from its own by {gap:.1e}")
    close = np.any([_is_close_call(each) for each in (scores, *scores.members)], axis=0)
    differs = original.predict(rows.copy()) != original.classes_[scores.winners]
    if count := (differs & ~close).sum():
        refuse("", original, f"its copy gives another class in {count:,} of {len(rows):,} rows")


def _rows(part: Converted, count: int, generator: np.random.Generator) -> Floats:
    """Rows where a fault would show: at every scale, among neighbours, and right at the splits."""
    before, scorer = part.step.before, part.member.scorer
    noise = generator.normal(size=(count, len(before.center)))
    scaled = noise * 10 ** generator.uniform(-3, 2, (count, 1))
    if isinstance(scorer, Neighbours):
        near = scorer.rows[generator.integers(len(scorer.rows), size=count)]
        scaled = near + 0.3 * noise * scorer.rows.std(axis=0)
    rows: Floats = before.center + before.scale * scaled
    if isinstance(scorer, Trees):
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


def _rests_on_a_tie(member: Member, rows: Floats) -> Mask:
    """Whether the answer changes when ties between neighbours go to the first class or the last."""
    if not isinstance(scorer := member.scorer, Neighbours):
        return np.zeros(len(rows), bool)
    matrix, by_class, answers = transformed(member.transforms, rows), np.argsort(scorer.labels), []
    for order in (by_class, by_class[::-1]):
        fields = {name: getattr(scorer, name) for name in Neighbours.model_fields}
        fields |= {name: fields[name][order] for name in ("rows", "labels", "weights")}
        answers.append(Neighbours(**fields).score(matrix).probabilities)
    changes: Mask = np.abs(answers[0] - answers[1]).max(axis=1) > TOLERANCE
    return changes
