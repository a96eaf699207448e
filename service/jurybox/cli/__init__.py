"""The command line. Each command imports what it needs, so that --help is quick."""

import os
import sys
from typing import Annotated, NoReturn

import typer

from jurybox import __version__
from jurybox.cli import check, importing, models, predict, serve, train
from jurybox.cli.display import tell
from jurybox.errors import Problem

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command(
    epilog="Each option is also a variable: --port is JURYBOX_PORT. So are keys and limits."
)(serve.serve)
app.command(epilog="Example: jurybox train iris.csv --target species --model iris")(train.train)
app.command(epilog="Example: jurybox predict new.csv --model iris -o out.parquet")(predict.predict)
app.command()(models.models)
app.command()(check.check)
app.command("import")(importing.import_model)
app.command()(serve.openapi)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"jurybox {__version__}")
        raise typer.Exit


@app.callback()
def jurybox(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Turn a table into an evaluated, versioned classifier, and serve it."""


def _fail(message: str, status: int = 1) -> NoReturn:
    tell(f"Error: {message}")
    sys.exit(status)


def main() -> None:
    """Run a command, and turn a failure into a message and an exit status."""
    # Cores go to whole fits and to workers. Set before numpy loads, these keep each library from
    # starting a thread for every core of the host, and results from depending on their number.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    try:
        app()  # Typer itself ends quietly on Ctrl-C, and on a closed pipe
    except Problem as problem:
        _fail(problem.detail, 2 if problem.code == "invalid_option" else 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.")
    except MemoryError:
        _fail("There is not enough memory.")
