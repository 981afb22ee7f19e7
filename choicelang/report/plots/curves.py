"""Plots of distributions and of curves."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from choicelang.report.document import Figure
from choicelang.report.labels import printed
from choicelang.report.plots.canvas import BLUE, GREY, ORANGE, drawn, label, panels
from choicelang.runtime.results.result import Result

FEW_VALUES = 12  # are drawn as spikes
POINTS = 60


def densities(title: str, caption: str, quantiles: Mapping[str, ArrayLike], shares: np.ndarray) -> Iterator[Figure]:
    """Each distribution is given by its quantiles at `shares`, which are evenly spaced."""

    def draw(axes: Any, name: str) -> None:
        values = np.asarray(quantiles[name], float)
        distinct, counts = np.unique(values.astype(np.float32), return_counts=True)
        if len(distinct) <= FEW_VALUES:
            axes.vlines(distinct, 0, counts, color=BLUE, linewidth=3)
        else:
            first, third = np.interp([0.25, 0.75], shares, values)
            reach = 4 * (third - first) or np.inf
            edges = np.linspace(max(values[0], first - reach), min(values[-1], third + reach), POINTS + 1)
            steps, firsts = np.unique(values, return_index=True)
            below = PchipInterpolator(steps, shares[firsts])(edges)
            below[-1] = shares[-1] if edges[-1] == values[-1] else below[-1]  # a mass at the top belongs inside
            middles, heights = (edges[:-1] + edges[1:]) / 2, np.diff(below) / np.diff(edges)
            axes.fill_between(middles, heights, color=BLUE, alpha=0.18, linewidth=0)
            axes.plot(middles, heights, color=BLUE, linewidth=1.3)
        if values[0] < 0 < values[-1]:
            axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_ylim(0)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)

    spread = [name for name, values in quantiles.items() if _varies(np.asarray(values, float))]
    if spread:
        yield panels(title, caption, spread, draw, 1.7)


def _varies(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).all() and np.ptp(values) > 1e-6 * np.abs(values).max())


def tastes(result: Result) -> Iterator[Figure]:
    percentiles = {
        printed(name, result): taste["percentiles"] for name, taste in result.figures.get("tastes", {}).items()
    }
    caption = "The density over people at the estimates, without its far tails."
    return densities("Distribution of tastes", caption, percentiles, np.arange(1, 100) / 100)


def _curve(axes: Any, x: list[float], curve: Mapping[str, list[float]], name: str | None = None) -> None:
    axes.plot(x, np.array(curve["estimate"], float), color=BLUE, label=name)
    if "low" in curve:
        low, high = np.array([curve["low"], curve["high"]], float)
        axes.fill_between(x, low, high, color=BLUE, alpha=0.15, linewidth=0)


def splines(result: Result) -> Iterator[Figure]:
    found = {printed(name, result): spline for name, spline in result.figures.get("splines", {}).items()}

    def draw(axes: Any, name: str) -> None:
        _curve(axes, found[name]["curve"]["x"], found[name]["curve"])

    if found:
        yield panels("Splines", "Each curve's part in the index or utility, with a 95% band.", list(found), draw, 2.6)


def acceptance(result: Result) -> Iterator[Figure]:
    valuation = result.figures.get("valuation", {})

    def draw(canvas: Any) -> None:
        axes, curve, turnbull = canvas.subplots(), valuation["curve"], valuation["turnbull"]
        _curve(axes, curve["bid"], curve, "model")
        for name, part in valuation.get("classes", {}).items():
            axes.plot(part["curve"]["bid"], part["curve"]["estimate"], "--", linewidth=1, label=label(f"class {name}"))
        axes.plot(
            turnbull["bid"], turnbull["share"], "o", color=ORANGE, markersize=4.5, label="Turnbull", clip_on=False
        )
        axes.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":")
        axes.set(xlabel="bid", ylabel="share who would pay", ylim=(0, 1))
        axes.legend()

    if valuation:
        caption = "The model's curve has covariates at their means, and a 95% band. Turnbull's shares need no model."
        yield drawn("Acceptance curve", caption, 3.2, draw)
