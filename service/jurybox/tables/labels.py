"""Labels to classes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jurybox.arrays import Ints
from jurybox.errors import Problem, listed, quoted
from jurybox.options import Label
from jurybox.tables.text import (
    MISSING_MARKS,
    Spellings,
    as_number,
    folded,
    merge_spellings,
    spelling,
)

NO_LABEL, UNKNOWN_LABEL = -1, -2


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
    if values and {value.casefold() for value in values} <= {"true", "false"}:
        return sorted({value.casefold() == "true" for value in values})
    numbers = [number for value in values if (number := as_number(value)) is not None]
    if not values or len(numbers) < len(values):
        return sorted(levels)
    for value, number in zip(values, numbers, strict=True):
        if abs(number) >= 10**18 or number != int(number):
            raise Problem(
                "invalid_labels",
                f"Labels such as {quoted(value)} are measurements, so this is not a classification "
                "target. Labels are text, whole numbers, or true and false.",
            )
    return sorted(set(map(int, numbers)))


class ClassIndex(dict[Any, int]):
    """The index of a label's class, however it is spelt; or NO_LABEL, or UNKNOWN_LABEL."""

    def __init__(self, classes: Sequence[Label]) -> None:
        super().__init__()
        missing = dict.fromkeys([""] if isinstance(classes[0], str) else MISSING_MARKS, NO_LABEL)
        known = {spelling(label): index for index, label in enumerate(classes)}
        self._spellings, self._missing = Spellings(known), missing

    def __missing__(self, cell: Any) -> int:
        self[cell] = self._spellings.get(cell, self._missing.get(folded(cell), UNKNOWN_LABEL))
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
