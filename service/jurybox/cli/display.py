"""Printing. Names, labels and messages hold users' text, which must not steer the terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With control characters spelt out, in a way that JSON also reads."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def show(text: str) -> None:
    """Print a line of the command's result."""
    print(printable(text), flush=True)


def tell(text: str) -> None:
    """For what is not the command's result."""
    print(printable(text), file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    """Print a value as the server would send it."""
    from jurybox.operations.operation import to_json

    sys.stdout.buffer.write(printable(to_json(value).decode()).encode() + b"\n")
    sys.stdout.flush()


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows in aligned columns."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def plain(cells: Sequence[object]) -> list[Text]:
        return [Text(printable(str(cell))) for cell in cells]  # a str would be read as markup

    columns = [Column(name, overflow="fold") for name in plain(header)]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*plain(row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def figure(value: float | None) -> str:
    """A score to four places, or a dash where it is undefined."""
    return "-" if value is None else f"{value:.4f}"
