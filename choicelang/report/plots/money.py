"""Plots of willingness to pay and of surplus."""

from collections.abc import Iterator, Mapping

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.welfare.wtp import wtp_distribution
from choicelang.report.journal.money import VALUATION, WTP, money_rows
from choicelang.report.journal.options import RowSelection
from choicelang.report.journal.wtp import MEDIAN_MARK, as_estimate, intervals_from
from choicelang.report.plots.canvas import Plot
from choicelang.report.plots.curves import densities
from choicelang.report.plots.estimates import series_name
from choicelang.report.plots.intervals import FILLED, interval_plot

QUANTILES = 200


def money_intervals(title: str, fits: Mapping[str, Fitted], selection: RowSelection) -> Iterator[Plot]:
    """The panel of the WTP table that has this title. A model that is plotted alone also shows its classes."""
    results = {name: fitted.result for name, fitted in fits.items()}
    every = money_rows(results, selection)
    if not (rows := every.get(title) or (every.get(VALUATION) if title == WTP else None)):
        return
    used = {key for row in rows for key in row.values}
    keys = [(name, label) for name, one in fits.items() for label in (None, *one.model.classes * (len(fits) == 1))]
    values = {key: [row.values.get(key) for row in rows] for key in keys if key in used}
    series = {
        series_name(key, fits, selection): [as_estimate(one) if one else None for one in own]
        for key, own in values.items()
    }
    medians = {
        series_name(key, fits, selection): marked
        for key, own in values.items()
        if (marked := [at for at, one in enumerate(own) if one and one.estimate is None and one.median is not None])
    }
    marked_rows = {at for own in medians.values() for at in own}
    labels = [row.label + f" {MEDIAN_MARK}" * (at in marked_rows) for at, row in enumerate(rows)]
    caption = f"Values in the units of the price, with 95% intervals {intervals_from(results)}. {FILLED}"
    if medians:
        where = f" in {', '.join(medians)}" * (len(medians) < len(series))
        caption += f" {MEDIAN_MARK} The median over people{where}, since the mean does not exist."
    yield interval_plot(title, caption, labels, {title: series})


def wtp_densities(model: str, fitted: Fitted, selection: RowSelection) -> Iterator[Plot]:
    if rows := money_rows({model: fitted.result}, selection).get(WTP):
        found, levels = wtp_distribution(fitted, QUANTILES), (np.arange(QUANTILES) + 0.5) / QUANTILES
        quantiles = {row.label: found[name] for row in rows for name in row.names if name in found}
        caption = "How WTP differs between people and tasks, without its far tails. This is not sampling error."
        yield from densities("Distribution of willingness to pay", caption, WTP, quantiles, levels)
