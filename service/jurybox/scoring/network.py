"""A multilayer perceptron: layers of max(0, b + Wx), and a last layer that gives the logits."""

from functools import cached_property
from itertools import pairwise
from typing import Literal, override

import numpy as np

from jurybox.checked import Floats, IntVector, Singles, SingleVector, require, within
from jurybox.compiled import compiled
from jurybox.features.layout import Layout
from jurybox.scoring.linear import from_logits, logits_for
from jurybox.scoring.scores import Scorer, Scores


class Perceptron(Scorer):
    """`sizes` counts the terms, and then each layer's units.

    `parameters` has, for each layer in turn, a row of weights for each input and a row of biases.
    """

    type: Literal["perceptron"] = "perceptron"
    sizes: IntVector
    parameters: SingleVector

    @override
    def check(self, layout: Layout, classes: int) -> None:
        require(len(self.sizes) > 1 and within(self.sizes, 1, 2**31), "a layer is empty")
        require(self.sizes[0] == layout.terms, "the first layer does not fit the terms")
        require(self.sizes[-1] == logits_for(classes), "the last layer does not fit the classes")
        require(len(self.parameters) == count_parameters(self.sizes), "the layers do not fit")

    @property
    @override
    def nanoseconds(self) -> float:
        """0.15 for each weight that is read. Of a category's, only one level's are."""
        unread = max(0, int(self.sizes[0]) - self.numbers - 100) * int(self.sizes[1])
        return 100 + 0.15 * (len(self.parameters) - unread)

    @cached_property
    def _widest(self) -> int:
        return int(self.sizes[1:].max())

    def logits(self, matrix: Floats) -> Floats:
        """The last layer's values."""
        inputs = softened(matrix, self.numbers)
        return _forward(inputs, matrix, self.sizes, self._widest, self.parameters)

    @override
    def score(self, matrix: Floats) -> Scores:
        return from_logits(self.logits(matrix))


def count_parameters(sizes: IntVector) -> int:
    """The weights and biases of layers of these sizes."""
    return sum((inputs + 1) * units for inputs, units in pairwise(sizes.tolist()))


@compiled("f4[:, ::1](f8[:, ::1], i8)")
def softened(matrix: Floats, numbers: int) -> Singles:
    """Each number as x / √(1 + (x / 3)²), so that no outlier gets beyond ±3."""
    result = np.empty((len(matrix), numbers), np.float32)
    for row in range(len(matrix)):
        for column in range(numbers):
            value = np.float32(min(max(matrix[row, column], -1e9), 1e9))
            result[row, column] = value / np.sqrt(np.float32(1) + value * value / np.float32(9))
    return result


@compiled("void(f4[::1], i8, f4[::1], i8[::1], i8, f4[::1], i8)", inline=True)
def _add_rows(
    parameters: Singles,
    start: int,
    values: Singles,
    rows: IntVector,
    count: int,
    sums: Singles,
    units: int,
) -> None:
    """sums = Σ value · row, four rows at a time so that the sums are read and written less."""
    for at in range(count, count + 3):
        values[at], rows[at] = 0, 0
    sums[:units] = 0
    for at in range(0, count, 4):
        a, b = parameters[start + rows[at] * units :], parameters[start + rows[at + 1] * units :]
        c = parameters[start + rows[at + 2] * units :]
        d = parameters[start + rows[at + 3] * units :]
        p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
        for unit in range(units):
            sums[unit] += p * a[unit] + q * b[unit] + r * c[unit] + s * d[unit]


@compiled("f8[:, ::1](f4[:, ::1], f8[:, ::1], i4[::1], i8, f4[::1])")
def _forward(
    inputs: Singles, matrix: Floats, sizes: IntVector, widest: int, parameters: Singles
) -> Floats:
    """One row at a time, so that its batch cannot change its answer. Inputs of 0 are skipped."""
    room, numbers = max(widest, matrix.shape[1]) + 4, inputs.shape[1]
    values, rows = np.empty(room, np.float32), np.empty(room, np.int64)
    sums, logits = np.empty(widest, np.float32), np.empty((len(matrix), sizes[-1]))
    for row in range(len(matrix)):
        start = count = 0
        for column in range(numbers):
            values[count], rows[count] = inputs[row, column], column
            count += inputs[row, column] != 0
        for column in range(numbers, matrix.shape[1]):
            values[count], rows[count] = 1, matrix[row, column]
            count += matrix[row, column] >= 0
        for layer in range(len(sizes) - 1):
            units = int(sizes[layer + 1])
            values[count], rows[count] = 1, sizes[layer]  # the biases
            _add_rows(parameters, start, values, rows, count + 1, sums, units)
            start, count = start + (sizes[layer] + 1) * units, 0
            for unit in range(units):
                values[count], rows[count] = sums[unit], unit
                count += sums[unit] > 0
        for unit in range(sizes[-1]):
            logits[row, unit] = sums[unit]
    return logits
