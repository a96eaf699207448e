"""A grid over one or two features with the rest held still, and how scores are painted on it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from jurybox.checked import Floats, IntVector, Mask
from jurybox.description import Described
from jurybox.features.dates import iso_date
from jurybox.features.preparing import term_indices, term_labels, without_gaps
from jurybox.features.schema import Feature
from jurybox.model import Model
from jurybox.scoring.scores import Scores, joined
from jurybox.web.drawing.canvas import COLOURS, INK, class_name, colour, marker, short
from jurybox.web.plots import PlotOptions
from jurybox.web.wording import counted, figure

_MOST_LEVELS, _MOST_NAMED = 10, 24  # of a category; classes in a legend
_NANOSECONDS, _CELLS = 3e9, 2e7  # what scoring the grid may cost, and hold
_DEEPEST = 0.5  # of a class's colour, so that its rows still stand out


@dataclass
class FeatureAxis:
    """One feature as an axis. A category's levels are bands around 0, 1, 2, ..."""

    feature: Feature
    column: int  # of the matrix
    places: Floats  # of the sample's rows; NaN for a level that is not shown
    limits: tuple[float, float]
    band_cells: Floats | None = None  # what the matrix holds for each band
    levels: list[str] | None = None

    @classmethod
    def of(cls, described: Described, matrix: Floats, name: str) -> FeatureAxis:
        """The axis for the feature of that name, around the sample's `matrix`."""
        features = described.model.inputs.features
        column = [feature.name for feature in features].index(name)
        feature = features[column]
        values = without_gaps(feature, matrix[:, column])
        if not feature.is_category:
            return cls(feature, column, values, _limits(values))
        labels = term_labels(feature)
        counts = np.bincount(values.astype(int), minlength=len(labels))
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        place_of = {float(term): at for at, term in enumerate(shown)}
        places = np.array([place_of.get(value, np.nan) for value in values.tolist()], float)
        places += np.random.default_rng(column).uniform(-0.3, 0.3, len(places))
        is_gap = feature.has_missing & (shown == len(labels) - 1)
        levels, limits = [labels[term] for term in shown], (-0.5, len(shown) - 0.5)
        return cls(feature, column, places, limits, np.where(is_gap, np.nan, shown), levels)

    def points(self, count: int) -> Floats:
        """Where to score: evenly along a number, and just inside the edges of each band."""
        if self.band_cells is None:
            return np.linspace(*self.limits, count)
        return np.ravel([(band - 0.499, band + 0.499) for band in range(len(self.band_cells))])

    def cells(self, places: Floats) -> Floats:
        """What the matrix holds at these places along the axis."""
        if self.band_cells is None:
            return places
        return self.band_cells.take(np.rint(places).astype(int), mode="clip")

    def mark(self, axis: Axis, ticks: int = 6) -> None:
        """Give a panel's axis this feature's name and ticks."""
        axis.set_label_text(short(self.feature.name))
        if self.levels is not None:
            axis.set_ticks(range(len(self.levels)), [short(level, 14) for level in self.levels])
            if axis is axis.axes.xaxis and len("".join(self.levels)) > 4 * ticks:
                axis.set_tick_params(labelrotation=40, labelrotation_mode="xtick")
        elif self.feature.kind == "date":
            axis.set_major_locator(MaxNLocator(ticks // 2 + 1, integer=True))
            axis.set_major_formatter(FuncFormatter(lambda day, _: iso_date(day)))
        else:
            is_whole = not (self.places % 1).any()
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=is_whole))


