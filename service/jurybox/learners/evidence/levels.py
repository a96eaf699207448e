"""How the classes are shared among the rows of each level, or of each whole number."""

from dataclasses import dataclass
from typing import override

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.features.evidence import Evidence, LevelEvidence, as_levels
from jurybox.features.kinds import FEW_LEVELS
from jurybox.features.preparing import RARE_ROWS
from jurybox.learners.evidence.source import Source

_PRIOR_ROWS = 10
_CERTAIN = 5  # standard deviations


@dataclass
class LevelSource(Source):
    """A level's score for class k is log(q_k / p_k), where p_k is the class's share of all rows.

    q_k = (the level's weight in class k + m · p_k) / (its weight + m), so that a level with few
    rows says little.
    """

    def __post_init__(self) -> None:
        self._levels, self._places = np.unique(as_levels(self.cells), return_inverse=True)

    @override
    def fit(self, rows: Ints) -> Evidence:
        keys, size = self._places[rows] * self.classes + self.labels[rows], len(self._levels)
        sums = np.bincount(keys, self.weights[rows], size * self.classes).reshape(size, -1)
        shares = (sums.sum(axis=0) + 1e-9) / (sums.sum() + 1e-9)
        scores = np.log((sums / shares + _PRIOR_ROWS) / (sums.sum(axis=1)[:, None] + _PRIOR_ROWS))
        weights = np.diff(scores) if self.classes == 2 else scores
        return LevelEvidence(column=self.column, levels=self._levels, weights=weights)

    @override
    def scores(self, evidence: Evidence, rows: Ints) -> Floats:
        return np.take(evidence.weights, self._places[rows], axis=0).astype(np.float64)


def are_codes(cells: Floats, labels: Ints) -> bool:
    """Whether these are whole numbers that, like postcodes, name things and do not measure them.

    Rows with the same code have similar labels, and rows with the next code far less so. With r a
    row's class as 0s and 1s, less its mean, that compares the mean r_i · r_j of two kinds of pair.
    """
    if (np.floor(cells) < cells).any():
        return False
    _, values, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if np.count_nonzero(counts >= RARE_ROWS) <= FEW_LEVELS:
        return False
    sizes = np.log(counts) - np.log(counts).mean()
    if sizes[1:] @ sizes[:-1] > 0.4 * sizes @ sizes:  # A measurement's common values lie together.
        return False
    factors = 1 / (counts + _PRIOR_ROWS)  # so that no common value decides alone
    same = adjacent = variance = 0.0
    for label in range(labels.max() + 1):
        is_own = labels == label
        residuals = is_own - is_own.mean()
        sums, squares = (np.bincount(values, residuals**power) for power in (1, 2))
        same += float(factors**2 @ (sums**2 - squares))
        adjacent += float((factors * sums)[1:] @ (factors * sums)[:-1])
        variance += 4 * float(factors**4 @ (counts * (counts - 1))) * residuals.var() ** 2
    same_pairs = factors**2 @ (counts * (counts - 1))
    adjacent_pairs = (factors * counts)[1:] @ (factors * counts)[:-1]
    return bool(
        same > _CERTAIN * variance**0.5 and adjacent / adjacent_pairs < same / same_pairs / 2
    )
