"""One sample, and what each candidate makes of it."""

import math
from dataclasses import replace
from time import process_time
from typing import Any

import numpy as np
import polars as pl

from choicelang.analysis.figures import all_figures, choices_alone
from choicelang.analysis.fitted import Fitted
from choicelang.compiler.graph.node import PERSON, TASK, Array
from choicelang.compiler.models.parameters import Parameters, Role
from choicelang.compiler.passes.signature import Output
from choicelang.dsl import syntax
from choicelang.dsl.checker import with_settings
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, did_you_mean, error
from choicelang.experiments.simulation import Simulated
from choicelang.experiments.study.people import OWNER, TrueWtp, compared, true_wtp
from choicelang.experiments.study.plan import Candidate, Protocol, Setting, checked
from choicelang.fitting.checks import check_problem
from choicelang.fitting.pipeline import unidentified
from choicelang.runtime.estimation import estimate
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.problem import Problem, prepare
from choicelang.runtime.results.recording import record
from choicelang.runtime.results.result import Z_95, Origin
from choicelang.runtime.results.saved import plain

Record = dict[str, Any]  # of one fit, as JSON holds it

# Errors that one sample may cause and the next not. Any other is a mistake in the study, and stops it.
UNLUCKY = ("empty-level", "level-count", "threshold-count", "undefined-at-start", "no-rows")
FIGURES = ("wtp.", "valuation.")


def replicate(protocol: Protocol, job: tuple[Setting, int]) -> list[Record]:
    setting, replication = job
    simulated = protocol.sample(setting, replication)
    truth, records = true_wtp(protocol, simulated), []
    frame = simulated.frame.with_columns(pl.Series(OWNER, truth.owners))
    unanswered = _unanswered(simulated)
    for candidate in protocol.candidates:
        began = process_time()
        try:
            found = _fit(candidate, setting, frame, truth, unanswered)
        except ChoiceError as mistake:
            if (first := mistake.diagnostics[0]).code not in UNLUCKY:
                raise
            found = _failure(first)
        records.append(plain({"candidate": candidate.name, **found, "seconds": process_time() - began}))
    return records


def _unanswered(simulated: Simulated) -> set[str]:
    """The ordered answers of which the sample lacks a level."""
    frame, answers = simulated.frame, simulated.population.program.answers
    given = {name: frame[name].drop_nulls().n_unique() for name in {a.name for a in answers} & {*frame.columns}}
    return {a.name for a in answers if a.scale and given.get(a.name, math.inf) < len(a.scale.levels)}


def prepared(candidate: Candidate, setting: Setting, frame: pl.DataFrame) -> Problem:
    model = with_settings(checked(candidate.model), draws=candidate.draws, starts=candidate.starts)
    # Only the columns that a model mentions are read.
    model = replace(model, statements=(*model.statements, syntax.Name(model.statements[0].span, OWNER)))
    problem, truths = prepare(model, frame, threads=1), setting.truths[candidate.name]
    parameters = problem.program.parameters
    for name in setting.fixed[candidate.name]:
        if name not in parameters.names or name not in truths:
            message = f"`{candidate.name}` cannot fix `{name}`: it must be a parameter, and have a true value"
            raise error("bad-study", None, message, did_you_mean(name, {*parameters.names} - {name}))
    return problem.with_parameters(parameters.fixing({name: truths[name] for name in setting.fixed[candidate.name]}))


