"""Prometheus metrics, summed over a server's workers.

Each worker counts in a memory-mapped file of its own, at a twentieth of the cost of
prometheus_client's multiprocess mode, and a scrape adds the files up.
"""

import asyncio
import mmap
import os
import threading
from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from itertools import accumulate, starmap
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from jurybox.errors import Problem
from jurybox.operations.operation import Counts
from jurybox.scratch import Scratch

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10, 60, 600)
_MOST_SERIES = 50_000  # a worker; later ones are not counted
_RESERVED = 5_000  # of those, kept from the series that name a model
_COUNTERS = {
    "requests": ("Requests answered.", "method", "route", "status"),
    "predicted_rows": ("Rows scored.", "model"),
    "predicted_classes": ("Rows by the class predicted.", "model", "class"),
    "missing_values": ("Missing values in the rows scored.", "model", "column"),
    "unseen_values": ("Categories that training did not see.", "model", "column"),
    "jobs": ("Trainings that have ended.", "state"),
}
Series = tuple[Any, ...]  # a metric's name, then its labels' values


class _Places(dict[Series, int]):
    """Each series' place among the numbers. A line of the names file says which it is."""

    def __init__(self, names: Path) -> None:
        super().__init__()
        self.path, self.is_saved, self._lock = names, False, threading.Lock()

    def __missing__(self, series: Series) -> int:
        with self._lock:
            most = _MOST_SERIES - _RESERVED * ("model" in _COUNTERS.get(series[0], ()))
            if series in self or len(self) >= most:
                return self.get(series, _MOST_SERIES)
            place = self[series] = len(self)
            try:
                if self.is_saved:
                    with self.path.open("r+b") as file:
                        file.seek(0, os.SEEK_END)
                        file.write(_line(series, place))
            except OSError:  # This must not fail the request that is being counted.
                self.is_saved = False
            return place

    def save(self) -> None:
        """Write the whole file anew."""
        with self._lock:
            draft = self.path.with_suffix(".draft")
            draft.write_bytes(b"".join(starmap(_line, self.items())))
            draft.replace(self.path)
            self.is_saved = True


def _line(series: Series, place: int) -> bytes:
    return orjson.dumps([place, *series]) + b"\n"


class Counters:
    """One worker's counts. Only its event loop, or its queue for jobs, adds to a series."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._path = scratch.root / f"{os.getpid()}-{os.urandom(4).hex()}.numbers"
        self._numbers = memoryview(bytearray(8 * (_MOST_SERIES + 1))).cast("d")
        self._places = _Places(self._path.with_suffix(".names"))
        self.save()

    def save(self) -> None:
        """Write the files if they are lacking, as they are once TMPDIR was full or cleaned."""
        with suppress(OSError, Problem):
            if not self._path.exists():
                self._scratch.folder()
                with (draft := self._path.with_suffix(".draft")).open("w+b") as file:
                    file.write(self._numbers)
                    file.flush()
                    self._numbers = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
                draft.replace(self._path)
            if not (self._places.is_saved and self._places.path.exists()):
                self._places.save()

    async def keep_on_disk(self) -> None:
        """Save each second, since a scrape may come to another worker."""
        while True:
            await asyncio.sleep(1)
            self.save()

    def count(self, series: Series, amount: float = 1) -> None:
        """Add to one series."""
        self._numbers[self._places[series]] += amount

    def request(self, method: str, route: str, status: int, seconds: float) -> None:
        """Count a request that has been answered, and its time."""
        numbers, places = self._numbers, self._places
        numbers[places["requests", method, route, status]] += 1
        numbers[places["bucket", route, bisect_left(_BUCKETS, seconds)]] += 1
        numbers[places["seconds", route]] += seconds

    def predictions(self, counts: Counts) -> None:
        """Count the rows, classes and unusual values of one request."""
        numbers, places, model = self._numbers, self._places, counts.model
        numbers[places["predicted_rows", model]] += counts.rows
        for label, count in counts.classes.items():
            numbers[places["predicted_classes", model, str(label)]] += count
        for column, count in counts.missing.items():
            numbers[places["missing_values", model, column]] += count
        for column, count in counts.unseen.items():
            numbers[places["unseen_values", model, column]] += count

    def exposition(self) -> bytes:
        """All the workers' metrics, in Prometheus's text format."""
        from prometheus_client import generate_latest  # slow to import

        return generate_latest(self)

    def collect(self) -> list[Any]:
        """The metric families. This is how prometheus_client asks for them."""
        from prometheus_client import core

        totals = self._totals()
        counters = {
            name: core.CounterMetricFamily(f"jurybox_{name}", meaning, labels=labels)
            for name, (meaning, *labels) in _COUNTERS.items()
        }
        latency = core.HistogramMetricFamily(
            "jurybox_request_duration_seconds", "Time to answer a request.", labels=["route"]
        )
        for (name, *labels), value in totals.items():
            if name in counters:
                counters[name].add_metric(list(map(str, labels)), value)
            elif name == "seconds":
                counts = (totals["bucket", labels[0], at] for at in range(len(_BUCKETS) + 1))
                bounds = [*map(str, _BUCKETS), "+Inf"]
                latency.add_metric(
                    labels, list(zip(bounds, accumulate(counts), strict=True)), value
                )
        return [*counters.values(), latency]

    def _totals(self) -> Counter[Series]:
        """Over every worker that this server has had, so that no counter ever falls."""
        totals = Counter[Series]()
        for names in self._scratch.root.glob("*.names"):
            with suppress(FileNotFoundError):
                lines = names.read_bytes().split(b"\n")[:-1]
                numbers = np.fromfile(names.with_suffix(".numbers")).tolist()
                for place, *series in map(orjson.loads, lines):
                    totals[tuple(series)] += numbers[place]
        return totals
