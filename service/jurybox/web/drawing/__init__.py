"""The plots, as SVG. Only the drawing process imports this, and matplotlib with it."""

from collections.abc import Callable

from matplotlib.figure import Figure

from jurybox.description import Described
from jurybox.web.drawing.boundary import boundary
from jurybox.web.drawing.calibration import calibration
from jurybox.web.drawing.coefficients import coefficients
from jurybox.web.drawing.scores import confusion, roc, search
from jurybox.web.drawing.solver import steps, training
from jurybox.web.plots import PlotOptions

FIGURES: dict[str, Callable[[Described, PlotOptions], Figure]] = {
    plot.__name__: plot
    for plot in (boundary, roc, confusion, calibration, coefficients, search, training, steps)
}
