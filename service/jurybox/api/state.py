"""What one server worker holds."""

from dataclasses import dataclass, field
from pathlib import Path

from fastapi import Request

from jurybox.api.convoy import Convoy
from jurybox.api.meter import Meter
from jurybox.jobs.process import ProcessPool
from jurybox.jobs.queue import JobQueue
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.web.gallery import Gallery


@dataclass
class Service:
    settings: Settings
    registry: Registry
    jobs: JobQueue
    batches: ProcessPool  # for bodies too large to parse beside other requests
    gallery: Gallery
    meter: Meter
    scratch: Path  # shared by this server's workers, and removed when it stops
    convoy: Convoy = field(default_factory=Convoy)
    is_stopping: bool = False


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service
