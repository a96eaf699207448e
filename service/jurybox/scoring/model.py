"""All that a prediction needs."""

from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, StrictInt, StrictStr, model_validator

from jurybox.arrays import Floats, Plain, require
from jurybox.scoring.scores import Scores
from jurybox.scoring.vote import MemberScorer, Vote
from jurybox.tables.schema import Schema

Scorer = MemberScorer | Vote


class RowCost(NamedTuple):
    cells: int
    scores: int  # probabilities held, the members' included
    nanoseconds: float  # roughly


class Model(Plain):
    inputs: Schema
    classes: list[StrictBool | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)] | StrictStr] = (
        Field(min_length=2)
    )
    scorer: Scorer = Field(discriminator="type")
    positive: Literal[0, 1] = 1  # of two classes, the one that `threshold` speaks of
    threshold: float | None = Field(None, ge=0, le=1)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        # Compiled loops do not check their indices, so nothing unchecked may reach them.
        self.scorer.check(self.inputs, len(self.classes))
        require(self.threshold is None or len(self.classes) == 2, "a threshold needs two classes")
        return self

    @property
    def members(self) -> list[str]:
        return self.scorer.names if isinstance(self.scorer, Vote) else []

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        """The classes, to be indexed by many winners at once."""
        return np.array(self.classes, object)

    @cached_property
    def row_cost(self) -> RowCost:
        scores = len(self.classes) * (1 + len(self.members))
        return RowCost(len(self.inputs.features), scores, self.scorer.nanoseconds)

    def warm(self) -> None:
        """Build the indexes that scoring uses, so that no request waits for them."""
        self.score(np.nan_to_num(self.inputs.fill)[None])

    def score(self, matrix: Floats) -> Scores:
        """Score a matrix from `tables.encoding.encode`."""
        scores = self.scorer.score(matrix, self.inputs.numbers)
        return scores.with_threshold(self.positive, self.threshold)
