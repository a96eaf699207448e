"""What the training process runs. The server loads this by name, and never imports it."""

from contextlib import AbstractContextManager, nullcontext

import joblib
from sklearn.datasets import load_iris

from jurybox.description import Description
from jurybox.errors import Problem
from jurybox.jobs.board import Job, Progress
from jurybox.jobs.process import tell
from jurybox.registry.format import to_bytes
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.tables.payload import Payload, tables
from jurybox.training.dataset import prepare
from jurybox.training.plan import Runner, Threads
from jurybox.training.request import TrainRequest
from jurybox.training.selection import Report
from jurybox.training.train import train


def _tell_progress(stage: str, done: int, total: int) -> None:
    tell(Progress(stage=stage, done=done, total=total))


def run(
    request: TrainRequest, settings: Settings, report: Report = _tell_progress
) -> tuple[bytes, Description]:
    """A version's file, and its description."""
    options, rows = request.read(settings)
    prepared = prepare(tables(rows, options, settings), options, request.like, settings)
    del rows
    with _runner(settings, options.n_jobs or 0) as runner:
        stored = train(prepared, options, settings, runner, report, request.served)
    return to_bytes(stored), stored.description


def _runner(settings: Settings, n_jobs: int) -> AbstractContextManager[Runner]:
    if settings.dask_scheduler is None:
        cores = settings.n_jobs or joblib.cpu_count()  # which heeds a container's quota
        return nullcontext(Threads(min(cores, n_jobs) if n_jobs > 0 else cores))
    try:
        from jurybox.jobs.cluster import connect
    except ModuleNotFoundError:
        raise Problem(
            "cluster_unavailable", "Training on Dask needs an extra: pip install 'jurybox[dask]'."
        ) from None
    return connect(settings.dask_scheduler)


def train_demo(settings: Settings) -> None:
    """Publish `iris`, from Fisher's measurements as scikit-learn ships them."""
    iris = load_iris()
    lines = ["sepal_length,sepal_width,petal_length,petal_width,species"]
    for row, label in zip(iris.data.tolist(), iris.target, strict=True):
        lines.append(",".join([*map(str, row), iris.target_names[label]]))
    request = TrainRequest(Payload("\n".join(lines).encode(), {"target": "species"}))
    local = settings.model_copy(update={"dask_scheduler": None})
    Registry.open(settings).publish("iris", *run(request, local), Job.new("iris").id)
