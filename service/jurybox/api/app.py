"""Putting the application together, and what each worker starts and stops."""

import asyncio
import gc
import importlib
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.middleware.errors import ServerErrorMiddleware

from jurybox import __version__
from jurybox.api import openapi, problems
from jurybox.api.gateway import Gateway
from jurybox.api.logs import logger
from jurybox.api.meter import Meter
from jurybox.api.routes import (
    columns,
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
from jurybox.jobs.board import Job
from jurybox.jobs.process import ProcessPool
from jurybox.jobs.queue import JobQueue
from jurybox.registry.registry import Registry
from jurybox.settings import SCRATCH, Settings
from jurybox.web.gallery import Gallery

_DIRECT = [predicting.router, open_inference.router, mlflow.router]
_ROUTERS = [
    training.router,
    columns.router,
    *_DIRECT,
    vote_error.router,
    models.router,
    plots.router,
    pages.router,
    health.router,
]


def create_api(settings: Settings) -> FastAPI:
    api = FastAPI(
        title="jurybox",
        version=__version__,
        summary="One request turns the table you have into an evaluated, versioned classifier.",
        lifespan=partial(_lifespan, settings),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([HTTPException, RequestValidationError], problems.handle),
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in _ROUTERS:
        api.include_router(router)
    api.openapi = cache(partial(openapi.build, api))  # type: ignore[method-assign]
    return api


def create_app() -> Gateway:
    settings = Settings.from_environment()
    api = create_api(settings)
    # The gateway answers for every failure, so Starlette's own 500 page is taken off.
    stack = api.build_middleware_stack()
    assert isinstance(stack, ServerErrorMiddleware)
    api.middleware_stack = stack.app
    direct = [route for each in _DIRECT for route in each.routes if isinstance(route, APIRoute)]
    return Gateway(api, direct, settings)


@asynccontextmanager
async def _lifespan(settings: Settings, api: FastAPI) -> AsyncIterator[dict[str, Any]]:
    scratch = Path(os.environ[SCRATCH])
    registry, meter = Registry.open(settings), Meter(scratch)

    def finished(job: Job) -> None:
        meter.count(("jobs", job.state))
        told = job.model_dump(include={"id", "model", "state", "version"})
        logger.info("job", extra={"fields": told | {"code": job.error and job.error.code}})

    jobs, batches = JobQueue(registry, settings, finished), ProcessPool(2, settings.max_memory)
    gallery = Gallery(scratch / "plots", settings.max_memory)
    service = Service(settings, registry, jobs, batches, gallery, meter, scratch)
    _mark_when_stopping(service)
    _tune_memory()
    loop = asyncio.get_running_loop()
    loop.call_later(1, loop.run_in_executor, None, _load_file_readers)
    yield {"service": service}
    await asyncio.gather(*map(asyncio.to_thread, (jobs.close, batches.close, gallery.close)))


def _mark_when_stopping(service: Service) -> None:
    uvicorn_stops = signal.getsignal(signal.SIGTERM)

    def stop(number: int, frame: FrameType | None) -> None:
        service.is_stopping = True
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
    importlib.import_module("jurybox.tables.delimited")
    gc.freeze()
