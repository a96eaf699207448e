"""The plots, as SVG. Only the drawing process imports this, and matplotlib with it."""

from collections.abc import Callable

from matplotlib.figure import Figure

from service.operations.operation import registry_of
from service.registry.format import Stored
from service.settings import Settings
from service.web.drawing.boundary import boundary
from service.web.drawing.calibration import calibration
from service.web.drawing.canvas import to_svg
from service.web.drawing.coefficients import coefficients
from service.web.drawing.scores import confusion, roc, search
from service.web.drawing.solver import steps, training
from service.web.drawing.vote_error import vote_error
from service.web.plots import ErrorPlotOptions, PlotOptions

_PLOTS: dict[str, Callable[[Stored, PlotOptions], Figure]] = {
    plot.__name__: plot
    for plot in (boundary, roc, confusion, calibration, coefficients, search, training, steps)
}


def draw_version(settings: Settings, model: str, plot: str, options: PlotOptions) -> bytes:
    stored = registry_of(settings).load(model, options.version).stored
    return to_svg(lambda: _PLOTS[plot](stored, options))


def draw_vote_error(settings: Settings, options: ErrorPlotOptions) -> bytes:
    return to_svg(lambda: vote_error(options, registry_of(settings), settings))
