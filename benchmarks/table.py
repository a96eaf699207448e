"""Markdown tables that also read well in a terminal."""

from collections.abc import Sequence


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left, and the others right."""
    first, *widths = (max(3, *map(len, column)) for column in zip(header, *rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]

    def line(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(first), *map(str.rjust, cells[1:], widths, strict=False)]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))
