"""The command line. Each command imports what it needs, so that --help is quick."""

import os
import sys
from typing import Annotated

import typer

from service import __version__
from service.errors import Problem

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

RegistryOption = Annotated[
    str | None,
    typer.Option(
        help="A folder, or s3://bucket/prefix.", envvar="JURYBOX_REGISTRY", show_default="models"
    ),
]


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


@app.command(
    epilog="Each option is also a variable: --port is JURYBOX_PORT. So are keys and limits."
)
def serve(
    host: Annotated[str | None, typer.Option(help="The address.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port.", show_default="8000")] = None,
    registry: RegistryOption = None,
    workers: Annotated[
        int | None, typer.Option(help="Serving processes.", show_default="1")
    ] = None,
    demo: Annotated[
        bool | None, typer.Option("--demo", help="Train the model iris if there is none.")
    ] = None,
    default_model: Annotated[
        str | None, typer.Option(help="For requests that name none.", show_default="default")
    ] = None,
    read_only: Annotated[
        bool | None, typer.Option("--read-only", help="Serve, and change nothing.")
    ] = None,
    no_auth: Annotated[
        bool | None, typer.Option("--no-auth", help="Ask for no key, even off loopback.")
    ] = None,
    dask_scheduler: Annotated[str | None, typer.Option(help="Train on this Dask cluster.")] = None,
) -> None:
    """Run the HTTP server."""
    given = dict(locals())
    from service.api.server import serve
    from service.settings import Settings

    serve(Settings.from_environment(**given))


@app.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    import json

    from service.api.app import create_api
    from service.settings import Settings

    print(json.dumps(create_api(Settings()).openapi(), indent=2, ensure_ascii=False))


def main() -> None:
    # Cores go to whole fits and to workers. Set before numpy loads, these keep each library from
    # starting a thread for every core of the host, and results from depending on their number.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    try:
        app()
    except Problem as problem:
        print(f"Error: {problem.detail}", file=sys.stderr)
        sys.exit(1)
