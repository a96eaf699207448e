"""Routes that train, follow jobs, and say how a table would be read."""

import asyncio
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ConfigDict

from jurybox.api.access import Role, allow
from jurybox.api.admission import change, compute, held_by, read, run_in
from jurybox.api.bodies import reading_cost, receive_payload
from jurybox.api.openapi import documented
from jurybox.api.replies import json_reply
from jurybox.api.schemas import JobList, JobWithResult, TrainRequest, WithRows
from jurybox.api.state import service_of
from jurybox.errors import Problem
from jurybox.model import Cost
from jurybox.operations.catalogue import ModelDescription, describe_version
from jurybox.operations.column_names import Columns, columns_of
from jurybox.operations.training import check_training, request_for
from jurybox.processes.job_records import Job
from jurybox.readers.table import Reading

router = APIRouter(tags=["training"])
_CHECKING_SECONDS = 0.1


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
    # Only JSON must be read for its options, and checking them is bounded.
    cost = reading_cost(payload) if payload.is_json else Cost(0, 0)
    cost = cost._replace(seconds=cost.seconds + _CHECKING_SECONDS)
    target = await compute(request, cost, check_training, payload, service.settings)
    registry, jobs = service.registry, service.jobs
    filled = await run_in(service.lanes.loads, request, request_for, payload, target, registry)
    queued = await change(request, jobs.submit, target.model, filled)
    upload = held_by(request).files.pop_all()  # It now lasts as long as the job does.
    queued.outcome.add_done_callback(lambda _: upload.close())
    if not target.wait:
        return json_reply(queued.job.model_dump(), 202, {"location": f"/jobs/{queued.job.id}"})
    entry = await asyncio.wrap_future(queued.outcome)
    describe = partial(describe_version, registry, target.model, entry.version)
    # The version is published, so its reply must not be refused, or be lost to a short outage.
    description = await run_in_threadpool(jobs.despite_outage, describe)
    location = f"/models/{target.model}?version={entry.version}"
    return json_reply(description, 201, {"location": location})


@router.get("/jobs", response_model=JobList, openapi_extra=documented(503))
@allow(Role.ADMIN)
async def list_jobs(request: Request) -> Response:
    """The latest 100 jobs, newest first."""
    service = service_of(request)
    jobs = await run_in(service.lanes.jobs, request, service.jobs.records.recent)
    return json_reply({"jobs": [job.model_dump() for job in jobs]})


@router.get("/jobs/{id}", response_model=JobWithResult, openapi_extra=documented(404, 503))
@allow(Role.ADMIN)
async def get_job(request: Request, id: str) -> Response:
    """A job's state and progress, with its `result` or its `error`."""
    service = service_of(request)
    job = await run_in(service.lanes.jobs, request, service.jobs.records.get, id)

    def reply() -> Response:
        result = None
        with suppress(Problem):
            # The version may be gone, and after a restore its number may be another job's.
            if job.version and service.registry.load(job.model, job.version).entry.job == job.id:
                result = describe_version(service.registry, job.model, job.version)
        return json_reply(job.model_dump() | {"result": result})

    return await read(request, reply)


@router.delete("/jobs/{id}", response_model=Job, openapi_extra=documented(404, 409, 503, 507))
@allow(Role.ADMIN)
async def cancel_job(request: Request, id: str) -> Response:
    """Stop a job. It will publish nothing."""
    jobs = service_of(request).jobs
    return json_reply((await change(request, jobs.cancel, id)).model_dump())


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
    cost = reading_cost(payload)
    return json_reply(await compute(request, cost, columns_of, payload, service.settings))
