"""`jurybox import`."""

from pathlib import Path
from typing import Annotated

import typer

from jurybox.cli import options
from jurybox.cli.display import show_json, tell


def import_model(
    file: Annotated[Path, typer.Argument(help="From joblib.dump or pickle, or from jurybox.")],
    model: options.ModelOption = None,
    alias: Annotated[
        str | None, options.option("Point this alias at the version: production, or v1.")
    ] = None,
    no_pickle: Annotated[
        bool, typer.Option("--no-pickle", help="Take only a jurybox file.")
    ] = False,
    registry: options.RegistryOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Publish a scikit-learn classifier, or a file from another jurybox, as a version.

    A scikit-learn file is checked with scikit-learn itself, so import only files that you trust.
    """
    from jurybox.cli.summary import show_summary
    from jurybox.errors import Problem
    from jurybox.operations.catalogue import describe_version
    from jurybox.options import PredictOptions, validated
    from jurybox.processes.job_records import Job
    from jurybox.registry.registry import Registry
    from jurybox.settings import Settings

    settings = Settings.from_environment(registry=registry)
    store = Registry.open(settings)
    store.require_fit_for_writing()
    which = validated(PredictOptions, {"model": model, "version": alias})
    if isinstance(which.version, int) or alias == "latest":  # before anything is published
        raise Problem("invalid_option", '--alias needs a name, other than "latest".')
    name, data = which.model or settings.default_model, file.read_bytes()
    from jurybox.importing.files import read_model  # slow to load, so after mistakes are told

    imported = read_model(data, may_unpickle=not no_pickle)
    entry = store.publish(name, imported.version, Job.new(name).id)
    if alias is not None:
        store.move_alias(name, alias, entry.version)
    (show_json if as_json else show_summary)(describe_version(store, name, entry.version))
    for note in imported.notes:
        tell(f"Warning: {note}")
