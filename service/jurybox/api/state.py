"""What one server worker holds."""

from dataclasses import dataclass
from pathlib import Path

from fastapi import Request

from jurybox.api.prometheus import Counters
from jurybox.processes.job_queue import JobQueue
from jurybox.processes.warm import ProcessPool
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.web.plot_cache import PlotCache


@dataclass
class Service:
    """The parts that routes use."""

    settings: Settings
    registry: Registry
    jobs: JobQueue
    batches: ProcessPool  # for bodies too large to parse beside other requests
    plot_cache: PlotCache
    counters: Counters
    scratch: Path  # shared by this server's workers, and removed when it stops
    is_stopping: bool = False


def service_of(request: Request) -> Service:
    """The state of the worker that has the request."""
    service: Service = request.scope["state"]["service"]
    return service
