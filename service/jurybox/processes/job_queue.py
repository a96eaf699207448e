"""A server worker's bounded queue of trainings, each run in a warm process."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

from jurybox.errors import Problem
from jurybox.processes.job_records import HEARTBEAT, Job, JobRecords, Progress, why_stopped
from jurybox.processes.warm import WarmProcess, send_progress
from jurybox.registry.format import NewVersion
from jurybox.registry.history import Published
from jurybox.registry.registry import Registry
from jurybox.registry.store import UnfitStore
from jurybox.settings import Settings
from jurybox.training.request import TrainRequest, load_learners, run

logger = logging.getLogger("jurybox")
OUTAGE = 300.0  # seconds for which a finished model waits for a store that does not answer
_SWEEP_EVERY = 60.0  # seconds


@dataclass
class QueuedJob:
    """A job that this worker has taken on and not yet finished."""

    job: Job
    request: TrainRequest
    outcome: Future[Published] = field(default_factory=Future)
    stop: Problem | None = None  # why it must not go on
    written: Progress | None = None  # the progress that its record shows
    writing: threading.Lock = field(default_factory=threading.Lock)

    def check(self) -> None:
        """Raise the reason to stop, if there is one."""
        if self.stop is not None:
            raise self.stop


class JobQueue:
    """Runs jobs in order. `finished` is called with each that ends."""

    def __init__(
        self, registry: Registry, settings: Settings, finished: Callable[[Job], None] | None = None
    ) -> None:
        self.records = JobRecords(registry)
        self._registry, self._settings, self._finished = registry, settings, finished
        self._waiting: SimpleQueue[str | None] = SimpleQueue()  # ids; None ends a thread
        self._open: dict[str, QueuedJob] = {}
        # These jobs ended while the store took no writes.
        self._unwritten: list[tuple[Job, Published | Problem]] = []
        self._lock, self._closed = threading.Lock(), threading.Event()
        slots = 0 if settings.read_only else settings.job_slots
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(slots)]
        for thread in self._threads:
            thread.start()
        for chore in () if settings.read_only else (self._watch, self._sweep):
            threading.Thread(target=chore, daemon=True).start()

    def require_room(self) -> None:
        """Refuse a training that could not be queued now."""
        self._registry.require_writable()
        if len(self._open) >= self._settings.max_queue + self._settings.job_slots:
            raise Problem(
                "queue_full",
                f"{self._settings.max_queue} trainings are waiting already (JURYBOX_MAX_QUEUE). "
                "Try again shortly.",
            )

    def submit(self, model: str, request: TrainRequest) -> QueuedJob:
        """Queue a training, and write its first record."""
        queued = QueuedJob(Job.new(model), request)
        queued.outcome.set_running_or_notify_cancel()  # a client that hangs up does not cancel it
        with self._lock:
            self.require_room()
            self._open[queued.job.id] = queued
        try:
            self._write(queued)
        except Problem:
            del self._open[queued.job.id]
            raise
        self._waiting.put(queued.job.id)
        return queued

    def cancel(self, identifier: str) -> Job:
        """Cancel any worker's job. One of this worker's gives up its place at once."""
        job = self.records.cancel(identifier)
        self._notice_claim(identifier)
        return job

    def close(self) -> None:
        """End the unfinished jobs as failed, and stop the processes."""
        self._closed.set()
        for queued in list(self._open.values()):
            queued.stop = why_stopped("lost")
        for _ in self._threads:
            self._waiting.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        process = WarmProcess(self._settings, preload=load_learners)
        process.warm()
        while job := self._waiting.get():
            if queued := self._open.get(job):  # unless it was cancelled while it waited
                self._finish(queued, self._attempt(queued, process))
            del queued  # or its body would stay in memory until the next job
            if not self._closed.is_set():
                process.warm()
            with suppress(Problem):
                self.records.prune()
        process.stop()

    def _attempt(self, queued: QueuedJob, process: WarmProcess) -> Published | Problem:
        job = queued.job

        def note(stage: str, done: int, total: int) -> None:
            job.progress = Progress(stage=stage, done=done, total=total)

        try:
            with queued.writing:
                queued.check()
                job.state, job.progress = "running", Progress(stage="reading")
            arguments = queued.request, self._settings, send_progress
            version = process.call(run, *arguments, on_progress=note, check=queued.check)
            job.progress = job.progress.model_copy(update={"stage": "saving"})
            return self.despite_outage(partial(self._publish, job, version))
        except Problem as problem:
            return problem
        except Exception:
            logger.exception("job failed", extra={"fields": {"job": job.id}})
            return Problem("internal_error", "Training failed unexpectedly; the log has the trace.")

    def _publish(self, job: Job, version: NewVersion) -> Published:
        if (claim := self.records.claim(job.id, "publish")) != "publish":
            raise why_stopped(claim)
        return self._registry.publish(job.model, version, job.id)

    def despite_outage[Result](self, step: Callable[[], Result]) -> Result:
        """Repeat a step until the store answers, for at most `OUTAGE` seconds."""
        deadline = time.monotonic() + OUTAGE
        while True:
            try:
                return step()
            except Problem as problem:
                may_pass = (
                    problem.code == "registry_unavailable" and type(problem) is not UnfitStore
                )
                if not may_pass or time.monotonic() > deadline or self._closed.wait(0.25):
                    raise

    def _finish(self, queued: QueuedJob, outcome: Published | Problem) -> None:
        with self._lock:
            if self._open.pop(queued.job.id, None) is None:
                return
        try:
            with queued.writing:
                outcome = self._settle(queued.job, outcome)
                self.records.write(queued.job, vital=True)
        except Problem:  # Meanwhile, readers work the state out from the claim and the log.
            self._unwritten.append((queued.job, outcome))
        if isinstance(outcome, Published):
            queued.outcome.set_result(outcome)
        elif queued.job.is_finished or queued.job.progress.stage != "saving":
            queued.outcome.set_exception(outcome)
        else:
            detail = f"{outcome.detail} /jobs/{queued.job.id} will say whether it was published."
            queued.outcome.set_exception(Problem(outcome.code, detail))

    def _settle(self, job: Job, outcome: Published | Problem) -> Published | Problem:
        if not job.is_finished:
            job.end(outcome := self.records.settle(job, outcome))
            if self._finished:
                self._finished(job)
        return outcome

    def _write(self, queued: QueuedJob) -> None:
        with queued.writing:
            progress = queued.job.progress
            self.records.write(queued.job)
            queued.written = progress

    def _watch(self) -> None:
        """Publish progress, show that the jobs are alive, and notice when one is cancelled."""
        while not self._closed.wait(0.25):
            for queued in list(self._open.values()):
                with suppress(Problem):
                    is_due = self._is_due(queued)
                    if is_due or queued.job.state == "running":
                        self._notice_claim(queued.job.id)
                    if is_due:
                        self._write(queued)
            for job, outcome in self._unwritten.copy():
                with suppress(Problem):
                    self._settle(job, outcome)
                    self.records.write(job, vital=True)
                    self._unwritten.remove((job, outcome))

    def _is_due(self, queued: QueuedJob) -> bool:
        if queued.written is None:  # `submit` is writing the first record.
            return False
        if queued.written == queued.job.progress:
            return queued.job.silence > HEARTBEAT
        # R2 takes only one write a second to a key.
        return self._registry.store.is_local or queued.job.silence > 1

    def _sweep(self) -> None:
        while True:
            with suppress(Problem):
                self.records.sweep()
            if self._closed.wait(_SWEEP_EVERY):
                return

    def _notice_claim(self, job: str) -> None:
        """Stop one of this worker's jobs, if another has claimed its end."""
        queued = self._open.get(job)
        if queued and (claim := self.records.claimed(job)) and claim != "publish":
            with queued.writing:
                queued.stop, is_queued = why_stopped(claim), queued.job.state == "queued"
            if is_queued:
                self._finish(queued, queued.stop)
