"""What a member does to the matrix before it scores it. Each transform is plain, fitted numbers."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from jurybox.checked import Floats, FloatVector, IntVector, Plain, require, within
from jurybox.compiled import compiled
from jurybox.features.layout import NO_TERM, Layout
from jurybox.features.ramps import Ramps


class Take(Plain):
    """Keeps just these columns, in this order."""

    type: Literal["take"] = "take"
    columns: IntVector

    def output(self, layout: Layout) -> Layout:
        """The layout that results."""
        require(len(self.columns), "no column is taken")
        require(within(self.columns, 0, layout.numbers), "a column is out of range")
        taken = Layout.of(layout.sources[column] for column in self.columns.tolist())
        return taken._replace(has_gaps=layout.has_gaps)

    def apply(self, matrix: Floats) -> Floats:
        """A new matrix."""
        return matrix.take(self.columns, axis=1)


class Fill(Plain):
    """Puts a value in each gap of a number column."""

    type: Literal["fill"] = "fill"
    values: FloatVector

    def output(self, layout: Layout) -> Layout:
        """The layout that results."""
        require(len(self.values) == layout.numbers, "the values for gaps do not fit the columns")
        return layout._replace(has_gaps=False)

    def apply(self, matrix: Floats) -> Floats:
        """The same matrix if it has no gap, and otherwise a new one."""
        if not _has_gaps(matrix):
            return matrix
        _fill(filled := matrix.copy(), self.values)
        return filled


class Scale(Plain):
    """Turns each number x into (x − center) / scale."""

    type: Literal["scale"] = "scale"
    center: FloatVector
    scale: FloatVector

    def output(self, layout: Layout) -> Layout:
        """The layout that results."""
        require(len(self.center) == len(self.scale) == layout.numbers, "the scaling does not fit")
        require(self.scale.all(), "a scale is zero")
        return layout

    def apply(self, matrix: Floats) -> Floats:
        """A new matrix."""
        _scale(scaled := matrix.copy(), self.center, self.scale)
        return scaled


class OneHot(Plain):
    """Puts the numbers first, and turns each category's level into its term."""

    type: Literal["one_hot"] = "one_hot"
    order: IntVector  # the columns that are taken, numbers first
    sizes: IntVector  # for each category, its number of terms
    # A category's part of `terms` has the term of a gap, and then of each level. The last serves
    # all later levels too. `starts` says where each part begins, and where the last ends.
    starts: IntVector
    terms: IntVector

    def output(self, layout: Layout) -> Layout:
        """The layout that results."""
        numbers, starts = len(self.order) - len(self.sizes), self.starts
        require(layout.numbers == len(layout.sources), "the columns are one-hot already")
        require(numbers >= 0 and within(self.order, 0, layout.numbers), "a column is out of range")
        require(len(starts) == len(self.sizes) + 1, "the parts do not fit the categories")
        require(within(starts, 0, len(self.terms) + 1), "a part is out of range")
        require(within(self.sizes, 1, len(self.terms) + 1), "a category's size is out of range")
        require((np.diff(starts) > 0).all(), "a part is empty")
        sizes = [1] * numbers + self.sizes.tolist()
        require(within(self.terms, NO_TERM, sum(sizes)), "a term is out of range")
        sources = [layout.sources[column] for column in self.order.tolist()]
        return Layout(sources, sizes, numbers, sum(sizes), layout.has_gaps)

    def apply(self, matrix: Floats) -> Floats:
        """A new matrix."""
        result = np.empty((len(matrix), len(self.order)))
        _one_hot(matrix, self.order, self.starts, self.terms, result)
        return result


class Backdate(Plain):
    """Moves a row from after the `last` time that was fitted back to that time.

    A trend is then not carried on without end. The row's other dates move as far, so that the
    spans between its dates stay as they are.
    """

    type: Literal["backdate"] = "backdate"
    columns: IntVector  # the time, and then the other dates
    last: FiniteFloat

    def output(self, layout: Layout) -> Layout:
        """The layout that results."""
        is_fit = len(self.columns) and within(self.columns, 0, layout.numbers)
        require(is_fit, "a date is out of range")
        return layout

    def apply(self, matrix: Floats) -> Floats:
        """A new matrix."""
        _backdate(moved := matrix.copy(), self.columns, self.last)
        return moved


Transform = Annotated[Take | Fill | Scale | OneHot | Ramps | Backdate, Field(discriminator="type")]


def transformed(transforms: Sequence[Transform], matrix: Floats) -> Floats:
    """The matrix after each of the transforms in turn. The one given is never changed."""
    for transform in transforms:
        matrix = transform.apply(matrix)
    return matrix


@compiled("b1(f8[:, ::1])")
def _has_gaps(matrix: Floats) -> bool:
    found, cells = False, matrix.ravel()
    for at in range(len(cells)):  # Only a loop by index, with no early end, is vectorised.
        found |= cells[at] != cells[at]
    return found


@compiled("void(f8[:, ::1], f8[::1])")
def _fill(matrix: Floats, values: Floats) -> None:
    for row in range(len(matrix)):
        for column in range(len(values)):
            cell = matrix[row, column]
            matrix[row, column] = values[column] if cell != cell else cell


@compiled("void(f8[:, ::1], f8[::1], f8[::1])")
def _scale(matrix: Floats, center: Floats, scale: Floats) -> None:
    for row in range(len(matrix)):
        for column in range(len(center)):
            matrix[row, column] = (matrix[row, column] - center[column]) / scale[column]


@compiled("void(f8[:, ::1], i4[::1], f8)")
def _backdate(matrix: Floats, columns: IntVector, last: float) -> None:
    for row in range(len(matrix)):
        late = matrix[row, columns[0]] - last
        if late > 0:
            for column in columns:
                matrix[row, column] -= late
            matrix[row, columns[0]] = last


@compiled("void(f8[:, ::1], i4[::1], i4[::1], i4[::1], f8[:, ::1])")
def _one_hot(
    matrix: Floats, order: IntVector, starts: IntVector, terms: IntVector, result: Floats
) -> None:
    numbers = len(order) - (len(starts) - 1)
    for row in range(len(matrix)):
        for column in range(numbers):
            result[row, column] = matrix[row, order[column]]
        for category in range(len(starts) - 1):
            cell, start = matrix[row, order[numbers + category]], starts[category]
            place = int(min(start + 1 + cell, starts[category + 1] - 1)) if cell >= 0 else start
            result[row, numbers + category] = NO_TERM if cell < 0 else terms[place]
