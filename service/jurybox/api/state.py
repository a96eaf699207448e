"""What one server worker holds."""

import asyncio
from dataclasses import dataclass, field

from fastapi import Request

from jurybox.api.prometheus import Counters
from jurybox.processes.job_queue import JobQueue
from jurybox.processes.lanes import Lanes
from jurybox.registry.registry import Registry
from jurybox.scratch import Scratch
from jurybox.settings import Settings


@dataclass
class Service:
    """The parts that routes use."""

    settings: Settings
    registry: Registry
    jobs: JobQueue
    lanes: Lanes
    counters: Counters
    scratch: Scratch
    # For each name and version that is being loaded, this is set when that ends.
    loading: dict[object, asyncio.Event] = field(default_factory=dict)
    is_stopping: bool = False


def service_of(request: Request) -> Service:
    """The state of the worker that has the request."""
    service: Service = request.scope["state"]["service"]
    return service
