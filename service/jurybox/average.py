"""A member that is the mean of several fits, such as one for each fold."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, override

from pydantic import Field

from jurybox.checked import Floats, Plain, require
from jurybox.features.layout import Layout
from jurybox.features.transforms import Transform, transformed
from jurybox.members import AnyScorer
from jurybox.scoring.scores import Scorer, Scores, with_winners


class Part(Plain):
    """One fit, with the transforms that it does not share with the others."""

    transforms: list[Transform]
    scorer: AnyScorer = Field(discriminator="type")


class Average(Scorer):
    """The mean of its parts' probabilities."""

    type: Literal["average"] = "average"
    parts: list[Part] = Field(min_length=1)

    @override
    def check(self, layout: Layout, classes: int) -> None:
        for part in self.parts:
            own = layout.after(part.transforms)
            require(part.scorer.numbers == own.numbers, "a scorer does not fit its columns")
            part.scorer.check(own, classes)

    @override
    def meets_gaps(self, layout: Layout) -> bool:
        return any(layout.after(part.transforms).has_gaps for part in self.parts)

    @property
    @override
    def nanoseconds(self) -> float:
        """That of all its parts."""
        return sum(part.scorer.nanoseconds for part in self.parts)

    @override
    def score(self, matrix: Floats) -> Scores:
        first, *rest = (
            part.scorer.score(transformed(part.transforms, matrix)).probabilities
            for part in self.parts
        )
        return with_winners(sum(rest, first) / len(self.parts))


def count_shared(lists: Sequence[Sequence[Transform]]) -> int:
    """How many transforms, from the first on, are the same in all the lists."""
    dumps = zip(*((each.model_dump() for each in own) for own in lists), strict=False)
    return len(list(takewhile(lambda same: same.count(same[0]) == len(same), dumps)))
