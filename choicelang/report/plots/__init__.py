"""The plots of a fit. Each function yields nothing for a model that has no such plot."""

from collections.abc import Iterator, Mapping

from choicelang.analysis.explanation.specification import Specification
from choicelang.analysis.fitted import Fitted
from choicelang.report.journal.money import WTP
from choicelang.report.journal.options import RowSelection
from choicelang.report.labels import printed
from choicelang.report.plots import conjoint, curves, estimates, money
from choicelang.report.plots.canvas import Plot
from choicelang.report.plots.nests import nest_tree
from choicelang.report.plots.posterior import chain_plots
from choicelang.runtime.results.conjoint import ConjointFigures


def report_plots(
    fitted: Fitted, specification: Specification, shares: Mapping[str, Mapping[str, float]], figures: ConjointFigures
) -> Iterator[Plot]:
    """All that apply, from the figures that a report has already worked out."""
    result, fits, every = fitted.result, {"": fitted}, RowSelection()
    yield from estimates.coefficients(fits, every)
    yield from chain_plots(result)
    for choice in specification.choices:
        yield from nest_tree(choice, result)
    yield from estimates.class_profiles("", fitted, every)
    yield from curves.tastes(fitted, every)
    if result.figures.wtp:
        yield from money.money_intervals(WTP, fits, every)
        yield from () if fitted.without_data else money.wtp_densities("", fitted, every)
    yield from conjoint.preference_shares({"": figures.preference_shares}, fits, every)
    yield from conjoint.importance({"": figures.importance}, fits, every)
    yield from conjoint.uptake_curves({"": figures.uptake}, fits, every)
    yield from curves.splines(result)
    yield from curves.acceptance(result)
    yield from estimates.shares({printed(name, result): found for name, found in shares.items()})
