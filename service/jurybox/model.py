"""All that a prediction needs: columns, each member's transforms and scorer, and the vote."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, StrictBool, StrictInt, StrictStr, model_validator

from jurybox.average import Average, count_shared
from jurybox.checked import Floats, FloatVector, Plain, require, within
from jurybox.features.evidence import Evidence, features_behind, with_evidence
from jurybox.features.layout import Layout
from jurybox.features.schema import Schema
from jurybox.features.text import NO_TEXTS, Texts
from jurybox.features.transforms import Transform, transformed
from jurybox.members import AnyScorer
from jurybox.scoring.calibration import SMALLEST, Calibration
from jurybox.scoring.combining import Combination
from jurybox.scoring.scores import Contributions, Rule, Scorer, Scores

_StoredLabel = StrictBool | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)] | StrictStr
_NANOSECONDS_A_TEXT = 50_000  # of a few sentences


class Cost(NamedTuple):
    """Roughly what some work takes. It errs on the high side."""

    seconds: float
    memory: float  # bytes


class Member(Plain):
    """One voter: its own fitted transforms, and the scorer that takes what they make."""

    name: str
    weight: FiniteFloat = Field(1.0, ge=0)
    transforms: list[Transform]
    scorer: AnyScorer | Average = Field(discriminator="type")
    calibration: Calibration | None = None


class Model(Plain):
    """A vote of members. A lone estimator is a vote of one, which needs no `rule`."""

    inputs: Schema
    evidence: list[Evidence] = []  # whose scores follow the features in the members' matrix
    classes: list[_StoredLabel] = Field(min_length=2)
    members: list[Member] = Field(min_length=1)
    rule: Rule | None = None
    floors: FloatVector | None = None  # of a geometric vote, for each class
    calibration: Calibration | None = None  # of the vote
    positive: Literal[0, 1] = 1  # of two classes, the one that `threshold` speaks of
    threshold: float | None = Field(None, ge=0, le=1)
    # The one that explanations speak of. It is `positive`, except in a version of format 1.
    explained: Literal[0, 1] = 1

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        # Compiled loops do not check their indices, so nothing unchecked may reach them.
        columns = [each.column for each in self.evidence]
        require(max(columns, default=0) < len(self.inputs.features), "a column is out of range")
        for each in filter(None, [self.calibration, *(own.calibration for own in self.members)]):
            require(len(each.shifts) == len(self.classes), "a calibration does not fit the classes")
        for member in self.members:
            layout = self.layout(member)
            require(member.scorer.numbers == layout.numbers, "a scorer does not fit its columns")
            member.scorer.check(layout, len(self.classes))
        require(self.rule or len(self.members) == 1, "several members need a rule")
        require((self.floors is None) != (self.rule == "geometric"), "the rule does not fit")
        if self.floors is not None:
            require(len(self.floors) == len(self.classes), "the floors do not fit the classes")
            require(within(self.floors, SMALLEST, 1), "a floor is out of range")
        require(0 < sum(self.weights) < np.inf, "the weights are out of range")
        require(self.threshold is None or len(self.classes) == 2, "a threshold needs two classes")
        return self

    def layout(self, member: Member) -> Layout:
        """What the member's scorer is given."""
        sources = [*range(len(self.inputs.features)), *features_behind(self.evidence)]
        return Layout.of(sources).after(member.transforms)

    @cached_property
    def voters(self) -> list[str]:
        """The members' names, as replies show them. A lone estimator shows none."""
        return [member.name for member in self.members] if self.rule else []

    @cached_property
    def weights(self) -> list[float]:
        """The members' weights."""
        return [member.weight for member in self.members]

    @cached_property
    def takes_gaps(self) -> bool:
        """Whether every member can score a row with a missing value."""
        return not any(each.scorer.meets_gaps(self.layout(each)) for each in self.members)

    @cached_property
    def can_explain(self) -> bool:
        """Whether `explain` applies."""
        return self.rule is None and self.members[0].scorer.can_explain

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        """The classes, to be indexed by many winners at once."""
        return np.array(self.classes, object)

    @property
    def scores_per_row(self) -> int:
        """The probabilities that scoring holds for each row, the members' included."""
        return len(self.classes) * (1 + len(self.voters))

    @cached_property
    def row_cost(self) -> Cost:
        """What it takes to read one row, to score it and to write its answer."""
        cells, classes, scores = len(self.inputs.features), len(self.classes), self.scores_per_row
        scoring = sum(member.scorer.nanoseconds for member in self.members)
        scoring += _NANOSECONDS_A_TEXT * len(self.inputs.of_kind["text"])
        nanoseconds = scoring + 20 * cells + 5 * scores + 60 * classes
        return Cost(nanoseconds / 1e9, 32 * cells + 16 * scores + 60 * classes)

    @cached_property
    def explained_row_cost(self) -> Cost:
        """The same with the row's explanation, each value of which is a Python object."""
        values = len(self.voters) * (len(self.classes) + 6) or len(self.inputs.features) + 10
        return Cost(self.row_cost.seconds + 3e-7 * values, self.row_cost.memory + 80 * values)

    @cached_property
    def _steps(self) -> list[tuple[int, list[Transform], Scorer]]:
        """For each member: how many transforms it shares with the one before, and what is left."""
        shared = [0, *map(count_shared, pairwise(each.transforms for each in self.members))]
        return [
            (count, member.transforms[count:], member.scorer)
            for count, member in zip(shared, self.members, strict=True)
        ]

    @cached_property
    def _combination(self) -> Combination:
        of_members = [member.calibration for member in self.members]
        return Combination(of_members, self.weights, self.rule, self.floors, self.calibration)

    def warm(self) -> None:
        """Build the indexes and the estimate of cost, so that no request waits for them."""
        self.score(self.inputs.reference[None])
        _ = self.row_cost

    def score(self, matrix: Floats, texts: Texts = NO_TEXTS) -> Scores:
        """Score a matrix from `Schema.encode`. A text that is not among `texts` counts as empty."""
        stages = [with_evidence(self.evidence, matrix, texts) if self.evidence else matrix]
        answers = []
        for shared, transforms, scorer in self._steps:
            del stages[1 + shared :]
            for transform in transforms:
                stages.append(transform.apply(stages[-1]))
            answers.append(scorer.score(stages[-1]))
        scores = self._combination.apply(answers)
        if self.threshold is None:
            return scores
        return scores.with_threshold(self.positive, self.threshold)

    def explain(self, matrix: Floats, texts: Texts = NO_TEXTS) -> Contributions:
        """What each feature adds to each row's log-odds, with the parts in the schema's order."""
        (member,) = self.members
        rows = with_evidence(self.evidence, np.vstack([self.inputs.reference, matrix]), texts)
        rows, scorer = transformed(member.transforms, rows), member.scorer
        if member.calibration:
            scorer = scorer.rescaled(member.calibration.power, member.calibration.shifts)
        found, parts = scorer.explain(rows[1:], rows[0]), np.zeros(matrix.shape)
        np.add.at(parts.T, self.layout(member).sources, found.parts.T)
        if len(self.classes) == 2 and not self.explained:
            return Contributions(found.rival, found.own, 0.0 - found.baseline, 0.0 - parts)
        return found._replace(parts=parts)
