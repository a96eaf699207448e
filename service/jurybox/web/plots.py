"""Which plots a version has, and their options. The drawing itself is in `drawing`."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from jurybox.arrays import require
from jurybox.description import Evaluation
from jurybox.errors import Problem, quoted, suggestion
from jurybox.estimators import Options
from jurybox.options import Name, Probability, VersionName
from jurybox.registry.format import Stored
from jurybox.registry.registry import Version
from jurybox.scoring.linear import Linear
from jurybox.web.axes import choose_axes

Plot = Literal[
    "boundary", "roc", "confusion", "calibration", "coefficients", "search", "training", "steps"
]
PLOTS: tuple[Plot, ...] = get_args(Plot)
ON_A_PLANE = ("boundary", "steps")


class PlotOptions(Options):
    version: VersionName | None = None
    x: str | None = Field(None, description="For boundary and steps: the feature across.")
    y: str | None = Field(None, description="For boundary and steps: the feature up.")
    narrow: bool = Field(False, description="Stack the panels, for a phone.")


class ErrorPlotOptions(Options):
    n_classifier: int | None = Field(None, ge=1, le=10**12, description="Voters; 11 by default.")
    error: Probability | None = Field(None, description="A voter's error rate, to mark.")
    ties: Literal["error", "coin", "correct"] = Field("error", description="An even split's worth.")
    correlation: Probability = Field(0, description="Between any two voters' mistakes.")
    model: Name | None = Field(None, description="A trained ensemble, to mark its measured error.")
    version: VersionName | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        require(self.model or self.version is None, "version needs model")
        has_rates = self.n_classifier or self.error is not None or self.correlation
        require(not (self.model and has_rates), "a model has its own voters and error rates")
        return self


def settled(version: Version, plot: str, options: PlotOptions) -> PlotOptions:
    """The options with nothing left to a default, so that one picture has one spelling."""
    if plot not in PLOTS:
        raise Problem("not_found", f"There is no plot {quoted(plot)}. {suggestion(plot, PLOTS)}")
    require_applicable(version, plot)
    x, y = options.x, options.y
    if plot in ON_A_PLANE:
        x, y = choose_axes(version.stored, x, y)
    elif x is not None or y is not None:
        raise Problem("invalid_option", "x and y are for the plots boundary and steps.")
    narrow = options.narrow and is_wide(version.stored, plot)
    return PlotOptions(version=version.number, x=x, y=y, narrow=narrow)


def require_applicable(version: Version, plot: str) -> None:
    if reason := why_not(version.stored, plot):
        raise Problem(
            "not_applicable",
            f"Version {version.number} of {quoted(version.name)} has no {plot} plot, "
            f"because {reason}.",
        )


def why_not(stored: Stored, plot: str) -> str | None:
    description, model = stored.description, stored.model
    fit, evaluation = description.get("fit"), description.get("evaluation", {})
    scored = evaluation.get("test") or evaluation
    unscored = "it was not scored on folds or on held-out rows"
    logistic = (isinstance(model.scorer, Linear), "it is not a logistic model")
    sampled = (_has_rows(stored), "it holds no training rows to take its ranges from")
    traced = (fit and len(fit["steps"]) > 1, "it has no record of a solver's steps")
    needs: dict[str, list[tuple[object, str]]] = {
        "boundary": [sampled],
        "roc": [(scored.get("roc"), unscored)],
        "confusion": [(scored.get("confusion"), unscored)],
        "calibration": [(scored.get("calibration") or has_sigmoid(stored), unscored)],
        "coefficients": [
            logistic,
            (len(description.get("coefficients", ())) > 0, "it has no table of coefficients"),
        ],
        "search": [(description.get("search"), "it was trained with no grid, and not by auto")],
        "training": [logistic, traced],
        "steps": [
            logistic,
            traced,
            (fit and "theta" in fit, "it has too many parameters for each step's to be kept"),
            sampled,
            (len(model.inputs.features) > 1, "it has only one feature"),
        ],
        "ensemble error": [
            (model.members, "it is not a majority vote"),
            (evaluation.get("mistakes"), "it was not cross-validated"),
        ],
    }
    return next((reason for holds, reason in needs[plot] if not holds), None)


def _has_rows(stored: Stored) -> bool:
    return stored.sample is not None and len(stored.sample.labels) > 0


def has_sigmoid(stored: Stored) -> bool:
    model = stored.model
    return isinstance(model.scorer, Linear) and len(model.classes) == 2 and _has_rows(stored)


def is_wide(stored: Stored, plot: str) -> bool:
    """Whether the plot takes a page's whole width, unless it is asked to be narrow."""
    model, evaluation = stored.model, stored.description.get("evaluation", Evaluation())
    if plot == "calibration":
        return has_sigmoid(stored) and bool(evaluation)
    if plot == "coefficients":  # with more classes, it shares a row with the calibration
        return len(model.classes) == 2
    if plot == "roc":
        return bool(model.members) and len(model.classes) > 2
    return plot in ("boundary", "training", "steps")
