"""The fit of a hybrid model's choices without its measures, which a mixed logit's can be compared with."""

from typing import Any

from choicelang.analysis.evaluator.core import without_measures
from choicelang.analysis.evaluator.vocabulary import Program
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.settings import Settings
from choicelang.runtime.integration import integration_for
from choicelang.runtime.likelihood import Likelihood


def choices_alone(fitted: Fitted) -> tuple[Program, Likelihood, Settings]:
    settings = Settings(seed=fitted.result.settings.seed)
    problem = without_measures(fitted.problem, settings, fitted.threads)
    return problem.program, problem.likelihood, settings


def figures(fitted: Fitted) -> dict[str, Any]:
    (program, likelihood, settings), theta = choices_alone(fitted), fitted.result.values
    importance = likelihood.importance
    # The fit's own points follow posteriors that know the measures, and are too narrow for the choices alone.
    points = integration_for(likelihood, settings).accurate(theta)
    loglik, null = importance @ likelihood.logliks(theta, points), program.null_logliks()
    chance = None if null is None else importance @ null
    return {"loglik_choices": loglik, "rho_squared_choices": 1 - loglik / chance if chance else None}
