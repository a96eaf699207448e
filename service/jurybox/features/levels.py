"""When two spellings are the same level, label or column name; and from labels to classes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from jurybox.checked import Ints
from jurybox.errors import Problem, listed, quoted, suggestion
from jurybox.readers.cells import (
    MISSING_MARKS,
    PADDING,
    bare_number,
    folded,
    is_number,
    number_readings,
    spelling,
)


class Spellings[Value]:
    """Finds a known level or label: as written, else whatever its case, else by its number."""

    def __init__(self, known: Mapping[str, Value], exact: bool = False) -> None:
        self._written, self._key = known, spelling if exact else folded
        self._loose = {self._key(text): value for text, value in known.items()}
        self._by_number = {bare_number(text): value for text, value in known.items()}
        self._by_number.pop(None, None)
        if set(self._loose) - {""} == {"true", "false"}:  # which many tools write as 1 and 0
            self._by_number = {Decimal(1): self._loose["true"], Decimal(0): self._loose["false"]}
        elif set(self._loose) - {""} == {"1", "0"}:
            self._loose |= {"true": self._loose["1"], "false": self._loose["0"]}

    def get(self, cell: Any, default: Value) -> Value:
        """The value of the known spelling that the cell matches."""
        if (text := spelling(cell)) in self._written:
            return self._written[text]
        key = self._key(text)
        return self._loose.get(key, self._by_number.get(bare_number(key), default))


def merge_spellings(counted: Iterable[tuple[Any, int]], exact: bool) -> tuple[Counter[str], bool]:
    """Rows for each level, under its commonest spelling; and whether letter case was kept.

    It is kept when asked, or when dropping it would leave a single level.
    """
    spellings = Counter[str]()
    for cell, count in counted:
        spellings[spelling(cell)] += count
    del spellings[""]
    merged, shown = Counter[str](), dict[str, str]()
    for text, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        merged[shown.setdefault(folded(text), text)] += count
    keep_case = exact or len(merged) == 1 < len(spellings)
    return (spellings if keep_case else merged), keep_case


def in_order(levels: Iterable[str]) -> list[str]:
    """Sorted: by value where all are numbers, so that 2 comes before 10."""
    ordered = sorted(levels)
    is_numeric = all(number_readings(level)[0] == level for level in ordered)
    return sorted(ordered, key=float) if is_numeric else ordered


class Names:
    """Finds columns by name: as written, or else whatever the case and the spaces."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._written: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._written.setdefault(name.strip(PADDING), []).append(position)
            self._folded.setdefault(folded(name), []).append(position)

    def find(self, name: str) -> int | None:
        """The column's position; None if there is none. Two of that name are refused."""
        found = self._written.get(name.strip(PADDING)) or self._folded.get(folded(name))
        if found and len(found) > 1:
            raise Problem(
                "invalid_rows",
                f"Columns {found[0] + 1} and {found[1] + 1} are both called {quoted(name)}. "
                "Rename or remove one.",
            )
        return found[0] if found else None

    def position(self, name: str, option: str) -> int:
        """The column that an option names."""
        if (position := self.find(name)) is None:
            advice = suggestion(name, self.names) + self.header_hint()
            if all(self.find(part.strip()) is not None for part in name.split(",", 50)):
                advice = f"For several columns, repeat {option}=NAME in a query, or send a list."
            raise Problem(
                "missing_column", f"{option}: there is no column {quoted(name)}. {advice}"
            )
        return position

    def header_hint(self) -> str:
        """Advice to add to a message, if the names look like a row of data."""
        if any(map(is_number, self.names)):
            return " If the first line is data, set header=false: columns are then x0, x1, ..."
        return ""


Label = bool | int | str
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
    numbers = [number for value in values if (number := bare_number(value)) is not None]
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
        """Each cell's index."""
        return list(map(self.__getitem__, cells))

    def indices(self, cells: Sequence[Any]) -> Ints:
        """Each cell's index, as an array."""
        return np.array(self.translate(cells), np.int64)


def class_named(label: Label, classes: Sequence[Label], option: str) -> int:
    """The index of the class that an option names."""
    if (index := ClassIndex(classes)[label]) < 0:
        raise Problem(
            "invalid_option",
            f"{option}: {quoted(label)} is not a class. The classes are {listed(classes)}.",
        )
    return index


def require_one_each(given: int, rows: int, option: str) -> None:
    """Refuse a list that does not have one value for each row."""
    if given != rows:
        raise Problem(
            "invalid_option", f"{option} has {given:,} values, but there are {rows:,} rows."
        )
