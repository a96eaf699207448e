"""The state of jobs, kept in the registry's store so that every worker sees it.

Only a job's owner writes its record. How it ends is decided by whoever first creates its claim:
the owner about to publish, a user who cancels, or a reader who finds the owner gone. Once it is
publishing, the model's log decides.
"""

import re
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from jurybox.errors import Code, Problem, quoted
from jurybox.registry.history import Published
from jurybox.registry.registry import Registry, now

HEARTBEAT = 2.0  # seconds between rewrites of an unfinished job's record
_SILENCE = 10.0  # seconds after which its owner may be gone
# The store may have been down, so a silent owner is given this long once the store answers.
_LAST_CHANCE = 5.0
_LONG_AGO = 3600.0  # seconds
_KEPT = 200  # finished jobs
_ID = re.compile(r"[0-9a-f]{12}-[0-9a-f]{16}")

Claim = Literal["publish", "cancel", "lost"]


class Progress(BaseModel):
    """The stage that a job is at, and its fits done out of those planned."""

    stage: str = "queued"
    done: int = 0  # fits
    total: int = 0


class JobError(BaseModel):
    """Why a job failed."""

    code: Code
    detail: str


class Job(BaseModel):
    """One training, from the queue to its end."""

    id: str
    model: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"] = "queued"
    progress: Progress = Progress()
    created: str
    updated: str
    version: int | None = None
    error: JobError | None = None

    @classmethod
    def new(cls, model: str) -> Job:
        """A queued job, with an id that sorts by time."""
        by_time = f"{time.time_ns() // 10**6:012x}-{uuid.uuid4().hex[-16:]}"
        return cls(id=by_time, model=model, created=now(), updated=now())

    @property
    def is_finished(self) -> bool:
        """Whether its state can no longer change."""
        return self.state not in ("queued", "running")

    @property
    def silence(self) -> float:
        """The seconds since its owner last wrote it."""
        return (datetime.now(UTC) - datetime.fromisoformat(self.updated)).total_seconds()

    def end(self, outcome: Published | Problem) -> None:
        """End the job, with the version that it has published or the reason why it has none."""
        if isinstance(outcome, Published):
            self.state, self.version, fits = "succeeded", outcome.version, self.progress.done
            self.progress = Progress(stage="done", done=fits, total=fits)
        elif outcome.code == "job_cancelled":
            self.state = "cancelled"
        else:
            self.state, self.error = "failed", JobError(code=outcome.code, detail=outcome.detail)


def why_stopped(claim: Claim) -> Problem:
    """The error of a job whose end another has claimed."""
    if claim == "cancel":
        return Problem("job_cancelled", "The job was cancelled.")
    return Problem("process_lost", "The server that was running the job stopped.")


def _not_found(identifier: str) -> Problem:
    return Problem("job_not_found", f"There is no job {quoted(identifier)}.")


