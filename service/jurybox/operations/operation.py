"""The shape of anything that sends rows to a stored model, and how another process runs one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import orjson

from jurybox.registry.registry import Registry, Version
from jurybox.settings import Settings
from jurybox.tables.payload import Payload
from jurybox.tables.table import Table

Write = Callable[[bytes], object]


@dataclass(slots=True)
class Query:
    model: str
    version: int | str | None
    tables: Iterable[Table]  # read only as they are asked for
    options: Any


@dataclass(slots=True)
class Tally:
    """What was predicted, for the metrics and the reply's warnings."""

    model: str
    rows: int = 0
    classes: dict[Any, int] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)  # by column
    unseen: dict[str, int] = field(default_factory=dict)
    bad_rows: int = 0


@dataclass(slots=True)
class Answer:
    media_type: str = "application/json"
    tally: Tally | None = None
    headers: dict[str, str] | None = None


class Operation(Protocol):
    """Two steps, so that a server can fetch the version in between without blocking."""

    def read(self, payload: Payload, settings: Settings) -> Query: ...

    def answer(self, version: Version, query: Query, write: Write) -> Answer: ...


def to_json(value: Any) -> bytes:
    """Strict JSON: NaN is written as null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


registry_of = cache(Registry.open)


def perform(operation: Operation, payload: Payload, settings: Settings, reply: Path) -> Answer:
    """Carry the operation out in this process, and write its reply to a file."""
    query, registry = operation.read(payload, settings), registry_of(settings)
    with reply.open("wb") as file:
        return operation.answer(registry.load(query.model, query.version), query, file.write)
