"""The fit of a hybrid model's choices without its measures, which a mixed logit's can be compared with."""

from dataclasses import replace
from typing import Any

from choicelang.analysis.fitted import Fitted
from choicelang.compiler.graph.node import TASK
from choicelang.compiler.lowering.program import Program, lower
from choicelang.dsl.settings import Settings
from choicelang.runtime.integration import integration_for
from choicelang.runtime.likelihood import Likelihood


def choices_alone(fitted: Fitted) -> tuple[Program, Likelihood, Settings]:
    sample, settings = fitted.problem.sample, Settings(seed=fitted.result.settings.seed)
    program = lower(replace(fitted.model, settings=settings), sample)
    program = replace(program, answers=[answer for answer in program.answers if answer.level is TASK])
    return program, Likelihood(program, sample, fitted.threads), settings


def figures(fitted: Fitted) -> dict[str, Any]:
    (program, likelihood, settings), theta = choices_alone(fitted), fitted.result.values
    importance = likelihood.weights * likelihood.frequencies
    # The fit's own points follow posteriors that know the measures, and are too narrow for the choices alone.
    points = integration_for(likelihood, settings).accurate(theta)
    loglik, null = importance @ likelihood.evaluate(theta, points)[0], program.null_logliks()
    chance = None if null is None else importance @ null
    return {"loglik_choices": loglik, "rho_squared_choices": 1 - loglik / chance if chance else None}
