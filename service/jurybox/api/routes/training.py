"""Routes that train, and follow jobs."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Request, Response

from jurybox.api.bodies import discard, receive_payload
from jurybox.api.openapi import documented
from jurybox.api.replies import json_reply
from jurybox.api.schemas import JobList, JobWithResult, TrainRequest
from jurybox.api.state import service_of
from jurybox.errors import Problem
from jurybox.jobs.board import Job
from jurybox.operations.catalogue import ModelDescription, describe
from jurybox.operations.train import Heading, heading_of, request_for

router = APIRouter(tags=["training"])


@router.post(
    "/train",
    status_code=201,
    response_model=ModelDescription,
    responses={
        202: {"model": Job, "description": "With `wait: false`: the job, also at `Location`."}
    },
    openapi_extra=documented(400, 404, 409, 413, 422, 429, 503, 507, body=TrainRequest),
)
async def train(request: Request) -> Response:
    """Fit a model to a table, evaluate it, and publish it as the next version of its name."""
    service = service_of(request)
    service.jobs.require_room()
    payload = await receive_payload(request)
    try:
        heading: Heading
        if isinstance(payload.body, bytes) or not payload.is_json:
            heading = await asyncio.to_thread(heading_of, payload, service.settings)
        else:
            name = "jurybox.operations.train:heading_of"
            heading = await service.batches.call(name, payload, service.settings)
        filled = await asyncio.to_thread(request_for, payload, heading, service.registry)
        ticket = await asyncio.to_thread(service.jobs.submit, heading.model, filled)
    except BaseException:
        discard(payload)
        raise
    ticket.outcome.add_done_callback(lambda _: discard(payload))
    if not heading.wait:
        return json_reply(ticket.job.model_dump(), 202, {"location": f"/jobs/{ticket.job.id}"})
    entry = await asyncio.wrap_future(ticket.outcome)
    description = await asyncio.to_thread(describe, service.registry, heading.model, entry.version)
    location = f"/models/{heading.model}?version={entry.version}"
    return json_reply(description, 201, {"location": location})


@router.get("/jobs", response_model=JobList, openapi_extra=documented(503))
def list_jobs(request: Request) -> Response:
    """The latest 100 jobs, newest first."""
    return json_reply(
        {"jobs": [job.model_dump() for job in service_of(request).jobs.board.recent()]}
    )


@router.get("/jobs/{id}", response_model=JobWithResult, openapi_extra=documented(404, 503))
def get_job(request: Request, id: str) -> Response:
    """A job's state and progress, with its `result` or its `error`."""
    service = service_of(request)
    job, result = service.jobs.board.get(id), None
    if job.version is not None:
        with suppress(Problem):  # the version may have been deleted since
            result = describe(service.registry, job.model, job.version)
    return json_reply(job.model_dump() | {"result": result})


@router.delete("/jobs/{id}", response_model=Job, openapi_extra=documented(404, 409, 503, 507))
def cancel_job(request: Request, id: str) -> Response:
    """Stop a job. It will publish nothing."""
    jobs = service_of(request).jobs
    job = jobs.board.cancel(id)
    jobs.notice_claim(id)
    return json_reply(job.model_dump())
