"""Drawing a figure. Matplotlib's global state is left alone."""

from dataclasses import replace
from io import BytesIO
from math import ceil, nan
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from graphdoor.base.arrays import Floats
from graphdoor.base.errors import printable
from graphdoor.evaluation.document import Figure, Panel, Series

# Okabe and Ito's palette, which stays distinct under colour blindness; markers repeat the code.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999999", "#000000")
MARKERS = "os^DvP<*"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "graphdoor",
    "pdf.fonttype": 42,
}


def draw(figure: Figure) -> dict[Literal["svg", "pdf"], bytes]:
    """Render a figure as SVG and as PDF."""
    with matplotlib.rc_context(STYLE):
        columns = min(figure.columns, len(figure.panels))
        rows, side = ceil(len(figure.panels) / columns), {1: 7, 2: 4.4}.get(columns, 3.3)
        height = 3.6 if figure.panels[0].kind == "points" or columns == 1 else 2.6
        canvas = Canvas(
            (side * columns, height * rows + 0.4),
            layout=ConstrainedLayoutEngine(hspace=0.08, wspace=0.04),
        )
        legend: dict[str, Any] = {}
        for position, panel in enumerate(figure.panels, 1):
            axes = canvas.add_subplot(rows, columns, position)
            DRAW[panel.kind](axes, panel)
            axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
            if panel.y_range:
                axes.set_ylim(panel.y_range[0] - 3 * (panel.kind != "bars"), panel.y_range[1] + 3)
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        if legend:
            across = min(len(legend), 2 * max(columns, 2))
            below: Any = "outside lower center"
            canvas.legend(legend.values(), legend, loc=below, ncols=across, frameon=False)
        return {"svg": _saved(canvas, "svg", "Date"), "pdf": _saved(canvas, "pdf", "CreationDate")}


def _saved(canvas: Canvas, kind: str, date: str) -> bytes:
    content = BytesIO()
    canvas.savefig(content, format=kind, metadata={date: None})
    return content.getvalue()


def _in_percent(series: Series) -> Floats:
    """Return a series' means, lows and highs in per cent, with NaN where there is none."""
    intervals: Any = series.y
    parts = [
        [getattr(interval, part, None) for interval in intervals]
        for part in ("mean", "low", "high")
    ]
    return np.array([[nan if value is None else 100 * value for value in row] for row in parts])


def _lines(axes: Axes, panel: Panel) -> None:
    for series in panel.series:
        (mean, low, high), colour = _in_percent(series), COLOURS[series.colour]
        style: dict[str, Any] = {"ls": "--", "mfc": "white"} if series.is_control else {}
        marker = MARKERS[series.colour] if len(mean) < 10 else ""
        axes.plot(series.x, mean, color=colour, marker=marker, ms=4, label=series.label, **style)
        axes.fill_between(series.x, low, high, color=colour, alpha=0.12, linewidth=0)


def _bars(axes: Axes, panel: Panel) -> None:
    names, width = panel.series[0].x, 0.8 / len(panel.series)
    for index, series in enumerate(panel.series):
        (mean, low, high), colour = _in_percent(series), COLOURS[series.colour]
        style: dict[str, Any] = (
            {"hatch": "///", "fc": "white"} if series.is_control else {"fc": colour}
        )
        centres = np.arange(len(names)) - 0.4 + width * (index + 0.5)
        errors = np.nan_to_num([mean - low, high - mean])
        axes.bar(centres, mean, width, ec=colour, yerr=errors, label=series.label, **style)
    labels = [printable(str(name)) for name in names]
    is_crowded = len(labels) > 8 and max(map(len, labels)) > 4
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
    axes.set_xticks(range(len(names)), labels, **slant)


def _histograms(axes: Axes, panel: Panel) -> None:
    bins = np.histogram_bin_edges(np.concatenate([series.x for series in panel.series]), 40)
    for series in panel.series:
        shares = 100 * np.histogram(series.x, bins)[0] / len(series.x)
        axes.stairs(
            shares, bins, fill=True, alpha=0.55, color=COLOURS[series.colour], label=series.label
        )
    axes.locator_params("x", nbins=5)


def _points(axes: Axes, panel: Panel) -> None:
    for series in panel.series:
        look: dict[str, Any] = {
            "color": COLOURS[series.colour],
            "marker": MARKERS[series.colour],
            "mew": 0,
        }
        size = 6 if series.colour < 0 else 3
        axes.plot(series.x, np.array(series.y), ls="", ms=size, label=series.label, **look)


def _heat(axes: Axes, panel: Panel) -> None:
    values = np.array([series.y for series in panel.series])
    axes.imshow(values, cmap="cividis", aspect="auto", vmin=0)
    names = [str(name).replace(" ", "\n") for name in panel.series[0].x]
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(
        range(len(values)), [series.label.replace(" on ", "\non ") for series in panel.series]
    )
    for (row, column), value in np.ndenumerate(values):
        colour = "black" if value > values.max() / 2 else "white"
        axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour)


def _network(axes: Axes, panel: Panel) -> None:
    edges, *nodes = panel.series
    axes.plot(edges.x, np.array(edges.y), color="#BBBBBB", linewidth=0.8)
    _points(axes, replace(panel, series=nodes))
    for line in axes.lines[1:]:
        line.set_markersize(9)
    axes.set(aspect="equal")
    axes.set_axis_off()


DRAW = {
    "network": _network,
    "lines": _lines,
    "bars": _bars,
    "histograms": _histograms,
    "points": _points,
    "heat": _heat,
}
