"""Contingent valuation: what people would pay, from their answers to bids."""

from dataclasses import replace
from functools import partial

import numpy as np

from choicelang.analysis.evaluator import Cases, Evaluator
from choicelang.analysis.evaluator.tastes import FINE, ROUGH, GridSizes, quadrature
from choicelang.analysis.evaluator.vocabulary import TASK, Array, Node, exp
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import interval, is_uncertain, krinsky_robb, without_undetermined
from choicelang.analysis.uncertainty.ranges import posterior_centre, uncertainty_of_one
from choicelang.analysis.valuation.amounts import AmountGrid, decay
from choicelang.analysis.valuation.curves import Curves
from choicelang.analysis.valuation.survey import Survey, at_means, find_survey
from choicelang.analysis.valuation.turnbull import turnbull
from choicelang.analysis.welfare.trips import priced_counts
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.welfare import AcceptanceCurve, Amount, TurnbullBound, Valuation, ValuationSummary

AMOUNTS = ("median", "mean", "mean_truncated", "mean_signed")
MOST_SAMPLES, FEWEST_SAMPLES = 2_000, 500
BUDGET = 10_000_000  # numbers over all Krinsky-Robb samples, beyond which there are fewer samples
FEWEST_ROWS = 500  # whose own means give the mean over people
ERROR_ROWS = 40  # whose own means give the error of the mean over people
GRID = 101
ALL = slice(None)  # of the classes
NO_DECAY = 1e-6  # as a power of the bid


def check(population: Evaluator) -> None:
    program, price = population.program, population.model.roles["price"]
    if not find_survey(program) and not program.blocks and not priced_counts(program):
        fix = "name the bid in the index of a yes/no outcome, the cost in that of a count, or an amount of money"
        raise error("price-unused", price.span, f"no outcome is a valuation in terms of `{price.text}`", fix)


def figures(fitted: Fitted) -> dict[str, Valuation]:
    population = fitted.population
    program = population.program
    if not (survey := find_survey(program)):
        return {}
    weights = population.shared_among_tasks(~np.isnan(survey.low))
    ends = np.r_[survey.low[weights > 0], survey.high[weights > 0]]
    line = AmountGrid.around(bids := ends[np.isfinite(ends)])
    quantities = [survey.accepts, exp(program.log_membership())]
    typical = [at_means(program, quantity, weights) for quantity in quantities]
    shown = np.linspace(min(0, bids.min()), line.top, GRID)
    whole = _summary(fitted, typical, line, ALL, shown)
    classes = None
    if len(labels := program.model.classes) > 1:
        classes = {label: _summary(fitted, typical, line, slice(at, at + 1), shown) for at, label in enumerate(labels)}
    valuation = Valuation(
        outcome=survey.answer.name,
        top_bid=line.top,
        mean_of_people=_mean_of_people(fitted, quantities, line, weights) if typical != quantities else whole.mean,
        turnbull=_turnbull(fitted, survey),
        classes=classes,
        **whole,
    )
    return {"valuation": valuation}


def task_means(fitted: Fitted, survey: Survey, kind: str) -> Array:
    """One of the means of WTP, for the covariates of each task."""
    population, ends = fitted.population, np.r_[survey.low, survey.high]
    quantities = [survey.accepts, exp(population.program.log_membership())]
    cases = population.cases(quantities, weights=np.ones(population.panel.n_tasks))
    return _curves(cases, quantities, AmountGrid.around(ends[np.isfinite(ends)])).own_means(fitted.result.values, kind)


def _curves(
    cases: Cases, quantities: list[Node], line: AmountGrid, within: slice = ALL, effort: GridSizes = ROUGH
) -> Curves:
    accepts, membership = quantities
    return Curves(cases.crossed(quadrature(cases.program, quantities, effort)), accepts, membership, line, within)


