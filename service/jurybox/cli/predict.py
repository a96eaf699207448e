"""`jurybox predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jurybox.cli import options
from jurybox.cli.options import option


def predict(
    file: options.RowsArgument,
    model: options.ModelOption = None,
    version: Annotated[
        str | None, option("A number, an alias, or latest.", default="production, or latest")
    ] = None,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A .csv or .parquet file.", show_default="stdout"),
    ] = Path("-"),
    probabilities: Annotated[
        bool, typer.Option("--probabilities", "-p", help="Add each class's probability.")
    ] = False,
    explain: Annotated[
        bool | None, typer.Option("--explain", help="Add what led to each prediction.")
    ] = None,
    keep: Annotated[list[str] | None, option("Copy this input column; may be repeated.")] = None,
    bad_rows: Annotated[
        str | None, option("error, or null to go on past rows that cannot be read.", None, "error")
    ] = None,
    registry: options.RegistryOption = None,
    columns: options.Columns = None,
    header: options.Header = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    charset: options.Charset = None,
    sheet: options.Sheet = None,
) -> None:
    """Predict the class of each row. A CSV or Parquet file may be larger than memory."""
    arguments = dict(locals())
    from jurybox.cli.display import tell
    from jurybox.cli.files import payload_of, read_ahead, refuse_overwriting, whole_or_nothing
    from jurybox.cli.writers import writer_for
    from jurybox.operations import prediction as operation
    from jurybox.operations.operation import Counts
    from jurybox.operations.prediction_table import prediction_frame
    from jurybox.options import PredictOptions
    from jurybox.registry.registry import Registry
    from jurybox.settings import Settings

    # The limit on rows protects a server. Here they pass through, and take no memory.
    settings = Settings.from_environment(registry=registry, max_rows=sys.maxsize)
    write = writer_for(output)
    refuse_overwriting(file, output)
    with payload_of(file, options.as_fields(arguments, PredictOptions.model_fields)) as payload:
        query = operation.Prediction(probabilities).read(payload, settings)
        found = Registry.open(settings).load(query.model, query.version)
        counts, given = Counts(found.name), query.options
        pieces = operation.predict(
            found.stored.model, read_ahead(query.tables), counts, given.bad_rows != "error"
        )
        frames = (prediction_frame(last := piece, given, probabilities) for piece in pieces)
        with whole_or_nothing(output) as destination:
            write(frames, destination)
    for warning in operation.warnings_of(counts, last.table):
        tell(f"Warning: {warning['message']}")
    if given.explain and not (last.model.voters or last.model.can_explain):
        tell("Warning: This kind of model gives no explanation.")
