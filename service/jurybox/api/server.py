"""Starting uvicorn."""

import multiprocessing
import os
import secrets
import signal
import sys
import tempfile
import threading

import uvicorn
from starlette.types import ASGIApp

from jurybox import scratch
from jurybox.api import logs
from jurybox.api.access import is_loopback
from jurybox.api.connection import Protocol
from jurybox.errors import Problem
from jurybox.operations.demo import train_demo
from jurybox.processes.warm import WarmProcess
from jurybox.registry.registry import Registry
from jurybox.settings import Settings


def serve(settings: Settings) -> None:
    """Run the server until it is stopped."""
    # uvicorn raises SIGTERM again once it has stopped, which would skip the clean-up below. And
    # with no handler, a container's first process ignores the signal while it starts.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = _with_key(settings)
    registry = Registry.open(settings)
    registry.names()  # so that a registry that cannot be read stops the start
    if not settings.read_only:
        registry.require_fit_for_writing()
    if settings.demo and not registry.history("iris").versions:
        process = WarmProcess(settings)
        process.call(train_demo, settings)
        process.stop()
    with tempfile.TemporaryDirectory(prefix="jurybox-") as folder:
        os.environ.update(settings.environment() | {scratch.VARIABLE: folder})
        uvicorn.run(
            f"{__name__}:{_worker.__name__}",  # uvicorn takes an app for workers only by name.
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            backlog=settings.max_connections,
            lifespan="on",
            http=Protocol,
            ws="none",
            log_config=logs.CONFIGURATION,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than load balancers keep an idle connection
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=settings.stop_seconds,
            # Also how long a worker that dies during the check goes unreplaced.
            timeout_worker_healthcheck=20,
        )


def _worker() -> ASGIApp:
    from jurybox.api.app import create_app  # which the workers' parent need not load

    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return create_app(Settings.from_environment())


def _stop_with_parent() -> None:
    """Workers that outlived a killed parent would keep its port from the next server."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _with_key(settings: Settings) -> Settings:
    """The settings with a full key, made up here if the server would otherwise be left open."""
    if settings.no_auth and (settings.api_key or settings.predict_key):
        raise Problem("invalid_option", "--no-auth and a key contradict each other. Drop one.")
    if settings.api_key and settings.api_key == settings.predict_key:
        raise Problem("invalid_option", "JURYBOX_PREDICT_KEY must differ from JURYBOX_API_KEY.")
    if settings.api_key or settings.no_auth:
        return settings
    if is_loopback(settings.host) and not settings.predict_key:
        return settings
    key = secrets.token_urlsafe(24)
    print(
        f"No JURYBOX_API_KEY is set, so this run has a key of its own:\n\n"
        f"    Authorization: Bearer {key}\n",
        file=sys.stderr,
        flush=True,
    )
    return settings.model_copy(update={"api_key": key})
