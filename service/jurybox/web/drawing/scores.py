"""Plots of how well a version scored: ROC curves, the confusion matrix, and a search."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from jurybox.description import Assessment, Described, Evaluation, RocCurve
from jurybox.metrics.scorecard import LOWER_IS_BETTER
from jurybox.web import wording
from jurybox.web.drawing.canvas import (
    FAINT,
    FULL,
    HALF,
    INK,
    colour,
    diagonal,
    legend_below,
    panels,
    rows_for,
    sheet,
    short,
    stroke,
    wrapped,
)
from jurybox.web.plots import PlotOptions, is_wide

_MOST_CURVES, _MOST_PANELS, _MOST_CANDIDATES = 10, 6, 20


def unseen_rows(described: Described) -> tuple[Assessment | Evaluation, str]:
    """The held-out rows' curves if there are any, or else the folds'; and a sentence to say so."""
    evaluation = described.description["evaluation"]
    if test := evaluation.get("test"):
        return test, f"On {wording.counted(test['rows'], 'held-out row')}."
    return evaluation, f"Out of fold, over {wording.counted(evaluation['folds'], 'fold')}."


def roc(described: Described, options: PlotOptions) -> Figure:
    """The ROC curves, on rows that were not fitted."""
    (scored, note), model = unseen_rows(described), described.model
    own = [curve for curve in scored["roc"] if "member" not in curve]
    if "folds" in scored:
        note += " Their curves are averaged." if "split" in scored else " Their rows are pooled."
    most = _MOST_PANELS if model.voters else _MOST_CURVES
    if len(model.classes) == 2:
        note += f" The positive class is {short(own[0]['label'])}."
    else:
        note += " Each class against the rest."
    if len(own) > most:
        note += f" These are the {most} hardest of {len(own)} classes."
        own = sorted(own, key=lambda curve: curve["auc"] or 0)[:most]
    if model.voters and all("member" not in curve for curve in scored["roc"]):
        note += " There are too many members to draw."

    def by_member(axes: Axes, vote: RocCurve) -> list[tuple[Artist, str]]:
        curves = [c for c in scored["roc"] if "member" in c and c["label"] == vote["label"]]
        entries = [_curve(axes, each, each["member"], at) for at, each in enumerate(curves)]
        return [_curve(axes, vote, "The vote", None), *entries]

    if not is_wide(described, "roc"):
        figure = sheet("ROC curve", note, HALF, 3.4)
        axes = _roc_panel(figure.add_subplot())
        if model.voters:
            entries = by_member(axes, own[0])
        else:
            entries = [
                _curve(axes, each, each["label"], model.classes.index(each["label"]))
                if len(model.classes) > 2
                else _curve(axes, each, "The model", 0)
                for each in own
            ]
        if len(entries) > 6:
            legend_below(figure, entries)
        else:
            _legend_inside(axes, entries)
        return figure
    across = 1 if options.narrow else 2 if len(own) == 4 else 3
    height = 2.9 * rows_for(len(own), across)
    figure = sheet("ROC curves", note, HALF if options.narrow else FULL, height)
    for axes, vote in zip(panels(figure, len(own), across), own, strict=True):
        _legend_inside(axes, by_member(_roc_panel(axes), vote))
        axes.set_title(short(vote["label"]))
    return figure


def _roc_panel(axes: Axes) -> Axes:
    diagonal(axes)
    axes.set(xlabel="False positive rate", ylabel="True positive rate")
    return axes


def _curve(axes: Axes, curve: RocCurve, name: object, index: int | None) -> tuple[Artist, str]:
    style = {"color": INK, "linewidth": 2.4, "zorder": 1.9} if index is None else stroke(index)
    [line] = axes.plot(curve["fpr"], curve["tpr"], **style)
    return line, f"{short(name, 18)} (AUC {wording.score(curve['auc'])})"


def _legend_inside(axes: Axes, entries: list[tuple[Artist, str]]) -> None:
    handles, labels = zip(*entries, strict=True)
    axes.legend(handles, labels, loc="lower right", frameon=True, edgecolor="none")


def confusion(described: Described, options: PlotOptions) -> Figure:
    """The rows of each true class, by the class that was predicted."""
    (scored, note), model = unseen_rows(described), described.model
    counts, size = np.array(scored["confusion"]), len(model.classes)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals, totals, 1)
    if counts.dtype == float:
        note += " Rows count by their weight."
    written = wording.figure if counts.dtype == float else "{:,}".format
    note += " Shaded by the share of each true class."
    if model.threshold is not None:
        note += f" The threshold is {model.threshold:.3g}."
    figure = sheet("Confusion matrix", note, HALF, 3.4)
    axes, shades = (
        figure.add_subplot(),
        LinearSegmentedColormap.from_list("", ["#f3f7fa", "#005a8f"]),
    )
    axes.imshow(shares, shades, vmin=0, vmax=1, aspect="auto", interpolation="none")
    ticks = range(0, size, math.ceil(size / 18))
    names = [short(model.classes[index], 16) for index in ticks]
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.set_xticks(ticks, names)
    axes.set_yticks(ticks, names)
    axes.tick_params(length=0, labelcolor=INK)
    axes.spines[:].set_visible(False)
    if max(map(len, names)) * len(names) > 40:
        axes.tick_params("x", labelrotation=45, labelrotation_mode="xtick")
    if size * (len(written(counts.max()).replace(",", "")) + 1) > 54 or size > 18:
        figure.colorbar(axes.images[0], aspect=28).outline.set_visible(False)
        return figure
    for (row, column), count in np.ndenumerate(counts):
        ink, share = "white" if shares[row, column] > 0.6 else INK, shares[row, column]
        if size <= 4:
            axes.text(column, row, written(count), color=ink, ha="center", va="bottom", size=13)
            axes.text(column, row + 0.02 * size, f"{share:.0%}", color=ink, ha="center", va="top")
        elif count:
            text = written(count).replace(",", "")
            axes.text(column, row, text, color=ink, ha="center", va="center", size=7.5)
    return figure


def search(described: Described, options: PlotOptions) -> Figure:
    """Each candidate's score, best first."""
    found = described.description["search"]
    is_loss = found["scoring"] in LOWER_IS_BETTER
    ranked = sorted(
        (each for each in found["candidates"] if each["mean"] is not None),
        key=lambda each: (each["params"] != found["best"], (each["mean"] or 0) * (2 * is_loss - 1)),
    )[:_MOST_CANDIDATES]
    note = "Means over folds, ± one standard deviation. The top one was chosen."
    if len(ranked) < len(found["candidates"]):
        note += f" These are the best {len(ranked)} of {len(found['candidates']):,}."
    names = [wrapped(short(wording.candidate(each["params"]), 90), 34) for each in ranked]
    step = 0.1 + 0.14 * max(map(len, names), default=1)
    figure = sheet("Search", note, HALF, max(2.2, 0.7 + step * len(ranked)))
    axes = figure.add_subplot()
    for row, each in enumerate(ranked):
        ink, bar = (colour(5), colour(5)) if each["params"] == found["best"] else (colour(0), FAINT)
        axes.errorbar(each["mean"] or 0, row, xerr=each["std"], fmt="o", color=ink, ecolor=bar)
    axes.set_yticks(range(len(ranked)), ["\n".join(lines) for lines in names], color=INK)
    metric = wording.METRICS.get(found["scoring"], found["scoring"])
    axes.set_xlabel(f"{metric} ({'lower' if is_loss else 'higher'} is better)", loc="right")
    axes.set_ylim(len(ranked) - 0.4, -0.6)
    axes.locator_params("x", nbins=4)
    axes.grid(axis="x")
    return figure
