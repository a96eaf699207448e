"""Where each class is predicted, and how surely."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jurybox.description import Described
from jurybox.scoring.scores import Scores
from jurybox.web.drawing.canvas import (
    FULL,
    HALF,
    MUTED,
    colour,
    legend_below,
    rows_for,
    sheet,
    short,
)
from jurybox.web.drawing.plane import Plane
from jurybox.web.plots import PlotOptions

_MOST_MEMBERS = 12


def boundary(described: Described, options: PlotOptions) -> Figure:
    """The predicted class and its probability over two features, and each member's class."""
    model, plane = described.model, Plane(described, options)
    scores, width, note = plane.score(model), HALF if options.narrow else FULL, plane.note()
    if options.y is None:
        return _along_one(plane, scores, sheet("Probability of each class", note, width, 3.3))
    members = list(zip(model.voters, scores.members, strict=True))[:_MOST_MEMBERS]
    if len(members) < len(model.voters):
        note += f" These are the first {len(members)} of {len(model.voters)} members."
    if model.threshold is not None:
        note += f" The line is at the threshold, {model.threshold:.3g}."
    across = 2 if options.narrow or len(members) < 3 else 3 if len(members) in (3, 5, 6, 9) else 4
    rows = rows_for(len(members), across)
    heights = [rows * (1.8 if options.narrow else 2.2), 6.0 if options.narrow else 3.3]
    figure = sheet("Decision boundary", note, width, sum(heights))
    whole = figure.add_gridspec(2, height_ratios=heights) if members else figure.add_gridspec(1)

    pair = whole[-1].subgridspec(*((2, 1) if options.narrow else (1, 2)))
    classes, chances = figure.add_subplot(pair[0]), figure.add_subplot(pair[1])
    plane.paint_classes(classes, scores, model.threshold)
    key, name = plane.paint_probability(chances, scores)
    bar = figure.colorbar(key, ax=chances, label=name, aspect=28, pad=0.02)
    bar.outline.set_visible(False)
    bar.minorticks_off()
    classes.set_title("The vote" if members else "Predicted class")
    chances.set_title("The vote's probability" if members else "Probability")
    for axes in (classes, chances):
        plane.scatter(axes, 5)

    cells = whole[0].subgridspec(max(rows, 1), across)
    for index, (member, answer) in enumerate(members):
        axes = figure.add_subplot(cells[divmod(index, across)])
        plane.paint_classes(axes, answer)
        plane.scatter(axes, 3.8)
        axes.set_title(f"Member: {short(member, 18)}")
        small_panel(axes, plane, index, across, len(members))
    legend_below(figure, plane.legend())
    return figure


def small_panel(axes: Axes, plane: Plane, index: int, across: int, count: int) -> None:
    """Fewer ticks, and labels only on the outside of the grid."""
    plane.scales[0].mark(axes.xaxis, 4)
    plane.scales[1].mark(axes.yaxis, 5)
    if index % across:
        axes.set_ylabel("")
        axes.tick_params(labelleft=False)
    if index + across < count:
        axes.set_xlabel("")
        axes.tick_params(labelbottom=False)


def _along_one(plane: Plane, scores: Scores, figure: Figure) -> Figure:
    """With one feature: a curve for each class, over a strip of the rows."""
    axes, classes, [scale] = figure.add_subplot(), len(plane.model.classes), plane.scales
    for index in range(classes):
        axes.plot(plane.grid[0], scores.probabilities[:, index], color=colour(index))
    changes = np.flatnonzero(np.diff(scores.winners))
    if len(changes) <= 8:
        for place in (plane.grid[0][changes] + plane.grid[0][changes + 1]) / 2:
            axes.axvline(place, color=MUTED, linewidth=0.9, linestyle=":")
    plane.scatter(axes, 5, -0.06 - 0.07 * plane.labels / (classes - 1))
    axes.set(xlim=scale.limits, ylabel="Probability", yticks=np.linspace(0, 1, 5))
    axes.grid(axis="y")
    scale.mark(axes.xaxis)
    legend_below(figure, plane.legend())
    return figure
