"""Finding the rows that are copies of each other, and do not merely coincide."""

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.features.fingerprints import RANGE, fingerprints
from jurybox.features.kinds import FEW_ROWS
from jurybox.training.twins import Sample, Twins

_SAMPLE_ROWS = 20_000
_SORTED_BY = 8  # features, which put similar rows side by side
_LARGE_SHARE = 0.1
_LEAST_SHARE = 0.01  # of a class. Fewer copies cannot move a score.


def find_copies(matrix: Floats, labels: Ints, sample: Sample) -> Ints | None:
    """A number for each row that its copies share; None if the table has no copies that matter.

    Equal rows are copies if there are more of them than chance gives, and their labels repeat too.
    """
    prints = fingerprints(matrix)
    ordered = np.sort(prints)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    starts = np.flatnonzero(np.diff(ordered, prepend=-1, append=RANGE))
    sizes, rows = np.diff(starts), np.arange(len(labels))
    # Many equal rows with no measurements in them are those of which nothing is known.
    for at in np.flatnonzero(sizes > max(2, _LARGE_SHARE * len(labels))):
        is_equal = prints == ordered[starts[at]]
        if (matrix[is_equal.argmax()] % 1 > 0).sum() < 2:
            prints[is_equal], sizes[at] = RANGE + 2 * rows[is_equal], 1
    if not _are_beyond_chance(sizes[sizes > 1], len(labels), sample):
        return None
    twins = _twins(matrix, labels, prints, sample)
    if twins.certainty < 3 or twins.repetition < 0.5:
        return None
    _, sets, sizes = np.unique(prints, return_inverse=True, return_counts=True)
    if (np.bincount(labels, sizes[sets] > 1) < _LEAST_SHARE * np.bincount(labels)).all():
        return None
    return sets


def _are_beyond_chance(sizes: Ints, rows: int, sample: Sample) -> bool:
    """Whether sets of equal rows of these sizes are more than independent features would give.

    Features that go together give more as well. But then the sets are large, or very uneven.
    """
    if not len(sizes):
        return False
    typical = float(sizes @ sizes / sizes.sum())  # as a row finds it
    factor = 1e5 if typical > 3 * sizes.mean() else 1000 if typical > FEW_ROWS else 2
    pairs = float(sizes @ (sizes - 1)) / rows / (rows - 1)
    return pairs >= factor * _chance_of_equal_rows(sample.matrix)


def _chance_of_equal_rows(matrix: Floats) -> float:
    """Π_j Σ_v p_jv², if the features j were independent and took each value v with chance p_jv."""
    counts = (np.unique(column, return_counts=True)[1] for column in matrix[:5000].T)
    return float(np.prod([each @ each / each.sum() ** 2 for each in counts]))


def _twins(matrix: Floats, labels: Ints, prints: Floats, sample: Sample) -> Twins:
    """Rows are drawn by their fingerprint, so that a row comes with all its copies."""
    rows = np.flatnonzero(prints < RANGE * _SAMPLE_ROWS / len(prints))
    rows = np.random.default_rng(0).permutation(rows)
    first = matrix[rows, :_SORTED_BY]
    order = np.lexsort([prints[rows], *first.T[::-1]])
    values = np.empty(len(rows))
    values[order] = np.cumsum(np.diff(prints[rows][order], prepend=-1) != 0)
    drawn = Sample(rows, 1.0, labels[rows], first, sample.is_category[:_SORTED_BY])
    return Twins(drawn, values, all_link=True)
