"""Finding the rows that are copies of each other, and do not merely coincide."""

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.features.fingerprints import RANGE, fingerprints
from jurybox.training.twins import LARGEST_SHARE, Sample, Twins

_SAMPLE_ROWS = 20_000
_SORTED_BY = 8  # features, which put similar rows side by side
_LEAST_SHARE = 0.01  # of a class. Fewer copies cannot move a score.


def find_copies(matrix: Floats, labels: Ints, sample: Sample) -> Ints | None:
    """A number for each row that its copies share; None if the table has no copies that matter.

    Equal rows are copies if there are more of them than chance gives, and their labels repeat too.
    """
    prints = fingerprints(matrix)
    ordered = np.sort(prints)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    sizes = np.diff(np.flatnonzero(np.diff(ordered, prepend=-1, append=RANGE)))
    largest = max(2, LARGEST_SHARE * len(labels))
    if not len(sizes := sizes[(sizes > 1) & (sizes <= largest)]):
        return None
    # Features that go together make rows coincide more than independent ones would, and then a
    # few values have very many rows.
    surprise = 2 if sizes @ sizes <= 30 * sizes.sum() else 1000
    pairs = float(sizes @ (sizes - 1)) / len(labels) / (len(labels) - 1)
    if pairs < surprise * _chance_of_equal_rows(sample.matrix):
        return None
    twins = _twins(matrix, labels, prints, sample)
    if twins.certainty < 3 or twins.repetition < 0.5:
        return None
    _, sets, sizes = np.unique(prints, return_inverse=True, return_counts=True)
    is_copy = ((sizes > 1) & (sizes <= largest))[sets]
    if (np.bincount(labels, is_copy) < _LEAST_SHARE * np.bincount(labels)).all():
        return None
    return np.where(is_copy, sets, len(sizes) + np.arange(len(labels)))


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
    return Twins(Sample(rows, 1.0, labels[rows], first, sample.is_category[:_SORTED_BY]), values)
