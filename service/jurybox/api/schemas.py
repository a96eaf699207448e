"""Bodies as OpenAPI describes them.

The rows are checked by the model's own schema, which is far faster than checking them here, and
pydantic checks the options. These classes put the two together for the documentation.
"""

from typing import Any, NotRequired, TypedDict

from pydantic import ConfigDict, Field

from jurybox.checked import Options
from jurybox.description import Assessment, FeatureSummary
from jurybox.errors import Notice
from jurybox.features.levels import Label
from jurybox.operations.catalogue import ModelDescription, ModelSummary
from jurybox.options import EvaluateOptions, Name, PredictOptions, TrainOptions, VersionName
from jurybox.processes.job_records import Job

Cell = float | str | bool | None
Row = list[Cell] | dict[str, Cell]


class WithRows(Options):
    """A request that has rows."""

    # With one list and not two, since a generated client tells alternatives apart by their type.
    X: list[Row | Cell] | dict[str, Cell] = Field(
        description="A list of arrays or of objects, or one of either."
    )


def _examples(*bodies: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": list(bodies)})


_FLOWERS = {
    "model": "flowers",
    "X": [[3.2, 4.7], [2.8, 4.6], [2.4, 3.3], [2.8, 5.6], [3.0, 5.9], [2.5, 4.5]],
    "y": ["versicolor"] * 3 + ["virginica"] * 3,
}


class TrainRequest(TrainOptions, WithRows):
    """Labelled rows, and how to train on them."""

    model_config = _examples(_FLOWERS | {"cv": 3, "estimator": {"type": "logistic", "C": 1.0}})


class PredictRequest(PredictOptions, WithRows):
    """Rows to score."""

    model_config = _examples({"model": "flowers", "X": [[3.0, 5.5]]})


class EvaluateRequest(EvaluateOptions, WithRows):
    """Labelled rows to score a version on."""

    model_config = _examples(_FLOWERS)


class AliasTarget(Options):
    """The version that an alias is to point at."""

    model_config = _examples({"version": 1})
    version: VersionName


class WhichVersion(Options):
    """One of a model's versions."""

    version: VersionName | None = Field(
        None, description="By default `production` if there is one, and otherwise the latest."
    )


class WhichModel(WhichVersion):
    """A model, and one of its versions."""

    model: Name


class MemberBallot(TypedDict):
    """One member's answer for a row."""

    vote: Label
    probabilities: list[float]


Explanation = TypedDict(
    "Explanation",
    {
        "class": Label,
        "against": Label,
        "log_odds": float,
        "baseline": float,
        "contributions": dict[str, float],
        "members": dict[str, MemberBallot],
    },
    total=False,
)


class BadRow(TypedDict):
    """A row that could not be read, counted from 0."""

    row: int
    reason: str


class Predictions(TypedDict):
    """Each row's class."""

    model: str
    version: int
    predictions: list[Label | None]
    threshold: NotRequired[float]
    positive: NotRequired[Label]
    explanations: NotRequired[list[Explanation | None]]
    kept: NotRequired[dict[str, list[Any]]]
    bad_rows: NotRequired[list[BadRow]]
    warnings: NotRequired[list[Notice]]


class Probabilities(Predictions):
    """Each row's class, and its probability of each of `classes`."""

    classes: list[Label]
    probabilities: list[list[float] | None]
    vote_shares: NotRequired[list[list[float] | None]]


class EvaluationReply(Assessment):
    """A version's scores on the rows that were sent."""

    model: str
    version: int
    classes: list[Label]
    positive: NotRequired[Label]
    threshold: NotRequired[float]
    seen_in_training: int | None
    warnings: list[Notice]


class ModelInterface(TypedDict):
    """All that the predict key may read of a version."""

    model: str
    version: int
    classes: list[Label]
    features: list[FeatureSummary]
    example: dict[str, Any]


class ModelList(TypedDict):
    """All the models."""

    models: list[ModelSummary]


class Alias(TypedDict):
    """An alias, and the version that it now points at."""

    model: str
    alias: str
    version: int


class JobWithResult(Job):
    """A job, with the version that it published once it has succeeded."""

    result: ModelDescription | None = None


class JobList(TypedDict):
    """The latest jobs, newest first."""

    jobs: list[Job]


class Status(TypedDict):
    """The answer to a probe."""

    status: str


class ServerMetadata(TypedDict):
    """The server, as the Open Inference Protocol describes it."""

    name: str
    version: str
    extensions: list[str]


class Live(TypedDict):
    """The answer to the protocol's liveness probe."""

    live: bool


class LiveAndReady(Live):
    """The answer to the protocol's readiness probe."""

    ready: bool


class ModelReady(TypedDict):
    """Whether a model can be served."""

    name: str
    ready: bool


class SplitFrame(TypedDict):
    """A table as pandas writes it with `orient="split"`."""

    data: list[list[Cell]]
    columns: NotRequired[list[str | int]]
    index: NotRequired[list[Any]]


class InvocationRequest(Options):
    """Exactly one of the four forms of rows. `params` takes what the query does."""

    model_config = _examples({"inputs": [[3.0, 5.5]], "params": {"model": "flowers"}}) | {
        "extra": "ignore"
    }
    dataframe_split: SplitFrame | None = None
    dataframe_records: list[dict[str, Cell]] | None = None
    instances: list[Row] | None = None
    inputs: list[Row] | dict[str, list[Cell]] | None = None
    params: dict[str, Any] | None = None


class InvocationReply(TypedDict):
    """Each row's class, or its probabilities."""

    predictions: list[Label | list[float] | None]
    warnings: NotRequired[list[Notice]]
