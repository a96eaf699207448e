"""A model's log, and the versions and aliases that follow from it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from jurybox.errors import Problem, listed, quoted

DEFAULT_ALIAS = "production"
_CHECKSUM = ',"crc32":'
_JobId = Annotated[str, Field(pattern=r"^[0-9a-f-]{1,64}$")]  # It also names the job's file.


class Published(BaseModel):
    """The log entry of a new version."""

    event: Literal["published"] = "published"
    time: str
    version: int
    job: _JobId
    # Enough to list versions without opening their files.
    estimator: str
    rows: int
    metrics: dict[str, float | None]


class AliasMoved(BaseModel):
    """The log entry of a promotion or a rollback."""

    event: Literal["alias"] = "alias"
    time: str
    alias: str
    version: int | None  # None removes it


class Deleted(BaseModel):
    """The log entry of versions that were removed."""

    event: Literal["deleted"] = "deleted"
    time: str
    versions: list[int]


class Abandoned(BaseModel):
    """The log entry of a job that began to publish, and now never may."""

    event: Literal["abandoned"] = "abandoned"
    time: str
    job: _JobId


Entry = Published | AliasMoved | Deleted | Abandoned
_ENTRY = TypeAdapter[Entry](Annotated[Entry, Field(discriminator="event")])


def record_of(entry: Entry) -> str:
    """The entry's text. Its last item is a checksum of all that comes before that item."""
    start = entry.model_dump_json().removesuffix("}")
    return f'{start}{_CHECKSUM}"{zlib.crc32(start.encode()):08x}"}}'


def parsed(record: bytes | str | None) -> Entry | None:
    """The entry; None if it is damaged. Those of 0.1.0 have no checksum."""
    data = record.encode() if isinstance(record, str) else record or b""
    start, found, end = data.rpartition(_CHECKSUM.encode())
    if found and not end.startswith(b'"%08x"' % zlib.crc32(start)):
        return None
    try:
        return _ENTRY.validate_json(data)
    except ValidationError:
        return None


def damaged_entry(key: str, fault: str) -> Problem:
    """The error for a model whose log cannot be trusted."""
    return Problem("damaged_model", f"The log entry {key} {fault}. Run `jurybox check`.")


class Line(NamedTuple):
    """An entry's text, with the tag that its file had when it was read."""

    tag: str
    record: str


@dataclass(frozen=True)
class History:
    """Never changed once made, so that a request can read it while another thread catches up."""

    name: str
    lines: tuple[Line, ...] = ()
    last_version: int = 0  # numbers are not reused, even after a deletion
    versions: dict[int, Published] = field(default_factory=dict)
    aliases: dict[str, int] = field(default_factory=dict)
    moves: tuple[AliasMoved, ...] = ()
    jobs: dict[str, Published | None] = field(default_factory=dict)  # None if it was abandoned
    files: frozenset[str] = frozenset()  # the jobs that have one, if the store was just listed

    @property
    def length(self) -> int:
        """The number of entries."""
        return len(self.lines)

    def entry_key(self, number: int) -> str:
        """Where the log's entry of that number is stored."""
        return f"{self.name}/log/{number:08d}.json"

    def keys(self, number: int) -> tuple[str, str]:
        """Where the entry of that number is stored, and where its copy is."""
        return self.entry_key(number), f"{self.name}/log-copy/{number:08d}.json"

    @cached_property
    def next_key(self) -> str:
        """Where the next entry will be stored."""
        return self.entry_key(self.length + 1)

    def file_key(self, job: str) -> str:
        """Where the version that a job made is stored."""
        return f"{self.name}/{job}.joblib"

    def with_lines(self, lines: Sequence[Line]) -> History:
        """The history of this whole log, which most often only adds to the one that is known."""
        start = tuple(lines[: self.length])
        if [line.record for line in start] != [line.record for line in self.lines]:
            return History(self.name).after(lines)
        return replace(self, lines=start).after(lines[self.length :])

    def after(self, lines: Sequence[Line]) -> History:
        """With these, the log's next entries."""
        if not lines:
            return self
        versions, aliases, jobs = self.versions.copy(), self.aliases.copy(), self.jobs.copy()
        last, moves = self.last_version, list(self.moves)
        for number, line in enumerate(lines, self.length + 1):
            match entry := parsed(line.record):
                case Published(version=version) if version > last:
                    versions[version], jobs[entry.job], last = entry, entry, version
                case Abandoned():
                    jobs.setdefault(entry.job, None)
                case Deleted():
                    for version in entry.versions:
                        versions.pop(version, None)
                        last = max(last, version)
                case AliasMoved():
                    moves.append(entry)
                    if entry.version is None:
                        aliases.pop(entry.alias, None)
                    else:
                        aliases[entry.alias] = entry.version
                case _:
                    fault = "does not follow from those before it"
                    raise damaged_entry(self.entry_key(number), fault)
        whole = (*self.lines, *lines)
        return History(self.name, whole, last, versions, aliases, tuple(moves), jobs)

    def find(self, version: int | str | None) -> Published | None:
        """By number or alias. With neither: `production` if there is one, or else the latest."""
        if version is None:
            version = self.aliases.get(DEFAULT_ALIAS, "latest")
        if version == "latest":
            return next(reversed(self.versions.values()), None)
        return self.versions.get(self.aliases.get(version, 0) if type(version) is str else version)  # type: ignore[arg-type]

    def resolve(self, version: int | str | None) -> Published:
        """As `find`, but with an error that says what there is instead."""
        if found := self.find(version):
            return found
        if not self.versions:
            raise Problem(
                "model_not_found",
                f"There is no model called {quoted(self.name)}. Train it, or name another.",
            )
        known = listed([*self.aliases, *reversed(self.versions)])
        raise Problem(
            "version_not_found",
            f"Model {quoted(self.name)} has no version {quoted(version)}. It has {known}.",
        )

    def aliases_of(self, number: int) -> list[str]:
        """The aliases that point at a version."""
        return sorted(alias for alias, version in self.aliases.items() if version == number)

    def has_dropped(self, job: str) -> bool:
        """Whether the job was abandoned or its version deleted, so that its file is of no use."""
        entry = self.jobs.get(job)
        return job in self.jobs and (entry is None or entry.version not in self.versions)
