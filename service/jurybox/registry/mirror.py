"""A replica's copy, on its own disk, of the logs and files that it has read from S3.

None of them ever changes, so a copy cannot be wrong, only behind. The replica's processes share
it: what one of them writes or fetches the others see at once, and still have in an outage.
"""

import os
from pathlib import Path
from typing import Self

from jurybox.registry.store import LocalStore
from jurybox.settings import SCRATCH


class Mirror(LocalStore):
    """The copies, and the list of models that the replica follows."""

    @classmethod
    def of_this_server(cls) -> Self | None:
        """None outside a server, where every use of the registry asks the store."""
        scratch = os.environ.get(SCRATCH)
        return cls(Path(scratch, "mirror")) if scratch else None

    def follow(self, name: str) -> None:
        """Have the follower keep this model's log up to date."""
        self.put(f".followed/{name}", b"")

    def follows(self, name: str) -> bool:
        """Whether this model's log is kept up to date."""
        return self.exists(f".followed/{name}")

    def followed(self) -> list[str]:
        """The models whose logs are kept up to date."""
        return self.children(".followed")
