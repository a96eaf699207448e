"""Whether probabilities mean what they say, and for a logistic model where they come from."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit

from jurybox.description import CalibrationBin, Described
from jurybox.web.drawing.canvas import (
    FULL,
    HALF,
    INK,
    MUTED,
    class_name,
    colour,
    diagonal,
    panels,
    sheet,
)
from jurybox.web.drawing.plane import scatter
from jurybox.web.drawing.scores import unseen_rows
from jurybox.web.plots import PlotOptions, has_sigmoid

_Z = 1.96


def calibration(described: Described, options: PlotOptions) -> Figure:
    """How often predictions of each probability came true, and a logistic model's sigmoid."""
    bins, note = list[CalibrationBin](), "The model was not scored on rows that it had not seen."
    if described.description.get("evaluation"):
        scored, note = unseen_rows(described)
        bins, note = (
            scored["calibration"],
            f"{note} Sized by rows, with 95% intervals.",
        )
    count = bool(bins) + has_sigmoid(described)
    across = 1 if options.narrow else count
    height = 3.4 if count == 1 else 3.0 * count / across
    figure = sheet("Calibration", note, FULL if across == 2 else HALF, height)
    grid = panels(figure, count, across)
    if bins:
        _reliability(grid[0], described, bins)
        grid[0].set_title("Predicted against observed" if count == 2 else "")
    if has_sigmoid(described):
        _sigmoid(grid[-1], described)
    return figure


def _reliability(axes: Axes, described: Described, bins: list[CalibrationBin]) -> None:
    model = described.model
    diagonal(axes)
    predicted, observed, rows = np.array(
        [[b["predicted"], b["observed"], b["rows"]] for b in bins]
    ).T
    # Wilson's interval, which stays honest for a handful of rows and at 0 or 1.
    centre = (observed * rows + _Z**2 / 2) / (rows + _Z**2)
    reach = _Z * np.sqrt(rows * observed * (1 - observed) + _Z**2 / 4) / (rows + _Z**2)
    axes.vlines(predicted, centre - reach, centre + reach, colour(0), linewidth=1, alpha=0.45)
    sizes = 22 + 140 * rows / rows.max()
    axes.scatter(predicted, observed, sizes, colour(0), edgecolors="white", zorder=3, clip_on=False)
    if len(model.classes) == 2:
        name = class_name(model, model.positive)
        axes.set(xlabel=f"Predicted probability of {name}", ylabel=f"Share of rows with {name}")
    else:
        axes.set(xlabel="Probability of the likeliest class", ylabel="Share where it was right")


def _sigmoid(axes: Axes, described: Described) -> None:
    model, sample = described.model, described.sample
    assert sample is not None
    explained = model.explain(sample.matrix)
    logits = explained.baseline + explained.parts.sum(axis=1)
    logits *= 1 if model.explained == model.positive else -1
    # The curve needs points where it bends, however far the rows' scores reach.
    curve = np.sort(np.append(np.linspace(-6, 6, 121), [logits.min(), logits.max()]))
    axes.plot(curve, expit(curve), color=INK)
    threshold = 0.5 if model.threshold is None else model.threshold
    axes.axhline(threshold, color=MUTED, linewidth=0.9, linestyle=":")
    jitter = np.random.default_rng(0).uniform(0.03, 0.1, len(logits))
    heights = np.where(sample.labels == model.positive, 1 + jitter, -jitter)
    scatter(axes, logits, heights, sample.labels, 4.2)
    name, other = (class_name(model, at) for at in (model.positive, 1 - model.positive))
    for label, height in ((f"↑ {name}", 0.94), (f"↓ {other}", 0.06)):
        side, align = (0.02, "left") if height > 0.5 else (0.98, "right")
        place = axes.get_yaxis_transform()
        axes.text(side, height, label, color=MUTED, ha=align, va="center", transform=place)
    axes.set(xlabel="Score (log-odds)", ylabel=f"Probability of {name}")
    axes.set(title="The sigmoid over training rows' scores", yticks=np.linspace(0, 1, 5))
    axes.grid()
