"""Whether rows that share a value are more alike than rows whose values are merely near.

Such rows are called twins here. Twins by age have outcomes no more alike than people a year apart
have. Twins by a customer's number do, since the next number is a stranger's.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jurybox.checked import Floats, Ints, Mask

CERTAIN = 4  # the z that chance exceeds in 1 column of 30,000
ALIKE = 0.25  # the likeness from which twins' features go together
NEARLY_ALWAYS = 0.75  # the repetition from which twins have one label
_MOST_FEATURES = 200


def are_links(sizes: Ints, rows: int) -> Mask:
    """For values with so many rows each: false for one that stands out, as "unknown" does."""
    usual = sizes.mean() if len(sizes) else 0
    return sizes <= max(2, 0.1 * rows, min(0.3 * rows, 2 * usual))


def linked_share(values: Floats) -> float:
    """The share of the rows that have a twin. Up to half of the rows may be gaps at no cost."""
    sizes = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    linked = sizes[(sizes > 1) & are_links(sizes, len(values))].sum()
    return int(linked) / max(int(sizes.sum()), len(values) / 2)


@dataclass(frozen=True)
class Sample:
    """Some rows in random order, with their labels and features."""

    rows: Ints
    share: float  # of the table's rows
    labels: Ints
    matrix: Floats
    is_category: Mask

    @classmethod
    def of(cls, matrix: Floats, labels: Ints, is_category: Mask) -> Sample:
        """Among c·√n of n rows, the number of twins is about the same whatever n is."""
        size = min(len(labels), 3000 + 25 * math.isqrt(len(labels)))
        rows = np.random.default_rng(0).choice(len(labels), size, replace=False)
        features = matrix[rows, :_MOST_FEATURES]
        return cls(rows, size / len(labels), labels[rows], features, is_category[:_MOST_FEATURES])

    def take(self, chosen: Ints) -> Sample:
        """Some of these rows, by their place among them."""
        labels, matrix = self.labels[chosen], self.matrix[chosen]
        return Sample(self.rows[chosen], self.share, labels, matrix, self.is_category)

    @cached_property
    def spans(self) -> Floats:
        """For each feature, the distance from which two values count as wholly different."""
        known = np.nan_to_num(self.matrix[:1000])
        low, high = np.quantile(known, [0.1, 0.9], axis=0)
        spans = np.where(high > low, high - low, known.std(axis=0))
        return np.where(self.is_category | (spans < 1e-100), 1e-100, spans)

    def distances(self, rows: Ints, others: Ints) -> Floats:
        """For each feature, the sum over these pairs of their distance from 0 to 1."""
        own, other = self.matrix[rows], self.matrix[others]
        apart = np.fmin(1, np.abs(own - other) / self.spans)
        return np.asarray((apart - (np.isnan(own) & np.isnan(other))).sum(axis=0))


class Twins:
    """Rows with a twin, each beside one twin and one row whose value comes soon after."""

    def __init__(self, sample: Sample, values: Floats, all_link: bool = False) -> None:
        self._sample = sample
        known = np.flatnonzero(~np.isnan(values))
        order = known[values[known].argsort()]
        starts = np.flatnonzero(np.diff(values[order], prepend=-np.inf))
        sizes = np.diff(starts, append=len(order))
        # Equal values keep the sample's order. A stable sort would take several times as long.
        order = np.sort(np.repeat(starts, sizes) * len(values) + order) % len(values)
        links = are_links(sizes, len(values)) | all_link
        order, sizes = order[np.repeat(links, sizes)], sizes[links]
        size_at = np.repeat(sizes, sizes)
        has_next = np.ones(len(order), bool)
        has_next[sizes.cumsum() - 1] = False
        places = np.flatnonzero(has_next)
        further = places + size_at[places]
        further = np.where(further < len(order), further, places - size_at[places])
        self.own, self.twin, self.near = order[places], order[places + 1], order[further]
        self.repeated = int((sizes > 1).sum())  # values
        # The rows that share a typical row's value, in the whole table.
        self.size = 1 + float((size_at - 1).mean()) / sample.share if len(order) else 1.0

    @cached_property
    def _differ(self) -> tuple[Mask, Mask]:
        labels = self._sample.labels
        return labels[self.own] != labels[self.twin], labels[self.own] != labels[self.near]

    @cached_property
    def repetition(self) -> float:
        """1 − P(a twin's label differs) / P(a near row's does): 0 by chance, and 1 for copies."""
        twin, near = (int(each.sum()) for each in self._differ)
        return 1 - twin / near if near else 0.0

    @cached_property
    def certainty(self) -> float:
        """McNemar's z for twins agreeing more often: (b − c) / √(b + c)."""
        twin, near = self._differ
        return int(near.sum() - twin.sum()) / math.sqrt(max(1, (twin != near).sum()))

    @property
    def sure_repetition(self) -> float:
        """The repetition, or 0 if it may be chance."""
        return self.repetition if self.certainty >= CERTAIN else 0.0

    @cached_property
    def closeness(self) -> Floats:
        """For each feature, 1 − a twin's distance / a near row's; NaN if near rows are equal."""
        step = 1 + len(self.own) // 1000
        twin, near = (
            self._sample.distances(self.own[::step], rows[::step])
            for rows in (self.twin, self.near)
        )
        return 1 - twin / np.where(near > 0, near, np.nan)

    def likeness(self, without: list[int]) -> float:
        """The mean closeness of the other features."""
        return float(others.mean()) if len(others := self._of_others(without)) else 0.0

    def traits(self, without: list[int]) -> int:
        """How many of the other features are close."""
        return int((self._of_others(without) >= ALIKE).sum())

    def _of_others(self, without: list[int]) -> Floats:
        others = np.delete(self.closeness, [at for at in without if at < _MOST_FEATURES])
        return others[~np.isnan(others)]

    def most_shared(self, without: list[int]) -> int | None:
        """The feature in which twins are most surely equal more often than near rows are."""
        matrix, step = self._sample.matrix, 1 + len(self.own) // 5000
        own = matrix[self.own[::step]]
        twin, near = (own == matrix[rows[::step]] for rows in (self.twin, self.near))
        excess = twin.sum(axis=0) - near.sum(axis=0)
        certainties = excess / np.sqrt(np.maximum(1, (twin != near).sum(axis=0)))
        certainties[[at for at in without if at < _MOST_FEATURES]] = 0
        return int(certainties.argmax()) if certainties.max() >= CERTAIN else None
