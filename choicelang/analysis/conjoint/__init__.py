"""The figures of a conjoint study. They cost more than a small fit, and so are computed only on request."""

from collections.abc import Callable, Sequence
from typing import Any

from choicelang.analysis.conjoint.constants import constant_wtp
from choicelang.analysis.conjoint.features import Products
from choicelang.analysis.conjoint.importance import importance
from choicelang.analysis.conjoint.preference_shares import preference_shares
from choicelang.analysis.conjoint.subgroups import wtp_by
from choicelang.analysis.conjoint.uptake import uptake
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.runtime.results.conjoint import ConjointFigures


def figures_for_report(fitted: Fitted) -> ConjointFigures:
    """Importance and uptake describe an experiment's levels, so data with many values get only their constants."""
    if fitted.without_data or fitted.model.has_amounts:
        return ConjointFigures()
    population = fitted.population
    if all(Products(population, block).is_experiment for block in population.program.blocks):
        return conjoint_figures(fitted)
    try:
        return ConjointFigures(constant_wtp=constant_wtp(fitted) or None)
    except ChoiceError:
        return ConjointFigures()


def conjoint_figures(
    fitted: Fitted,
    by: str | None = None,
    product: str | None = None,
    prices: Sequence[float] = (),
    opt_out: str | None = None,
) -> ConjointFigures:
    """Every figure that applies. It is an error if one cannot be had that an argument asks for."""
    makers: dict[str, Callable[[], object]] = {}
    if any(block.rule.answer == "pair" for block in fitted.population.program.blocks):
        makers["preference_shares"] = lambda: preference_shares(fitted)
    makers["importance"] = lambda: importance(fitted, opt_out)
    if "price" in fitted.model.roles:
        makers["constant_wtp"] = lambda: constant_wtp(fitted, opt_out)
    if by:
        makers["wtp_by"] = lambda: wtp_by(fitted, by)
    makers["uptake"] = lambda: uptake(fitted, product, prices, opt_out)
    asked_for = {"wtp_by": by, "uptake": product or prices or opt_out}
    found: dict[str, Any] = {}
    for name, make in makers.items():
        try:
            found[name] = make() or None
        except ChoiceError as refusal:
            if asked_for.get(name):
                raise
            found.setdefault("not_computed", {})[name] = refusal.diagnostics[0].message
    return ConjointFigures(**found)
