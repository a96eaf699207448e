"""What an operator can set. Each field is the environment variable JURYBOX_<NAME>."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import (
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
)

from jurybox.errors import Problem


def _most_of_memory() -> ByteSize:
    """80% of the machine's memory, or of the container's share of it."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        path = Path("/sys/fs/cgroup", file)
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            total = min(total, int(limit))
    return ByteSize(total * 0.8)


class Settings(BaseModel):
    """The settings. The manual's page on production explains each."""

    # A key that comes from a file of secrets often ends with a newline.
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    registry: str = "models"
    workers: PositiveInt = 1
    demo: bool = False
    default_model: str = "default"
    read_only: bool = False
    access_log: bool = False

    api_key: str | None = Field(None, repr=False)
    predict_key: str | None = Field(None, repr=False)
    no_auth: bool = False
    allowed_hosts: str = ""

    instance_credentials: bool = False
    dask_scheduler: str | None = None
    n_jobs: PositiveInt | None = None
    job_slots: PositiveInt = 1
    cache_size: ByteSize = ByteSize(1 << 30)
    drain_seconds: int = Field(0, ge=0)
    stop_seconds: PositiveInt = 25

    max_connections: PositiveInt = 4_096
    max_stall_seconds: PositiveInt = 30
    max_wait_seconds: PositiveInt = 60
    max_job_seconds: PositiveInt = 86_400
    max_queue: PositiveInt = 32
    max_body: ByteSize = ByteSize(2 << 30)
    max_unpacked: ByteSize = ByteSize(4 << 30)
    max_upload_space: ByteSize = ByteSize(16 << 30)
    max_memory: ByteSize = Field(default_factory=_most_of_memory)
    max_rows: PositiveInt = 50_000_000
    max_columns: PositiveInt = 20_000
    max_classes: PositiveInt = 200
    max_members: PositiveInt = 500
    max_trees: PositiveInt = 5_000
    max_fits: PositiveInt = 5_000
    max_voters: PositiveInt = 10_000

    @classmethod
    def from_environment(cls, **given: Any) -> Self:
        """Settings from the environment, overridden by those of `given` that are not None."""
        found = {name: os.environ.get(variable(name)) or None for name in cls.model_fields}
        # Kubernetes sets JURYBOX_PORT to tcp://... in every pod beside a service of that name.
        if (found["port"] or "").startswith("tcp://"):
            del found["port"]
        pairs = [*found.items(), *given.items()]
        try:
            return cls.model_validate({name: value for name, value in pairs if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            raise Problem(
                "invalid_option", f"{variable(str(first['loc'][0]))}: {first['msg']}."
            ) from None

    def environment(self) -> dict[str, str]:
        """The variables from which a worker reads these same settings."""
        values = self.model_dump(exclude_none=True)
        return {variable(name): str(value) for name, value in values.items()}

    def check(self, limit: str, amount: float, what: str) -> None:
        """Refuse an amount that is past the limit of that name."""
        if amount > (most := int(getattr(self, limit))):
            raise Problem(
                "limit_exceeded",
                f"{amount:,.0f} {what} is past the limit of {most:,} ({variable(limit)}).",
            )


def variable(name: str) -> str:
    """The environment variable of a setting."""
    return f"JURYBOX_{name.upper()}"
