"""How well a fit predicts choices that it has not seen."""

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.posterior import posterior_on
from choicelang.analysis.evaluator.vocabulary import TASK, Array, Block
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.posterior.averaging import FEWEST_DRAWS, parameter_draws
from choicelang.analysis.prediction.forecasts import forecasts
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.records import Record


class HeldOutScore(Record):
    """For one `choice` block. The log score is the mean log of the probability given to what was chosen."""

    choices: float
    hit_rate: float  # the share of choices that went to the most probable alternative; a tie is split
    log_score: float
    chance_hit_rate: float  # the same two, if all available alternatives were equally likely
    chance_log_score: float
    given_answers: bool  # whether the people were in the fit, whose answers then speak for their tastes


def held_out_scores(fitted: Fitted, data: object) -> dict[str, HeldOutScore]:
    """Score further tasks of the fit's people by their own tastes, or those of new people by the population's."""
    population = Evaluator.of_population(fitted.model, fitted.sample(data), fitted.threads)
    if fitted.model.has_only_amounts:
        fix = "compare predicted with observed amounts by `choice predict --data`, or use `choice compare --folds`"
        raise population.program.amount_blocks[0].refusal("a hit rate is that of single choices", fix)
    population.program.check_defined(fitted.result.values)
    sample, panel = population.sample, population.panel
    known = _are_known(fitted, population)
    thetas = parameter_draws(fitted, FEWEST_DRAWS)
    each = (
        posterior_on(sample, fitted.problem, fitted.points, theta, fitted.threads) if known else population
        for theta in thetas
    )
    total: dict[str, Array] = {}
    for theta, evaluator in zip(thetas, each, strict=True):
        for forecast in forecasts(evaluator.program, given_answers=known):
            if isinstance(forecast.part, Block):
                found = evaluator.mean(forecast.node, theta, (TASK, forecast.axis)) / len(thetas)
                total[forecast.name] = total.get(forecast.name, 0) + found

    scores = {}
    for forecast in forecasts(population.program):
        if forecast.name in total and (observed := forecast.observed()) is not None:
            chosen, offered = forecast.known(observed, panel), forecast.known(forecast.offered, panel) > 0
            weights = population.importance(TASK) * population.known(forecast.asked * forecast.choices_made(), TASK)
            if (counted := (weights > 0) & ~np.isnan(chosen).any(axis=1)).any():
                predicted = total[forecast.name][counted]
                scores[forecast.name] = _score(predicted, chosen[counted], offered[counted], weights[counted], known)
    if not scores:
        raise error("no-answers", None, f"{sample.name} holds no choices to score", "give tasks with their answers")
    return scores


def _are_known(fitted: Fitted, population: Evaluator) -> bool:
    """Whether the people were in the fit, and it tells them apart."""
    program = population.program
    if "person" not in fitted.model.roles or not (program.classes or program.variables.person.dimensions.size):
        return False
    labels = population.sample.person_labels
    new = sorted(set(labels) - set(fitted.problem.sample.person_labels))
    if 0 < len(new) < len(labels):
        message = f"some people of {population.sample.name} were in the fit, but others, such as {new[0]}, were not"
        raise error("no-answers", None, message, "score the two groups apart")
    return not new


def _score(
    probabilities: Array, chosen: Array, offered: np.ndarray, weights: Array, given_answers: bool
) -> HeldOutScore:
    probabilities = np.where(offered, probabilities, 0)
    best = probabilities >= probabilities.max(axis=1, keepdims=True) * (1 - 1e-12)
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(chosen > 0, probabilities, 1))
    by_task = (
        (chosen * best).sum(axis=1) / best.sum(axis=1),
        (chosen * logs).sum(axis=1),
        1 / offered.sum(axis=1),
        -np.log(offered.sum(axis=1)),
    )
    hits, score, chance_hits, chance_score = (float(np.average(values, weights=weights)) for values in by_task)
    return HeldOutScore(float(weights.sum()), hits, score, chance_hits, chance_score, given_answers)
