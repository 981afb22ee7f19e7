"""A fit from beginning to end."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation.ascent import Ascent, refine
from choicelang.runtime.estimation.classes import class_probabilities, empty_classes, relative_entropy
from choicelang.runtime.estimation.convergence import SINGULAR, Verdict, judge
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.covariance import SamplingDesign, bhhh_covariance, robust_covariance
from choicelang.runtime.estimation.estimates import Estimates
from choicelang.runtime.estimation.objective import Objective, Position, silent
from choicelang.runtime.estimation.optimiser import LocalModel
from choicelang.runtime.estimation.search import MapStarts, Search, from_start, search, times_at_best
from choicelang.runtime.estimation.smoothing import chosen_smoothings, first_smoothings, penalised, smooths
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.estimation.starts import require_defined, single_points
from choicelang.runtime.integration import Integration, integration_for
from choicelang.runtime.integration.pool import mean_count, reflected
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood


def estimate(
    likelihood: Likelihood,
    settings: Settings,
    progress: Callable[[str], None] = silent,
    start: Floats | None = None,
    map_starts: MapStarts | None = None,
) -> Estimates:
    """Maximise the likelihood. `start` skips the search, and keeps its own signs and order of classes."""
    began, steps = perf_counter(), count(1)

    def report(position: Position) -> None:
        progress(f"iteration {next(steps)}, log-likelihood {position.value:.3f}")

    # Overflow is an ordinary answer to a step too far. BLAS threads would spin on the kernel's cores.
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        coordinates = Coordinates(likelihood.parameters)
        objective = Objective(likelihood, coordinates, report=report)
        x = coordinates.of(coordinates.initial if start is None else np.asarray(start, float))
        smoothings = np.zeros(0)
        if penalties := likelihood.parameters.penalties:
            smoothings = first_smoothings(objective, objective.over(single_points(objective, 0.0, 0)).at(x))
            objective = penalised(objective, smoothings)

        integration = integration_for(likelihood, settings)
        if start is None:
            found = search(objective, integration, settings, progress, map_starts)
        else:
            found = from_start(objective, integration, x)
        integration = found.integration
        ascent = refine(objective, integration, found.x, found.model, progress)
        require_defined(objective, ascent.position)

        if any(isinstance(penalty.smoothing, str) for penalty in penalties):
            progress("smoothing")
            smoothings, x = chosen_smoothings(ascent.objective, ascent.position.x, smoothings)
            ascent = refine(penalised(objective, smoothings), integration, x, LocalModel(), progress)
        return _estimates(ascent, judge(ascent), integration, found, smoothings, began)


def _covariances(ascent: Ascent, verdict: Verdict) -> tuple[Floats | None, Floats | None, Floats | None]:
    """From the Hessian, from BHHH, and the sandwich, each by the parameters' values."""
    objective, position, index = ascent.objective, ascent.reported, np.flatnonzero(verdict.interior)
    scale, values, vectors = spectrum(ascent.hessian[np.ix_(index, index)])
    if verdict.reason or (values < SINGULAR).any():
        return None, None, None
    root = np.zeros((len(position.x), len(index)))
    root[index] = vectors / np.sqrt(values) / scale[:, None]
    inverse, likelihood = root @ root.T, objective.likelihood
    design = SamplingDesign(likelihood.weights, likelihood.frequencies, likelihood.clusters)
    bhhh = bhhh_covariance(inverse, position.scores, design, objective.penalty)
    robust = robust_covariance(inverse, position.scores, design)
    jacobian = objective.coordinates.jacobian(position.x)
    classical, bhhh, robust = (
        None if by_x is None else jacobian @ by_x @ jacobian.T for by_x in (inverse, bhhh, robust)
    )
    return classical, bhhh, robust


def _estimates(
    ascent: Ascent, verdict: Verdict, integration: Integration, found: Search, smoothings: Floats, began: float
) -> Estimates:
    objective, position = ascent.objective, ascent.reported
    likelihood, coordinates, points = objective.likelihood, objective.coordinates, position.points
    loglik = float(objective.importance @ position.loglik)
    covariance, bhhh, robust = _covariances(ascent, verdict)
    probabilities = class_probabilities(likelihood, position.inputs, points)
    at_bound = coordinates.free & ~verdict.interior
    logliks = found.logliks if len(found.logliks) > 1 else [loglik]
    return Estimates(
        values=coordinates.values(position.x),
        loglik=loglik,
        person_loglik=position.loglik,
        converged=not verdict.reason,
        reason=verdict.reason,
        scaled_gradient=verdict.scaled_gradient,
        iterations=objective.tally.iterations,
        evaluations=objective.tally.evaluations,
        covariance=covariance,
        covariance_bhhh=bhhh,
        covariance_robust=robust,
        at_bound=tuple(name for name, bound in zip(likelihood.parameters.names, at_bound, strict=True) if bound),
        flat=verdict.flat,
        diverging=verdict.diverging,
        points=points and reflected(points, coordinates.reflected(position.x)),
        scheme=integration.settings.scheme if points else None,
        draws=mean_count(points) if points else 0.0,
        loglik_error=integration.error(position.inputs, position.loglik),
        start_logliks=tuple(logliks),
        starts_at_best=times_at_best(objective, logliks),
        class_shares=np.average(probabilities, axis=0, weights=objective.importance),
        class_probabilities=probabilities,
        entropy=relative_entropy(probabilities, objective.importance),
        empty_classes=empty_classes(probabilities),
        smooths=smooths(objective, ascent.hessian, smoothings),
        evaluation_s=position.seconds,
        fit_s=perf_counter() - began,
    )
