"""What all plots share: sizes, colours, headings, legends, and the way to SVG."""

import io
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from jurybox.model import Model
from jurybox.web.wording import as_typed

HALF, FULL = 4.4, 9.2  # inches: half a page or a phone, and a whole page
INK, MUTED, FAINT = "#1c2733", "#566573", "#aab4be"
# Okabe and Ito's colours, which stay apart for colour-blind readers. Shapes differ as well.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a6f00", "#555555"]
_MARKERS = "o^sDvPX"
_DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]
_NOT_XML = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, so the reader's fonts show any script
    "svg.hashsalt": "jurybox",
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "figure.labelsize": 9,
    "grid.color": "#e9edf0",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
} | {
    f"{axis}tick.{name}": value
    for axis in "xy"
    for name, value in {"color": FAINT, "labelcolor": MUTED, "labelsize": 8.5}.items()
}


def colour(index: int) -> str:
    """The colour of a class or a curve, by its index."""
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    """The shape that goes with `colour`."""
    return _MARKERS[index % len(_MARKERS)]


def stroke(index: int) -> dict[str, Any]:
    """The colour and dashes of a line, by its index."""
    return {"color": colour(index), "linestyle": _DASHES[index % len(_DASHES)]}


def short(value: object, most: int = 30) -> str:
    """A user's text, fit for a label. A long one loses its middle, since endings tell apart."""
    text, tail = _NOT_XML.sub(" ", as_typed(value)), most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def class_name(model: Model, index: int) -> str:
    """A bare 1 or true says little, so it goes with the name of its column."""
    label, target = model.classes[index], model.inputs.target
    return (
        short(label, 24)
        if isinstance(label, str) or not target
        else f"{short(target, 16)}={short(label)}"
    )


def wrapped(text: str, width: int) -> list[str]:
    """Lines, in which a Chinese or other wide character counts as two."""
    padded = "".join(each + "\0" * (unicodedata.east_asian_width(each) in "WF") for each in text)
    return [line.replace("\0", "") for line in textwrap.wrap(padded, width)]


def sheet(title: str, note: str, width: float, height: float) -> Figure:
    """A figure with `height` inches for panels, under a title and a note."""
    lines = wrapped(note, int(width * 16))
    heading = 0.34 + 0.17 * len(lines)
    layout = ConstrainedLayoutEngine(
        rect=(0, 0, 1, height / (height + heading)), w_pad=0.06, h_pad=0.06
    )
    figure = Figure((width, height + heading), layout=layout)
    figure.set_label(title)
    top, inches = height + heading, figure.dpi_scale_trans
    figure.text(0.06, top - 0.2, title, size=11.5, weight="bold", transform=inches)
    for row, line in enumerate(lines):
        figure.text(0.06, top - 0.4 - 0.17 * row, line, size=8.5, color=MUTED, transform=inches)
    return figure


def panels(figure: Figure, count: int, across: int) -> list[Axes]:
    """So many panels, in rows of `across`."""
    grid = figure.add_gridspec(rows_for(count, across), across)
    return [figure.add_subplot(grid[divmod(index, across)]) for index in range(count)]


def rows_for(count: int, across: int) -> int:
    """The rows that so many panels take."""
    return -(-count // across)


def legend_below(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Makes the figure taller, so that the panels lose nothing to a long legend."""
    handles, labels = zip(*entries, strict=True)
    width, height = figure.get_size_inches()
    across = max(1, int(width / (0.55 + 0.07 * max(map(len, labels)))))
    extra, layout = 0.12 + 0.19 * rows_for(len(labels), across), figure.get_layout_engine()
    assert isinstance(layout, ConstrainedLayoutEngine)
    figure.set_size_inches(width, height + extra)
    layout.set(rect=(0, 0, 1, (layout.get()["rect"][3] * height + extra) / (height + extra)))
    for text in figure.texts:
        if text.get_transform() is figure.dpi_scale_trans:
            text.set_y(text.get_position()[1] + extra)
    figure.legend(handles, labels, loc="outside lower center", ncols=across)


def diagonal(axes: Axes) -> Artist:
    """Set the panel up for two rates, and draw the line where they are equal."""
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.grid()
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    return axes.plot([0, 1], [0, 1], color=FAINT, linestyle=(0, (3, 3)), linewidth=1.1)[0]


def to_svg(draw: Callable[[], Figure]) -> bytes:
    """Draw the figure in the plots' style, and write it out."""
    file = io.BytesIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # They speak of glyphs that only the measuring font lacks, and would log users' text.
        warnings.simplefilter("ignore", UserWarning)
        figure = draw()
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", metadata=metadata | {"Title": figure.get_label()})
    # Text was measured in DejaVu Sans, which is wide: it fits in whatever font stands in.
    return file.getvalue().replace(
        b"font-family: 'DejaVu Sans'", b"font-family: system-ui, sans-serif"
    )
