"""Columns that become scores for the classes before any member sees them.

A text, or a level among hundreds, is of little use to a tree or a network as it stands. What it
says of the label is one number for two classes, and otherwise one for each class.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from jurybox.checked import (
    FloatMatrix,
    Floats,
    FloatVector,
    Plain,
    SingleMatrix,
    SingleVector,
    require,
)
from jurybox.features.preparing import BEYOND
from jurybox.features.text import TermCounts, Texts, texts_in

_CHARACTERS_AT_ONCE = 1 << 18  # Each takes about 60 bytes while its terms are counted.


class TextEvidence(Plain):
    """A linear model of a text's weighted terms."""

    type: Literal["text"] = "text"
    column: int = Field(ge=0)
    rarities: SingleVector
    weights: SingleMatrix  # a row for each term

    @model_validator(mode="after")
    def _terms_fit(self) -> Self:
        size = len(self.weights)
        require(size == len(self.rarities) and size > 1 == size.bit_count(), "the terms do not fit")
        return self

    def scores(self, cells: Floats, texts: Texts) -> Floats:
        """A row of scores for each cell."""
        parts = (TermCounts.of(part, len(self.weights)) for part in batches(texts_in(cells, texts)))
        return np.vstack([part.times(self.rarities, self.weights) for part in parts])


class LevelEvidence(Plain):
    """A row of scores for each of the cells in `levels`, which are in order. Any other scores 0."""

    type: Literal["levels"] = "levels"
    column: int = Field(ge=0)
    levels: FloatVector
    weights: FloatMatrix

    @model_validator(mode="after")
    def _levels_fit(self) -> Self:
        require(len(self.levels) == len(self.weights) > 0, "the levels do not fit their scores")
        return self

    def scores(self, cells: Floats, texts: Texts) -> Floats:
        """A row of scores for each cell."""
        places = self.levels[:-1].searchsorted(cells := as_levels(cells))
        return np.where((self.levels[places] == cells)[:, None], self.weights[places], 0.0)


def as_levels(cells: Floats) -> Floats:
    """With a gap as a level of its own."""
    return np.where(np.isnan(cells), BEYOND, cells)


Evidence = Annotated[TextEvidence | LevelEvidence, Field(discriminator="type")]


def with_evidence(evidence: Sequence[Evidence], matrix: Floats, texts: Texts) -> Floats:
    """The matrix with all the scores as further columns."""
    return np.hstack([matrix, *(each.scores(matrix[:, each.column], texts) for each in evidence)])


def features_behind(evidence: Sequence[Evidence]) -> list[int]:
    """For each of those further columns, the feature that it comes from."""
    return [each.column for each in evidence for _ in range(each.weights.shape[1])]


def batches(texts: list[str]) -> list[list[str]]:
    """The texts in parts of a handy size."""
    parts, length = [list[str]()], 0
    for text in texts:
        if length > _CHARACTERS_AT_ONCE:
            parts.append([])
            length = 0
        parts[-1].append(text)
        length += len(text)
    return parts
