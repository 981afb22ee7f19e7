"""Plots of a conjoint study: the importance of attributes, the preference shares of items, and uptake by price."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.parameters import scaled
from choicelang.dsl.model import without_alt
from choicelang.report.journal.options import RowSelection
from choicelang.report.journal.rows import TermRow, labels_of, selected
from choicelang.report.labels import shown_name
from choicelang.report.plots.canvas import MARKERS, WIDTH, Plot, add_legend, drawn, label
from choicelang.report.plots.intervals import interval_plot
from choicelang.report.sections.conjoint import IMPORTANCE, SHARES
from choicelang.runtime.results.conjoint import Proportion, Uptake
from choicelang.runtime.results.result import Estimate

Proportions = Mapping[str, Mapping[str, Proportion] | None]  # by model, and by attribute or item


def importance(found: Proportions, fits: Mapping[str, Fitted], selection: RowSelection) -> Iterator[Plot]:
    return _bars("Attribute importance", IMPORTANCE, found, fits, selection)


def preference_shares(found: Proportions, fits: Mapping[str, Fitted], selection: RowSelection) -> Iterator[Plot]:
    return _bars("Preference share", SHARES, found, fits, selection)


def _bars(
    title: str, caption: str, found: Proportions, fits: Mapping[str, Fitted], selection: RowSelection
) -> Iterator[Plot]:
    """Per cent, with the first model's largest on top."""
    labels = labels_of((fitted.result for fitted in fits.values()), selection)
    shares = {model: own for model, own in found.items() if own}
    names = dict.fromkeys(name for own in shares.values() for name in sorted(own, key=lambda name: -own[name].estimate))
    if rows := selected([TermRow(shown_name(name, labels), [name]) for name in names], selection):
        series = {model: [_per_cent(own.get(row.names[0])) for row in rows] for model, own in shares.items()}
        caption += " Lines are 95% intervals."
        yield interval_plot(title, caption, [row.label for row in rows], {f"{title} (%)": series}, bars=True)


def _per_cent(share: Proportion | None) -> Estimate | None:
    return scaled(Estimate(share.estimate, low=share.low, high=share.high), 100) if share else None


def uptake_curves(
    found: Mapping[str, Uptake | None], fits: Mapping[str, Fitted], selection: RowSelection
) -> Iterator[Plot]:
    if not (curves := {model: uptake for model, uptake in found.items() if uptake and len(uptake.curve) > 1}):
        return
    labels = labels_of((fitted.result for fitted in fits.values()), selection)
    first = next(iter(curves))
    column = fits[first].model.roles["price"].text

    def draw(plot: Any) -> None:
        axes, handles = plot.subplots(), {}
        for at, (model, uptake) in enumerate(curves.items()):
            points = sorted((one.price, one.uptake.estimate, one.uptake.low, one.uptake.high) for one in uptake.curve)
            prices, shares, low, high = np.array(points, float).T
            marker = MARKERS[at % len(MARKERS)]
            (handles[model],) = axes.plot(
                prices, 100 * shares, color=f"C{at}", marker=marker, markersize=3.5, label=model
            )
            axes.fill_between(prices, 100 * low, 100 * high, color=f"C{at}", alpha=0.15, linewidth=0)
        price = labels.get(column) or labels.get(without_alt(column), "Price")
        axes.set(xlabel=label(price, 60), ylabel="Uptake (%)", ylim=(0, 100))
        add_legend(plot, handles)

    opt_out = shown_name(curves[first].opt_out, labels)
    product = f"a product with {curves[first].product}" if curves[first].product else "one of the products on offer"
    caption = f"The chance that {product} is taken over the opt-out ({opt_out}), with a 95% band."
    yield drawn("Uptake by price", caption, 3 + 0.25 * (len(curves) > 1), draw, 0.8 * WIDTH)
