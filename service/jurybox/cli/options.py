"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jurybox.errors import Problem


def option(help: str, panel: str | None = None, default: str | None = None) -> Any:
    """Left out, an option is None: its default is the operation's, and is only shown here."""
    return typer.Option(help=help, rich_help_panel=panel, show_default=default or False)


RegistryOption = Annotated[
    str | None,
    typer.Option(
        help="A folder, or s3://bucket/prefix.", envvar="JURYBOX_REGISTRY", show_default="models"
    ),
]
ModelOption = Annotated[str | None, option("The model's name.", default="default")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, as the server would.")]
RowsArgument = Annotated[
    Path, typer.Argument(help="CSV, TSV, Parquet, xlsx or JSON, gzipped or not; - reads stdin.")
]

_READING = "Reading the file"
Columns = Annotated[list[str] | None, option("Name unnamed columns; once for each.", _READING)]
Header = Annotated[bool | None, option("Whether the first line names the columns.", _READING)]
Separator = Annotated[str | None, option("What parts the cells: , ; | or a tab.", _READING)]
Decimal = Annotated[str | None, option("The decimal mark: . or ,", _READING)]
DateOrder = Annotated[str | None, option("How to read 01/02/2024: dmy or mdy.", _READING)]
Charset = Annotated[str | None, option("The encoding of a text file.", _READING)]
Sheet = Annotated[str | None, option("The sheet of a workbook.", _READING, "the first")]


def as_fields(arguments: dict[str, Any], known: Any) -> dict[str, Any]:
    """Those of a command's arguments that were given and are `known`, read as a query is."""
    from jurybox.options import from_fields

    given = {name: arguments[name] for name in known if arguments.get(name) not in (None, [])}
    texts = [(name, value) for name, value in given.items() if isinstance(value, str)]
    try:
        return given | from_fields(texts)
    except Problem as problem:
        raise Problem("invalid_option", problem.detail) from None
