"""The commands about the HTTP server."""

from typing import Annotated

import typer

from jurybox.cli.options import RegistryOption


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
    from jurybox.api.server import serve
    from jurybox.settings import Settings

    serve(Settings.from_environment(**given))


def openapi() -> None:
    """Print the OpenAPI document."""
    import json

    from jurybox.api.app import create_app
    from jurybox.settings import Settings

    print(json.dumps(create_app(Settings()).openapi(), indent=2, ensure_ascii=False))
