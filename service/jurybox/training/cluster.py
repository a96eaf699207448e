"""Carrying out a training's tasks on a Dask cluster, of which the job's process is the client."""

import operator
import pickle
import time
from asyncio import run_coroutine_threadsafe
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import dask.config
import distributed

from jurybox import __version__
from jurybox.errors import Problem
from jurybox.training.dataset import Dataset
from jurybox.training.fitting import Outcome, Task, carry_out

_TIMEOUT = 10.0  # seconds without a scheduler, or without workers; enough for one to restart
_Result = tuple[int, list[Outcome]]


@contextmanager
def connect(address: str, timeout: float = _TIMEOUT) -> Iterator[Cluster]:
    """The cluster whose scheduler is at this address."""
    try:
        client: Any = distributed.Client(address, timeout=timeout, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise _unavailable("its scheduler cannot be reached (JURYBOX_DASK_SCHEDULER)") from error
    try:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            yield Cluster(client, timeout)
    finally:
        with suppress(OSError):
            client.close(timeout=2)


class Cluster:
    """Runs tasks on Dask's workers."""

    def __init__(self, client: Any, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        self._sent: tuple[Dataset, Any] | None = None

    def run(self, dataset: Dataset, tasks: Sequence[Task]) -> Iterator[_Result]:
        """As `Runner.run`."""
        try:
            yield from self._as_finished(self._submit(dataset, tasks))
        except distributed.KilledWorker:
            raise Problem(
                "process_lost",
                "Each Dask worker that took one of the fits died, perhaps for lack of memory.",
            ) from None
        except ImportError as error:
            raise _unavailable(f"its workers need jurybox {__version__} installed") from error
        except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
            raise _unavailable("its scheduler was lost") from error

    def _work_on(self, dataset: Dataset) -> Any:
        """The future of a function that holds the rows, which are sent once for all stages.

        Scattered data would die with its worker, but a task's result is made again from what the
        scheduler keeps. The scheduler sees only bytes, so it need not import jurybox.
        """
        if self._sent is None or self._sent[0] is not dataset:
            work = pickle.dumps(partial(_carry_out, __version__, dataset), protocol=5)
            self._sent = dataset, self._client.submit(pickle.loads, work, pure=False)
        return self._sent[1]

    def _submit(self, dataset: Dataset, tasks: Sequence[Task]) -> list[Future[_Result]]:
        """Only its fetch holds a task's Dask future, so Dask forgets the task when that ends."""
        work, pickled = [self._work_on(dataset)] * len(tasks), list(map(pickle.dumps, tasks))
        futures = self._client.map(operator.call, work, pickled, pure=False)
        loop = self._client.loop.asyncio_loop
        return [run_coroutine_threadsafe(_fetch(*each), loop) for each in enumerate(futures)]

    def _as_finished(self, fetches: list[Future[_Result]]) -> Iterator[_Result]:
        finished = SimpleQueue[Future[_Result]]()
        try:
            for fetch in fetches:
                fetch.add_done_callback(finished.put)
            for _ in fetches:
                yield self._next(finished).result()
        finally:
            for fetch in fetches:
                fetch.cancel()

    def _next(self, finished: SimpleQueue[Future[_Result]]) -> Future[_Result]:
        """Dask's own ways to wait would wait for ever on a cluster that has no workers."""
        last_seen = time.monotonic()
        while time.monotonic() < last_seen + self._timeout:
            with suppress(Empty):
                return finished.get(timeout=self._timeout / 10)
            if self._client.nthreads(callback_timeout=self._timeout):
                last_seen = time.monotonic()
        raise _unavailable("it has no workers")


async def _fetch(index: int, future: Any) -> _Result:
    return index, await future


def _carry_out(version: str, dataset: Dataset, task: bytes) -> list[Outcome]:
    """On a worker."""
    if version != __version__:
        raise _unavailable(f"a worker has jurybox {__version__}, and this server {version}")
    return carry_out(dataset, pickle.loads(task), between_fits=_stop_if_unwanted)


def _stop_if_unwanted() -> None:
    """A cancelled job's process is killed. Dask then marks its tasks, but lets them run on."""
    worker = distributed.get_worker()
    if worker.state.tasks[worker.get_current_task()].state == "cancelled":
        raise distributed.Reschedule  # which ends it quietly, unless it is wanted again


def _unavailable(reason: str) -> Problem:
    return Problem("cluster_unavailable", f"The Dask cluster cannot be used: {reason}.")
