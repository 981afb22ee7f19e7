"""Fitting to some people and predicting the others. A frequency of zero leaves a person out, so one kernel serves."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np

from choicelang.analysis.comparison.pairs import NamedFit
from choicelang.analysis.evaluator.vocabulary import TASK, Integers
from choicelang.analysis.figures.choices_alone import choices_alone
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.shares import shares
from choicelang.dsl.diagnostics import error
from choicelang.fitting.pipeline import refit
from choicelang.fitting.workers import map_on
from choicelang.runtime.execution.pools import pool
from choicelang.runtime.integration import integration_for
from choicelang.runtime.integration.sequences import mixed
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.counts import sample_size
from choicelang.runtime.results.records import Record
from choicelang.runtime.results.result import Estimate, Result
from choicelang.runtime.results.welfare import Share

MOST_FOLDS = 1_000


class Fold(Record):
    """Everything is about the people held out. A hybrid model's log-likelihood is that of its choices alone."""

    n_persons: float
    n_tasks: float
    loglik: float
    squared_deviance: float | None
    converged: bool
    reason: str


def assign_folds(entry: NamedFit, folds: int, seed: int) -> Integers:
    """Give each person a fold. It follows their label, and keeps a cluster together."""
    likelihood = entry.problem.likelihood
    groups = np.arange(likelihood.n_persons) if likelihood.clusters is None else likelihood.clusters
    keys = likelihood.person_keys[np.unique(groups, return_index=True)[1]]
    if not isinstance(folds, Integral) or not 2 <= folds <= min(len(keys), MOST_FOLDS):
        message = f"the number of folds must be from 2 to {min(len(keys), MOST_FOLDS):,}"
        raise error("setting-range", None, message, "each needs a person, or a cluster, of its own")
    return (np.argsort(np.argsort(mixed(keys, seed))) % folds)[groups]


def validate(
    entry: NamedFit, fold_of: Integers, progress: Callable[[str], None], scheduler: object = None
) -> list[Fold]:
    """Hold out each fold in turn, fit to the others, and score the people held out."""
    folds = int(fold_of.max()) + 1
    found: list[Fold] = []
    progress(f"{entry.name}, fold 1 of {folds}")
    with pool(scheduler, cores=entry.fitted.threads) as workers:
        for fold in map_on(workers, entry.problem, partial(_held_out, entry.fitted.result, fold_of), range(folds)):
            found.append(fold)
            progress(f"{entry.name}, fold {min(len(found) + 1, folds)} of {folds}")
    return found


def _held_out(result: Result, fold_of: Integers, problem: Problem, fold: int) -> Fold:
    likelihood = problem.likelihood
    held = fold_of == fold
    estimates = refit(problem, likelihood.frequencies * ~held, result.values)
    parameters = dict(zip(result.parameters, map(Estimate, estimates.values), strict=True))
    refitted = Fitted(replace(result, parameters=parameters), problem, threads=likelihood.threads)
    scored, settings = choices_alone(refitted)[1:] if refitted.model.is_hybrid else (likelihood, result.settings)
    tested = scored.with_frequencies(scored.frequencies * held)
    points = integration_for(tested, settings).accurate(estimates.values)
    loglik = float(tested.importance[held] @ tested.evaluate(estimates.values, points)[0][held])
    size = sample_size(problem, among=held)
    deviance = squared_deviance(refitted, held)
    return Fold(size.people, size.tasks, loglik, deviance, estimates.converged, estimates.reason)


def task_shares(fitted: Fitted, people: np.ndarray | None = None) -> dict[str, Share]:
    """Predicted and observed shares of the alternatives and levels that tasks are answered with."""
    program = fitted.problem.program
    if not program.blocks and not any(answer.level is TASK and answer.levels for answer in program.answers):
        return {}
    prediction = Prediction(fitted)
    prediction = prediction if people is None else prediction.among(people[prediction.panel.owners])
    prediction.forecasts = [forecast for forecast in prediction.forecasts if forecast.level is TASK and forecast.labels]
    return {key: share for key, share in shares(prediction, with_errors=False).items() if "observed" in share}


def squared_deviance(fitted: Fitted, people: np.ndarray | None = None) -> float | None:
    """The sum of squared gaps between observed and predicted shares, in percentage points."""
    found = task_shares(fitted, people).values()
    return sum((100 * (share["observed"] - share.predicted)) ** 2 for share in found) if found else None
