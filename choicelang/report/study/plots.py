"""A study's statistics along its grid: a panel for each quantity, and a line for each candidate."""

import math
from typing import Any

import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from choicelang.experiments.study import Findings
from choicelang.report.plots.canvas import COLOURS, MARKERS
from choicelang.report.study.tables import reported
from choicelang.runtime.results.result import Z_95

MOST_PANELS = 12
# Each statistic's title, and the value that a sound estimator has.
PLOTS = {
    "loglik_gain": ("Gain in log-likelihood over the first candidate", 0),
    "bias": ("Bias", 0),
    "median_bias": ("Median bias", 0),
    "rmse": ("Root mean squared error", None),
    "coverage": ("Coverage of the 95% interval", 0.95),
    "power": ("Power at 5%", None),
    "wtp_rmse": ("Root mean squared error of each person's WTP", None),
    "wtp_normalised_error": ("Normalised error of each person's WTP", None),
    "wtp_overlap": ("Overlap of true and estimated WTP", None),
}


def study_plots(findings: Findings) -> dict[str, Figure]:
    rows = reported(findings).filter(pl.col("setting").is_not_null(), pl.col("group").is_null())
    with rc_context({"text.parse_math": False, "font.size": 9}):
        return {
            name: _figure(findings, found, *PLOTS[name])
            for name in PLOTS
            if (found := rows.filter(statistic=name)).height
        }


def _figure(findings: Findings, rows: pl.DataFrame, title: str, ideal: float | None) -> Figure:
    """A row of panels for each line of the grid, averaged over the other lines. With one line, the panels wrap."""
    quantities = rows["quantity"].unique(maintain_order=True).to_list()[:MOST_PANELS]
    lines = list(findings.plan.settings[0].labels)[:4] or [""]
    width = min(len(quantities), 5 if len(lines) > 1 else 4)
    per_line = math.ceil(len(quantities) / width)
    figure = Figure(figsize=(max(2.6 * width, 6), 2.3 * per_line * len(lines) + 1), layout="constrained")
    handles: dict[str, Any] = {}
    for row, line in enumerate(lines):
        for at, quantity in enumerate(quantities):
            axes = figure.add_subplot(per_line * len(lines), width, row * per_line * width + at + 1)
            handles |= _panel(findings, axes, rows.filter(pl.col("quantity").eq_missing(quantity)), line)
            axes.set(title=quantity or "", xlabel=line)
            axes.spines[["top", "right"]].set_visible(False)
            if ideal is not None:
                axes.axhline(ideal, color="0.6", linewidth=0.8, zorder=0)
    averaged = ", averaged over the other settings" if len(lines) > 1 else ""
    figure.suptitle(f"{title}\nSimulated data, with 95% Monte Carlo intervals{averaged}", fontsize=10)
    figure.legend(
        handles.values(), list(handles), loc="outside lower center", ncols=min(len(handles), 3), frameon=False
    )
    return figure


def _panel(findings: Findings, axes: Axes, rows: pl.DataFrame, line: str) -> dict:
    labels = [str(setting.labels.get(line, "")) for setting in findings.plan.settings]
    cases, candidates = list(dict.fromkeys(labels)), findings.plan.protocol.candidates
    places = pl.Series([cases.index(label) for label in labels]).gather(rows["setting"])
    error = (pl.col("mc_error") ** 2).sum().sqrt() / pl.len()
    means = (
        rows.with_columns(place=places).group_by("candidate", "place").agg(pl.col("value").mean(), error).sort("place")
    )
    handles = {}
    for at, candidate in enumerate(candidates):
        if (own := means.filter(candidate=candidate.name)).height:
            x = own["place"] + 0.3 * (at - (len(candidates) - 1) / 2) / len(candidates)
            style: dict[str, Any] = {"color": COLOURS[at % len(COLOURS)], "marker": MARKERS[at % len(MARKERS)]}
            handles[candidate.name] = axes.errorbar(
                x, own["value"], Z_95 * own["mc_error"], markersize=3, linewidth=1, **style
            )
    step = math.ceil(len(cases) / 8)
    axes.set_xticks(range(0, len(cases), step), cases[::step], rotation=30 * (sum(map(len, cases[::step])) > 28))
    return handles
