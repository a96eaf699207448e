"""How a logistic fit went, step by step."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jurybox.checked import Floats
from jurybox.description import Described
from jurybox.learners.logistic.objective import scorer_of
from jurybox.learners.logistic.terms import Terms
from jurybox.model import Model
from jurybox.web import wording
from jurybox.web.drawing.boundary import small_panel
from jurybox.web.drawing.canvas import (
    FULL,
    HALF,
    INK,
    class_name,
    legend_below,
    panels,
    rows_for,
    sheet,
    short,
    stroke,
)
from jurybox.web.drawing.plane import Plane
from jurybox.web.plots import PlotOptions

_MOST_TERMS, _MOST_CLASSES, _MOST_STEPS = 15, 16, 8


def training(described: Described, options: PlotOptions) -> Figure:
    """The loss and the parameters at each step."""
    fit, classes = described.description["fit"], described.model.classes
    ending = "converged after" if fit["converged"] else "stopped without converging after"
    note = f"The solver ({fit['solver']}) {ending} {wording.counted(fit['iterations'], 'step')}."
    names: list[str] = []
    if "theta" in fit:
        terms, path = _path(described)
        names = terms.names[:_MOST_TERMS]
        note += " Parameters are in the units of their columns."
        if len(classes) == 2:
            path = path if described.model.explained else -path
            note += f" They speak of {class_name(described.model, described.model.explained)}."
        if len(names) < len(terms.names):
            note += f" These are the first {len(names)} of {len(terms.names)} terms."
    else:
        note += " The model has too many parameters for each step's to be kept."
    count = 1 + len(names)
    across = min(count, 2 if options.narrow else 3 if count in (5, 6, 9) else 4)
    height = 0.3 + rows_for(count, across) * (1.5 if count > across else 2.1)
    figure = sheet("Training", note, HALF if options.narrow else FULL, height)
    loss, *others = grid = panels(figure, count, across)
    dots: dict[str, Any] = {"marker": "o" if len(fit["steps"]) <= 25 else "", "markersize": 3.2}
    loss.plot(fit["steps"], np.array(fit["loss"], float), color=INK, **dots)
    loss.set_title("Loss", weight="bold")
    for column, (axes, name) in enumerate(zip(others, names, strict=True)):
        lines = [
            axes.plot(fit["steps"], values, **stroke(index), **dots)[0]
            for index, values in enumerate(path[:, :_MOST_CLASSES, column].T)
        ]
        axes.set_title(short(name, 24))
    for index, axes in enumerate(grid):
        axes.grid(axis="y")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.set_xlabel("Step" if index + across >= count else "")
    if names and len(classes) > 2:
        legend_below(figure, list(zip(lines, map(short, classes), strict=False)))
    return figure


def steps(described: Described, options: PlotOptions) -> Figure:
    """The decision boundary at some of the steps."""
    model, fit, plane = described.model, described.description["fit"], Plane(described, options, 90)
    terms, path = _path(described)
    chosen = _spaced(len(path))
    across = 2 if options.narrow else 3 if len(chosen) in (2, 3, 5, 6) else 4
    note = f"Deeper colour is a surer prediction. {plane.note()}"
    height = 0.4 + 1.9 * rows_for(len(chosen), across)
    figure = sheet(
        "The boundary as the solver runs", note, HALF if options.narrow else FULL, height
    )
    for index, axes in enumerate(panels(figure, len(chosen), across)):
        at, theta = chosen[index], np.zeros((path.shape[1], terms.width))
        theta[:, terms.columns] = path[at]
        (member,) = model.members
        earlier = member.model_copy(update={"scorer": scorer_of(theta, member.scorer.numbers)})
        # A copy of the model would keep what the model has worked out from its members.
        then = Model(
            **{name: getattr(model, name) for name in Model.model_fields} | {"members": [earlier]}
        )
        plane.paint_probability(axes, plane.score(then))
        plane.scatter(axes, 3.2)
        axes.set_title(f"Step {fit['steps'][at]:,}, loss {wording.figure(fit['loss'][at], 4)}")
        small_panel(axes, plane, index, across, len(chosen))
    legend_below(figure, plane.legend())
    return figure


def _path(described: Described) -> tuple[Terms, Floats]:
    """The terms that were fitted, and θ by step, class and term."""
    model, description = described.model, described.description
    path = np.array(description["fit"]["theta"], float)
    names = [row["term"] for row in description["coefficients"][: path.shape[-1]]]
    terms = Terms.named(names, model.inputs, model.layout(model.members[0]))
    return terms, path.reshape(len(path), -1, path.shape[-1])


def _spaced(count: int) -> list[int]:
    """The first, the last, and ever fewer between, since most of the movement comes early."""
    if count <= _MOST_STEPS:
        return list(range(count))
    growing = np.geomspace(1, count - 1, _MOST_STEPS - 1).round().astype(int).tolist()
    return [0, *(max(at, least) for least, at in enumerate(growing, 1))]
