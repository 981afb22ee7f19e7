"""Estimates as dots or bars with their intervals: a row for each name, and a colour for each model or class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from choicelang.report.journal.numbers import typeset_limit
from choicelang.report.plots.canvas import GREY, MARKERS, Plot, add_legend, drawn, label, legend_columns, list_rows
from choicelang.runtime.results.result import Estimate

MOST_ROWS = 80
LINE = 0.14  # inches, for a line of a label
DOT = 0.085  # and for each series in a row
BAND = 0.72  # the share of a row that its series fill
HATCHES = ("", "////", "....", "xxxx")  # keep bars apart in grey print
LEVEL = 0.05
FILLED = "A marker is filled if its value differs from zero at the 5% level."

Series = Mapping[str, Sequence[Estimate | None]]  # for each model or class, its estimate in each row


def interval_plot(
    title: str, caption: str, names: Sequence[str], sides: Mapping[str, Series], bars: bool = False
) -> Plot:
    """One axes for each of `sides`, whose key is the label of its horizontal axis. They share their rows."""
    shown = names[:MOST_ROWS]
    order = list(dict.fromkeys(name for series in sides.values() for name in series))

    def draw(plot: Any) -> None:
        widths = [3, *[2] * (len(sides) - 1)]
        all_axes = plot.subplots(1, len(sides), sharey=True, squeeze=False, width_ratios=widths)[0]
        handles: dict[str, Any] = {}
        for axes, (side, series) in zip(all_axes, sides.items(), strict=True):
            handles |= draw_intervals(axes, shown, series, order, bars)
            axes.set_xlabel(side)
        add_legend(plot, handles)

    lines = max(label(name).count("\n") + 1 for name in shown)
    row = max(LINE * lines + 0.09, DOT * len(order) / BAND * (1.3 if bars else 1))
    legend = 0.22 * -(-len(order) // legend_columns(order)) if order[1:] else 0
    caption += f" Only the first {MOST_ROWS} of {len(names)} are shown." * (len(names) > MOST_ROWS)
    return drawn(title, caption, 0.65 + row * len(shown) + legend, draw)


def draw_intervals(
    axes: Any, names: Sequence[str], series: Series, order: Sequence[str], bars: bool = False
) -> dict[str, Any]:
    """Draw each series in the colour of its place in `order`, and give their handles for a legend."""
    present = np.array([[one is not None for one in own[: len(names)]] for own in series.values()])
    step = BAND / len(order)
    places = np.arange(len(names)) + step * (present.cumsum(axis=0) - (present.sum(axis=0) + 1) / 2)
    handles = {}
    for (name, own), rows in zip(series.items(), places, strict=True):
        colour, marker = f"C{order.index(name)}", MARKERS[order.index(name) % len(MARKERS)]
        values, lows, highs = np.array([_numbers(one) for one in own[: len(names)]], float).T
        if bars:
            hatch = HATCHES[order.index(name) % len(HATCHES)]
            handles[name] = axes.barh(rows, values, step, color=colour, edgecolor="white", hatch=hatch, label=name)
            axes.hlines(rows, lows, highs, color="black", linewidth=0.9)
        else:
            axes.hlines(rows, lows, highs, color=colour, linewidth=1.2)
            fills = np.where([*map(_differs_from_zero, own[: len(names)])], colour, "white")
            axes.scatter(values, rows, s=18, marker=marker, c=fills, edgecolors=colour, zorder=3, label=name)
            handles[name] = Line2D([], [], color=colour, marker=marker, markersize=4.5, linewidth=1.2)
        for row, one in zip(rows, own, strict=False):
            if one and (one.limit or one.undetermined):
                words = f"tends to {typeset_limit(one.limit)}" if one.limit else "not determined"
                axes.text(0.02, row, words, transform=axes.get_yaxis_transform(), va="center", size="small", c=colour)
    axes.axvline(0, color=GREY, linewidth=0.8)
    for row in range(1, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.1, linewidth=0, zorder=0)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=6)
    list_rows(axes, names)
    return handles


def _differs_from_zero(found: Estimate | None) -> bool:
    """Its test decides where it has one, since the interval of a lognormal's deviation never holds zero."""
    if found is None:
        return False
    return found.p < LEVEL if found.p is not None else (found.low or 0) > 0 or (found.high or 0) < 0


def _numbers(found: Estimate | None) -> tuple[float | None, ...]:
    return (None,) * 3 if not found or found.limit or found.undetermined else (found.estimate, found.low, found.high)