def _fit(candidate: Candidate, setting: Setting, frame: pl.DataFrame, truth: TrueWtp, unanswered: set[str]) -> Record:
    problem, truths = prepared(candidate, setting, frame), setting.truths[candidate.name]
    model = problem.program.model
    for answer in problem.program.answers:
        if answer.scale and answer.name in unanswered:  # its thresholds would be matched with the wrong true ones
            raise error("empty-level", None, f"nobody gives one of the answers to `{answer.name}`")
    if candidate.from_truth:
        items = problem.program.parameters.items
        inside = {i.name: truths[i.name] for i in items if i.name in truths and i.low <= truths[i.name] <= i.high}
        problem = problem.with_parameters(problem.program.parameters.starting(inside))
    start = _start(problem.program.parameters, truths) if candidate.from_truth else None
    mistakes = [] if candidate.name in setting.identified else check_problem(problem, frame).errors
    if mistakes and not candidate.allow_unidentified:
        return _failure(mistakes[0])
    estimates = estimate(problem.likelihood, model.settings, start=start)
    counted = estimates.converged or candidate.allow_unidentified and bool(estimates.flat) and not estimates.diverging
    estimates = unidentified(estimates, mistakes[0]) if mistakes else estimates
    result = record(problem, estimates, Origin(model.source.text, model.source.name, frame=True))
    found: Record = {"converged": result.converged, "counted": counted, "reason": result.reason}
    found |= {"loglik": result.loglik, "aic": result.aic, "bic": result.bic, "at_bound": bool(estimates.at_bound)}
    if not counted:
        return found
    fitted = Fitted(result, problem, estimates.points, threads=1)
    fitted.estimates = estimates
    in_splines = {at for penalty in problem.program.parameters.penalties for at in penalty.parameters}
    quantities = {
        name: {"estimate": entry.estimate, "se": entry.error, "low": entry.low, "high": entry.high}
        for at, (name, entry) in enumerate(result.parameters.items())
        if not entry.fixed and at not in in_splines
    }
    quantities |= _figures(fitted, [name for name in candidate.truth if name not in result.parameters])
    found["estimates"] = [{"quantity": name, "true": truths.get(name), **entry} for name, entry in quantities.items()]
    return found | {"loglik_choices": _loglik_of_choices(fitted), "wtp": compared(fitted, candidate, truth)}


def _failure(mistake: Diagnostic) -> Record:
    return {"converged": False, "counted": False, "reason": mistake.message}


def _start(parameters: Parameters, truths: dict[str, float]) -> Array | None:
    """A whole start keeps the truth's signs and order of classes. With less, the usual search finds the rest."""
    free = [item for item in parameters.items if not item.fixed]
    lacking = [item for item in free if item.start is None or item.name not in truths]
    if len(lacking) == len(free) or any(item.in_class is not None or item.role is Role.SPREAD for item in lacking):
        return None
    return np.array([item.value for item in parameters.items])


def _figures(fitted: Fitted, names: list[str]) -> dict[str, Record]:
    """`derive` lines, and any other figure that has a true value, such as `wtp.time` or `valuation.median`."""
    paths = {name: name.split(".", 1) for name in names if name.startswith(FIGURES)}
    if not paths and not fitted.model.derived:
        return {}
    # WTP and its intervals can take longer than the fit.
    figures = all_figures(fitted, among={"derived", *(key for key, _ in paths.values())})
    entries = figures.get("derived", {}) | {name: figures.get(key, {}).get(rest) for name, (key, rest) in paths.items()}
    found = {}
    for name, entry in entries.items():
        if isinstance(entry, dict) and (value := entry.get("estimate")) is not None:
            se = entry.get("se")
            ends = {"low": value - Z_95 * se, "high": value + Z_95 * se} if se else {"low": None, "high": None}
            found[name] = {"estimate": value, "se": se} | {key: entry.get(key, end) for key, end in ends.items()}
    return found


def _loglik_of_choices(fitted: Fitted) -> float:
    program, likelihood = fitted.problem.program, fitted.problem.likelihood
    if not any(answer.level is PERSON for answer in program.answers):
        return fitted.result.loglik
    if likelihood.centred and likelihood.dimensions:
        return choices_alone.figures(fitted)["loglik_choices"]
    # With the fit's own draws, the simulation error is like that of the candidates it is compared with.
    outcomes = [answer for answer in program.answers if answer.level is TASK]
    node = program.integrated(program.log_prior() + program.log_conditional(program.blocks, outcomes))
    theta = fitted.result.values
    (logliks,) = Kernel([Output(node)], program.data.panel, threads=1).run({"theta": theta}, fitted.points)
    return float(likelihood.weights * likelihood.frequencies @ logliks)
