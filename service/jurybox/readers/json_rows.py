"""JSON text to Python values, and rows of them to a table."""

import codecs
import re
from contextlib import suppress
from functools import reduce
from operator import getitem, iadd, itemgetter
from typing import Any

import numpy as np
import orjson
import simdjson
from pydantic_core import from_json

from jurybox.checked import Floats, require
from jurybox.errors import Problem
from jurybox.readers.cells import folded
from jurybox.readers.table import CellTable, MatrixTable, Reading, Table

Place = tuple[str | int, ...]  # keys and indices, from the top of a document
_WORTH_SIMDJSON = 4096  # bytes
_NUMBERS = re.compile(rb"\[\s*(\[\s*)?[-0-9]")


def parse_json(body: bytes, *places: Place) -> Any:
    """A long list of numbers, or of equal rows of them, at one of the places becomes an array."""
    if len(body) > _WORTH_SIMDJSON:
        for place in places:
            # The plain parser reads whatever this cannot, and words any fault.
            with suppress(Problem, LookupError, TypeError, ValueError, RuntimeError):
                return _with_array(body, place)
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        return orjson.loads(body)
    except ValueError:
        pass  # pydantic's parser is slower, but takes the NaN that Python writes for a gap
    try:
        return from_json(body)
    except ValueError as error:
        raise Problem("invalid_json", f"The body is not valid JSON: {error}.") from None


def _with_array(body: bytes, place: Place) -> Any:
    """Cut the array out of the text, parse each apart, and put it back."""
    name = f'"{place[-1]}"'.encode()
    key = re.compile(name + rb"\s*:\s*")
    found = key.search(body, body.index(name))
    if found is None or not _NUMBERS.match(body, start := found.end()):
        raise LookupError
    # Numbers hold no quotes or braces, so their array closes before the next of either.
    stop = body.index(b"}", start)
    quote = body.find(b'"', start, stop)
    end = body.rindex(b"]", start, stop if quote < 0 else quote) + 1
    rest = body[:start] + b"null" + body[end:]
    document = parse_json(rest)
    holder = reduce(getitem, place[:-1], document)
    if holder[place[-1]] is not None or len(key.findall(rest)) > 1:
        raise LookupError
    holder[place[-1]] = _array(memoryview(body)[start:end])
    return document


def _array(text: memoryview) -> Floats:
    items: Any = simdjson.Parser().parse(text)
    values = np.frombuffer(items.as_buffer(of_type="d"))
    require(np.vdot(values, values) < 2.0**106, "a whole number may be past 2**53")
    # as_buffer flattens any nesting, so count the brackets to rule out [[1, [2]], [3, 4]].
    if not (nested := np.count_nonzero(np.frombuffer(text, np.uint8) == ord("[")) - 1):
        return values
    (width,) = set(map(len, items))
    require(nested == len(items), "a cell is a list")
    return values.reshape(-1, width)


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
