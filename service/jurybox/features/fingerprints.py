"""A number for each row's values, by which copies and training rows are recognised."""

import math
from typing import Self

import numpy as np
from pydantic import Field

from jurybox.checked import Floats, FloatVector, Ints, Plain
from jurybox.compiled import compiled

RANGE = 2.0**53  # Fingerprints are whole numbers, spread evenly from 0 to here.
_MOST_KEPT = 16_384


def fingerprints(matrix: Floats) -> Floats:
    """Equal for equal rows. Stored versions hold them, so the function must never change."""
    matrix = np.ascontiguousarray(matrix, np.float64)
    return _fingerprints(matrix, matrix.view(np.uint64))


def _with_labels(prints: Floats, labels: Ints) -> Floats:
    return fingerprints(np.column_stack([prints, labels]))


class Seen(Plain):
    """The lowest fingerprints of the rows that were fitted, with their labels."""

    lowest: FloatVector
    below: float = Field(gt=0, le=RANGE)  # Every fingerprint under this is among them.
    chance: float = Field(ge=0, le=1)  # that a new row equals a fitted one

    @classmethod
    def of(cls, prints: Floats, labels: Ints, has_copies: bool) -> Self:
        """A new row is as likely to equal a fitted one as each of those is to equal another."""
        distinct, counts = np.unique(_with_labels(prints, labels), return_counts=True)
        return cls(
            lowest=distinct[:_MOST_KEPT],
            below=distinct[_MOST_KEPT] if len(distinct) > _MOST_KEPT else RANGE,
            chance=0.0 if has_copies else 1 - (counts == 1).sum() / len(prints),
        )

    def count(self, prints: Floats, labels: Ints) -> int | None:
        """About how many of these rows were fitted: n · (matching − chance) / (1 − chance).

        It is None if that cannot be told, and 0 if chance alone may explain the matches.
        """
        prints = _with_labels(prints, labels)
        known = prints[prints < self.below]
        if not len(known) or self.chance > 0.9:
            return None
        excess = np.isin(known, self.lowest).mean() - self.chance
        # `chance` is itself an estimate, from rows that match in pairs.
        cases = 1 / (1 / len(known) + 2 / max(1, len(self.lowest)))
        if excess <= 3 * math.sqrt(self.chance * (1 - self.chance) / cases):
            return 0
        return round(len(prints) * float(excess) / (1 - self.chance))


@compiled("f8[::1](f8[:, ::1], u8[:, ::1])")
def _fingerprints(matrix: Floats, bits: Ints) -> Floats:
    """The sum of the cells, each mixed with its column as SplitMix64 does. All gaps are equal."""
    found, step = np.empty(len(matrix)), np.uint64(0x9E3779B97F4A7C15)
    for row in range(len(matrix)):
        total = np.uint64(0)
        for column in range(matrix.shape[1]):
            cell, mixed = matrix[row, column], bits[row, column]
            mixed = np.uint64(1) if cell != cell else np.uint64(0) if cell == 0 else mixed
            mixed += np.uint64(column + 1) * step
            mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            total += mixed ^ (mixed >> np.uint64(31))
        found[row] = total >> np.uint64(11)
    return found