class Plane:
    """The grid for the features that the options name, with at most `finest` points a side."""

    def __init__(self, described: Described, options: PlotOptions, finest: int = 200) -> None:
        assert described.sample is not None
        self.model, self.labels, matrix = (
            described.model,
            described.sample.labels,
            described.sample.matrix,
        )
        names = [name for name in (options.x, options.y) if name is not None]
        self.scales = [FeatureAxis.of(described, matrix, name) for name in names]
        self._typical = _typical(self.model, matrix)
        in_time = _NANOSECONDS / (1e9 * self.model.row_cost.seconds)
        points = min(in_time, _CELLS / self.model.scores_per_row)
        side = int(np.clip(math.sqrt(points), 20, finest))
        self.grid = np.meshgrid(*(scale.points(side) for scale in self.scales))

    def score(self, model: Model) -> Scores:
        """The model's scores at each point of the grid."""
        parts, step = [], max(1, 1_000_000 // len(self._typical))
        cells = [each.cells(at.ravel()) for each, at in zip(self.scales, self.grid, strict=True)]
        for start in range(0, len(cells[0]), step):
            matrix = np.tile(self._typical, (len(cells[0][start : start + step]), 1))
            for scale, values in zip(self.scales, cells, strict=True):
                matrix[:, scale.column] = values[start : start + step]
            parts.append(model.score(matrix))
        return joined(parts)

    def note(self) -> str:
        """What the picture leaves out."""
        schema, shown = self.model.inputs, [scale.column for scale in self.scales]
        held = [
            f"{short(feature.name, 24)}={short(self._held(column, feature), 20)}"
            for column, feature in enumerate(schema.features[:9])
            if column not in shown
        ][:6]
        inside = [
            (each.limits[0] < each.places) & (each.places < each.limits[1]) for each in self.scales
        ]
        count = int(np.all(inside, axis=0).sum())
        note = f"Marks are {counted(count, 'training row')}, by true class"
        note += (
            f" ({beyond} more beyond the axes)." if (beyond := len(self.labels) - count) else "."
        )
        if held:
            rest = len(schema.features) - len(shown) - len(held)
            note += (
                f" The shading holds the other features at typical values ({', '.join(held)}"
                f"{f' and {rest:,} more' if rest else ''}). The rows have their own, so one may "
                "lie on the wrong side and still be predicted right."
            )
        for scale in self.scales:
            if scale.levels and len(term_labels(scale.feature)) > _MOST_LEVELS:
                note += f" Only the commonest levels of {short(scale.feature.name)} are shown."
        return note

    def _held(self, column: int, feature: Feature) -> str:
        value = float(self._typical[column])
        if feature.kind == "text":
            return "(empty)"
        if not feature.is_category:
            return iso_date(value) if feature.kind == "date" else figure(value, 4)
        return term_labels(feature)[int(term_indices(feature, np.array(value)))]

    def paint_classes(self, axes: Axes, scores: Scores, threshold: float | None = None) -> None:
        """Shade each region by the class that is predicted there."""
        for index, lead in self._leads(scores, threshold):
            axes.contourf(*self.grid, lead, [0, 2], colors=[_tinted(index, 0.2)])
            if len(self.model.classes) > len(COLOURS) and (lead > 0).mean() > 0.02:
                self._name_region(axes, lead > 0, class_name(self.model, index))
        self._finish(axes, scores, threshold)

    def _name_region(self, axes: Axes, inside: Mask, name: str) -> None:
        """For when colours repeat. The name goes on the region's own point nearest its middle."""
        cells = np.argwhere(inside)
        at = tuple(cells[np.abs(cells - cells.mean(axis=0)).sum(axis=1).argmin()])
        box = {"facecolor": "white", "edgecolor": "none", "boxstyle": "round,pad=0.2"}
        axes.text(self.grid[0][at], self.grid[1][at], name, ha="center", bbox=box, clip_on=True)

    def paint_probability(self, axes: Axes, scores: Scores) -> tuple[ScalarMappable, str]:
        """Returns the scale of the shading, and its name."""
        classes, shape = self.model.classes, self.grid[0].shape
        if len(classes) == 2:
            positive, levels = self.model.positive, np.linspace(0, 1, 11)
            ends = [_tinted(1 - positive, _DEEPEST), (1, 1, 1), _tinted(positive, _DEEPEST)]
            shades = LinearSegmentedColormap.from_list("", ends)
            key = ScalarMappable(BoundaryNorm(levels, shades.N), shades)
            chances = scores.probabilities[:, positive].reshape(shape).clip(1e-9, 1 - 1e-9)
            fills = key.to_rgba(levels[:-1] + 0.05) if np.ptp(chances) else ["#f4f5f6"]
            axes.contourf(*self.grid, chances, levels, colors=list(fills))
            name = f"Probability of {class_name(self.model, positive)}"
        else:
            even = 1 / len(classes)
            depth = _DEEPEST * (scores.probabilities.max(axis=1) - even) / (1 - even)
            hues = np.array([to_rgb(colour(index)) for index in range(len(classes))])
            image = 1 - depth[:, None] * (1 - hues[scores.probabilities.argmax(axis=1)])
            extent = (*self.scales[0].limits, *self.scales[1].limits)
            has_bands = any(scale.levels for scale in self.scales)  # which must not blur
            axes.imshow(
                image.reshape(*shape, 3).clip(0, 1),
                origin="lower",
                extent=extent,
                aspect="auto",
                interpolation="nearest" if has_bands else "bilinear",
            )
            greys = LinearSegmentedColormap.from_list("", ["white", "#7d8791"])
            key, name = ScalarMappable(Normalize(even, 1), greys), "Probability of the likeliest"
        self._finish(axes, scores, self.model.threshold)
        return key, name

    def _leads(self, scores: Scores, threshold: float | None) -> list[tuple[int, Floats]]:
        """For each class that wins somewhere, a surface that is above zero just where it does.

        Its height is the winner's margin, which lets a contour fall smoothly between grid points.
        """
        shares = scores.probabilities if scores.shares is None else scores.shares
        margin = np.diff(np.sort(shares, axis=1)[:, -2:]).ravel()
        if threshold is not None:
            margin = np.abs(shares[:, self.model.positive] - threshold)
        margin, winners = margin + 1e-9, scores.winners
        return [
            (index, np.where(winners == index, margin, -margin).reshape(self.grid[0].shape))
            for index in np.unique(winners).tolist()
        ]

    def _finish(self, axes: Axes, scores: Scores, threshold: float | None) -> None:
        for _, lead in self._leads(scores, threshold)[1:]:
            axes.contour(*self.grid, lead, [0], colors=INK, linewidths=0.9)
        across, up = self.scales
        axes.set(xlim=across.limits, ylim=up.limits)
        across.mark(axes.xaxis)
        up.mark(axes.yaxis)

    def scatter(self, axes: Axes, size: float, heights: Floats | None = None) -> None:
        """Mark the sample's rows. With one feature, `heights` says how far up."""
        up = self.scales[1].places if heights is None else heights
        scatter(axes, self.scales[0].places, up, self.labels, size)

    def legend(self) -> list[tuple[Artist, str]]:
        """A mark and a name for each class."""
        classes = self.model.classes
        entries: list[tuple[Artist, str]] = [
            (Line2D([], [], markersize=6.5, **_dot(index)), class_name(self.model, index))
            for index in range(min(len(classes), _MOST_NAMED))
        ]
        if len(classes) > _MOST_NAMED:
            entries.append((Line2D([], [], linestyle=""), f"{len(classes) - _MOST_NAMED} more"))
        return entries


def scatter(axes: Axes, across: Floats, up: Floats, labels: IntVector, size: float) -> None:
    """The commonest class first, so that it hides no rarer one."""
    present, counts = np.unique(labels, return_counts=True)
    for index in present[np.argsort(-counts, kind="stable")].tolist():
        axes.plot(across[labels == index], up[labels == index], markersize=size, **_dot(index))


def _limits(values: Floats) -> tuple[float, float]:
    """Around the values, but for a few far ones that would squeeze the rest into a corner."""
    low, high = np.quantile(values, [0.025, 0.975])
    if high > low:
        values = values[np.abs(values - (low + high) / 2) <= 1.1 * (high - low)]
    margin = 0.06 * np.ptp(values) or max(1.0, 0.06 * abs(values[0]))
    return values.min() - margin, values.max() + margin


def _dot(index: int) -> dict[str, Any]:
    edge = {"markeredgecolor": INK, "markeredgewidth": 0.35}
    return {"linestyle": "", "marker": marker(index), "color": colour(index)} | edge


def _tinted(index: int, depth: float) -> tuple[float, float, float]:
    red, green, blue = (1 - depth * (1 - part) for part in to_rgb(colour(index)))
    return red, green, blue


def _typical(model: Model, matrix: Floats) -> Floats:
    """Medians and commonest levels: the schema's where it has them, and else the sample's."""
    typical = []
    for feature, values in zip(model.inputs.features, matrix.T, strict=True):
        if not feature.is_category:
            typical.append(np.median(values) if feature.median is None else feature.median)
        elif feature.commonest in feature.levels:
            typical.append(feature.levels.index(feature.commonest))
        else:
            cells, counts = np.unique(np.minimum(values, len(feature.levels)), return_counts=True)
            typical.append(cells[counts.argmax()])
    return np.array(typical, np.float64)
