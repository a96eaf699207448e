"""The shape of anything that sends rows to a stored model, and how another process runs one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

import orjson

from jurybox.model import Cost, Model
from jurybox.readers.payload import Payload
from jurybox.readers.table import Table
from jurybox.registry.registry import Registry, Version
from jurybox.scratch import ScratchFile
from jurybox.settings import Settings

JSON = "application/json"
Write = Callable[[bytes], object]


@dataclass(slots=True)
class Query:
    """What an operation has read of its request."""

    model: str
    version: int | str | None
    tables: Iterable[Table]  # read only as they are asked for
    options: Any
    explains: bool = False  # whether the reply holds an explanation of every row at once

    def row_cost(self, model: Model) -> Cost:
        """What each of its rows takes."""
        return model.explained_row_cost if self.explains else model.row_cost


@dataclass(slots=True)
class Counts:
    """What was predicted, for the metrics and the reply's warnings."""

    model: str
    rows: int = 0
    classes: dict[Any, int] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)  # by column
    unseen: dict[str, int] = field(default_factory=dict)
    new_levels: dict[str, set[str]] = field(default_factory=dict)  # two at most, by column
    bad_rows: int = 0


@dataclass(slots=True)
class Answer:
    """What is known of a reply, once its body is written."""

    media_type: str = JSON
    counts: Counts | None = None
    headers: dict[str, str] | None = None


class Operation(Protocol):
    """Two steps, so that a server can fetch the version in between without blocking."""

    def read(self, payload: Payload, settings: Settings) -> Query:
        """Check the options, and find which version is wanted."""

    def answer(self, version: Version, query: Query, write: Write) -> Answer:
        """Score the rows, and write the reply's body."""


# This is strict JSON, in which NaN is written as null.
to_json: Callable[[Any], bytes] = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)
registry_of = cache(Registry.open)  # There is one for each process.


def perform(operation: Operation, payload: Payload, settings: Settings, reply: Path) -> Answer:
    """Carry the operation out in this process, and write its reply to a file."""
    query = operation.read(payload, settings)
    version = registry_of(settings).load(query.model, query.version)
    query.tables = _within_memory(query.tables, query, version.stored.model, settings)
    on_disk = payload.body.stat().st_size if isinstance(payload.body, Path) else 0
    with closing(ScratchFile(reply, settings.max_upload_space, on_disk)) as file:
        return operation.answer(version, query, file.write)


def _within_memory(
    tables: Iterable[Table], query: Query, model: Model, settings: Settings
) -> Iterator[Table]:
    """Refuse a piece before it is scored, if even half of its estimate is too much."""
    scoring, rows = model.row_cost.memory, 0
    explaining = query.row_cost(model).memory - scoring
    for table in tables:
        rows += table.height
        needed = (table.height * scoring + rows * explaining) / 2
        settings.check("max_memory", needed, "bytes of memory to answer for these rows")
        yield table
