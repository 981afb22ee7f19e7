"""A fit from beginning to end."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from choicelang.dsl.settings import Settings
from choicelang.runtime.draws import Integration, integration_for
from choicelang.runtime.draws.pool import mean_count
from choicelang.runtime.draws.sequences import Floats
from choicelang.runtime.estimation.classes import class_probabilities, empty_classes, relative_entropy
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.covariance import covariances
from choicelang.runtime.estimation.estimates import Estimates
from choicelang.runtime.estimation.objective import Objective, Position, Tally
from choicelang.runtime.estimation.optimiser import Memory, climb, distance
from choicelang.runtime.estimation.starts import (
    first_start,
    pooled_information,
    require_defined,
    scattered_starts,
    single_points,
)
from choicelang.runtime.estimation.smoothing import chosen_smoothings, first_smoothings, penalised, smooths
from choicelang.runtime.estimation.summit import Summit, summit
from choicelang.runtime.estimation.symmetry import conventional

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

CLASS_STARTS = 24
CLASS_STARTS_WITH_DRAWS = 8
LENT_PEOPLE = 1
MOST_ROUNDS = 12


def _silent(_: object) -> None:
    pass


def estimate(
    likelihood: Likelihood,
    settings: Settings,
    progress: Callable[[str], None] = _silent,
    start: Floats | None = None,
    map_starts: Callable[[Callable, Iterable], Iterable] = map,
) -> Estimates:
    """Maximise the likelihood. `start` skips the search, and keeps its own signs and order of classes."""
    began, tally = perf_counter(), Tally()

    def report(position: Position) -> None:
        progress(f"iteration {tally.iterations}, log-likelihood {position.value:.3f}")

    # Overflow is an ordinary answer to a step too far. BLAS threads would spin on the kernel's cores.
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        integration = integration_for(likelihood, settings)
        objective = Objective(
            likelihood, Coordinates(likelihood.parameters), integration.importance, None, tally, report
        )
        smoothings = np.zeros(0)
        if penalties := likelihood.parameters.penalties:
            x = objective.coordinates.of(objective.coordinates.initial if start is None else np.asarray(start, float))
            smoothings = first_smoothings(objective, objective.over(single_points(objective, 0.0, 0)).at(x))
            objective = penalised(objective, smoothings)
        if start is None:
            x, memory, logliks = _search(objective, integration, settings, progress, map_starts)
        else:
            x, memory, logliks = objective.coordinates.of(np.asarray(start, float)), Memory(), []
            if likelihood.dimensions:
                x, memory, _, _ = _explore(objective, integration, 0.0, x)
        found = _refine(objective, integration, x, memory, progress)
        if any(isinstance(penalty.smoothing, str) for penalty in penalties):
            progress("smoothing")
            near = objective.over(integration.nearby(found.position.theta)[0])
            smoothings, x = chosen_smoothings(near, found.position.x, smoothings)
            objective = penalised(objective, smoothings)
            found = _refine(objective, integration, x, Memory(), progress)
        return _estimates(objective, integration, found, smoothings, logliks, began)


def _search(
    objective: Objective, integration: Integration, settings: Settings, progress: Callable, map_starts: Callable
) -> tuple[Floats, Memory, list[float]]:
    """The best of the starts, in its conventional form."""
    likelihood, coordinates = objective.likelihood, objective.coordinates
    x = first_start(objective, settings.seed)
    starts, damping = [x], np.zeros_like(x)
    default = 1 if likelihood.n_classes == 1 else CLASS_STARTS_WITH_DRAWS if likelihood.dimensions else CLASS_STARTS
    if coordinates.free.any() and (settings.starts or default) * likelihood.n_classes > 1:
        information = pooled_information(objective, x, settings.seed)
        # A class that loses its people loses its scores, and its steps would be wild. This lends it a few people.
        damping = information.diagonal() * min(LENT_PEOPLE * likelihood.n_classes**2 / likelihood.n_persons, 0.1)
        starts = list(scattered_starts(objective, x, information, settings.starts or default, settings.seed))
    explore = partial(
        _explore, objective if len(starts) == 1 else replace(objective, report=_silent), integration, damping
    )
    ends = []
    for end in map_starts(explore, starts):
        ends.append(end)
        objective.tally.iterations += end[3].iterations
        objective.tally.evaluations += end[3].evaluations
        if len(starts) > 1:
            progress(f"start {len(ends)} of {len(starts)}, log-likelihood {end[2]:.3f}")
    x, memory, best, _ = max(ends, key=lambda end: end[2])
    if len(starts) > 1:
        integration.restart()
    if np.isfinite(best):
        theta = coordinates.values(x)
        points = integration.rough(theta) if likelihood.n_classes > 1 else None
        shares = objective.importance @ class_probabilities(likelihood, theta, points)
        if (reported := conventional(objective, theta, shares, settings.seed)) is not theta:
            x, memory = coordinates.of(reported), Memory()
            integration.restart()
    return x, memory, [end[2] for end in ends]


def _explore(
    objective: Objective, integration: Integration, damping: Floats | float, x: Floats
) -> tuple[Floats, Memory, float, Tally]:
    """Climb from one start with cheap points, which follow the parameters if they are adaptive."""
    integration.restart()
    objective, memory = replace(objective.over(integration.rough), tally=Tally()), Memory(damping=damping)
    tolerance = 0.3 if integration.moves else 0.03 if objective.likelihood.dimensions else 1e-3
    position = climb(objective, objective.at(x), tolerance, memory=memory, iterations=200)
    return position.x, Memory(memory.secants, memory.hessian), position.value, objective.tally


def _refine(objective: Objective, integration: Integration, x: Floats, memory: Memory, progress: Callable) -> Summit:
    """Climb with accurate points, and choose them afresh whenever that leads far from where they were chosen."""
    likelihood, size = objective.likelihood, objective.importance.mean()
    tolerance = 1e-2 if not likelihood.smooth else 3e-3 if likelihood.dimensions else 1e-8
    for rounds_left in reversed(range(MOST_ROUNDS)):
        first = objective.over(integration.accurate(objective.coordinates.values(x))).at(x)
        require_defined(objective, first)
        objective.tally.seconds.clear()
        following = objective.over(integration.carried if integration.moves else first.points)
        position = climb(following, first, tolerance, memory=memory)
        x = position.x
        if rounds_left and distance(first, position) > integration.reach * size:
            continue
        progress("standard errors")
        points, cheaper = integration.nearby(position.theta)
        near = objective.over(points)
        position = near.at(x) if integration.moves or not objective.tally.seconds else position
        seconds = list(objective.tally.seconds)
        found = summit(near, position, cheaper)
        objective.tally.seconds[:] = objective.tally.seconds if cheaper is points else seconds
        if found.reason and not found.flat and callable(near.points):  # some mode is too restless to follow
            near = objective.over(integration.accurate(found.position.theta))
            position = near.at(found.position.x)
            found = summit(near, position)
        x = found.position.x
        if not integration.moves or found.reason or distance(position, found.position) < size:
            return found
    return replace(found, reason="the estimates move each time that the draws are centred on them, so more are needed")


def _estimates(
    objective: Objective,
    integration: Integration,
    found: Summit,
    smoothings: Floats,
    logliks: list[float],
    began: float,
) -> Estimates:
    likelihood, position, points = objective.likelihood, found.position, found.position.points
    loglik = float(objective.importance @ position.loglik)
    covariance, bhhh, robust = covariances(objective, found)
    probabilities = class_probabilities(likelihood, position.theta, points)
    at_bound = objective.coordinates.free & ~found.interior
    logliks = logliks if len(logliks) > 1 else [loglik]
    same = (1.0 if likelihood.dimensions else 0.05) * objective.importance.mean()
    return Estimates(
        values=position.theta,
        loglik=loglik,
        person_loglik=position.loglik,
        converged=not found.reason,
        reason=found.reason,
        scaled_gradient=found.scaled_gradient,
        iterations=objective.tally.iterations,
        evaluations=objective.tally.evaluations,
        covariance=covariance,
        covariance_bhhh=bhhh,
        covariance_robust=robust,
        at_bound=tuple(name for name, bound in zip(likelihood.parameters.names, at_bound, strict=True) if bound),
        flat=found.flat,
        diverging=found.diverging,
        points=points,
        scheme=integration.settings.scheme if points else None,
        draws=mean_count(points) if points else 0.0,
        loglik_error=integration.error(position.theta, position.loglik),
        start_logliks=tuple(logliks),
        starts_at_best=sum(value > max(logliks) - same for value in logliks),
        class_shares=np.average(probabilities, axis=0, weights=objective.importance),
        class_probabilities=probabilities,
        entropy=relative_entropy(probabilities, objective.importance),
        empty_classes=empty_classes(probabilities),
        smooths=smooths(objective, found.hessian, smoothings),
        evaluation_s=float(np.median(objective.tally.seconds)),
        fit_s=perf_counter() - began,
    )
