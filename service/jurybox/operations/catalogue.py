"""Listing and describing what the registry holds."""

from typing import Any, NotRequired, TypedDict

from jurybox.description import Description, describe
from jurybox.errors import Problem
from jurybox.registry.history import History, Published
from jurybox.registry.registry import Registry, Version


class ModelDescription(Description):
    """A version: what it expects, how it was made, and how good it is."""

    model: str
    version: int
    created: str
    aliases: list[str]
    columns: list[str]
    example: dict[str, Any]


class VersionSummary(TypedDict):
    """One version, as a list shows it."""

    version: int
    created: str
    aliases: list[str]
    estimator: str
    rows: int
    metrics: dict[str, float | None]


class AliasMove(TypedDict):
    """One move of an alias. A null version means that the alias was removed."""

    time: str
    alias: str
    version: int | None


class VersionList(TypedDict):
    """A model's versions and aliases. `served` is the version used when none is named."""

    model: str
    served: int
    aliases: dict[str, int]
    versions: list[VersionSummary]
    alias_history: list[AliasMove]


class ModelSummary(TypedDict):
    """`version` is the one served by default. A model whose log is damaged has only `error`."""

    model: str
    version: NotRequired[int]
    latest: NotRequired[int]
    versions: NotRequired[list[int]]
    aliases: NotRequired[dict[str, int]]
    created: NotRequired[str]
    estimator: NotRequired[str]
    metrics: NotRequired[dict[str, float | None]]
    error: NotRequired[str]


def describe_version(registry: Registry, name: str, version: int | str | None) -> ModelDescription:
    """The reply to /train, and to GET /models/{model}."""
    found = registry.load(name, version)
    return {
        "model": name,
        "version": found.number,
        **describe(found.stored.model, found.stored.record),
        "created": found.entry.time,
        "aliases": registry.history(name).aliases_of(found.number),
        "columns": found.stored.model.inputs.columns,
        "example": example_request(found),
    }


def interface(version: Version) -> dict[str, Any]:
    """What a client needs in order to predict, with no level that may be one row's own."""
    model, example = version.stored.model, example_request(version)
    for feature in model.inputs.features:
        if feature.open_ended and not feature.rare_levels:
            example["X"][0][feature.name] = None
    return {
        "model": version.name,
        "version": version.number,
        "classes": model.classes,
        "features": [{"name": each.name, "kind": each.kind} for each in model.inputs.features],
        "example": example,
    }


def example_request(version: Version) -> dict[str, Any]:
    """A request for /predict that works as it stands, with made-up values."""
    row = {feature.name: feature.example() for feature in version.stored.model.inputs.features}
    return {"model": version.name, "version": version.number, "X": [row]}


def list_models(registry: Registry) -> list[ModelSummary]:
    """Each model that has a version, or whose log is damaged."""
    models = []
    for name, history in registry.histories().items():
        if isinstance(history, Problem):
            models.append(ModelSummary(model=name, error=history.detail))
        elif served := history.find(None):
            models.append(
                ModelSummary(
                    model=name,
                    version=served.version,
                    latest=max(history.versions),
                    versions=list(history.versions),
                    aliases=history.aliases,
                    created=served.time,
                    estimator=served.estimator,
                    metrics=served.metrics,
                )
            )
    return models


def list_versions(registry: Registry, name: str) -> VersionList:
    """The versions, oldest first, and how the aliases have moved."""
    history = registry.history(name)
    return VersionList(
        model=name,
        served=history.resolve(None).version,
        aliases=history.aliases,
        versions=[_summary(history, entry) for entry in history.versions.values()],
        alias_history=[
            AliasMove(time=move.time, alias=move.alias, version=move.version)
            for move in history.moves
        ],
    )


def _summary(history: History, entry: Published) -> VersionSummary:
    return VersionSummary(
        version=entry.version,
        created=entry.time,
        aliases=history.aliases_of(entry.version),
        estimator=entry.estimator,
        rows=entry.rows,
        metrics=entry.metrics,
    )
