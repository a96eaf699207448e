"""The options of each request, and how mistakes in them are told."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SkipValidation, ValidationError, model_validator
from pydantic_core import from_json

from jurybox.arrays import require
from jurybox.errors import Problem, quoted, suggestion
from jurybox.estimators import BY_TYPE, GivenEstimator, Logistic, Options, Seed, Weight

Label = bool | int | str
NAME = "[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
Name = Annotated[str, Field(pattern=f"^{NAME}$", examples=["iris"])]
VersionName = Annotated[
    int | Name,
    AfterValidator(lambda version: int(version) if str(version).isdigit() else version),
    Field(description='A number, an alias, or "latest".', examples=["latest"]),
]
Probability = Annotated[float, Field(ge=0, le=1)]
DateOrder = Literal["dmy", "mdy"]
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


class Reading(Options):
    """How to read the rows. Only what the rows leave open needs saying."""

    columns: list[str] | None = Field(None, description="Names for the values of unnamed rows.")
    header: bool = Field(True, description="Whether a file has a line of column names.")
    separator: Literal[",", ";", "\t", "|"] | None = None
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark in text.")
    date_order: DateOrder | None = Field(None, description="How to read a date like 01/02/2024.")
    charset: str | None = Field(None, description="The encoding of a text file.")
    sheet: str | None = Field(None, description="The sheet of a workbook; the first by default.")


class Labelled(Reading):
    y: SkipValidation[list[Label | None] | None] = Field(None, description="A label for each row.")
    target: str | None = Field(None, description="The column that holds the labels.")

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        require(self.y is None or self.target is None, "give y or target, not both")
        require(self.y is None or isinstance(self.y, list), "y must be a list of labels")
        return self


class TrainOptions(Labelled):
    model: Name | None = Field(None, description="Each training adds a version to this name.")
    features: list[str] | None = Field(None, min_length=1, description="Use only these columns.")
    ignore: list[str] = Field([], description="Leave these columns out.")
    categorical: list[str] = Field([], description="Treat these as categories, exactly as written.")
    sample_weight: list[Weight] | str | None = Field(None, description="A list, or a column.")
    estimator: GivenEstimator = Field(default_factory=Logistic)
    like: VersionName | None = Field(
        None, description="A version whose options and column kinds become the defaults."
    )
    cv: int = Field(5, ge=0, le=10**6, description="Stratified folds; 0 for none.")
    shuffle: bool = True
    seed: Seed = 0
    group: str | None = Field(None, description="A column whose equal values stay in one fold.")
    test_size: float | None = Field(None, gt=0, lt=1, description="A share of rows to hold out.")
    positive: Label | None = Field(
        None, description="The class that precision, recall, F1 and threshold speak of."
    )
    n_jobs: int | None = Field(None, ge=-1, description="The most cores to use.")
    scoring: Metric | None = Field(None, description="What a search optimises.")
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] | None = Field(
        None, description="Values to try for each option; `tree__max_depth` for a member's."
    )
    threshold: Probability | Literal["f1", "balanced_accuracy"] | None = Field(
        None, description="The probability from which to predict `positive`, or a score to tune it."
    )
    wait: bool = Field(True, description="false answers at once with a job.")

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        require(self.cv != 1, "cv must be 0, or at least 2")
        require(not self.grid or self.estimator.type != "auto", "auto takes no grid")
        return self


class PredictOptions(Reading):
    model: Name | None = None
    version: VersionName | None = None
    explain: bool = Field(False, description="Say what led to each prediction.")
    keep: list[str] = Field([], description="Input columns to copy beside the predictions.")
    bad_rows: Literal["error", "null"] | None = Field(
        "error", description='"null" gives an unreadable row a null and a reason, and not a 422.'
    )


class EvaluateOptions(Labelled):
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


_NAME_LISTS = {"columns", "features", "ignore", "categorical", "keep"}
_CLEARABLE = {"grid", "group", "positive", "sample_weight", "scoring", "test_size", "threshold"}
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
            options[name] = None if name in _CLEARABLE and values[0] in ("", "null") else values[0]
    return options


def validated[AnyOptions: Options](kind: type[AnyOptions], given: dict[str, Any]) -> AnyOptions:
    for name in _NAME_LISTS.intersection(given):
        if isinstance(given[name], str):
            given[name] = [given[name]]
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise invalid_options(error.errors(include_input=False), kind.model_fields) from None


def invalid_options(errors: Iterable[Mapping[str, Any]], known: Iterable[str] = ()) -> Problem:
    """Pydantic's errors as one problem, with the branches of a union told as alternatives."""
    messages: dict[tuple[str | int, ...], list[str]] = {}
    for error in errors:
        location, message = error["loc"], error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            owner = BY_TYPE.get(location[-2]) if len(location) > 1 else None
            near = suggestion(str(location[-1]), owner.model_fields if owner else known)
            message = f"unknown option {quoted(location[-1])}. {near}"
        elif error["type"] == "union_tag_invalid":
            types = error["ctx"]["expected_tags"].replace("'", "").split(", ")
            message = f"unknown type. {suggestion(error['ctx']['tag'], types)}"
        elif error["type"] == "string_pattern_mismatch":
            message = "a name is 1 to 64 letters, digits, '.', '_' or '-', from a letter or digit"
        path = tuple(
            part[:60] if isinstance(part, str) else part for part in location if _is_field(part)
        )
        if len(messages) < 20:
            messages.setdefault(path, []).append(message)
    found = [(path, ", or ".join(dict.fromkeys(texts))) for path, texts in messages.items()]
    sentences = [
        (f"{'.'.join(map(str, path))}: {text}" if path else text)
        + ("" if text[-1] in ".?" else ".")
        for path, text in found
    ]
    listing: list[dict[str, object]] = [{"loc": list(path), "msg": text} for path, text in found]
    return Problem("invalid_option", " ".join(sentences[:3]), listing)


def _is_field(part: str | int) -> bool:
    """False for the parts of a pydantic location that only name a branch of a union."""
    branches = ("int", "float", "str", "bool", "query", "path", "body", *BY_TYPE)
    return isinstance(part, int) or not (part in branches or part.startswith(_BRANCH_PREFIXES))


_BRANCH_PREFIXES = ("constrained-", "literal[", "list[", "dict[", "function-")
