"""What replies say about a version, made from its model and its stored record."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NotRequired, TypedDict, cast

from pydantic import TypeAdapter, ValidationError

from jurybox.errors import Notice, Problem
from jurybox.features.levels import Label
from jurybox.features.schema import Feature, Kind
from jurybox.model import Model
from jurybox.registry.format import NewVersion, Record, Sample, Stored, to_bytes

Number = float | None  # null where a figure is undefined
Theta = list[float] | list[list[float]]


class FeatureSummary(TypedDict):
    """A column that the model uses."""

    name: str
    kind: Kind
    levels: NotRequired[list[str]]


class Fit(TypedDict):
    """How a logistic fit went: `loss[i]` is the objective at `theta[i]`, after `steps[i]` steps.

    Where there are `groups`, the standard errors allow for each group's rows being alike.
    """

    solver: str
    converged: bool
    iterations: int
    steps: list[int]
    loss: list[float]
    theta: NotRequired[list[Theta]]
    deviance: NotRequired[float]
    null_deviance: NotRequired[float]
    aic: NotRequired[float]
    groups: NotRequired[int]


Coefficient = TypedDict(
    "Coefficient",
    {
        "class": Label,
        "term": str,
        "estimate": float,
        "std_error": NotRequired[Number],
        "z": NotRequired[Number],
        "p_value": NotRequired[Number],
        "ci_low": NotRequired[Number],
        "ci_high": NotRequired[Number],
        "odds_ratio": NotRequired[Number],
        "odds_ratio_low": NotRequired[Number],
        "odds_ratio_high": NotRequired[Number],
    },
)


class Interval(TypedDict):
    """Where a metric lies on new rows, with 95% confidence."""

    low: Number
    high: Number


class Spread(TypedDict):
    """A metric in each fold, with its mean, 95% interval and population standard deviation."""

    mean: Number
    low: NotRequired[Number]
    high: NotRequired[Number]
    std: Number
    folds: list[Number]


class RocCurve(TypedDict):
    """The class `label` against the rest, for the model or for one `member`."""

    label: Label
    member: NotRequired[str]
    auc: Number
    fpr: list[float]
    tpr: list[float]


class CalibrationBin(TypedDict):
    """With two classes, the probability of the positive one; with more, of the likeliest."""

    predicted: float
    observed: float
    rows: int


class Curves(TypedDict):
    """`confusion[i][j]` is the rows, or the weight, of class i that were predicted as class j."""

    roc: list[RocCurve]
    confusion: list[list[int | float]]
    calibration: list[CalibrationBin]


class Assessment(Curves):
    """Scores on one set of labelled rows, beside those of always guessing the commonest class."""

    rows: int
    metrics: dict[str, Number]
    intervals: NotRequired[dict[str, Interval]]
    baseline: dict[str, Number]
    members: NotRequired[dict[str, dict[str, Number]]]


class Mistakes(TypedDict):
    """Out-of-fold error rates, and the mean correlation between two members' mistakes."""

    errors: list[float]
    observed_error: float
    correlation: Number


class SplitSummary(TypedDict):
    """How the rows were parted into those that were fitted and those that were scored, and why."""

    kind: Literal["shuffled", "grouped", "time"]
    columns: list[str]
    reason: str


class Evaluation(TypedDict, total=False):
    """Cross-validated scores, with curves over all the folds, and the held-out test."""

    folds: int
    split: SplitSummary
    group: str
    metrics: dict[str, Spread]
    baseline: dict[str, Spread]
    members: dict[str, dict[str, Spread]]
    roc: list[RocCurve]
    confusion: list[list[int | float]]
    calibration: list[CalibrationBin]
    mistakes: Mistakes
    test: Assessment


class Candidate(TypedDict):
    """One point of a search, and its score over the folds."""

    params: dict[str, Any]
    mean: Number
    std: Number
    weight: NotRequired[float]  # in the vote of `auto`


class Search(TypedDict):
    """What was tried, and the `best` of it."""

    scoring: str
    best: dict[str, Any]
    candidates: list[Candidate]
    note: str


class Results(TypedDict, total=False):
    """What a training found. Each part is there only where it applies."""

    fit: Fit
    coefficients: list[Coefficient]
    coefficients_note: str
    evaluation: Evaluation
    search: Search


class Description(Results):
    """All that is told of a version, but for its name and number."""

    classes: list[Label]
    class_counts: NotRequired[list[int]]
    positive: NotRequired[Label]
    threshold: NotRequired[float]
    target: NotRequired[str]
    rows: int
    features: list[FeatureSummary]
    estimator: dict[str, Any]
    warnings: list[Notice]


def describe(model: Model, record: Record) -> Description:
    """Stored results that do not fit a reply are refused only here, so the model still scores."""
    description = Description(
        classes=model.classes,
        rows=record.rows,
        features=[_summary(feature) for feature in model.inputs.features],
        estimator=record.estimator,
        warnings=cast(list[Notice], record.warnings),  # A later release may have added codes.
    )
    if record.class_counts is not None:
        description["class_counts"] = record.class_counts
    if model.inputs.target is not None:
        description["target"] = model.inputs.target
    if len(model.classes) == 2:
        description["positive"] = model.classes[model.positive]
    if model.threshold is not None:
        description["threshold"] = model.threshold
    try:
        return Description(**description, **_results_type().validate_python(record.results))
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))[:200]
        raise Problem("damaged_model", f"The version's stored {place} is wrong.") from None


@cache
def _results_type() -> TypeAdapter[Results]:
    return TypeAdapter(Results)


def _summary(feature: Feature) -> FeatureSummary:
    summary = FeatureSummary(name=feature.name, kind=feature.kind)
    if feature.is_category:
        summary["levels"] = feature.levels
    return summary


@dataclass(frozen=True)
class Described:
    """A stored version with its description, as the pages and plots take it."""

    model: Model
    sample: Sample | None
    description: Description

    @classmethod
    def of(cls, stored: Stored) -> Described:
        """Describe it once, for all that follows."""
        return cls(stored.model, stored.sample, describe(stored.model, stored.record))


def new_version(stored: Stored, data: bytes | None = None) -> NewVersion:
    """What the registry publishes: the file, unless it is given, and its line in the list."""
    description = describe(stored.model, stored.record)
    scores = description.get("evaluation", {}).get("metrics", {})
    return NewVersion(
        data=data or to_bytes(stored),
        estimator=str(description["estimator"].get("type")),
        rows=description["rows"],
        metrics={metric: spread["mean"] for metric, spread in scores.items()},
    )
