"""Plots of estimates with their intervals, and of predicted shares."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from choicelang.report.document import Figure
from choicelang.report.labels import printed
from choicelang.report.plots.canvas import BLUE, GREY, ORANGE, drawn, list_rows, panels
from choicelang.runtime.results.result import Estimate, Result

MOST_ROWS = 80
ROW = 0.21  # inches

Interval = tuple[float | str, float | None, float | None]  # an estimate, or words in its place, and its ends


def _interval(found: Estimate) -> Interval:
    return found.shown, found.low, found.high


def _intervals(axes: Any, names: Sequence[str], intervals: Sequence[Interval]) -> None:
    estimates, lows, highs = np.array([[None] * 3 if isinstance(one[0], str) else one for one in intervals], float).T
    for row, (words, _, _) in enumerate(intervals):
        if isinstance(words, str):
            axes.text(0.02, row, words, transform=axes.get_yaxis_transform(), va="center", fontsize=8)
    rows = np.arange(len(names))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(rows, lows, highs, color=BLUE, linewidth=1.4)
    fills = np.where((lows > 0) | (highs < 0), BLUE, "#ffffff")
    axes.scatter(estimates, rows, s=22, c=fills, edgecolors=BLUE, zorder=3)
    axes.grid(axis="y", color="#eef1f5")
    axes.set_axisbelow(True)
    list_rows(axes, names)


def coefficients(result: Result) -> Iterator[Figure]:
    hidden = {name for spline in result.figures.get("splines", {}).values() for name in spline["parameters"]}
    free = [name for name, found in result.parameters.items() if not found.fixed and name not in hidden]
    shown = [result.parameters[name] for name in free[:MOST_ROWS]]

    def draw(canvas: Any) -> None:
        names = [printed(name, result) for name in free[:MOST_ROWS]]
        _intervals(canvas.subplots(), names, [*map(_interval, shown)])

    if shown:
        caption = (
            "Estimates with 95% intervals, each in its own units. A dot is filled if its interval leaves out zero."
        )
        caption += f" Only the first {MOST_ROWS} of {len(free)} are shown." * (len(free) > MOST_ROWS)
        yield drawn("Coefficients", caption, 0.5 + ROW * len(shown), draw)


def class_profiles(result: Result) -> Iterator[Figure]:
    if not (classes := result.figures.get("classes")):
        return
    labels, share = list(classes["shares"]), "share of people"
    profiles = {share: [(found["estimate"], found["low"], found["high"]) for found in classes["shares"].values()]}
    for stem, names in classes["parameters"].items():
        entries = [result.parameters[names[label]] for label in labels]
        profiles[printed(stem, result)] = [*map(_interval, entries)]

    def draw(axes: Any, stem: str) -> None:
        _intervals(axes, [printed(label, result) for label in labels], profiles[stem])

    caption = "A row for each class, with 95% intervals."
    yield panels("Class profiles", caption, list(profiles), draw, 0.75 + ROW * len(labels))


def shares(found: Mapping[str, Mapping[str, float]]) -> Iterator[Figure]:
    names = list(found)[:MOST_ROWS]

    def draw(canvas: Any) -> None:
        axes = canvas.subplots()
        for offset, kind, colour in ((-0.19, "observed", BLUE), (0.19, "predicted", ORANGE)):
            values = [100 * found[name][kind] for name in names]
            bars = axes.barh(np.arange(len(names)) + offset, values, 0.36, color=colour, label=kind)
            axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
        list_rows(axes, names)
        axes.set_xlabel("per cent of tasks")
        canvas.legend(loc="outside right upper")

    if names:
        caption = "In a logit with a constant for each alternative, the two agree by construction."
        caption += f" Only the first {MOST_ROWS} of {len(found)} are shown." * (len(found) > MOST_ROWS)
        yield drawn("Predicted and observed shares", caption, 0.7 + 0.38 * len(names), draw)
