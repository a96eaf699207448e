"""The options of each request, with the estimators that one can ask for."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SkipValidation,
    ValidationError,
    model_validator,
)
from pydantic_core import from_json

from jurybox.checked import Options, require
from jurybox.errors import Problem
from jurybox.features.levels import Label
from jurybox.members import (
    MEMBER_TYPES,
    AnyMemberOptions,
    Knn,
    Logistic,
    MemberOptions,
    Seed,
    Tree,
    Weight,
)
from jurybox.option_errors import worded
from jurybox.readers.table import Reading
from jurybox.scoring.scores import Rule


def _as_object(estimator: Any) -> Any:
    if isinstance(estimator, str):
        return {"type": estimator}
    return {"type": "logistic"} | estimator if isinstance(estimator, dict) else estimator


def _one_of(*names: str) -> Any:
    return Literal[names]


GivenMember = Annotated[
    AnyMemberOptions,
    Field(discriminator="type"),
    BeforeValidator(_as_object, json_schema_input_type=AnyMemberOptions | _one_of(*MEMBER_TYPES)),
]


class MajorityVote(Options):
    """A weighted vote of members, by class label or by the plain or geometric mean probability."""

    type: Literal["majority_vote"] = "majority_vote"
    members: list[GivenMember] = Field(
        default_factory=lambda: list[MemberOptions]([Logistic(), Tree(), Knn()]), min_length=1
    )
    vote: Rule = "classlabel"
    weights: list[Weight] | Literal["learned"] | None = Field(
        None, description='One for each member; or "learned", from out-of-fold probabilities.'
    )
    calibrate: bool = Field(False, description="Fit the probabilities to out-of-fold outcomes.")
    random_state: Seed | None = None

    @model_validator(mode="after")
    def _name_members(self) -> Self:
        if self.weights == "learned" and "vote" not in self.model_fields_set:
            self.vote = "probability"
        if isinstance(self.weights, list):
            require(
                len(self.weights) == len(self.members),
                f"give one weight for each of the {len(self.members)} members",
            )
            require(any(self.weights), "at least one weight must be above zero")
        names = [member.name or member.type for member in self.members]
        repeats, seen = Counter(names), Counter[str]()
        for index, name in enumerate(names):
            seen[name] += 1
            unique = f"{name}-{seen[name]}" if repeats[name] > 1 else name
            self.members[index] = self.members[index].model_copy(update={"name": unique})
        require(
            len({member.name for member in self.members}) == len(names),
            "members need different names",
        )
        return self


class Auto(Options):
    """A vote with learned weights, of members that are chosen by the table's shape."""

    type: Literal["auto"] = "auto"
    calibrate: bool = Field(True, description="Fit the probabilities to out-of-fold outcomes.")
    random_state: Seed | None = None


Estimator = AnyMemberOptions | MajorityVote
GivenEstimator = Annotated[
    Estimator | Auto,
    Field(discriminator="type"),
    BeforeValidator(
        _as_object,
        json_schema_input_type=Estimator | Auto | _one_of(*MEMBER_TYPES, "majority_vote", "auto"),
    ),
]
BY_TYPE: dict[str, type[Options]] = {name: row.options for name, row in MEMBER_TYPES.items()}
BY_TYPE |= {"majority_vote": MajorityVote, "auto": Auto}


USUAL_FOLDS = 5
NAME = "[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
Name = Annotated[str, Field(pattern=f"^{NAME}$", examples=["iris"])]
VersionName = Annotated[
    int | Name,
    AfterValidator(lambda version: int(version) if str(version).isdigit() else version),
    Field(description='A number, an alias, or "latest".', examples=["latest"]),
]
Probability = Annotated[float, Field(ge=0, le=1)]
Metric = Literal[
    "roc_auc",
    "average_precision",
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "log_loss",
    "brier",
]


def _as_names(names: Any) -> Any:
    names = [names] if isinstance(names, str) else names
    return [name for name in names if name != ""] if isinstance(names, list) else names


ColumnNames = Annotated[
    list[str], BeforeValidator(_as_names, json_schema_input_type=list[str] | str)
]


class Labelled(Reading):
    """The options of a request whose rows have labels."""

    y: SkipValidation[list[Label | None] | None] = Field(None, description="A label for each row.")
    target: str | None = Field(None, description="The column that holds the labels.")
    sample_weight: list[Weight] | str | None = Field(None, description="A list, or a column.")

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        require(self.y is None or self.target is None, "give y or target, not both")
        require(self.y is None or isinstance(self.y, list), "y must be a list of labels")
        return self


