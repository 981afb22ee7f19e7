"""From the driver's estimates to a result."""

import math
from dataclasses import asdict
from typing import Any

from choicelang.compiler.graph.algebra import missing, negation, total, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, add
from choicelang.compiler.lowering.program import Program
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.constraints import constraints
from choicelang.runtime.results.fingerprints import fingerprint
from choicelang.runtime.results.result import Estimate, Origin, Result


def record(problem: Problem, estimates: Estimates, origin: Origin) -> Result:
    likelihood, parameters = problem.likelihood, problem.program.parameters
    importance, null = likelihood.weights * likelihood.frequencies, null_logliks(problem.program)
    penalised = sum(len(penalty.parameters) for penalty in parameters.penalties)
    smooth = sum(found.edf for found in estimates.smooths.values())
    simulation = {"scheme": estimates.scheme, "draws": round(estimates.draws), "loglik_error": estimates.loglik_error}
    if inner := problem.program.variables.task.axis:
        simulation["task_draws"] = inner.size
    return Result(
        model=origin,
        settings=problem.program.model.settings,
        coding=problem.sample.coding,
        converged=estimates.converged,
        reason=estimates.reason,
        loglik=estimates.loglik,
        loglik_null=None if null is None else float(importance @ null),
        n_persons=count(likelihood.frequencies.sum()),
        n_tasks=count((likelihood.frequencies * likelihood.tasks_per_person).sum()),
        n_parameters=sum(not item.fixed for item in parameters.items) - penalised + smooth,
        weighted=likelihood.weighted,
        parameters={name: _estimate(problem, estimates, at) for at, name in enumerate(parameters.names)},
        covariances={
            "hessian": estimates.covariance,
            "robust": estimates.covariance_robust,
            "bhhh": estimates.covariance_bhhh,
        },
        sample=sample_facts(problem),
        search={
            "iterations": estimates.iterations,
            "evaluations": estimates.evaluations,
            "scaled_gradient": estimates.scaled_gradient,
            "start_logliks": list(estimates.start_logliks),
            "starts_at_best": estimates.starts_at_best,
            "flat": [list(group) for group in estimates.flat],
        },
        simulation=simulation if estimates.scheme or inner else None,
        constraints=constraints(parameters),
        timing={
            "compile_s": likelihood.kernel.compiled.compile_s,
            "fit_s": estimates.fit_s,
            "evaluation_s": estimates.evaluation_s,
        },
    )


def sample_facts(problem: Problem) -> dict[str, Any]:
    likelihood = problem.likelihood
    return {
        "name": problem.sample.name,
        "rows": problem.sample.table.height,
        "keeps": [asdict(dropped) for dropped in problem.dropped],
        "notes": problem.sample.table.notes,
        "clusters": count(likelihood.frequencies.sum())
        if likelihood.clusters is None
        else int(likelihood.clusters.max()) + 1,
        "fingerprint": fingerprint(problem),
    }


def _estimate(problem: Problem, estimates: Estimates, at: int) -> Estimate:
    parameter = problem.program.parameters.items[at]
    se, robust, bhhh = (
        math.sqrt(matrix[at, at]) if matrix is not None and matrix[at, at] > 0 else None
        for matrix in (estimates.covariance, estimates.covariance_robust, estimates.covariance_bhhh)
    )
    error = robust if problem.likelihood.weighted else se
    at_bound = parameter.name in estimates.at_bound
    return Estimate(float(estimates.values[at]), se, robust, bhhh, error, parameter.fixed, at_bound)


def null_logliks(program: Program) -> Array | None:
    if any(answer.level is PERSON or answer.family.kind not in ("binary", "ordered") for answer in program.answers):
        return None
    terms = [where(block.asked, block.log_chance(), 0) for block in program.blocks]
    for answer in program.answers:
        levels = len(answer.scale.levels) if answer.scale else 2
        terms.append(where(answer.asked, -math.log(levels) * negation(missing(answer.observed())), 0))
    return evaluate(total(TASK, add(*terms)), program.data.panel, (PERSON,))


def count(amount: float) -> float:
    return int(amount) if float(amount).is_integer() else float(amount)
