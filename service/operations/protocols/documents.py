"""JSON requests whose rows lie deeper than "X" does, read as fast."""

import re
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from service.errors import Problem
from service.settings import Settings
from service.tables.json_rows import parse_json

_LONG = 4096  # bytes


def parse_document(body: bytes, settings: Settings, *paths: tuple[str | int, ...]) -> Any:
    """A JSON object. Long numbers at the end of one of the paths arrive as one array."""
    settings.check("max_memory", 6 * len(body), "bytes to read this JSON")
    if len(body) > _LONG:
        for path in paths:
            # The plain parser reads whatever this cannot, and words any fault.
            with suppress(Problem, LookupError, TypeError):
                return _with_array(body, path)
    if not isinstance(document := parse_json(body), dict):
        raise Problem("invalid_json", "The body must be a JSON object.")
    return document


def _with_array(body: bytes, path: tuple[str | int, ...]) -> Any:
    """Cut the array out of the text, parse each apart, and put it back."""
    key = f'"{path[-1]}"'.encode()
    found = re.compile(key + rb"\s*:\s*(\[)\s*(\[\s*)?[-0-9]").search(body, 0, 65536)
    if found is None:
        raise LookupError
    # Numbers hold no quotes or braces, so their array closes before the next of either.
    start, is_flat = found.start(1), not found[2]
    stop = body.find(b"}", start)
    quote = body.find(b'"', start, stop)
    end = body.rfind(b"]", start, stop if quote < 0 else quote) + 1
    rest = body[:start] + b"null" + body[end:]
    if not end or rest.count(key) > 1:
        raise LookupError
    document = parse_json(rest)
    holder = reduce(getitem, path[:-1], document)
    if holder[path[-1]] is not None:
        raise LookupError
    wrapper = b'{"X":[%b]}' if is_flat else b'{"X":%b}'
    rows = parse_json(wrapper % memoryview(body)[start:end])["X"]
    if is_flat and len(rows) != 1:
        raise LookupError
    holder[path[-1]] = rows[0] if is_flat else rows
    return document