class TrainOptions(Labelled):
    """The options of /train."""

    model: Name | None = Field(None, description="Each training adds a version to this name.")
    features: list[str] | None = Field(None, min_length=1, description="Use only these columns.")
    ignore: list[str] = Field([], description="Leave these columns out.")
    categorical: list[str] = Field([], description="Treat these as categories, exactly as written.")
    text: list[str] = Field([], description="Use these columns as free text.")
    estimator: GivenEstimator = Field(default_factory=Logistic)
    like: VersionName | None = Field(
        None, description="A version whose options and column kinds become the defaults."
    )
    cv: int = Field(USUAL_FOLDS, ge=0, le=10**6, description="The number of folds; 0 for none.")
    shuffle: bool = True
    seed: Seed = 0
    group: ColumnNames | None = Field(
        None, description="Rows that share a value in any of these stay in one fold. [] for none."
    )
    time: str | None = Field(
        None, description='A column by which folds are tested on later rows. "" for none.'
    )
    test_size: float | None = Field(None, gt=0, lt=1, description="A share of rows to hold out.")
    positive: Label | None = Field(
        None,
        description="The class that scores, threshold, coefficients and explanations speak of.",
    )
    n_jobs: int | None = Field(None, ge=-1, description="The most cores to use.")
    scoring: Metric | None = Field(None, description="What a search optimises.")
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] | None = Field(
        None, description="Values to try for each option; `tree__max_depth` for a member's."
    )
    threshold: Probability | Literal["f1", "balanced_accuracy"] | None = Field(
        None, description="The probability from which to predict `positive`, or a score to tune it."
    )
    time_limit: float | None = Field(
        None,
        gt=0,
        description="Seconds, after which auto or a grid publishes the best that it has.",
    )
    wait: bool = Field(True, description="false answers at once with a job.")

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        require(self.cv != 1, "cv must be 0, or at least 2")
        require(not self.grid or self.estimator.type != "auto", "auto takes no grid")
        return self

    def reusable(self) -> dict[str, Any]:
        """The options that a later training can take as its defaults."""
        # These speak of one request or one file. What the columns are is in the version's schema.
        own = {"y", "model", "like", "wait", "ignore", "categorical", "text"}
        own |= set(Reading.model_fields) - {"header", "columns"}
        own |= {"sample_weight"} if isinstance(self.sample_weight, list) else set()
        return self.model_dump(include=self.model_fields_set - own, exclude_none=True)


class PredictOptions(Reading):
    """The options of /predict and /predict_proba."""

    model: Name | None = None
    version: VersionName | None = None
    explain: bool = Field(False, description="Say what led to each prediction.")
    keep: list[str] = Field([], description="Input columns to copy beside the predictions.")
    bad_rows: Literal["error", "null"] | None = Field(
        "error", description='"null" gives an unreadable row a null and a reason, and not a 422.'
    )


class EvaluateOptions(Labelled):
    """The options of /evaluate."""

    model: Name | None = None
    version: VersionName | None = None


class EnsembleErrorOptions(Options):
    """Give `error` with `n_classifier` or `target_error`; or `errors`; or `model`."""

    n_classifier: int | None = Field(None, ge=1, le=10**12, description="The number of voters.")
    error: Probability | Annotated[list[Probability], Field(max_length=10_001)] | None = Field(
        None, description="Each voter's error rate; a list of rates gives the curve."
    )
    ties: Literal["error", "coin", "correct"] = Field("error", description="An even split's worth.")
    errors: list[Probability] | None = Field(None, min_length=1, description="A rate a voter.")
    weights: list[Weight] | None = Field(None, description="With `errors`: a weight a voter.")
    correlation: Probability = Field(0, description="Between any two voters' mistakes.")
    target_error: float | None = Field(
        None, gt=0, le=1, description="Find the smallest odd number of voters that reaches this."
    )
    model: Name | None = Field(None, description="A trained ensemble, to use its measured errors.")
    version: VersionName | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = {name for name, value in self if value is not None} - {"ties", "correlation"}
        shared_rate = given in ({"error", "n_classifier"}, {"error", "target_error"})
        require(
            shared_rate or given - {"weights"} == {"errors"} or given - {"version"} == {"model"},
            "give error with n_classifier or target_error; or errors, with or without weights; "
            "or model",
        )
        require(shared_rate or not self.correlation, "correlation needs one shared error")
        require(
            self.target_error is None or not isinstance(self.error, list),
            "target_error needs one error, not a list",
        )
        if self.weights is not None:
            require(len(self.weights) == len(self.errors or ()), "give one weight for each error")
            require(any(self.weights), "at least one weight must be above zero")
        return self


_NAME_LISTS = {"columns", "features", "ignore", "categorical", "text", "keep"}
# The texts that stand for null. An empty `group` or `time` is not the default: it asks for none.
_NULLS: dict[str, tuple[str, ...]] = dict.fromkeys(
    ["grid", "positive", "sample_weight", "scoring", "test_size", "threshold", "time_limit"],
    ("", "null"),
)
_NULLS |= dict.fromkeys(["group", "time"], ("null",))
_LISTS = _NAME_LISTS | {"y", "errors", "weights"}


def from_fields(fields: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Options from a query or a form, where a list is a repeated field and an object is JSON."""
    repeated: dict[str, list[str]] = {}
    for name, value in fields:
        repeated.setdefault(name, []).append(value)
    options: dict[str, Any] = {}
    for name, values in repeated.items():
        if name in _LISTS or len(values) > 1:
            options[name] = values
        elif name in ("estimator", "grid") and values[0].lstrip().startswith("{"):
            try:
                options[name] = from_json(values[0])
            except ValueError as error:
                raise Problem("invalid_json", f"{name} is not valid JSON: {error}.") from None
        else:
            options[name] = None if values[0] in _NULLS.get(name, ()) else values[0]
    return options


def validated[AnyOptions: Options](kind: type[AnyOptions], given: dict[str, Any]) -> AnyOptions:
    """The options, or a problem that names those that are wrong."""
    for name in _NAME_LISTS.intersection(given):
        if isinstance(given[name], str):
            given[name] = [given[name]]
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise invalid_options(error.errors(include_input=False), kind.model_fields) from None


def invalid_options(errors: Iterable[Mapping[str, Any]], known: Iterable[str] = ()) -> Problem:
    """Pydantic's errors as one problem. `known` are the names to suggest for an unknown one."""
    return worded(errors, known, BY_TYPE)
