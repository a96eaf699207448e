"""What is timed, and how fast jurybox should be at it."""

from dataclasses import dataclass
from typing import Literal

from benchmarks.serving import models


@dataclass(frozen=True)
class Work:
    name: str
    model: str
    count: int  # rows in a request
    target: float | None  # jurybox's rate as a multiple of its rival's
    rival: Literal["peers", "limit"] = "peers"  # peers run only the work in which they are rivals
    form: Literal["arrays", "objects", "binary"] = "arrays"  # how jurybox is sent the rows
    lower_p99: bool = False  # the target also asks for a lower 99th percentile

    @property
    def rows(self) -> models.Rows:
        return models.queries(self.model, self.count)

    @property
    def peer_rows(self) -> models.Rows:
        return models.for_peers(self.model, self.rows)

    @property
    def connections(self) -> int:
        """Enough to keep a server busy, and to fill the batches of a peer that makes them."""
        return 16 if self.count == 1 else 4


WORK = [
    Work("logistic-1", "logistic", 1, target=2, lower_p99=True),
    Work("logistic-1000", "logistic", 1000, target=3),
    Work("vote-1", "vote", 1, target=8),
    Work("vote-1000", "vote", 1000, target=2.5),
    Work("forest-1", "forest", 1, target=2),
    Work("forest-1000", "forest", 1000, target=2),
    Work("records-1", "records", 1, target=2, form="objects"),
    Work("records-1000", "records", 1000, target=2, form="objects"),
    Work("array-1", "records", 1, target=None),  # the same records, without their names
    Work("array-1000", "records", 1000, target=None),
    Work("binary-1000", "logistic", 1000, target=0.5, rival="limit", form="binary"),
]
