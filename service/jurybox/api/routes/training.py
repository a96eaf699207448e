"""Routes that train, follow jobs, and say how a table would be read."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict

from jurybox.api.access import Role, allow
from jurybox.api.bodies import discard, json_reply, receive_payload
from jurybox.api.openapi import documented
from jurybox.api.schemas import JobList, JobWithResult, TrainRequest, WithRows
from jurybox.api.state import service_of
from jurybox.errors import Problem
from jurybox.operations.catalogue import ModelDescription, describe_version
from jurybox.operations.column_names import Columns, columns_of
from jurybox.operations.training import check_training, request_for
from jurybox.processes.job_records import Job
from jurybox.readers.table import Reading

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
@allow(Role.ADMIN)
async def train(request: Request) -> Response:
    """Fit a model to a table, evaluate it, and publish it as the next version of its name."""
    service = service_of(request)
    service.jobs.require_room()
    payload = await receive_payload(request, service)
    try:
        if isinstance(payload.body, bytes) or not payload.is_json:
            target = await asyncio.to_thread(check_training, payload, service.settings)
        else:
            target = await service.batches.call(check_training, payload, service.settings)
        filled = await asyncio.to_thread(request_for, payload, target, service.registry)
        queued = await asyncio.to_thread(service.jobs.submit, target.model, filled)
    except BaseException:
        discard(payload)
        raise
    queued.outcome.add_done_callback(lambda _: discard(payload))
    if not target.wait:
        return json_reply(queued.job.model_dump(), 202, {"location": f"/jobs/{queued.job.id}"})
    entry = await asyncio.wrap_future(queued.outcome)
    description = await asyncio.to_thread(
        describe_version, service.registry, target.model, entry.version
    )
    location = f"/models/{target.model}?version={entry.version}"
    return json_reply(description, 201, {"location": location})


@router.get("/jobs", response_model=JobList, openapi_extra=documented(503))
@allow(Role.ADMIN)
def list_jobs(request: Request) -> Response:
    """The latest 100 jobs, newest first."""
    return json_reply(
        {"jobs": [job.model_dump() for job in service_of(request).jobs.records.recent()]}
    )


@router.get("/jobs/{id}", response_model=JobWithResult, openapi_extra=documented(404, 503))
@allow(Role.ADMIN)
def get_job(request: Request, id: str) -> Response:
    """A job's state and progress, with its `result` or its `error`."""
    service = service_of(request)
    job, result = service.jobs.records.get(id), None
    if job.version is not None:
        with suppress(Problem):  # the version may have been deleted since
            result = describe_version(service.registry, job.model, job.version)
    return json_reply(job.model_dump() | {"result": result})


@router.delete("/jobs/{id}", response_model=Job, openapi_extra=documented(404, 409, 503, 507))
@allow(Role.ADMIN)
def cancel_job(request: Request, id: str) -> Response:
    """Stop a job. It will publish nothing."""
    jobs = service_of(request).jobs
    job = jobs.records.cancel(id)
    jobs.notice_claim(id)
    return json_reply(job.model_dump())


class ColumnsRequest(Reading, WithRows):
    """Rows, and how to read them."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"X": [{"age": 31, "paid": True}]}]})


@router.post(
    "/columns",
    response_model=Columns,
    openapi_extra=documented(400, 413, 422, 503, 507, body=ColumnsRequest),
)
@allow(Role.ADMIN)
async def list_columns(request: Request) -> Response:
    """The names of a table's columns, as `/train` would read them. Nothing is stored."""
    service = service_of(request)
    payload = await receive_payload(request, service)
    try:
        if isinstance(payload.body, bytes) and not payload.is_packed:
            return json_reply(await asyncio.to_thread(columns_of, payload, service.settings))
        return json_reply(await service.batches.call(columns_of, payload, service.settings))
    finally:
        discard(payload)
