"""Which plots a version has, and their options. The drawing itself is in `drawing`."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from jurybox.checked import Options, require
from jurybox.description import Described, Evaluation
from jurybox.errors import Problem, quoted, suggestion
from jurybox.operations.operation import registry_of
from jurybox.options import Name, Probability, VersionName
from jurybox.registry.registry import Version
from jurybox.settings import Settings
from jurybox.web.axes import choose_axes

Plot = Literal[
    "boundary", "roc", "confusion", "calibration", "coefficients", "search", "training", "steps"
]
PLOTS: tuple[Plot, ...] = get_args(Plot)
ON_A_PLANE = ("boundary", "steps")


class PlotOptions(Options):
    """How to draw a plot of a version."""

    version: VersionName | None = None
    x: str | None = Field(None, description="For boundary and steps: the feature across.")
    y: str | None = Field(None, description="For boundary and steps: the feature up.")
    narrow: bool = Field(False, description="Stack the panels, for a phone.")


class ErrorPlotOptions(Options):
    """What to mark on the plot of a vote's error."""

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
    described = require_applicable(version, plot)
    x, y = options.x, options.y
    if plot in ON_A_PLANE:
        x, y = choose_axes(described, x, y)
    elif x is not None or y is not None:
        raise Problem("invalid_option", "x and y are for the plots boundary and steps.")
    narrow = options.narrow and is_wide(described, plot)
    return PlotOptions(version=version.number, x=x, y=y, narrow=narrow)


def require_applicable(version: Version, plot: str) -> Described:
    """The version with its description, if it has that plot."""
    if reason := why_not(described := Described.of(version.stored), plot):
        raise Problem(
            "not_applicable",
            f"Version {version.number} of {quoted(version.name)} has no {plot} plot, "
            f"because {reason}.",
        )
    return described


def why_not(described: Described, plot: str) -> str | None:
    """Why the version has no such plot; None if it has."""
    description, model = described.description, described.model
    fit, evaluation = description.get("fit"), description.get("evaluation", {})
    scored = evaluation.get("test") or evaluation
    unscored = "it was not scored on folds or on held-out rows"
    logistic = ("coefficients" in description, "it is not a logistic model")
    sampled = (_has_rows(described), "it holds no training rows to take its ranges from")
    traced = (fit and len(fit["steps"]) > 1, "it has no record of a solver's steps")
    texts = model.inputs.of_kind["text"]
    needs: dict[str, list[tuple[object, str]]] = {
        "boundary": [sampled, (len(texts) < len(model.inputs.features), "it has only text")],
        "roc": [(scored.get("roc"), unscored)],
        "confusion": [(scored.get("confusion"), unscored)],
        "calibration": [(scored.get("calibration") or has_sigmoid(described), unscored)],
        "coefficients": [logistic],
        "search": [(description.get("search"), "it was trained with no grid, and not by auto")],
        "training": [logistic, traced],
        "steps": [
            logistic,
            traced,
            (fit and "theta" in fit, "it has too many parameters for each step's to be kept"),
            sampled,
            (len(model.inputs.features) > 1, "it has only one feature"),
            (not texts, "it has text, which cannot be drawn"),
        ],
        "ensemble error": [
            (model.voters, "it is not a majority vote"),
            (evaluation.get("mistakes"), "it was not cross-validated"),
        ],
    }
    return next((reason for holds, reason in needs[plot] if not holds), None)


def _has_rows(described: Described) -> bool:
    return described.sample is not None and len(described.sample.labels) > 0


def has_sigmoid(described: Described) -> bool:
    """Whether the calibration plot has the panel of probability against log-odds."""
    model = described.model
    # The sample holds no texts, so it could not be scored.
    has_rows = _has_rows(described) and not model.inputs.of_kind["text"]
    return model.can_explain and len(model.classes) == 2 and has_rows


def is_wide(described: Described, plot: str) -> bool:
    """Whether the plot takes a page's whole width, unless it is asked to be narrow."""
    model, evaluation = described.model, described.description.get("evaluation", Evaluation())
    if plot == "calibration":
        return has_sigmoid(described) and bool(evaluation)
    if plot == "coefficients":  # with more classes, it shares a row with the calibration
        return len(model.classes) == 2
    if plot == "roc":
        return bool(model.voters) and len(model.classes) > 2
    return plot in ("boundary", "training", "steps")


# These two run in the drawing process. A server only hands them on, and never loads matplotlib.


def draw_version(settings: Settings, model: str, plot: str, options: PlotOptions) -> bytes:
    """One of a version's plots, as SVG."""
    from jurybox.web.drawing import FIGURES
    from jurybox.web.drawing.canvas import to_svg

    described = Described.of(registry_of(settings).load(model, options.version).stored)
    return to_svg(lambda: FIGURES[plot](described, options))


def draw_vote_error(settings: Settings, options: ErrorPlotOptions) -> bytes:
    """The plot of a vote's error against its voters', as SVG."""
    from jurybox.web.drawing.canvas import to_svg
    from jurybox.web.drawing.vote_error import vote_error

    return to_svg(lambda: vote_error(options, registry_of(settings), settings))
