"""JSON bodies: the options, and the rows under "X"."""

import codecs
import re
from functools import reduce
from importlib.util import find_spec
from operator import iadd, itemgetter
from typing import Any

import numpy as np
import orjson
from pydantic_core import from_json, to_json

from service.errors import Problem
from service.options import Reading
from service.tables.table import CellTable, MatrixTable, Table
from service.tables.text import folded

_HAS_SIMDJSON = find_spec("simdjson") is not None  # it has no wheels past Python 3.13
_WORTH_SIMDJSON = 4096  # bytes
_NUMBER_ROWS = re.compile(rb"\[\s*\[\s*[-0-9]")


def parse_json(body: bytes, rows_key: str = "X") -> Any:
    """The body as Python values, except that long rows of numbers arrive as one array."""
    body = body.removeprefix(codecs.BOM_UTF8)
    if len(body) > _WORTH_SIMDJSON and _HAS_SIMDJSON and (document := _with_matrix(body, rows_key)):
        return document
    try:
        return orjson.loads(body)
    except ValueError:
        pass  # pydantic's parser is slower, but takes the NaN that Python writes for a gap
    try:
        return from_json(body)
    except ValueError as error:
        raise Problem("invalid_json", f"The body is not valid JSON: {error}.") from None


def _with_matrix(body: bytes, rows_key: str) -> dict[str, Any] | None:
    """None unless the rows are a rectangle of numbers: the usual parser then finds any fault."""
    import simdjson

    if b"\\" in body or not _NUMBER_ROWS.search(body, 0, 65536):
        return None
    try:
        document: Any = simdjson.Parser().parse(body)
        rows = document[rows_key]
        values = np.frombuffer(rows.as_buffer(of_type="d"))
        (width,) = set(map(len, rows))
        others = {key: _python(document[key]) for key in document if key != rows_key}
        # as_buffer flattens any nesting, so count the brackets to rule out [[1, [2]], [3, 4]].
        brackets = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("["))
        flat = brackets == 1 + len(rows) + to_json(others).count(b"[")
        exact = np.vdot(values, values) < 2.0**106  # so no whole number is past 2**53
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError):
        return None
    return others | {rows_key: values.reshape(-1, width)} if flat and exact else None


def _python(value: Any) -> Any:
    convert = getattr(value, "as_list", None) or getattr(value, "as_dict", None)
    return convert() if convert else value


def table_of(rows: Any, reading: Reading) -> Table:
    """A list of arrays, a list of objects, or one of either, as a table."""
    if isinstance(rows, np.ndarray):
        return MatrixTable(rows, reading)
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
