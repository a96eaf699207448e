"""The state of jobs, kept in the registry's store so that every worker sees it.

Only a job's owner writes its record. How it ends is decided by whoever first creates its claim:
the owner about to publish, a user who cancels, or a reader who finds the owner gone.
"""

import re
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from jurybox.errors import Code, Problem, quoted
from jurybox.registry.registry import Registry, now

HEARTBEAT = 2.0  # seconds between rewrites of an unfinished job's record
_SILENCE = 10.0  # seconds after which its owner counts as gone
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

    def succeed(self, version: int) -> None:
        """End the job, which has published this version."""
        self.state, self.version = "succeeded", version
        self.progress = Progress(stage="done", done=self.progress.done, total=self.progress.done)

    def fail(self, problem: Problem) -> None:
        """End the job as failed, or as cancelled if that is the problem."""
        if problem.code == "job_cancelled":
            self.state = "cancelled"
        else:
            self.state, self.error = "failed", JobError(code=problem.code, detail=problem.detail)


def why_stopped(claim: Claim) -> Problem:
    """The error of a job whose end another has claimed."""
    if claim == "cancel":
        return Problem("job_cancelled", "The job was cancelled.")
    return Problem("process_lost", "The server that was running the job stopped.")


class JobRecords:
    """Reads and writes jobs' records, and the claims on how they end."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._store = registry, registry.store

    def write(self, job: Job) -> None:
        """Store the job as it is now, which also shows that its owner is alive."""
        job.updated = now()
        self._store.put(f".jobs/{job.id}.json", job.model_dump_json().encode())

    def claim(self, job: str, claim: Claim) -> Claim:
        """Try to claim how the job ends, and return the claim that stands."""
        if self._store.create(f".jobs/{job}.claim", claim.encode()):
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

    def get(self, identifier: str) -> Job:
        """The job's true state, even if its owner is gone or could not write it."""
        record = self._store.get(f".jobs/{identifier}.json") if _ID.fullmatch(identifier) else None
        try:
            job = Job.model_validate_json(record or b"")
        except ValidationError:
            raise Problem("job_not_found", f"There is no job {quoted(identifier)}.") from None
        if job.is_finished:
            return job
        claim = self.claimed(job.id)
        is_gone = (
            datetime.now(UTC) - datetime.fromisoformat(job.updated)
        ).total_seconds() > _SILENCE
        if is_gone and claim is None:
            claim = "lost"
            with suppress(Problem):  # a registry that is read-only or full can still tell of it
                self._registry.require_writable()
                claim = self.claim(job.id, "lost")
        if claim == "publish" and (entry := self._registry.history(job.model).published_by(job.id)):
            job.succeed(entry.version)
        elif claim and (claim != "publish" or is_gone):
            job.fail(why_stopped(claim))
        return job

    def recent(self, most: int = 100) -> list[Job]:
        """The latest jobs, newest first."""
        jobs = []
        for identifier in self._identifiers()[: -most - 1 : -1]:
            with suppress(Problem):  # pruned since it was listed
                jobs.append(self.get(identifier))
        return jobs

    def cancel(self, identifier: str) -> Job:
        """Claim that the job ends as cancelled, unless it is too late."""
        self._registry.require_writable()
        job = self.get(identifier)
        if job.state != "cancelled" and (
            job.is_finished or self.claim(job.id, "cancel") != "cancel"
        ):
            raise Problem("job_finished", "The job has finished, so it cannot be cancelled.")
        job.state = "cancelled"
        return job

    def prune(self) -> None:
        """Forget all but the latest jobs, once they are an hour old and finished."""
        cutoff = f"{int((time.time() - 3600) * 1000):012x}"
        for identifier in self._identifiers()[:-_KEPT][:20]:
            if identifier < cutoff and self._is_over(identifier):
                self._store.delete(f".jobs/{identifier}.json")
                self._store.delete(f".jobs/{identifier}.claim")

    def _is_over(self, identifier: str) -> bool:
        try:
            return self.get(identifier).is_finished
        except Problem as problem:  # a power cut can leave a record empty
            return problem.code == "job_not_found"

    def _identifiers(self) -> list[str]:
        names = self._store.children(".jobs")
        return [name.removesuffix(".json") for name in names if name.endswith(".json")]
