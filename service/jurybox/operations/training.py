"""Checking a training request, and filling it in from the registry, before it is queued."""

from contextlib import suppress
from dataclasses import dataclass, replace

from jurybox.description import describe
from jurybox.errors import Problem
from jurybox.readers.payload import Payload
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.training.candidates import check_first_candidates
from jurybox.training.request import TrainRequest


@dataclass(frozen=True)
class TrainingTarget:
    """The little that a server needs to know of a request, which may be large."""

    model: str
    like: int | str | None
    wait: bool


def check_training(payload: Payload, settings: Settings) -> TrainingTarget:
    """Refuse wrong options, and a search past the limits."""
    options, _ = TrainRequest(payload).read(settings)
    if options.like is None:
        check_first_candidates(options, settings)
    return TrainingTarget(options.model or settings.default_model, options.like, options.wait)


def request_for(payload: Payload, target: TrainingTarget, registry: Registry) -> TrainRequest:
    """The request with the defaults from `like`, and the version to compare with."""
    request = TrainRequest(payload)
    if target.like is not None:
        earlier = registry.load(target.model, target.like).stored
        request = replace(request, defaults=earlier.options, like=earlier.model.inputs)
    if registry.history(target.model).versions:
        with suppress(Problem):  # training is the way to replace a damaged version
            served = registry.load(target.model).stored
            request = replace(request, served=describe(served.model, served.record))
    return request
