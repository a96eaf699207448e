"""What is known about a version: the reply to /train, kept in the version's file."""

from typing import Any, Literal, NotRequired, TypedDict

from jurybox.options import Label

Number = float | None  # null where a figure is undefined
Theta = list[float] | list[list[float]]

NoticeCode = Literal[
    "column_ignored",
    "rows_ignored",
    "lines_skipped",
    "sheet_chosen",
    "number_format",
    "mostly_numbers",
    "levels_pooled",
    "suspect_label",
    "label_leak",
    "not_converged",
    "separation",
    "redundant_columns",
    "grouped_folds",
    "folds_reduced",
    "evaluation_skipped",
    "rare_class_missed",
    "optimistic_score",
    "unweighted_scores",
    "changed_from_served",
    "missing_values",
    "unseen_categories",
    "bad_rows",
    "no_explanation",
]


class Notice(TypedDict):
    """Something that the user should know, although the request succeeded."""

    code: NoticeCode
    message: str
    column: NotRequired[str]
    count: NotRequired[int]


class FeatureSummary(TypedDict):
    name: str
    kind: Literal["number", "category", "date"]
    levels: NotRequired[list[str]]


class Fit(TypedDict):
    """How a logistic fit went: `loss[i]` is the objective at `theta[i]`, after `steps[i]` steps."""

    solver: str
    converged: bool
    iterations: int
    steps: list[int]
    loss: list[float]
    theta: NotRequired[list[Theta]]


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


class Spread(TypedDict):
    mean: Number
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
    """`confusion[i][j]` counts the rows of class i that were predicted as class j."""

    roc: list[RocCurve]
    confusion: list[list[int]]
    calibration: list[CalibrationBin]


class Assessment(Curves):
    """Scores on one set of labelled rows, beside those of always guessing the commonest class."""

    rows: int
    metrics: dict[str, Number]
    baseline: dict[str, Number]
    members: NotRequired[dict[str, dict[str, Number]]]


class Mistakes(TypedDict):
    """Out-of-fold error rates, and the mean correlation between two members' mistakes."""

    errors: list[float]
    observed_error: float
    correlation: Number


class Evaluation(TypedDict, total=False):
    """Cross-validated scores, with curves over all folds' predictions, and the held-out test."""

    folds: int
    group: str
    metrics: dict[str, Spread]
    baseline: dict[str, Spread]
    members: dict[str, dict[str, Spread]]
    roc: list[RocCurve]
    confusion: list[list[int]]
    calibration: list[CalibrationBin]
    mistakes: Mistakes
    test: Assessment


class Candidate(TypedDict):
    params: dict[str, Any]
    mean: Number
    std: Number


class Search(TypedDict):
    scoring: str
    best: dict[str, Any]
    candidates: list[Candidate]
    note: str


class Description(TypedDict):
    classes: list[Label]
    class_counts: NotRequired[list[int]]
    positive: NotRequired[Label]
    threshold: NotRequired[float]
    target: NotRequired[str]
    rows: int
    features: list[FeatureSummary]
    estimator: dict[str, Any]
    fit: NotRequired[Fit]
    coefficients: NotRequired[list[Coefficient]]
    coefficients_note: NotRequired[str]
    evaluation: NotRequired[Evaluation]
    search: NotRequired[Search]
    warnings: list[Notice]


def notice(code: NoticeCode, message: str, column: str | None = None, count: int = 0) -> Notice:
    made = Notice(code=code, message=message)
    if column is not None:
        made["column"] = column
    if count:
        made["count"] = count
    return made
