"""A training request, as it travels to another process, and the function that carries it out."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from jurybox.description import Description, new_version
from jurybox.errors import Problem
from jurybox.features.schema import Schema
from jurybox.members import MEMBER_TYPES
from jurybox.options import TrainOptions, validated
from jurybox.readers.payload import Payload, tables
from jurybox.registry.format import NewVersion
from jurybox.settings import Settings

if TYPE_CHECKING:
    from jurybox.training.fitting import Report, Runner

# Giving an option of the left sets aside the earlier version's option on the right.
_REPLACES = {"y": "target", "estimator": "grid", "ignore": "features", "header": "columns"}


@dataclass(frozen=True)
class TrainRequest:
    """The unread body, and what the registry adds to it."""

    payload: Payload
    defaults: dict[str, Any] = field(default_factory=dict)  # the options of the `like` version
    like: Schema | None = None
    served: Description | None = None

    def read(self, settings: Settings) -> tuple[TrainOptions, Any]:
        """The options, and the rows for `readers.payload.tables`."""
        given, rows = self.payload.split(settings)
        replaced = {old for new, old in _REPLACES.items() if new in given}
        if not self._is_unnamed(rows):
            replaced.add("columns")
        defaults = {name: value for name, value in self.defaults.items() if name not in replaced}
        options = validated(TrainOptions, defaults | given)
        if options.y is None and options.target is None and (options.like is None or self.like):
            raise Problem(
                "invalid_option",
                "Give the labels as y, or name the column that holds them as target.",
            )
        return options, rows

    def _is_unnamed(self, rows: Any) -> bool:
        if isinstance(rows, Payload):
            return self.defaults.get("header") is False
        return not isinstance(rows[0] if isinstance(rows, list) and rows else rows, dict)


def run(request: TrainRequest, settings: Settings, report: Report) -> NewVersion:
    """Carry the training out. Only here is scikit-learn loaded, so a server can hand this on."""
    from jurybox.training.dataset import prepare
    from jurybox.training.train import train

    options, rows = request.read(settings)
    prepared = prepare(partial(tables, rows, options, settings), options, request.like, settings)
    del rows
    with _runner(settings, options.n_jobs or 0) as runner:
        return new_version(train(prepared, options, settings, runner, report, request.served))


def load_learners() -> None:
    """Import and compile all that `run` needs, so that the first training need not wait."""
    import jurybox.readers.delimited
    import jurybox.training.train  # noqa: F401

    for member_type in MEMBER_TYPES.values():
        member_type.learner()


def _runner(settings: Settings, n_jobs: int) -> AbstractContextManager[Runner]:
    if settings.dask_scheduler is None:
        import joblib

        from jurybox.training.fitting import Threads

        cores = settings.n_jobs or joblib.cpu_count()  # which heeds a container's quota
        return nullcontext(Threads(min(cores, n_jobs) if n_jobs > 0 else cores))
    try:
        from jurybox.training.cluster import connect
    except ModuleNotFoundError:
        raise Problem(
            "cluster_unavailable", "Training on Dask needs an extra: pip install 'jurybox[dask]'."
        ) from None
    return connect(settings.dask_scheduler)
