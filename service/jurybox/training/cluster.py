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
from typing import Any, NamedTuple

import dask.config
import distributed

from jurybox import __version__
from jurybox.errors import Problem
from jurybox.training.dataset import Dataset
from jurybox.training.fitting import Outcome, Task, carry_out

_TIMEOUT = 10.0  # seconds without a scheduler, or a worker that can work; enough for one to restart
_Result = tuple[int, list[Outcome]]
# The states of a task that holds one of a worker's threads, or may.
_UNDER_WAY = ("executing", "long-running", "cancelled", "resumed")


class _Submitted(NamedTuple):
    index_of_task: int
    key: str  # Dask's name for it


_Pending = dict[Future[_Result], _Submitted]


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
            yield from self._as_finished(dataset, tasks)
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

    def _submit(self, dataset: Dataset, tasks: Sequence[Task], indices: Sequence[int]) -> _Pending:
        """Only its fetch holds a task's Dask future, so Dask forgets the task when that ends."""
        work = [self._work_on(dataset)] * len(indices)
        pickled = [pickle.dumps(tasks[index]) for index in indices]
        futures = self._client.map(operator.call, work, pickled, pure=False)
        loop = self._client.loop.asyncio_loop
        return {
            run_coroutine_threadsafe(_fetch(index, future), loop): _Submitted(index, future.key)
            for index, future in zip(indices, futures, strict=True)
        }

    def _as_finished(self, dataset: Dataset, tasks: Sequence[Task]) -> Iterator[_Result]:
        finished = SimpleQueue[Future[_Result]]()
        pending: _Pending = {}

        def submit(indices: Sequence[int]) -> None:
            for fetch, submitted in self._submit(dataset, tasks, indices).items():
                pending[fetch] = submitted
                fetch.add_done_callback(finished.put)

        try:
            submit(range(len(tasks)))
            while pending:
                found = self._next(finished)
                if isinstance(found, set):
                    if withdrawn := self._withdraw(found, pending):
                        submit(withdrawn)
                elif pending.pop(found, None):
                    yield found.result()
        finally:
            for fetch in pending:
                fetch.cancel()

    def _next(self, finished: SimpleQueue[Future[_Result]]) -> Future[_Result] | set[str]:
        """A fetch that has ended, or else the keys of tasks that should go to another worker.

        Dask's own ways to wait would wait for ever on a cluster whose workers are gone or paused.
        Nor does it always move a paused worker's tasks: it leaves one for each thread.
        """
        last_able = time.monotonic()
        while True:
            with suppress(Empty):
                return finished.get(timeout=self._timeout / 10)
            workers = self._ask("identity", n_workers=-1)["workers"]
            running = [at for at, worker in workers.items() if worker["status"] == "running"]
            busy = [at for at, worker in workers.items() if _is_busy(worker)]
            paused = [at for at, worker in workers.items() if worker["status"] == "paused"]
            if running and (stalled := [at for at in paused if at not in busy]):
                held = self._ask("processing")
                return {key for at in stalled for key in held.get(at, ())}
            if running or busy:
                last_able = time.monotonic()
            elif time.monotonic() >= last_able + self._timeout:
                raise _unavailable(
                    "its workers have paused for lack of memory (their --memory-limit)"
                    if paused
                    else "it has no workers"
                )

    def _withdraw(self, keys: set[str], pending: _Pending) -> list[int]:
        """Cancel the tasks with these keys, or all if the rows are among them, and say which."""
        if self._sent is not None and self._sent[1].key in keys:
            self._sent, keys = None, {submitted.key for submitted in pending.values()}
        fetches = [fetch for fetch, submitted in pending.items() if submitted.key in keys]
        return [pending.pop(fetch).index_of_task for fetch in fetches if fetch.cancel()]

    def _ask(self, question: str, **arguments: Any) -> Any:
        """The client's own methods would wait for ever on a silent scheduler."""
        if (scheduler := self._client.scheduler) is None:
            raise OSError("the client has closed")
        ask = getattr(scheduler, question)
        return self._client.sync(ask, callback_timeout=self._timeout, **arguments)


def _is_busy(worker: dict[str, Any]) -> bool:
    """A paused worker finishes the tasks that it has begun, and may then have memory again."""
    counts = worker["metrics"].get("task_counts", {})
    return any(counts.get(state) for state in _UNDER_WAY)


async def _fetch(index: int, future: Any) -> _Result:
    return index, await future


def _carry_out(version: str, dataset: Dataset, task: bytes) -> list[Outcome]:
    """On a worker."""
    if version != __version__:
        raise _unavailable(f"a worker has jurybox {__version__}, and this server {version}")
    return carry_out(dataset, pickle.loads(task), now_and_then=_stop_if_unwanted)


def _stop_if_unwanted() -> None:
    """A cancelled job's process is killed. Dask then marks its tasks, but lets them run on."""
    worker = distributed.get_worker()
    if worker.state.tasks[worker.get_current_task()].state == "cancelled":
        raise distributed.Reschedule  # which ends it quietly, unless it is wanted again


def _unavailable(reason: str) -> Problem:
    return Problem("cluster_unavailable", f"The Dask cluster cannot be used: {reason}.")
