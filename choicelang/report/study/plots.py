"""A study's statistics along its grid: a panel for each quantity, and a line for each candidate."""

import math
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from choicelang.experiments.study import Findings
from choicelang.experiments.study.plan import Plan
from choicelang.frozen import frozen
from choicelang.report.plots.canvas import COLOURS, MARKERS
from choicelang.report.study.tables import reported
from choicelang.runtime.data.writing import writing
from choicelang.runtime.results.result import Z_95

MOST_PANELS = 12
MOST_LINES = 4
MOST_TICKS = 8
LEGEND_COLUMNS = 3
LEVEL_CHARACTERS = 28  # that fit side by side under a panel
SLANT = 30  # degrees
TITLE_SIZE = 10.5  # points
TITLE_ROOM = 260  # a title's size times its characters, at most

# In inches:
LEAST_WIDTH = 6
COLUMN_WIDTH = 2.6
PANEL_HEIGHT = 1.7
BESIDE_PANEL = 0.7
ABOVE_PANEL = 0.3
BELOW_PANEL = 0.45
TICK_LABELS = 0.27
CHARACTER = 0.065
HEADING = 0.45
ABOVE_HEADING = 0.06
LEGEND_ROW = 0.2
RIGHT_MARGIN = 0.15

STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.formatter.limits": [-3, 6],  # so that numbers fit beside a panel
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 3,
    "savefig.dpi": 90,
}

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


def write_plots(findings: Findings, folder: Path) -> None:
    """Write each plot that has something to show, and remove any other that an earlier run left."""
    rows = reported(findings).filter(pl.col("setting").is_not_null(), pl.col("group").is_null())
    sheet_for = cache(partial(_Sheet, findings.plan))
    with rc_context(STYLE):
        for name, (title, ideal) in PLOTS.items():
            path = folder / f"{name}.png"
            if not (found := rows.filter(statistic=name)).height:
                path.unlink(missing_ok=True)
                continue
            sheet = sheet_for(tuple(found["quantity"].unique(maintain_order=True)[:MOST_PANELS]))
            sheet.show(found, title, ideal)
            with writing(path) as draft:
                sheet.figure.savefig(draft)


