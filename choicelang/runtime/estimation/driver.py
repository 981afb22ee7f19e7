"""A fit from beginning to end."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation.classes import class_probabilities, empty_classes, relative_entropy
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.covariance import SamplingDesign, bhhh_covariance, robust_covariance
from choicelang.runtime.estimation.curvature import spectrum
from choicelang.runtime.estimation.estimates import Estimates
from choicelang.runtime.estimation.objective import Objective, Position, Tally, silent
from choicelang.runtime.estimation.optimiser import Memory, climb, distance
from choicelang.runtime.estimation.search import explore, search, times_at_best
from choicelang.runtime.estimation.smoothing import chosen_smoothings, first_smoothings, penalised, smooths
from choicelang.runtime.estimation.starts import require_defined, single_points
from choicelang.runtime.estimation.summit import hessian_reach, summit
from choicelang.runtime.estimation.verdict import SINGULAR, Summit
from choicelang.runtime.integration import Integration, integration_for
from choicelang.runtime.integration.pool import mean_count
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

MOST_ROUNDS = 12


def estimate(
    likelihood: Likelihood,
    settings: Settings,
    progress: Callable[[str], None] = silent,
    start: Floats | None = None,
    map_starts: Callable[[Callable, Iterable], Iterable] = map,
) -> Estimates:
    """Maximise the likelihood. `start` skips the search, and keeps its own signs and order of classes."""
    began, tally, steps = perf_counter(), Tally(), count(1)

    def report(position: Position) -> None:
        progress(f"iteration {next(steps)}, log-likelihood {position.value:.3f}")

    # Overflow is an ordinary answer to a step too far. BLAS threads would spin on the kernel's cores.
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        integration = integration_for(likelihood, settings)
        objective = Objective(
            likelihood, Coordinates(likelihood.parameters), integration.importance, None, tally, report
        )
        smoothings = np.zeros(0)
        x = objective.coordinates.of(objective.coordinates.initial if start is None else np.asarray(start, float))
        if penalties := likelihood.parameters.penalties:
            smoothings = first_smoothings(objective, objective.over(single_points(objective, 0.0, 0)).at(x))
            objective = penalised(objective, smoothings)
        if start is None:
            best, logliks = search(objective, integration, settings, progress, map_starts)
        else:
            best, logliks = explore(objective, integration, 0.0, x), []
            tally.add(best.tally)
        found = _refine(objective, integration, best.x, best.memory, progress)
        if any(isinstance(penalty.smoothing, str) for penalty in penalties):
            progress("smoothing")
            near = objective.over(integration.nearby(found.position.theta)[0])
            smoothings, x = chosen_smoothings(near, found.position.x, smoothings)
            objective = penalised(objective, smoothings)
            found = _refine(objective, integration, x, Memory(), progress)
        return _estimates(objective, integration, found, smoothings, logliks, began)


def _refine(objective: Objective, integration: Integration, x: Floats, memory: Memory, progress: Callable) -> Summit:
    """Climb with accurate points, and choose them afresh whenever that leads far from where they were chosen."""
    likelihood, size = objective.likelihood, objective.importance.mean()
    tolerance = 1e-2 if not likelihood.smooth else hessian_reach(objective) / 8 if likelihood.dimensions else 1e-8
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
        found = summit(near, position, cheaper, integration.rugged)
        objective.tally.seconds[:] = objective.tally.seconds if cheaper is points else seconds
        if found.reason and not found.flat and callable(near.points):  # some mode is too restless to follow
            near = objective.over(integration.accurate(found.position.theta))
            position = near.at(found.position.x)
            found = summit(near, position, rugged=integration.rugged)
        x = found.position.x
        if not integration.moves or found.reason or distance(position, found.position) < size:
            return found
    return replace(found, reason="the estimates move each time that the draws are centred on them, so more are needed")


def _covariances(objective: Objective, found: Summit) -> tuple[Floats | None, Floats | None, Floats | None]:
    """From the Hessian, from BHHH, and the sandwich."""
    if found.reason:
        return None, None, None
    likelihood, position, index = objective.likelihood, found.position, np.flatnonzero(found.interior)
    scale, values, vectors = spectrum(found.hessian[np.ix_(index, index)])
    if (values < SINGULAR).any():
        return None, None, None
    jacobian = np.eye(len(position.x)) if position.jacobian is None else position.jacobian
    root = jacobian[:, index] @ (vectors / np.sqrt(values) / scale[:, None])
    inverse = root @ root.T
    design = SamplingDesign(likelihood.weights, likelihood.frequencies, likelihood.clusters)
    penalty = None if objective.penalty is None else jacobian @ objective.penalty @ jacobian.T  # a rotation
    bhhh = bhhh_covariance(inverse, position.scores, design, penalty)
    return inverse, bhhh, robust_covariance(inverse, position.scores, design)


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
    covariance, bhhh, robust = _covariances(objective, found)
    probabilities = class_probabilities(likelihood, position.theta, points)
    at_bound = objective.coordinates.free & ~found.interior
    logliks = logliks if len(logliks) > 1 else [loglik]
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
        starts_at_best=times_at_best(objective, logliks),
        class_shares=np.average(probabilities, axis=0, weights=objective.importance),
        class_probabilities=probabilities,
        entropy=relative_entropy(probabilities, objective.importance),
        empty_classes=empty_classes(probabilities),
        smooths=smooths(objective, found.hessian, smoothings),
        evaluation_s=float(np.median(objective.tally.seconds)),
        fit_s=perf_counter() - began,
    )
