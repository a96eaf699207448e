"""What the columns of a member's matrix hold."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

NO_TERM = -1  # the cell of a level that adds nothing to the score


class _Step(Protocol):
    def output(self, layout: Layout) -> Layout: ...


class Layout(NamedTuple):
    """What a matrix holds: `numbers` columns of values, and then any one-hot columns.

    A one-hot column is not spelt out as zeros and ones. Its cell is the index of the one term that
    is 1, where each number is a term too, or it is NO_TERM.
    """

    sources: list[int]  # for each column, the feature that it comes from
    sizes: list[int]  # for each column, its number of terms
    numbers: int
    terms: int
    has_gaps: bool
    ranges: Mapping[int, tuple[float, float]] = MappingProxyType({})  # of the columns of ramps

    @classmethod
    def of(cls, sources: Iterable[int]) -> Layout:
        """Before any transform, with a column from each of these features."""
        count = len(sources := list(sources))
        return cls(sources, [1] * count, count, count, has_gaps=True)

    def after(self, transforms: Iterable[_Step]) -> Layout:
        """What the transforms make of it. Fails if they do not fit together."""
        layout = self
        for transform in transforms:
            layout = transform.output(layout)
        return layout
