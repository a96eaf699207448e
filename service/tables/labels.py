"""Labels to classes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from service.arrays import Ints
from service.errors import Problem, listed, quoted
from service.options import Label
from service.tables.text import MISSING_MARKS, folded, merge_spellings, spelling

NO_LABEL, UNKNOWN_LABEL = -1, -2
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?")


def count_labels(cells: Sequence[Any]) -> Counter[Any]:
    """JSON labels, which must be of one type, with their counts."""
    types = set(map(type, cells))
    if types & {list, dict}:
        row = [isinstance(cell, list | dict) for cell in cells].index(True)
        raise Problem(
            "invalid_labels", f"The label of row {row + 1} is not a number, text, true or false."
        )
    counted = Counter(cell for cell in cells if cell is not None and cell == cell and cell != "")
    kinds = {int if type(cell) is float else type(cell) for cell in counted} | (types & {bool})
    if len(kinds) > 1 or (bool in types and int in types):
        raise Problem(
            "invalid_labels",
            f"The labels mix types ({listed(counted, 6)}). Use all text, all whole numbers, or "
            "all true and false.",
        )
    return counted


def classes_of(counted: Counter[Any], typed: bool, exact: bool) -> list[Label]:
    """The sorted classes. Unless the labels are `typed`, as in JSON, their text gives the type."""
    levels = list(merge_spellings(counted.items(), exact)[0])
    sample = next(iter(counted), None)
    if typed and isinstance(sample, str):
        return sorted(levels)
    values = [level for level in levels if level.casefold() not in MISSING_MARKS]
    if values and all(map(_INTEGER.fullmatch, values)):
        return sorted({int(value) for value in values})
    if values and {value.casefold() for value in values} <= {"true", "false"}:
        return sorted({value.casefold() == "true" for value in values})
    numbers = [value for value in values if _FRACTION.fullmatch(value) or _INTEGER.fullmatch(value)]
    if values and (typed or numbers == values):
        odd = next(value for value in values if not _INTEGER.fullmatch(value))
        raise Problem(
            "invalid_labels",
            f"Labels such as {quoted(odd)} are measurements, so this is not a classification "
            "target. Labels are text, whole numbers, or true and false.",
        )
    return sorted(levels)


class ClassIndex(dict[Any, int]):
    """The index of a label's class, however it is spelt; or NO_LABEL, or UNKNOWN_LABEL."""

    def __init__(self, classes: Sequence[Label]) -> None:
        super().__init__()
        self._spelt = {spelling(label): index for index, label in enumerate(classes)}
        self._folded = {folded(label): index for index, label in enumerate(classes)}
        self._missing = {""} if isinstance(classes[0], str) else MISSING_MARKS
        self._signed = type(classes[0]) is int

    def __missing__(self, cell: Any) -> int:
        key = folded(cell).removeprefix("+" if self._signed else "")
        otherwise = NO_LABEL if key in self._missing else UNKNOWN_LABEL
        self[cell] = self._spelt.get(spelling(cell), self._folded.get(key, otherwise))
        return self[cell]

    def translate(self, cells: Sequence[Any]) -> list[Any]:
        return list(map(self.__getitem__, cells))

    def indices(self, cells: Sequence[Any]) -> Ints:
        return np.array(self.translate(cells), np.int64)


def class_named(label: Label, classes: Sequence[Label], option: str) -> int:
    if (index := ClassIndex(classes)[label]) < 0:
        raise Problem(
            "invalid_option",
            f"{option}: {quoted(label)} is not a class. The classes are {listed(classes)}.",
        )
    return index


def require_one_each(given: int, rows: int, option: str) -> None:
    if given != rows:
        raise Problem(
            "invalid_option", f"{option} has {given:,} values, but there are {rows:,} rows."
        )
