"""The names of a table's columns, for a page that must offer them before it trains."""

from typing import TypedDict

from jurybox.errors import Notice
from jurybox.options import validated
from jurybox.readers.payload import Payload, tables
from jurybox.readers.table import Reading
from jurybox.settings import Settings


class Columns(TypedDict):
    """A table's column names, and what was noticed in reading them."""

    columns: list[str]
    warnings: list[Notice]


def columns_of(payload: Payload, settings: Settings) -> Columns:
    """Read just enough of the body to name its columns."""
    given, rows = payload.split(settings)
    first = next(tables(rows, validated(Reading, given), settings))
    return Columns(columns=[first.name(at) for at in range(first.width)], warnings=first.notices)