class _Sheet:
    """A row of panels for each line of the grid, averaged over the other lines. With one line, the panels wrap.

    Making axes and measuring their labels is most of matplotlib's time, which can exceed that of a small study's fits.
    So statistics of the same quantities take turns on one sheet, and its margins are set by rule.
    """

    def __init__(self, plan: Plan, quantities: tuple[str | None, ...]) -> None:
        self._candidates = [candidate.name for candidate in plan.protocol.candidates]
        self._lines = [_GridLine.of(plan, name) for name in list(plan.settings[0].labels)[:MOST_LINES] or [""]]
        across = min(len(quantities), 5 if len(self._lines) > 1 else 4)
        per_line = math.ceil(len(quantities) / across)
        below = BELOW_PANEL + max(line.drop for line in self._lines)
        legend = LEGEND_ROW * (math.ceil(len(self._candidates) / LEGEND_COLUMNS) + 0.5)
        row_height = ABOVE_PANEL + PANEL_HEIGHT + below
        width = max(COLUMN_WIDTH * across, LEAST_WIDTH)
        height = HEADING + row_height * per_line * len(self._lines) + legend
        column_width = (width - RIGHT_MARGIN) / across
        self.figure = Figure(figsize=(width, height))
        self._panels: dict[tuple[str, str | None], Axes] = {}
        for number, line in enumerate(self._lines):
            for at, quantity in enumerate(quantities):
                row, column = divmod(number * per_line * across + at, across)
                left, bottom = column * column_width + BESIDE_PANEL, height - HEADING - (row + 1) * row_height + below
                box = (left / width, bottom / height, (column_width - BESIDE_PANEL) / width, PANEL_HEIGHT / height)
                axes = self._panels[line.name, quantity] = self.figure.add_axes(box)
                axes.set_title(quantity or "", size=min(TITLE_SIZE, TITLE_ROOM / len(quantity or " ")))
                line.mark(axes)

    def show(self, rows: pl.DataFrame, title: str, ideal: float | None) -> None:
        """Put one statistic in the place of whatever the sheet showed before."""
        for axes in self._panels.values():
            for artist in (*axes.lines, *axes.collections):
                artist.remove()
            axes.relim()
            axes.set_ylim(0, 1, auto=True)
            if ideal is not None:
                axes.axhline(ideal, color="0.6", linewidth=0.8, zorder=0)
        handles = {}
        for line in self._lines:
            for (quantity, candidate), own in line.means(rows).group_by("quantity", "candidate", maintain_order=True):
                if axes_of_line := self._panels.get((line.name, quantity)):
                    handles[candidate] = self._series(axes_of_line, self._candidates.index(candidate), own)
        averaged = ", averaged over the other settings" if len(self._lines) > 1 else ""
        heading = f"{title}\nSimulated data, with 95% Monte Carlo intervals{averaged}"
        self.figure.suptitle(heading, fontsize=10, y=1 - ABOVE_HEADING / self.figure.get_figheight())
        shown = [name for name in self._candidates if name in handles]
        self.figure.legends.clear()
        self.figure.legend([handles[name] for name in shown], shown, loc="lower center", ncols=LEGEND_COLUMNS)

    def _series(self, axes: Axes, number: int, means: pl.DataFrame) -> Line2D:
        """Draw one candidate's means with their intervals, a little aside from those of the others."""
        count, colour = len(self._candidates), COLOURS[number % len(COLOURS)]
        x = means["place"].to_numpy() + 0.3 * (number - (count - 1) / 2) / count
        y, reach = means["value"].to_numpy(), Z_95 * means["mc_error"].to_numpy()
        # One line with gaps holds all the intervals.
        axes.plot(x.repeat(3), np.column_stack([y - reach, y + reach, y * np.nan]).ravel(), color=colour)
        return axes.plot(x, y, color=colour, marker=MARKERS[number % len(MARKERS)])[0]


@frozen
class _GridLine:
    """One line of the grid as a horizontal axis: its `cases`, and the place of each setting among them."""

    name: str
    cases: list[str]
    places: pl.Series

    @classmethod
    def of(cls, plan: Plan, name: str) -> "_GridLine":
        labels = [str(setting.labels.get(name, "")) for setting in plan.settings]
        places = {label: at for at, label in enumerate(dict.fromkeys(labels))}
        return cls(name, list(places), pl.Series([places[label] for label in labels]))

    @property
    def ticks(self) -> dict[int, str]:
        return dict(list(enumerate(self.cases))[:: math.ceil(len(self.cases) / MOST_TICKS)])

    @property
    def drop(self) -> float:
        """How much lower the labels of the ticks end for being slanted, as they are if they would not fit level."""
        lengths = list(map(len, self.ticks.values()))
        return max(lengths) * CHARACTER * math.sin(math.radians(SLANT)) * (sum(lengths) > LEVEL_CHARACTERS)

    def mark(self, axes: Axes) -> None:
        axes.set_xticks(list(self.ticks), list(self.ticks.values()), rotation=SLANT if self.drop else 0)
        axes.set_xlim(-0.4, len(self.cases) - 0.6)
        axes.set_xlabel(self.name)
        axes.xaxis.set_label_coords(0.5, -(TICK_LABELS + self.drop) / PANEL_HEIGHT)
        axes.yaxis.set_label_coords(0, 0.5)  # it has no label, but would measure every tick to place one
        axes.locator_params(axis="y", nbins=5)

    def means(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each candidate's value at each case, averaged over the other lines, with its Monte Carlo error."""
        error = (pl.col("mc_error") ** 2).sum().sqrt() / pl.len()
        placed = rows.with_columns(place=self.places.gather(rows["setting"]))
        means = placed.group_by("quantity", "candidate", "place").agg(pl.col("value").mean(), error)
        return means.sort("candidate", "place")
