"""When two spellings are the same name, level or label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from jurybox.errors import Problem, quoted, suggestion

# In a column of numbers or dates these mean "no value". Among text they are levels like any other.
MISSING_MARKS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "missing"}
    | {"", "?", "-", "--", "–", "—", "."}
)
PADDING = " \t\r\n\u00a0\u202f\u2009\u3000\u200b\ufeff"
NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # Ａ and １ to A and 1
_NUMBER = re.compile(
    r"[-+]?(0|[1-9][0-9]*)(\.[0-9]+|,([0-9]{1,2}|[0-9]{4,}))?([eE][-+]?[0-9]{1,3})?"
)
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def spelling(cell: Any) -> str:
    """A cell as trimmed, normalised text; empty when it is missing. The number 2.0 is spelt 2."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip(PADDING))
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def folded(cell: Any) -> str:
    """The spelling without letter case or width, or doubled spaces."""
    return " ".join(spelling(cell).translate(NARROW).casefold().split())


def as_number(text: str) -> Decimal | None:
    """The value of 2, 2.0, 2,0 or 2e0; None for other text, and for 007 and 1,000."""
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


class Spellings[Value]:
    """Finds a known level or label: as written, else whatever its case, else by its number."""

    def __init__(self, known: Mapping[str, Value], exact: bool = False) -> None:
        self._written, self._key = known, spelling if exact else folded
        self._loose = {self._key(text): value for text, value in known.items()}
        self._by_number = {as_number(text): value for text, value in known.items()}
        self._by_number.pop(None, None)
        if set(self._loose) - {""} == {"true", "false"}:  # which many tools write as 1 and 0
            self._by_number = {Decimal(1): self._loose["true"], Decimal(0): self._loose["false"]}
        elif set(self._loose) - {""} == {"1", "0"}:
            self._loose |= {"true": self._loose["1"], "false": self._loose["0"]}

    def get(self, cell: Any, default: Value) -> Value:
        if (text := spelling(cell)) in self._written:
            return self._written[text]
        key = self._key(text)
        return self._loose.get(key, self._by_number.get(as_number(key), default))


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
    return sorted(ordered, key=float) if all(map(_PLAIN_NUMBER.fullmatch, ordered)) else ordered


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
        if any(_PLAIN_NUMBER.fullmatch(name) for name in self.names):
            return " If the first line is data, set header=false: columns are then x0, x1, ..."
        return ""
