"""A server worker's bounded queue of trainings, each run in a warm process."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue

from jurybox.description import Description
from jurybox.errors import Problem
from jurybox.jobs.board import HEARTBEAT, Board, Job, Progress, why_stopped
from jurybox.jobs.process import WarmProcess
from jurybox.registry.history import Published
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.training.request import TrainRequest

logger = logging.getLogger("jurybox")
_TRAINER = "jurybox.jobs.trainer"


@dataclass
class Ticket:
    job: Job
    request: TrainRequest
    outcome: Future[Published] = field(default_factory=Future)
    stop: Problem | None = None  # why it must not go on
    writing: threading.Lock = field(default_factory=threading.Lock)

    def check(self) -> None:
        if self.stop is not None:
            raise self.stop


class JobQueue:
    def __init__(
        self, registry: Registry, settings: Settings, finished: Callable[[Job], None] | None = None
    ) -> None:
        self.board = Board(registry)
        self._registry, self._settings, self._finished = registry, settings, finished
        self._waiting: SimpleQueue[str | None] = SimpleQueue()  # ids; None ends a thread
        self._open: dict[str, Ticket] = {}
        self._unwritten: list[Job] = []  # ended while the store took no writes
        self._lock, self._closed = threading.Lock(), threading.Event()
        slots = 0 if settings.read_only else settings.job_slots
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(slots)]
        for thread in [*self._threads, threading.Thread(target=self._watch, daemon=True)]:
            thread.start()

    def require_room(self) -> None:
        self._registry.require_writable()
        if len(self._open) >= self._settings.max_queue + self._settings.job_slots:
            raise Problem(
                "queue_full",
                f"{self._settings.max_queue} trainings are waiting already (JURYBOX_MAX_QUEUE). "
                "Try again shortly.",
            )

    def submit(self, model: str, request: TrainRequest) -> Ticket:
        ticket = Ticket(Job.new(model), request)
        ticket.outcome.set_running_or_notify_cancel()  # a client that hangs up does not cancel it
        with self._lock:
            self.require_room()
            self._open[ticket.job.id] = ticket
        try:
            self._write(ticket)
        except Problem:
            del self._open[ticket.job.id]
            raise
        self._waiting.put(ticket.job.id)
        return ticket

    def close(self) -> None:
        """End the unfinished jobs as failed, and stop the processes."""
        self._closed.set()
        for ticket in list(self._open.values()):
            ticket.stop = why_stopped("lost")
        for _ in self._threads:
            self._waiting.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        process = WarmProcess(self._settings.max_memory, preload=_TRAINER)
        process.warm()
        while job := self._waiting.get():
            if ticket := self._open.get(job):  # unless it was cancelled while it waited
                self._finish(ticket, self._attempt(ticket, process))
            del ticket  # or its body would stay in memory until the next job
            if not self._closed.is_set():
                process.warm()
            with suppress(Problem):
                self.board.prune()
        process.stop()

    def _attempt(self, ticket: Ticket, process: WarmProcess) -> Published | Problem:
        job = ticket.job

        def listen(progress: Progress) -> None:
            job.progress = progress

        try:
            with ticket.writing:
                ticket.check()
                job.state, job.progress = "running", Progress(stage="reading")
            result: tuple[bytes, Description] = process.call(
                f"{_TRAINER}:run", ticket.request, self._settings, listen=listen, check=ticket.check
            )
            job.progress = job.progress.model_copy(update={"stage": "saving"})
            if (claim := self.board.claim(job.id, "publish")) != "publish":
                return why_stopped(claim)
            return self._registry.publish(job.model, *result, job.id)
        except Problem as problem:
            return problem
        except Exception:
            logger.exception("job failed", extra={"fields": {"job": job.id}})
            return Problem("internal_error", "Training failed unexpectedly; the log has the trace.")

    def _finish(self, ticket: Ticket, outcome: Published | Problem) -> None:
        with self._lock:
            if self._open.pop(ticket.job.id, None) is None:
                return
        if isinstance(outcome, Problem):
            with suppress(Problem):  # an end that a reader has been told of must stand
                if (claim := self.board.claimed(ticket.job.id)) in ("cancel", "lost"):
                    outcome = why_stopped(claim)
            ticket.job.fail(outcome)
        else:
            ticket.job.succeed(outcome.version)
        try:
            self._write(ticket)
        except Problem:  # meanwhile, readers work the state out from the claim and the log
            self._unwritten.append(ticket.job)
        if self._finished:
            self._finished(ticket.job)
        if isinstance(outcome, Problem):
            ticket.outcome.set_exception(outcome)
        else:
            ticket.outcome.set_result(outcome)

    def _write(self, ticket: Ticket) -> None:
        with ticket.writing:
            self.board.write(ticket.job)

    def _watch(self) -> None:
        """Publish progress, show that the jobs are alive, and notice when one is cancelled."""
        written: dict[str, tuple[Progress, float]] = {}
        while not self._closed.wait(0.25):
            tickets = list(self._open.values())
            written = {each.job.id: written.get(each.job.id, (Progress(), 0)) for each in tickets}
            for ticket in tickets:
                progress, moment = written[ticket.job.id]
                is_due = progress != ticket.job.progress or time.monotonic() > moment + HEARTBEAT
                with suppress(Problem):
                    if is_due:
                        written[ticket.job.id] = ticket.job.progress, time.monotonic()
                        self._write(ticket)
                    if is_due or ticket.job.state == "running":
                        self.notice_claim(ticket.job.id)
            with suppress(Problem):
                while self._unwritten:
                    self.board.write(self._unwritten[0])
                    del self._unwritten[0]

    def notice_claim(self, job: str) -> None:
        """Stop one of this worker's jobs, if another has claimed its end."""
        ticket = self._open.get(job)
        if ticket and (claim := self.board.claimed(job)) and claim != "publish":
            with ticket.writing:
                ticket.stop, is_queued = why_stopped(claim), ticket.job.state == "queued"
            if is_queued:
                self._finish(ticket, ticket.stop)
