"""A model's log, and the versions and aliases that follow from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from jurybox.errors import Problem, listed, quoted

DEFAULT_ALIAS = "production"


class Published(BaseModel):
    """The log entry of a new version."""

    event: Literal["published"] = "published"
    time: str
    version: int
    job: str = Field(pattern=r"^[0-9a-f-]{1,64}$")  # also names the file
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


Entry = Published | AliasMoved | Deleted
ENTRY = TypeAdapter[Entry](Annotated[Entry, Field(discriminator="event")])


@dataclass(frozen=True)
class History:
    """Never changed once made, so that a request can read it while another thread catches up."""

    name: str
    length: int = 0
    last_version: int = 0  # numbers are not reused, even after a deletion
    versions: dict[int, Published] = field(default_factory=dict)
    aliases: dict[str, int] = field(default_factory=dict)
    moves: tuple[AliasMoved, ...] = ()
    jobs: dict[str, int] = field(default_factory=dict)  # the version that each published

    def entry_key(self, number: int) -> str:
        """Where the log's entry of that number is stored."""
        return f"{self.name}/log/{number:08d}.json"

    @cached_property
    def next_key(self) -> str:
        """Where the next entry will be stored."""
        return self.entry_key(self.length + 1)

    def file_key(self, job: str) -> str:
        """Where the version that a job made is stored."""
        return f"{self.name}/{job}.joblib"

    def after(self, records: list[bytes]) -> History:
        """With these, the log's next entries."""
        if not records:
            return self
        entries = [self._parsed(*each) for each in enumerate(records, self.length + 1)]
        versions, aliases, jobs = self.versions.copy(), self.aliases.copy(), self.jobs.copy()
        last = self.last_version
        for entry in entries:
            if isinstance(entry, Published):
                versions[entry.version], last = entry, max(last, entry.version)
                jobs[entry.job] = entry.version
            elif isinstance(entry, Deleted):
                for number in entry.versions:
                    versions.pop(number, None)
            elif entry.version is None:
                aliases.pop(entry.alias, None)
            else:
                aliases[entry.alias] = entry.version
        moves = self.moves + tuple(entry for entry in entries if isinstance(entry, AliasMoved))
        return History(self.name, self.length + len(entries), last, versions, aliases, moves, jobs)

    def _parsed(self, number: int, record: bytes) -> Entry:
        try:
            return ENTRY.validate_json(record)
        except ValidationError:
            raise Problem(
                "damaged_model",
                f"The log entry {self.entry_key(number)} is damaged, or from a newer jurybox.",
            ) from None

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

    def published_by(self, job: str) -> Published | None:
        """The version that a job made, unless it made none or that was deleted."""
        return self.versions.get(self.jobs.get(job, 0))
