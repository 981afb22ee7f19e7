"""The price curve of a conjoint study."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from choicelang.report.document import Figure
from choicelang.report.labels import printed
from choicelang.report.plots.canvas import BLUE, panels
from choicelang.runtime.results.conjoint import Uptake
from choicelang.runtime.results.result import Result


def price_curve(uptake: Uptake | None, result: Result) -> Iterator[Figure]:
    if not uptake or len(uptake.curve) < 2:
        return
    rows = [(point.price, point.uptake.estimate, point.uptake.low, point.uptake.high) for point in uptake.curve]
    prices, shares, low, high = np.array(rows, float).T

    def draw(axes: Any, name: str) -> None:
        axes.plot(prices, shares, color=BLUE, marker="o", markersize=3)
        axes.fill_between(prices, low, high, color=BLUE, alpha=0.15, linewidth=0)
        axes.set_xlabel("Price")
        axes.set_ylim(0, 1)

    caption = "The chance that one product is taken over the opt-out, with its 95% interval."
    yield panels("Uptake by price", caption, [f"Against {printed(uptake.opt_out, result)}"], draw, 2.4)
