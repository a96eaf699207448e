"""A logistic model's coefficients, on a scale where they can be compared."""

from matplotlib.figure import Figure

from jurybox.description import Coefficient, Described
from jurybox.features.preparing import without_gaps
from jurybox.web import wording
from jurybox.web.drawing.canvas import (
    FULL,
    HALF,
    INK,
    MUTED,
    class_name,
    colour,
    legend_below,
    marker,
    sheet,
    short,
)
from jurybox.web.plots import PlotOptions, is_wide

_MOST_TERMS, _MOST_CLASSES = 16, 8


def coefficients(described: Described, options: PlotOptions) -> Figure:
    """The largest terms, with their intervals where they have any."""
    table, classes, steps = (
        described.description["coefficients"],
        described.model.classes,
        _steps(described),
    )
    labels = list(dict.fromkeys(row["class"] for row in table))
    shown, by_term = labels[:_MOST_CLASSES], dict[str, list[Coefficient]]()
    for row in table:
        if row["term"] != "(intercept)" and row["class"] in shown:
            by_term.setdefault(row["term"], []).append(row)
    terms = sorted(
        by_term,
        key=lambda term: -max(abs(row["estimate"]) for row in by_term[term]) * steps.get(term, 1),
    )[: _MOST_TERMS if len(shown) == 1 else _MOST_TERMS // 2]

    note = "Each term's effect, largest first."
    if steps:
        note += " A number's is for the rise in brackets, about one standard deviation."
    elif described.sample is None:
        note += " A number's is for a rise of 1, so its size depends on its unit."
    if any("ci_low" in row for row in table):
        note += " Bars are 95% intervals."
    if len(terms) < len(by_term):
        note += f" These are {len(terms)} of {len(by_term):,} terms."
    if len(shown) < len(labels):
        note += f" Only the first {len(shown)} classes are drawn."
    width = FULL if is_wide(described, "coefficients") and not options.narrow else HALF
    height = max(1.4, 0.7 + len(terms) * min(0.44, 0.16 + 0.07 * len(shown)))
    figure = sheet("Coefficients", note, width, height)
    axes, entries = figure.add_subplot(), {}
    for place, term in enumerate(terms):
        step = steps.get(term) or 1
        if place % 2 == 0:
            axes.axhspan(place - 0.5, place + 0.5, color="#f5f7f9", linewidth=0, zorder=0)
        for row in by_term[term]:
            index = classes.index(row["class"]) if len(classes) > 2 else 0
            level = place + 0.7 * ((shown.index(row["class"]) + 0.5) / len(shown) - 0.5)
            low, high = row.get("ci_low"), row.get("ci_high")
            if low is not None and high is not None:
                axes.hlines(level, low * step, high * step, colour(index), linewidth=1.4)
            [dot] = axes.plot(row["estimate"] * step, level, marker(index), color=colour(index))
            entries[index] = dot, short(row["class"])
    names = [
        f"{short(term, 22)} (+{wording.figure(steps[term] or 1)})"
        if term in steps
        else short(term, 28)
        for term in terms
    ]
    axes.set_yticks(range(len(terms)), names)
    axes.set_ylim(len(terms) - 0.5, -0.5)
    axes.axvline(0, color=MUTED, linewidth=0.9, zorder=1)
    axes.locator_params("x", nbins=5)
    axes.grid(axis="x")
    axes.tick_params("y", length=0, labelcolor=INK)
    if len(classes) == 2:
        meaning = (
            f"Change in the log-odds of {class_name(described.model, described.model.explained)}"
        )
    elif len(labels) < len(classes):
        meaning = f"Change in the log-odds against {short(classes[0], 14)}"
    else:
        meaning = "Change in the class's score"
    axes.set_xlabel(meaning, loc="right")
    if len(classes) > 2 and entries:
        legend_below(figure, list(entries.values()))
    return figure


def _steps(described: Described) -> dict[str, float]:
    """A round standard deviation of each number, or its unit would decide how large it looks."""
    schema, sample = described.model.inputs, described.sample
    if sample is None or not len(sample.labels):
        return {}
    return {
        feature.name: float(f"{without_gaps(feature, cells).std():.2g}")
        for feature, cells in zip(schema.features, sample.matrix.T, strict=True)
        if feature.kind in ("number", "date")
    }
