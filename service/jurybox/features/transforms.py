"""What a member does to the matrix before it scores it. Each transform is plain, fitted numbers."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, FiniteFloat

from jurybox.checked import Floats, FloatVector, Ints, IntVector, Plain, require, within
from jurybox.compiled import compiled
from jurybox.features.schema import LARGEST, Feature, Schema

NO_TERM = -1  # the cell of a level that adds nothing to the score
RARE_ROWS = 5  # Where a column has rare levels, one with fewer rows than this is among them.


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

    @classmethod
    def after(cls, transforms: Sequence[Transform], features: int) -> Layout:
        """What the transforms make of so many features. Fails if they do not fit together."""
        layout = cls(list(range(features)), [1] * features, features, features, has_gaps=True)
        for transform in transforms:
            layout = transform.output(layout)
        return layout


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


Transform = Annotated[Fill | Scale | OneHot | Backdate, Field(discriminator="type")]


def transformed(transforms: Sequence[Transform], matrix: Floats) -> Floats:
    """The matrix after each of the transforms in turn. The one given is never changed."""
    for transform in transforms:
        matrix = transform.apply(matrix)
    return matrix


def term_labels(feature: Feature) -> list[str]:
    """What each of a category's terms stands for."""
    extra = ["(other)"] * bool(feature.rare_levels) + ["(missing)"] * feature.has_missing
    return feature.levels + extra


def term_indices(feature: Feature, cells: Floats) -> Ints:
    """For a category's cells in the training matrix, the place of each among `term_labels`."""
    gap = len(feature.levels) + bool(feature.rare_levels)
    return np.where(np.isnan(cells), gap, np.minimum(cells, len(feature.levels))).astype(np.int64)


def without_gaps(feature: Feature, cells: Floats) -> Floats:
    """A column of the training matrix with the median for gaps, or a category's `term_indices`."""
    if feature.is_category:
        return term_indices(feature, cells).astype(np.float64)
    return np.nan_to_num(cells, nan=feature.median or 0.0)


def backdating(schema: Schema, matrix: Floats, rows: Ints, time: int) -> Backdate:
    """The transform for a model that is fitted to these rows, where that feature is the time."""
    dates = schema.of_kind["date"] if schema.features[time].kind == "date" else []
    last = np.fmax.reduce(matrix[rows, time], initial=-LARGEST)
    return Backdate(columns=np.array([time, *(at for at in dates if at != time)]), last=last)


def one_hot_and_medians(
    schema: Schema, matrix: Floats, rows: Ints, flags_gaps: bool
) -> list[Transform]:
    """One-hot levels, and medians for gaps, learnt from just these rows of the training matrix.

    With `flags_gaps`, a number that has gaps is also taken as a category whose one term is a gap.
    """
    numbers = [index for index in schema.by_kind if not schema.is_category[index]]
    medians = schema.reference[numbers]
    for at, index in enumerate(numbers):
        if schema.features[index].has_missing and len(rows) < len(matrix):
            known = (values := matrix[rows, index])[~np.isnan(values)]
            medians[at] = np.median(known) if len(known) else 0.0
    flagged = [index for index in numbers if flags_gaps and schema.features[index].has_missing]
    if numbers == list(range(len(schema.features))) and not flagged:
        return [Fill(values=medians)]
    sizes, parts, first = [], [], len(numbers)
    for index in schema.of_kind["category"]:
        parts.append(_terms_of(schema.features[index], matrix[rows, index], first))
        sizes.append(len(term_labels(schema.features[index])))
        first += sizes[-1]
    for term, index in enumerate(flagged, first):
        parts.append(np.array([term if np.isnan(matrix[rows, index]).any() else NO_TERM, NO_TERM]))
        sizes.append(1)
    one_hot = OneHot(
        order=np.array(schema.by_kind + flagged),
        sizes=np.array(sizes),
        starts=np.cumsum([0, *map(len, parts)]),
        terms=np.concatenate([np.empty(0), *parts]),
    )
    return [one_hot, Fill(values=medians)]


def _terms_of(feature: Feature, cells: Floats, first: int) -> Ints:
    """A category's part of `OneHot.terms`. Every fold has the same terms, though not all in use."""
    common = len(feature.levels)
    counts = np.bincount(term_indices(feature, cells), minlength=len(term_labels(feature)))
    terms = first + np.arange(len(counts))
    if feature.rare_levels:
        terms[:common][counts[:common] < RARE_ROWS] = terms[common]
    terms[counts == 0] = NO_TERM
    gap = terms[-1] if feature.has_missing else NO_TERM
    return np.append(gap, terms[: common + bool(feature.rare_levels)])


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
