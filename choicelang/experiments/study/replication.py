"""One sample, and what each candidate makes of it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from time import process_time

import polars as pl

from choicelang.analysis.figures import all_figures, choices_alone
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.whole_fit import as_fitted, check_all, origin
from choicelang.compiler.graph.node import PERSON, TASK
from choicelang.compiler.passes.signature import Output
from choicelang.dsl import syntax
from choicelang.dsl.checker import with_settings
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, did_you_mean, error, listed
from choicelang.experiments.simulation import Simulated
from choicelang.experiments.study.entries import expression
from choicelang.experiments.study.outcomes import CandidateFit, QuantityEstimate
from choicelang.experiments.study.people import OWNER, TrueWtp, compared, true_wtp
from choicelang.experiments.study.plan import Candidate, Protocol, StudySetting, checked
from choicelang.fitting.checks import CheckReport
from choicelang.fitting.checks.description import describe_size
from choicelang.fitting.pipeline import FitOptions, solve
from choicelang.runtime.data.tables import Table, Wanted, load_table
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.problem import Problem, prepare

# Errors that one sample may cause and the next not. Any other is a mistake in the study, and stops it.
UNLUCKY = ("empty-level", "level-count", "threshold-count", "undefined-at-start", "no-rows")
FIGURES = ("wtp.", "valuation.")


def replicate(protocol: Protocol, job: tuple[StudySetting, int]) -> list[CandidateFit]:
    """Draw one setting's sample with this number, and fit each candidate to it."""
    setting, replication = job
    simulated = protocol.sample(setting, replication)
    truth = true_wtp(protocol, simulated)
    records = []
    frame = simulated.frame.with_columns(pl.Series(OWNER, truth.owners))
    unanswered, table = _unanswered(simulated), cache(lambda: load_table([], Wanted(frozenset(frame.columns)), frame))
    for candidate in protocol.candidates:
        began = process_time()
        try:
            problem = prepared(candidate, setting, table() if _reads_plainly(candidate) else frame)
            found = _fit(candidate, setting, problem, frame, truth, unanswered)
        except ChoiceError as mistake:
            if (first := mistake.diagnostics[0]).code not in UNLUCKY:
                raise
            found = _failure(candidate, first)
        records.append(replace(found, seconds=process_time() - began))
    return records


def _unanswered(simulated: Simulated) -> set[str]:
    """The ordered answers of which the sample lacks a level."""
    frame, answers = simulated.frame, simulated.population.program.answers
    given = {name: frame[name].drop_nulls().n_unique() for name in {a.name for a in answers} & {*frame.columns}}
    return {a.name for a in answers if a.scale and given.get(a.name, math.inf) < len(a.scale.levels)}


def _reads_plainly(candidate: Candidate) -> bool:
    """Whether it takes a sample as it comes, so that one reading serves all such candidates."""
    return all(isinstance(one, syntax.Data) and not one.options for one in checked(candidate.model).tables)


def prepared(candidate: Candidate, setting: StudySetting, sample: pl.DataFrame | Table) -> Problem:
    """Make a candidate's problem on a sample, with the parameters that the study fixes at their true values."""
    model = with_settings(checked(candidate.model), draws=candidate.draws, starts=candidate.starts)
    in_wtp = names_in(model, map(expression, candidate.wtp.values()))
    model = replace(model, also_read=model.also_read | {OWNER, *(name.text for name in in_wtp)})
    problem, truths = prepare(model, sample, threads=1), setting.truths[candidate.name]
    parameters = problem.program.parameters
    for name in setting.fixed[candidate.name]:
        if name not in parameters.names or name not in truths:
            message = f"`{candidate.name}` cannot fix `{name}`: it must be a parameter, and have a true value"
            raise error("bad-study", None, message, did_you_mean(name, {*parameters.names} - {name}))
    return problem.with_parameters(parameters.fixing({name: truths[name] for name in setting.fixed[candidate.name]}))


def _fit(
    candidate: Candidate,
    setting: StudySetting,
    problem: Problem,
    frame: pl.DataFrame,
    truth: TrueWtp,
    unanswered: set[str],
) -> CandidateFit:
    model, truths = problem.program.model, setting.truths[candidate.name]
    for answer in problem.program.answers:
        if answer.scale and answer.name in unanswered:  # its thresholds would be matched with the wrong true ones
            raise error("empty-level", None, f"nobody gives one of the answers to `{answer.name}`")
    if candidate.name in setting.identified:
        checks = CheckReport([], [], describe_size(problem))
    else:
        checks = check_all(problem, frame)
    if checks.errors and not candidate.allow_unidentified:
        return _failure(candidate, checks.errors[0])
    options = FitOptions(start=truths if candidate.from_truth else None, threads=1, allow_unidentified=True, brief=True)
    solution = solve(problem, checks, origin(model, frame), options)
    estimates = solution.estimates
    result = solution.result
    # An estimate at a limit has no value to average.
    counted = (solution.converged or candidate.allow_unidentified and bool(estimates.flat)) and not estimates.limits
    found = CandidateFit(
        candidate.name,
        result.converged,
        counted,
        result.reason or (f"the maximum is at a limit of {listed(estimates.limits)}" if estimates.limits else ""),
        loglik=result.loglik,
        aic=result.aic,
        bic=result.bic,
        at_bound=bool(estimates.at_bound),
    )
    if not counted:
        return found
    fitted = as_fitted(solution, threads=1)
    in_splines = {at for penalty in problem.program.parameters.penalties for at in penalty.parameters}
    quantities = [
        QuantityEstimate(name, truths.get(name), entry.estimate, entry.error, entry.low, entry.high)
        for at, (name, entry) in enumerate(result.parameters.items())
        if not entry.fixed and at not in in_splines
    ]
    quantities += _figures(fitted, [name for name in candidate.truth if name not in result.parameters], truths)
    wtp = compared(fitted, candidate, truth)
    return replace(found, estimates=quantities, loglik_choices=_loglik_of_choices(fitted), wtp=wtp)


def _failure(candidate: Candidate, mistake: Diagnostic) -> CandidateFit:
    return CandidateFit(candidate.name, converged=False, counted=False, reason=mistake.message)


def _figures(fitted: Fitted, names: list[str], truths: dict[str, float]) -> list[QuantityEstimate]:
    """`derive` lines, and any other figure that has a true value, such as `wtp.time` or `valuation.median`."""
    paths = {name: name.split(".", 1) for name in names if name.startswith(FIGURES)}
    if not paths and not fitted.model.derived:
        return []
    # WTP and its intervals can take longer than the fit.
    figures = all_figures(fitted, among={"derived", *(key for key, _ in paths.values())})
    entries = figures.get("derived", {}) | {name: figures.get(key, {}).get(rest) for name, (key, rest) in paths.items()}
    found = []
    for name, entry in entries.items():
        if isinstance(entry, Mapping) and (value := entry.get("estimate")) is not None:
            se = entry.get("error", entry.get("se"))
            low, high = fitted.result.interval(value, se) if se else (None, None)
            ends = entry.get("low", low), entry.get("high", high)
            found.append(QuantityEstimate(name, truths.get(name), value, se, *ends))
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
    return float(likelihood.importance @ logliks)
