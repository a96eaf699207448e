"""A vote's error against its voters'."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jurybox.operations.vote_error import cost_of, ensemble_error, measured
from jurybox.options import EnsembleErrorOptions
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.web import wording
from jurybox.web.drawing.canvas import HALF, INK, MUTED, colour, diagonal, legend_below, sheet
from jurybox.web.plots import ErrorPlotOptions

_TIES = {"error": "an error", "coin": "half an error", "correct": "correct"}


def vote_error(options: ErrorPlotOptions, registry: Registry, settings: Settings) -> Figure:
    """The majority's error against one voter's."""
    trained = options.model and measured(
        registry.load(options.model, options.version), options.ties
    )
    voters, reach = options.n_classifier or 11, 1.0
    if trained:  # close in on its errors, which are often all near zero
        voters = trained["n_classifier"]
        marked = np.hstack(
            [trained["errors"], trained["observed_error"], trained["ensemble_error"]]
        )
        reach = float(np.clip(1.5 * marked.max(), 0.05, 1))

    def error_at(rates: Any) -> Any:
        shared = options.model_dump(include={"ties", "correlation"})
        asked = EnsembleErrorOptions(n_classifier=voters, error=rates, **shared)
        cost_of(asked, settings)  # It refuses what is past the limits.
        return ensemble_error(asked, settings)["ensemble_error"]

    note = "Below the diagonal, the vote is wrong less often than one voter."
    if options.correlation:
        note += f" Their mistakes have a correlation of {options.correlation:g}."
    else:
        note += " The curve is for equal voters whose mistakes are independent."
    if voters % 2 == 0:
        note += f" A tie counts as {_TIES[options.ties]}."
    figure = sheet("Ensemble error", note, HALF, 3.1)
    axes, rates = figure.add_subplot(), np.linspace(0, reach, 101).tolist()
    [curve] = axes.plot(rates, error_at(rates), color=colour(0))
    entries = [(curve, f"A vote of {voters:,}"), (diagonal(axes), "One voter")]

    def point(across: Any, up: Any, name: str, shape: str, **style: Any) -> None:
        style.setdefault("markersize", 7)
        entries.append((axes.plot(across, up, shape, **style)[0], name))

    if trained:
        errors, promised = trained["errors"], trained["ensemble_error"]
        assert isinstance(promised, float)
        mean, observed = np.average(errors, weights=trained["weights"]), trained["observed_error"]
        point(errors, errors, "Its members", "s", color=MUTED, markersize=4)
        point(mean, promised, f"If independent: {promised:.3g}", "o", color=INK, fillstyle="none")
        point(mean, observed, f"Observed: {observed:.3g}", "D", color=colour(5))
    elif options.error is not None:
        reached = error_at(options.error)
        name = f"{options.error:g} gives {wording.figure(reached)}"
        point(options.error, reached, name, "D", color=colour(5))
    limits = (-0.02 * reach, 1.02 * reach)
    axes.set(xlim=limits, ylim=limits, xlabel="A voter's error", ylabel="The vote's error")
    legend_below(figure, entries)
    return figure
