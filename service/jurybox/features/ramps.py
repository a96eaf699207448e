"""The straight pieces from which a member builds a curve for each number."""

from typing import Literal

import numpy as np

from jurybox.checked import Floats, FloatVector, IntVector, Plain, require, within
from jurybox.compiled import compiled
from jurybox.features.layout import Layout

_TAIL = 0.02  # of the rows at each end, whose outliers must not stretch a ramp


class Ramps(Plain):
    """Adds min(max(x, low), high) − low after the numbers, for each of these columns and ranges."""

    type: Literal["ramps"] = "ramps"
    numbers: int
    columns: IntVector
    lows: FloatVector
    highs: FloatVector

    @classmethod
    def between_quantiles(cls, matrix: Floats, numbers: int, pieces: int) -> Ramps:
        """Up to so many for each number, with about as many rows in each. One piece needs none."""
        sample = np.sort(matrix[:, :numbers], axis=0)
        shares = np.linspace(0, 1, pieces + 1).clip(_TAIL, 1 - _TAIL)
        knots = sample[(shares * (len(sample) - 1)).round().astype(np.int64)].T
        is_kept = np.diff(knots) > 0
        # Ramps that span all the values add up to the number itself, so one of them is spare.
        spans_all = (knots[:, 0] == sample[0]) & (knots[:, -1] == sample[-1])
        is_kept &= ~(spans_all[:, None] & (is_kept.cumsum(axis=1) == 1)) & (pieces > 1)
        columns = np.nonzero(is_kept)[0]
        lows, highs = knots[:, :-1][is_kept], knots[:, 1:][is_kept]
        return cls(numbers=numbers, columns=columns, lows=lows, highs=highs)

    def output(self, layout: Layout) -> Layout:
        """The layout that results."""
        numbers, added = self.numbers, len(self.columns)
        require(numbers == layout.numbers and within(self.columns, 0, numbers), "a ramp is astray")
        require(added == len(self.lows) == len(self.highs), "the ramps do not fit their ranges")
        sources = [layout.sources[column] for column in self.columns.tolist()]
        return Layout(
            [*layout.sources[:numbers], *sources, *layout.sources[numbers:]],
            [1] * added + layout.sizes,
            numbers + added,
            layout.terms + added,
            layout.has_gaps,
            dict(enumerate(zip(self.lows.tolist(), self.highs.tolist(), strict=True), numbers)),
        )

    def apply(self, matrix: Floats) -> Floats:
        """A new matrix."""
        result = np.empty((len(matrix), matrix.shape[1] + len(self.columns)))
        _ramps(matrix, self.numbers, self.columns, self.lows, self.highs, result)
        return result


@compiled("void(f8[:, ::1], i8, i4[::1], f8[::1], f8[::1], f8[:, ::1])")
def _ramps(
    matrix: Floats, numbers: int, columns: IntVector, lows: Floats, highs: Floats, result: Floats
) -> None:
    added = len(columns)
    for row in range(len(matrix)):
        cells, ramps = matrix[row], result[row, numbers:]
        for column in range(numbers):
            result[row, column] = cells[column]
        for at in range(added):
            ramps[at] = min(max(cells[np.uint32(columns[at])], lows[at]), highs[at]) - lows[at]
        for column in range(numbers, len(cells)):  # Each level's term moves up to make room.
            result[row, added + column] = cells[column] + added * (cells[column] >= 0)
