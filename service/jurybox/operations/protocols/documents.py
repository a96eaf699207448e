"""The JSON object that is a protocol's request."""

from typing import Any

from jurybox.errors import Problem
from jurybox.readers.json_rows import Place, parse_json
from jurybox.settings import Settings


def parse_document(body: bytes, settings: Settings, *rows: Place) -> dict[str, Any]:
    """The object, with long lists of numbers at the places in `rows` as arrays."""
    settings.check("max_memory", 6 * len(body), "bytes to read this JSON")
    if not isinstance(document := parse_json(body, *rows), dict):
        raise Problem("invalid_json", "The body must be a JSON object.")
    return document
