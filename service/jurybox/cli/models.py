"""`jurybox models`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from jurybox.cli import options
from jurybox.cli.display import figure, show_json, show_table, tell

_SCORES = ("roc_auc", "accuracy")


def models(
    name: Annotated[str | None, typer.Argument(help="List this model's versions instead.")] = None,
    registry: options.RegistryOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the models, each with the version that it serves."""
    from jurybox.operations.catalogue import list_models, list_versions
    from jurybox.registry.registry import Registry
    from jurybox.settings import Settings

    settings = Settings.from_environment(registry=registry)
    store = Registry.open(settings)
    listing: Any = list_versions(store, name) if name else {"models": list_models(store)}
    entries = listing["versions" if name else "models"]
    if as_json:
        show_json(listing)
    elif entries:
        header = ["Model", "Version", "Estimator", *_SCORES, "Created (UTC)", "Aliases"]
        show_table(header, [_row({"model": name} | each) for each in entries])
    else:
        tell(f"There are no models in {settings.registry}. Add one with train or import.")


def _row(entry: Mapping[str, Any]) -> list[object]:
    if "error" in entry:
        return [entry["model"], "-", entry["error"]]
    aliases = entry["aliases"]
    if isinstance(aliases, dict):
        aliases = [f"{alias}={version}" for alias, version in aliases.items()]
    return [
        *(entry[key] for key in ("model", "version", "estimator")),
        *(figure(entry["metrics"].get(score)) for score in _SCORES),
        entry["created"][:16].replace("T", " "),
        ", ".join(aliases),
    ]
