"""The names of a table's columns, for a page that must offer them before it trains."""

from typing import TypedDict

from jurybox.description import Notice
from jurybox.options import Reading, validated
from jurybox.settings import Settings
from jurybox.tables.payload import Payload, tables


class Columns(TypedDict):
    columns: list[str]
    warnings: list[Notice]


def columns_of(payload: Payload, settings: Settings) -> Columns:
    given, rows = payload.split(settings)
    first = next(tables(rows, validated(Reading, given), settings))
    return Columns(columns=[first.name(at) for at in range(first.width)], warnings=first.notices)
