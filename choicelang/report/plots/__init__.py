"""The plots of a report. Each function yields nothing for a model that has no such plot."""

from collections.abc import Iterator, Mapping

import numpy as np

from choicelang.analysis.explanation.specification import Specification
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.welfare.wtp import wtp_distribution
from choicelang.report.document import Figure
from choicelang.report.labels import printed
from choicelang.report.plots import curves, estimates
from choicelang.report.plots.conjoint import price_curve
from choicelang.report.plots.nests import nest_tree
from choicelang.report.plots.posterior import chain_plots
from choicelang.runtime.results.conjoint import Uptake

WTP_QUANTILES = 200


def all_plots(
    fitted: Fitted,
    specification: Specification,
    shares: Mapping[str, Mapping[str, float]],
    uptake: Uptake | None = None,
) -> Iterator[Figure]:
    result = fitted.result
    yield from estimates.coefficients(result)
    yield from chain_plots(result)
    for choice in specification.choices:
        yield from nest_tree(choice, result)
    yield from estimates.class_profiles(result)
    yield from curves.tastes(result)
    if result.figures.get("wtp") and not fitted.without_data:
        caption = "How WTP differs between people and tasks, without its far tails. This is not sampling error."
        quantiles, levels = wtp_distribution(fitted, WTP_QUANTILES), (np.arange(WTP_QUANTILES) + 0.5) / WTP_QUANTILES
        quantiles = {printed(name, result): found for name, found in quantiles.items()}
        yield from curves.densities("Distribution of willingness to pay", caption, quantiles, levels)
    yield from price_curve(uptake, result)
    yield from curves.splines(result)
    yield from curves.acceptance(result)
    yield from estimates.shares({printed(name, result): found for name, found in shares.items()})
