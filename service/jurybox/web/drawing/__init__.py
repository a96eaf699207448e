"""The plots, as SVG. Only the drawing process imports this, and matplotlib with it."""

from collections.abc import Callable

from matplotlib.figure import Figure

from jurybox.operations.operation import registry_of
from jurybox.registry.format import Stored
from jurybox.settings import Settings
from jurybox.web.drawing.boundary import boundary
from jurybox.web.drawing.calibration import calibration
from jurybox.web.drawing.canvas import to_svg
from jurybox.web.drawing.coefficients import coefficients
from jurybox.web.drawing.scores import confusion, roc, search
from jurybox.web.drawing.solver import steps, training
from jurybox.web.drawing.vote_error import vote_error
from jurybox.web.plots import ErrorPlotOptions, PlotOptions

_PLOTS: dict[str, Callable[[Stored, PlotOptions], Figure]] = {
    plot.__name__: plot
    for plot in (boundary, roc, confusion, calibration, coefficients, search, training, steps)
}


def draw_version(settings: Settings, model: str, plot: str, options: PlotOptions) -> bytes:
    stored = registry_of(settings).load(model, options.version).stored
    return to_svg(lambda: _PLOTS[plot](stored, options))


def draw_vote_error(settings: Settings, options: ErrorPlotOptions) -> bytes:
    return to_svg(lambda: vote_error(options, registry_of(settings), settings))
