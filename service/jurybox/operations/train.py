"""Checking a training request, and filling it in from the registry, before it is queued."""

from contextlib import suppress
from dataclasses import dataclass, replace

from jurybox.errors import Problem
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.tables.payload import Payload
from jurybox.training.candidates import candidates_for
from jurybox.training.request import TrainRequest


@dataclass(frozen=True)
class Heading:
    """The little that a server needs to know of a request, which may be large."""

    model: str
    like: int | str | None
    wait: bool


def heading_of(payload: Payload, settings: Settings) -> Heading:
    """Also refuses wrong options, and a search past the limits."""
    options, _ = TrainRequest(payload).read(settings)
    if options.like is None:
        candidates_for(options, settings, rows=1000)
    return Heading(options.model or settings.default_model, options.like, options.wait)


def request_for(payload: Payload, heading: Heading, registry: Registry) -> TrainRequest:
    request = TrainRequest(payload)
    if heading.like is not None:
        earlier = registry.load(heading.model, heading.like).stored
        request = replace(request, defaults=earlier.options, like=earlier.model.inputs)
    if registry.history(heading.model).versions:
        with suppress(Problem):  # training is the way to replace a damaged version
            request = replace(request, served=registry.load(heading.model).stored.description)
    return request
