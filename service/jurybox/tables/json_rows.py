"""Rows that arrive as JSON arrays or objects."""

from functools import reduce
from operator import iadd, itemgetter
from typing import Any

import numpy as np

from jurybox.errors import Problem
from jurybox.options import Reading
from jurybox.tables.table import CellTable, MatrixTable, Table
from jurybox.tables.text import folded


def table_of(rows: Any, reading: Reading) -> Table:
    """A list of arrays, a list of objects, or one of either, as a table."""
    if isinstance(rows, np.ndarray):
        return MatrixTable(np.atleast_2d(rows), reading)
    if isinstance(rows, dict):
        rows = [rows]
    if not isinstance(rows, list) or not rows or rows[0] in ([], {}):
        raise Problem(
            "invalid_rows",
            'There are no rows. Send "X" as a list of arrays or of objects, or send a file.',
        )
    kind = type(rows[0])
    if kind is not list and kind is not dict:
        return CellTable(rows, len(rows), None, reading)
    if len(rows) > 1 and set(map(type, rows)) != {kind}:
        row = next(index for index, each in enumerate(rows) if type(each) is not kind)
        expected = "an array" if kind is list else "an object"
        raise Problem("invalid_rows", f"Row {row + 1} (X[{row}]) is not {expected}, as row 1 is.")
    even = len(rows) == 1 or len(set(map(len, rows))) == 1
    if kind is dict:
        return _records(rows, even, reading)
    if not even:
        row = next(index for index, each in enumerate(rows) if len(each) != len(rows[0]))
        raise Problem(
            "invalid_rows",
            f"Row {row + 1} (X[{row}]) has {len(rows[row])} values, but row 1 has {len(rows[0])}.",
        )
    return CellTable(reduce(iadd, rows, []), len(rows[0]), None, reading)


def _records(records: list[dict[str, Any]], even: bool, reading: Reading) -> Table:
    names = tuple(records[0])
    if even and len(names) > 1:
        try:
            return CellTable(
                reduce(iadd, map(itemgetter(*names), records), []), len(names), names, reading
            )
        except KeyError:
            pass
    # The records differ in their keys. Keys that differ only in case are one column,
    # unless the first record tells them apart.
    positions = {name: position for position, name in enumerate(names)}
    by_fold = {folded(name): position for name, position in positions.items()}
    columns = list(names)
    for record in records:
        for key in record:
            if key not in positions:
                positions[key] = by_fold.setdefault(folded(key), len(columns))
                if positions[key] == len(columns):
                    columns.append(key)
    if len(columns) * len(records) > 10**5 + 50 * sum(map(len, records)):
        raise Problem("invalid_rows", "The records share too few keys to be the rows of one table.")
    placed = [{positions[key]: cell for key, cell in record.items()} for record in records]
    everywhere = range(len(columns))
    cells = [row.get(position) for row in placed for position in everywhere]
    table = CellTable(cells, len(columns), tuple(columns), reading)
    for position in everywhere:
        if lacking := [index for index, row in enumerate(placed) if position not in row]:
            table.absent[position] = lacking
    return table
