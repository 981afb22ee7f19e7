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
from choicelang.runtime.estimation.optimiser import Memory, climb
from choicelang.runtime.estimation.starts import first_start, require_defined, scattered_starts
from choicelang.runtime.estimation.summit import Summit, summit
from choicelang.runtime.estimation.symmetry import conventional
from choicelang.runtime.points import Points

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

CLASS_STARTS = 20
CLASS_STARTS_WITH_DRAWS = 8
MOST_ROUNDS = 12
RESHAPE = 5.0  # after a gain this large, the posteriors have other shapes
SETTLED = 0.1  # a climb that gains less than this stayed where its points were centred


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
        if start is None:
            x, memory, logliks = _search(objective, integration, settings, progress, map_starts)
        else:
            x, memory, logliks = objective.coordinates.of(np.asarray(start, float)), Memory(), []
            if integration.moves:
                x, memory, _, _ = _explore(objective, integration, x)
        objective, position = _refine(objective, integration, x, memory)
        progress("standard errors")
        return _estimates(objective, integration, summit(objective, position), logliks, began)


def _search(
    objective: Objective, integration: Integration, settings: Settings, progress: Callable, map_starts: Callable
) -> tuple[Floats, Memory, list[float]]:
    """The best of the starts, in its conventional form."""
    likelihood, coordinates = objective.likelihood, objective.coordinates
    x = first_start(objective, settings.seed)
    starts = [x]
    default = 1 if likelihood.n_classes == 1 else CLASS_STARTS_WITH_DRAWS if likelihood.dimensions else CLASS_STARTS
    if coordinates.free.any() and (settings.starts or default) * likelihood.n_classes > 1:
        starts = list(scattered_starts(objective, x, settings.starts or default, settings.seed))
    explore = partial(_explore, objective if len(starts) == 1 else replace(objective, report=_silent), integration)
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


def _explore(objective: Objective, integration: Integration, x: Floats) -> tuple[Floats, Memory, float, Tally]:
    """Climb from one start with cheap points, which follow the parameters if they are adaptive."""
    integration.restart()
    objective, memory = replace(objective.over(integration.rough), tally=Tally()), Memory()
    tolerance = 0.3 if integration.moves else 0.03 if objective.likelihood.dimensions else 1e-3
    position = climb(objective, objective.at(x), tolerance, memory=memory, iterations=200)
    return position.x, memory, position.value, objective.tally


def _refine(objective: Objective, integration: Integration, x: Floats, memory: Memory) -> tuple[Objective, Position]:
    """Climb with accurate points: first carried along with the parameters, and then held still.

    Points that are held describe the likelihood only near to where they were centred.
    """
    likelihood, coordinates, size = objective.likelihood, objective.coordinates, objective.importance.mean()
    tolerance = 1e-2 if not likelihood.smooth else 1e-4 if likelihood.dimensions else 1e-8
    gain = np.inf
    for _ in range(MOST_ROUNDS):
        if gain > RESHAPE * size:
            objective = objective.over(integration.accurate(coordinates.values(x)))
            first = objective.at(x)
            require_defined(objective, first)
        position = first
        if integration.moves:
            position = climb(objective.over(integration.carried), first, 0.02, memory=memory, iterations=50)
            x, gain = position.x, position.value - first.value
            if gain > RESHAPE * size:
                continue
            objective = objective.over(integration.carried(position.theta))
            position = objective.at(x)
        objective.tally.seconds[:] = [position.seconds]
        first = climb(objective, position, tolerance, memory=memory)
        x, gain = first.x, first.value - position.value
        if not integration.moves or gain < SETTLED * size:
            break
    return objective, first


def _estimates(
    objective: Objective, integration: Integration, found: Summit, logliks: list[float], began: float
) -> Estimates:
    likelihood, position, points = objective.likelihood, found.position, objective.points
    assert points is None or isinstance(points, Points)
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
        smooths={},
        evaluation_s=float(np.median(objective.tally.seconds)),
        fit_s=perf_counter() - began,
    )
