"""Starting uvicorn."""

import os
import secrets
import signal
import sys
import tempfile

import uvicorn

from service.api import logs
from service.api.access import is_loopback
from service.errors import Problem
from service.jobs.process import WarmProcess
from service.registry.registry import Registry
from service.settings import Settings

SCRATCH = "JURYBOX_SCRATCH"  # tells the workers of the folder that they share


def serve(settings: Settings) -> None:
    settings = _with_key(settings)
    registry = Registry.open(settings)
    registry.names()  # so that a registry that cannot be read stops the start
    if settings.demo and not registry.history("iris").versions:
        process = WarmProcess(settings.max_memory)
        process.call("service.jobs.trainer:train_demo", settings)
        process.stop()
    # uvicorn raises SIGTERM again once it has stopped, which would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="jurybox-") as scratch:
        os.environ.update(settings.environment() | {SCRATCH: scratch})
        uvicorn.run(
            "service.api.app:create_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            lifespan="on",
            ws="none",
            log_config=logs.CONFIGURATION,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than load balancers keep an idle connection
            timeout_lame_duck=settings.drain_seconds,
            timeout_worker_healthcheck=60,
        )


def _with_key(settings: Settings) -> Settings:
    """The settings with a full key, made up here if the server would otherwise be left open."""
    if settings.no_auth and (settings.api_key or settings.predict_key):
        raise Problem("invalid_option", "--no-auth and a key contradict each other. Drop one.")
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
