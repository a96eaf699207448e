"""The scores that stand in for texts and for columns of many levels, in one split of the rows.

A training row's scores come from other training rows. Scores that had seen its own label would
look better to a member than any new row's can be.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.features.evidence import Evidence, features_behind
from jurybox.features.kinds import FEW_LEVELS
from jurybox.features.schema import Feature
from jurybox.features.text import Texts
from jurybox.features.transforms import Transform
from jurybox.learners.evidence.levels import LevelSource, are_codes
from jurybox.learners.evidence.source import Source
from jurybox.learners.evidence.text import TextSource
from jurybox.training.dataset import Dataset
from jurybox.training.splits import deal

_PARTS = 4
_SAMPLE_ROWS = 50_000
_MOST_CLASSES = 10  # Past this a column of levels would become too many columns of scores.


class Scored(NamedTuple):
    """The scores of all the table's rows, and for each column of them the feature behind it."""

    values: Floats
    sources: list[int]


def sources_of(dataset: Dataset, texts: Texts, with_levels: bool) -> list[Source]:
    """The texts; and if a member wants them, the categories of many levels, and the codes."""
    found, classes = list[Source](), len(dataset.classes)
    weights = dataset.weights / dataset.weights.mean()
    # The rows of a group agree whatever their values are, so only one of them can tell of a code.
    rows = np.arange(len(weights))
    rows = rows if dataset.groups is None else np.unique(dataset.groups, return_index=True)[1]
    rows = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    for at, feature in enumerate(dataset.schema.features):
        column = at, dataset.matrix[:, at], dataset.labels, weights, classes
        if feature.kind == "text":
            found.append(TextSource(*column, texts))
        elif with_levels and classes <= _MOST_CLASSES and _has_many_levels(dataset, at, rows):
            found.append(LevelSource(*column))
    return found


def _has_many_levels(dataset: Dataset, at: int, rows: Ints) -> bool:
    if (feature := dataset.schema.features[at]).kind == "number":
        return are_codes(dataset.matrix[rows, at], dataset.labels[rows])
    return len(feature.levels) + len(feature.rare_levels) > FEW_LEVELS


def learn_evidence(
    dataset: Dataset, sources: Sequence[Source], train: Ints
) -> tuple[list[Evidence], Scored | None]:
    """What these training rows teach, and the scores that follow for every row."""
    if not sources:
        return [], None
    parts = np.full(len(dataset.labels), -1)
    groups = dataset.groups_of(train)
    # With too few groups, a part would leave too little to learn from.
    groups = groups if np.count_nonzero(np.bincount(groups)) >= _PARTS else train
    parts[train] = deal(dataset.labels[train], groups, _PARTS, seed=0)
    evidence, blocks = [source.fit(train) for source in sources], []
    for source, whole in zip(sources, evidence, strict=True):
        blocks.append(values := np.empty((len(parts), whole.weights.shape[1])))
        for part in range(-1, _PARTS):
            own = whole if part < 0 else source.fit(train[parts[train] != part])
            values[parts == part] = source.scores(own, np.flatnonzero(parts == part))
    return evidence, Scored(np.hstack(blocks), features_behind(evidence))


def with_scores(
    dataset: Dataset, scored: Scored | None, with_levels: bool
) -> tuple[Dataset, list[Transform]]:
    """The rows as a member sees them, and the transform that makes them so when it is served."""
    if scored is None:
        return dataset, []
    columns, features, width = list[int](), list[Feature](), dataset.matrix.shape[1]
    for at, feature in enumerate(dataset.schema.features):
        own = [width + place for place, source in enumerate(scored.sources) if source == at]
        own *= with_levels or feature.kind == "text"
        if not own or feature.kind == "number":  # A code's size may say something too.
            columns.append(at)
            features.append(feature)
        columns += own
        features += (Feature(name=name, kind="number") for name in _names(feature, own, dataset))
    seen, take = dataset.with_columns(np.hstack([dataset.matrix, scored.values]), columns, features)
    return seen, [take]


def _names(feature: Feature, columns: list[int], dataset: Dataset) -> list[str]:
    if feature.kind == "text" and len(columns) > 1:
        return [f"{feature.name} (for {label})" for label in dataset.classes]
    return [feature.name] * len(columns)
