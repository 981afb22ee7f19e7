"""Plots of distributions and of curves."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.uses import subtracted_sizes
from choicelang.report.journal.options import RowSelection
from choicelang.report.journal.rows import TermRow, labels_of, selected
from choicelang.report.labels import printed, shown_name
from choicelang.report.plots.canvas import GREY, Plot, drawn, label, panels
from choicelang.report.plots.estimates import about_turned
from choicelang.runtime.results.result import Result

FEW_VALUES = 12  # are drawn as spikes
POINTS = 60
SMOOTHING = 1  # in points, against the ripples of quantiles that come from draws


def densities(
    title: str, caption: str, axis: str, quantiles: Mapping[str, ArrayLike], shares: np.ndarray
) -> Iterator[Plot]:
    """Each distribution is given by its quantiles at `shares`, which are evenly spaced."""
    from scipy.interpolate import PchipInterpolator  # as slow to import as matplotlib, and no other plot needs it
    from scipy.ndimage import gaussian_filter1d

    def draw(axes: Any, name: str) -> None:
        values = np.asarray(quantiles[name], float)
        distinct, counts = np.unique(values.astype(np.float32), return_counts=True)
        if len(distinct) <= FEW_VALUES:
            axes.vlines(distinct, 0, counts, color="C0", linewidth=3)
        else:
            first, third = np.interp([0.25, 0.75], shares, values)
            reach = 4 * (third - first) or np.inf
            edges = np.linspace(max(values[0], first - reach), min(values[-1], third + reach), POINTS + 1)
            steps, firsts = np.unique(values, return_index=True)
            below = PchipInterpolator(steps, shares[firsts])(edges)
            below[-1] = shares[-1] if edges[-1] == values[-1] else below[-1]  # a mass at the top belongs inside
            middles, heights = (edges[:-1] + edges[1:]) / 2, np.diff(below) / np.diff(edges)
            heights = gaussian_filter1d(heights, SMOOTHING, mode="nearest")
            axes.fill_between(middles, heights, color="C0", alpha=0.18, linewidth=0)
            axes.plot(middles, heights, color="C0", linewidth=1.3)
        left, right = axes.get_xlim()
        if 2 * left - right < 0 < 2 * right - left:  # zero is near enough to show without squeezing the curve
            axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_ylim(0)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)

    spread = [name for name, values in quantiles.items() if _varies(np.asarray(values, float))]
    if spread:
        yield panels(title, caption, spread, draw, 1.4, (axis, "Density"))


def _varies(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).all() and np.ptp(values) > 1e-6 * np.abs(values).max())


def tastes(fitted: Fitted, selection: RowSelection) -> Iterator[Plot]:
    found, labels = fitted.result.figures.tastes or {}, labels_of([fitted.result], selection)
    rows = selected([TermRow(shown_name(name, labels), [name]) for name in found], selection)
    percentiles = {row.label: np.array(found[row.names[0]].percentiles) for row in rows}
    sizes = subtracted_sizes(fitted.model)
    turned = [row.label for row in rows if row.names[0].partition("[")[0] in sizes]
    percentiles |= {name: -percentiles[name][::-1] for name in turned}
    caption = "The density over people at the estimates, without its far tails." + about_turned(turned)
    return densities("Distribution of tastes", caption, "Coefficient", percentiles, np.arange(1, 100) / 100)


def _curve(axes: Any, x: list[float], curve: Mapping[str, list[float]], name: str | None = None) -> None:
    axes.plot(x, np.array(curve["estimate"], float), color="C0", label=name)
    if "low" in curve:
        low, high = np.array([curve["low"], curve["high"]], float)
        axes.fill_between(x, low, high, color="C0", alpha=0.15, linewidth=0)


def splines(result: Result) -> Iterator[Plot]:
    found = {printed(name, result): spline for name, spline in result.figures.get("splines", {}).items()}

    def draw(axes: Any, name: str) -> None:
        _curve(axes, found[name]["curve"]["x"], found[name]["curve"])
        axes.set(title="", xlabel=label(name))
        axes.locator_params(nbins=6)
        axes.axhline(0, color=GREY, linewidth=0.8)

    if found:
        yield panels(
            "Splines",
            "Each curve's part in the index or utility, with a 95% band.",
            list(found),
            draw,
            2.6,
            ("", "Part in the index or utility"),
        )


def acceptance(result: Result) -> Iterator[Plot]:
    valuation = result.figures.get("valuation", {})

    def draw(plot: Any) -> None:
        axes, curve, turnbull = plot.subplots(), valuation["curve"], valuation["turnbull"]
        _curve(axes, curve["bid"], curve, "Model")
        for name, part in valuation.get("classes", {}).items():
            axes.plot(
                part["curve"]["bid"],
                part["curve"]["estimate"],
                "--",
                linewidth=1,
                label=label(f"Class {printed(name, result)}"),
            )
        axes.plot(turnbull["bid"], turnbull["share"], "o", color="C1", markersize=4.5, label="Turnbull", clip_on=False)
        axes.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":")
        axes.set(xlabel="Bid", ylabel="Share who would pay", ylim=(0, 1))
        axes.legend()

    if valuation:
        caption = "The model's curve has covariates at their means, and a 95% band. Turnbull's shares need no model."
        yield drawn("Acceptance curve", caption, 3.2, draw)