def _summary(fitted: Fitted, quantities: list[Node], line: AmountGrid, within: slice, shown: Array) -> ValuationSummary:
    """The quantities read no data, so one case stands for all."""
    result, case = fitted.result, fitted.population.cases(quantities, distinct=True)
    best = _curves(case, quantities, line, within, FINE).figures(result.values[None], shown)
    samples, count, band = {}, None, []
    if is_uncertain(result):
        curves = _curves(case, quantities, line, within)
        count = int(np.clip(BUDGET // curves.size, FEWEST_SAMPLES, MOST_SAMPLES))
        thetas = krinsky_robb(result, count, result.settings.seed)
        samples = curves.figures(thetas, shown)
        for key, draws in samples.items() if result.search.open_steps else ():
            figure = partial(lambda key, thetas: curves.figures(thetas, shown)[key], key)
            samples[key] = without_undetermined(draws, figure, result)
        band = np.quantile(samples["curve"], [0.025, 0.975], axis=0).tolist()

    def amount(key: str) -> Amount:
        if not np.isfinite(estimate := best[key][0]):
            return Amount(estimate, reason=_why_not_finite(key, best, line))
        ends = interval(samples.get(key))
        if result.posterior:
            estimate = posterior_centre(estimate, samples[key], result, thetas)
        return Amount(estimate, low=ends["low"], high=ends["high"])

    median, mean, truncated, signed = map(amount, AMOUNTS)
    curve = AcceptanceCurve(shown.tolist(), best["curve"][0].tolist(), *band)
    return ValuationSummary(median, mean, truncated, signed, curve, count)


def _why_not_finite(key: str, best: dict[str, Array], line: AmountGrid) -> str:
    if key == "median":
        return "the share who would pay never falls through one half as the bid rises"
    if np.isfinite(best["mean"][0]):
        return "the share who would refuse does not vanish fast enough as the bid falls below zero"
    if (power := decay(line.amounts[-2:], best["last"][0])) > NO_DECAY:
        return f"the share who would pay falls only as the bid to the power -{power:.3g}, and the power must pass -1"
    return "some would pay any amount, since their chance of a yes does not fall to zero as the bid rises"


def _mean_of_people(fitted: Fitted, quantities: list[Node], line: AmountGrid, weights: Array) -> Amount:
    program, result = fitted.population.program, fitted.result
    curves = _curves(fitted.population.cases(quantities, weights=weights, distinct=True), quantities, line)
    if len(curves.cases) > (most := max(FEWEST_ROWS, 4 * BUDGET // curves.size)):
        curves = replace(curves, cases=curves.cases.thinned(curves.own_shares(result.values), most))
    own, shares = curves.own_means(result.values), curves.cases.weights
    if not np.isfinite(mean := float(own @ shares)):
        return Amount(mean, reason=f"it is infinite for {shares[~np.isfinite(own)].sum():.0%} of people")
    few = replace(curves, cases=curves.cases.thinned(own, ERROR_ROWS))
    used = {at for quantity in quantities for at in program.registry.used(quantity, program.data.panel)}
    found = uncertainty_of_one(lambda theta: few.own_means(theta)[None] @ few.cases.weights, result, [*used])

    def in_logs(mean: float, error: float) -> tuple[float, float]:
        """The mean is positive, and its distribution skewed."""
        with np.errstate(all="ignore"):
            low, high = mean * np.exp(np.array(result.interval(0, np.divide(error, mean))))
        return low, high

    return Amount(*found[0].around(mean, in_logs))


def _turnbull(fitted: Fitted, survey: Survey) -> TurnbullBound:
    likelihood, owners = fitted.problem.likelihood, fitted.population.panel.owners
    importance = fitted.population.importance(TASK)
    counted = ~np.isnan(survey.low) & (importance > 0)
    found, se = turnbull(survey.low[counted], survey.high[counted], importance[counted]), np.nan
    if found.influence is not None:
        effects = np.bincount(owners[counted], likelihood.task_weights[counted] * found.influence, likelihood.n_persons)
        if likelihood.clusters is None:
            se = float(np.sqrt(likelihood.frequencies @ effects**2))
        else:
            se = float(np.linalg.norm(np.bincount(likelihood.clusters, likelihood.frequencies * effects)))
    low, high = fitted.result.interval(found.bound, se)
    return TurnbullBound(found.bound, se, low, high, found.bids.tolist(), found.shares.tolist())