class JobRecords:
    """Reads and writes jobs' records, and the claims on how they end."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._store = registry, registry.store

    def write(self, job: Job, vital: bool = False) -> None:
        """Store the job as it is now, which also shows that its owner is alive."""
        record = job.model_copy(update={"updated": now()})
        self._store.put(f".jobs/{job.id}.json", record.model_dump_json().encode(), vital)
        job.updated = record.updated

    def claim(self, job: str, claim: Claim) -> Claim:
        """Try to claim how the job ends, and return the claim that stands."""
        if self._store.create(f".jobs/{job}.claim", claim.encode(), vital=claim == "cancel"):
            return claim
        return self.claimed(job) or "lost"

    def claimed(self, job: str) -> Claim | None:
        """The claim on the job's end, if there is one."""
        claims: dict[bytes | None, Claim] = {
            b"publish": "publish",
            b"cancel": "cancel",
            b"lost": "lost",
        }
        return claims.get(self._store.get(f".jobs/{job}.claim"))

    def settle(self, job: Job, outcome: Published | Problem) -> Published | Problem:
        """How a job has really ended, given how it seemed to its owner."""
        if isinstance(outcome, Published) or (claim := self.claimed(job.id)) is None:
            return outcome
        if claim != "publish":  # An end that a reader has been told of must stand.
            return why_stopped(claim)
        if outcome.code == "registry_unavailable":  # A write that timed out may have landed.
            return self._registry.abandon(job.model, job.id) or outcome
        return outcome

    def get(self, identifier: str) -> Job:
        """The job's true state, even if its owner is gone or could not write it."""
        if not (found := self._true_states([identifier])):
            raise _not_found(identifier)
        return found[0]

    def recent(self, most: int = 100) -> list[Job]:
        """The latest jobs, newest first."""
        return self._true_states(self._identifiers()[: -most - 1 : -1])

    def _true_states(self, identifiers: list[str]) -> list[Job]:
        jobs = {job.id: job for job in map(self._read, identifiers) if job}
        silent = [job for job in jobs.values() if not job.is_finished and job.silence > _SILENCE]
        doubtful = [job for job in silent if job.silence < _LONG_AGO]
        deadline = time.monotonic() + _LAST_CHANCE
        while doubtful and time.monotonic() < deadline:
            time.sleep(0.25)
            while doubtful and self._read(doubtful[-1].id) != doubtful[-1]:
                doubtful.pop()
        for job in silent:
            if (again := self._read(job.id) or job) == job:
                self._end_as_lost(again)
            jobs[job.id] = again
        return list(jobs.values())

    def _read(self, identifier: str) -> Job | None:
        """The record, with any end that is decided already. None if it is absent or damaged."""
        record = self._store.get(f".jobs/{identifier}.json") if _ID.fullmatch(identifier) else None
        try:
            job = Job.model_validate_json(record or b"")
        except ValidationError:
            return None
        if job.is_finished or (claim := self.claimed(job.id)) is None:
            return job
        if claim != "publish":
            job.end(why_stopped(claim))
            return job
        with suppress(Problem):  # While the model's log is damaged, nobody can tell.
            if job.id in (ends := self._registry.history(job.model).jobs):
                job.end(ends[job.id] or why_stopped("lost"))
        return job

    def _end_as_lost(self, job: Job) -> None:
        """Tell of the end only once it is written, so that an owner who is alive cannot undo it."""
        try:
            self._registry.require_writable()
            claim = self.claim(job.id, "lost")
            entry = self._registry.abandon(job.model, job.id) if claim == "publish" else None
            job.end(entry or why_stopped(claim))
        except Problem as problem:
            if problem.code == "read_only":  # Such a server can only say what it sees.
                job.end(why_stopped("lost"))

    def cancel(self, identifier: str) -> Job:
        """Claim that the job ends as cancelled, unless it is too late."""
        self._registry.require_writable()
        if (job := self._read(identifier)) is None:
            raise _not_found(identifier)
        if job.state != "cancelled" and (
            job.is_finished or self.claim(job.id, "cancel") != "cancel"
        ):
            raise Problem("job_finished", "The job has finished, so it cannot be cancelled.")
        job.state = "cancelled"
        return job

    def sweep(self) -> None:
        """Remove the files of jobs that died as they published."""
        for name, identifier, since in self._registry.pending():
            with suppress(Problem):
                # A command publishes with no record, and so shows no sign of life.
                found = self._true_states([identifier])
                if found[0].is_finished if found else since < time.time() - _LONG_AGO:
                    self._registry.abandon(name, identifier)

    def prune(self) -> None:
        """Forget all but the latest jobs, once they are an hour old and finished."""
        cutoff = f"{int((time.time() - _LONG_AGO) * 1000):012x}"
        old = [
            identifier for identifier in self._identifiers()[:-_KEPT][:20] if identifier < cutoff
        ]
        unfinished = {job.id for job in self._true_states(old) if not job.is_finished}
        for identifier in set(old) - unfinished:
            self._store.delete(f".jobs/{identifier}.json")
            self._store.delete(f".jobs/{identifier}.claim")

    def _identifiers(self) -> list[str]:
        return sorted({name.partition(".")[0] for name in self._store.children(".jobs")})
