"""Putting the application together, and what each worker starts and stops."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from types import FrameType
from typing import Any

import numpy as np
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from jurybox import __version__
from jurybox.api import openapi, problems
from jurybox.api.logs import logger
from jurybox.api.middleware import App, RequestMiddleware
from jurybox.api.prometheus import Counters
from jurybox.api.routes import (
    health,
    mlflow,
    models,
    open_inference,
    pages,
    plots,
    predicting,
    training,
    vote_error,
)
from jurybox.api.state import Service
from jurybox.operations.operation import registry_of
from jurybox.processes.job_queue import JobQueue
from jurybox.processes.job_records import Job
from jurybox.processes.lanes import Lanes
from jurybox.scratch import Scratch
from jurybox.settings import Settings

_LAST_SECONDS = 5  # after its deadline, in which a worker stops its processes and records its jobs
_ROUTERS = [
    training.router,
    predicting.router,
    open_inference.router,
    mlflow.router,
    vote_error.router,
    models.router,
    plots.router,
    pages.router,
    health.router,
]


def create_app(settings: Settings) -> FastAPI:
    """The application. Middleware that is added to it sees every route."""
    api = App(
        title="jurybox",
        version=__version__,
        summary="One request turns the table you have into an evaluated, versioned classifier.",
        lifespan=partial(_lifespan, settings),
        openapi_url=None,  # This and the page of documentation are routes like any other.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([HTTPException, RequestValidationError], problems.handle),
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in _ROUTERS:
        api.include_router(router)
    api.add_middleware(RequestMiddleware, routes=api.routes, settings=settings)
    api.openapi = cache(partial(openapi.build, api))  # type: ignore[method-assign]
    return api


@asynccontextmanager
async def _lifespan(settings: Settings, api: FastAPI) -> AsyncIterator[dict[str, Any]]:
    scratch = Scratch.of_this_server()
    assert scratch
    registry, counters = registry_of(settings), Counters(scratch)

    def finished(job: Job) -> None:
        counters.count(("jobs", job.state))
        fields = job.model_dump(include={"id", "model", "state", "version"})
        logger.info("job", extra={"fields": fields | {"code": job.error and job.error.code}})

    jobs, lanes = JobQueue(registry, settings, finished), Lanes.of(settings)
    service = Service(settings, registry, jobs, lanes, counters, scratch)
    _mark_when_stopping(service)
    _tune_memory()
    # The event loop waits this long for the interpreter each time that a busy thread has it.
    sys.setswitchinterval(0.0005)
    loop = asyncio.get_running_loop()
    loop.call_later(1, loop.run_in_executor, None, _load_file_readers)
    keeping = asyncio.create_task(counters.keep_on_disk())
    yield {"service": service, "settings": settings}
    keeping.cancel()
    await asyncio.gather(asyncio.to_thread(jobs.close), asyncio.to_thread(lanes.close))


def _mark_when_stopping(service: Service) -> None:
    uvicorn_stops = signal.getsignal(signal.SIGTERM)

    def stop(number: int, frame: FrameType | None) -> None:
        service.is_stopping = True
        seconds = service.settings.drain_seconds + service.settings.stop_seconds + _LAST_SECONDS
        last_resort = threading.Timer(seconds, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        if callable(uvicorn_stops):
            uvicorn_stops(number, frame)

    signal.signal(signal.SIGTERM, stop)


def _tune_memory() -> None:
    # What is loaded by now lives for good, and need not lengthen every garbage collection.
    gc.freeze()
    gc.set_threshold(50_000)  # requests make few cycles, but a batch of records makes many objects
    # glibc returns freed blocks to the system, and faults them in again for the next batch, until
    # it has seen a larger one freed.
    np.empty(8 << 20, np.uint8)


def _load_file_readers() -> None:
    """After start-up, so that neither the first prediction nor the first file waits for polars."""
    import jurybox.features.decimal_marks
    import jurybox.readers.delimited  # noqa: F401

    gc.freeze()
