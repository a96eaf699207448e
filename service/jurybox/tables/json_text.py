"""JSON text to Python values, with long rows of numbers as one array."""

import codecs
import re
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
import orjson
import simdjson
from pydantic_core import from_json

from jurybox.arrays import Floats, require
from jurybox.errors import Problem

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
