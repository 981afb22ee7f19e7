"""Contingent valuation: what people would pay, from their answers to bids."""

from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.points import ROUGH, drawn
from choicelang.analysis.population.rows import distinct_tasks, thinned
from choicelang.analysis.uncertainty import delta_errors, interval, is_uncertain, krinsky_robb
from choicelang.analysis.valuation.amounts import Line, decay
from choicelang.analysis.valuation.curves import Curves
from choicelang.analysis.valuation.survey import Survey, at_means, find_survey
from choicelang.analysis.valuation.turnbull import turnbull
from choicelang.compiler.graph.algebra import exp
from choicelang.compiler.graph.node import Array, Node
from choicelang.dsl.diagnostics import error
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.result import Z_95

AMOUNTS = ("median", "mean", "mean_truncated", "mean_signed")
MOST_SAMPLES, FEWEST_SAMPLES = 2_000, 500
BUDGET = 10_000_000  # numbers over all Krinsky-Robb samples, beyond which there are fewer samples
ERROR_ROWS = 40  # whose own means give the error of the mean over people
GRID = 101


def check(problem: Problem) -> None:
    program, price = problem.program, problem.program.model.roles["price"]
    if not find_survey(program) and not program.blocks:
        fix = "name the bid in the index of a yes/no outcome, or an outcome that is an amount of money"
        raise error("price-unused", price.span, f"no outcome is a valuation in terms of `{price.text}`", fix)


def figures(fitted: Fitted) -> dict[str, Any]:
    program, likelihood, panel = fitted.problem.program, fitted.problem.likelihood, fitted.problem.sample.panel
    if not (survey := find_survey(program)):
        return {}
    answered = ~np.isnan(survey.low)
    counts = np.bincount(panel.owners, answered).clip(1)
    weights = answered * (likelihood.weights * likelihood.frequencies / counts)[panel.owners]
    ends = np.r_[survey.low[weights > 0], survey.high[weights > 0]]
    line = Line.around(bids := ends[np.isfinite(ends)])
    roots = [survey.accepts, exp(program.log_membership())]
    typical = [at_means(program, root, weights) for root in roots]
    shown = np.linspace(min(0, bids.min()), line.top, GRID)
    found = {"outcome": survey.answer.name, "top_bid": line.top} | _summary(fitted, typical, line, slice(None), shown)
    found["mean_of_people"] = _mean_of_people(fitted, roots, line, weights) if typical != roots else found["mean"]
    found["turnbull"] = _turnbull(fitted, survey)
    if len(labels := program.model.classes) > 1:
        parts = {label: slice(at, at + 1) for at, label in enumerate(labels)}
        found["classes"] = {label: _summary(fitted, typical, line, part, shown) for label, part in parts.items()}
    return {"valuation": found}


def _summary(fitted: Fitted, roots: list[Node], line: Line, within: slice, shown: Array) -> dict[str, Any]:
    program, result = fitted.problem.program, fitted.result
    best = Curves(program, drawn(program, roots), line, within).figures(result.values[None], shown)
    found: dict[str, Any] = {key: {"estimate": best[key][0]} for key in AMOUNTS}
    found["curve"] = {"bid": shown, "estimate": best["curve"][0]}
    if is_uncertain(result):
        curves = Curves(program, drawn(program, roots, ROUGH), line, within)
        count = int(np.clip(BUDGET // curves.size, FEWEST_SAMPLES, MOST_SAMPLES))
        samples = curves.figures(krinsky_robb(result, count, result.settings.seed), shown)
        for key in AMOUNTS:
            found[key] |= interval(samples[key]) if np.isfinite(found[key]["estimate"]) else {}
        found["curve"] |= zip(("low", "high"), np.quantile(samples["curve"], [0.025, 0.975], axis=0), strict=True)
        found["samples"] = count
    for key in AMOUNTS:
        if not np.isfinite(found[key]["estimate"]):
            found[key]["reason"] = _why_not_finite(key, best, line)
    return found


def _why_not_finite(key: str, best: dict[str, Array], line: Line) -> str:
    if key == "median":
        return "the share who would pay never falls through one half as the bid rises"
    if np.isfinite(best["mean"][0]):
        return "the share who would refuse does not vanish fast enough as the bid falls below zero"
    if (power := decay(line.amounts[-2:], best["last"][0])) > 1e-6:
        return f"the share who would pay falls only as the bid to the power -{power:.3g}, and the power must pass -1"
    return "some would pay any amount, since their chance of a yes does not fall to zero as the bid rises"


def _mean_of_people(fitted: Fitted, roots: list[Node], line: Line, weights: Array) -> dict[str, Any]:
    program, result = fitted.problem.program, fitted.result
    curves = Curves(program, drawn(program, roots, ROUGH), line, slice(None))
    tasks, shares = distinct_tasks(program, curves.points.nodes, weights)
    if len(tasks) > (most := max(500, 4 * BUDGET // curves.size)):
        rows, shares = thinned(curves.own_shares(result.values, tasks), shares, most)
        tasks = tasks[rows]
    own = curves.own_means(result.values, tasks)
    if not np.isfinite(mean := own @ shares):
        return {"estimate": mean, "reason": f"it is infinite for {shares[~np.isfinite(own)].sum():.0%} of people"}
    rows, shares = thinned(own, shares, ERROR_ROWS)
    used = {at for root in roots for at in program.registry.used(root, program.data.panel)}
    errors = delta_errors(lambda theta: curves.own_means(theta, tasks[rows])[None] @ shares, result, [*used])
    with np.errstate(all="ignore"):  # symmetric in the log, since the mean is positive and its distribution skewed
        low, high = mean * np.exp(np.array([-Z_95, Z_95]) * errors[0] / mean)
    return {"estimate": mean, "se": errors[0], "low": low, "high": high}


def _turnbull(fitted: Fitted, survey: Survey) -> dict[str, Any]:
    likelihood, owners = fitted.problem.likelihood, fitted.problem.sample.panel.owners
    importance = likelihood.weights * likelihood.frequencies
    counted = ~np.isnan(survey.low) & (importance[owners] > 0)
    found, se = turnbull(survey.low[counted], survey.high[counted], importance[owners[counted]]), np.nan
    if found.influence is not None:
        effects = likelihood.weights * np.bincount(owners[counted], found.influence, likelihood.n_persons)
        if likelihood.clusters is None:
            se = float(np.sqrt(likelihood.frequencies @ effects**2))
        else:
            se = float(np.linalg.norm(np.bincount(likelihood.clusters, likelihood.frequencies * effects)))
    ends = {"low": found.bound - Z_95 * se, "high": found.bound + Z_95 * se}
    return {"estimate": found.bound, "se": se, **ends, "bid": found.bids, "share": found.shares}
