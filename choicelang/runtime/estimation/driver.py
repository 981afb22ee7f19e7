"""A fit from beginning to end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation.ascent import Ascent
from choicelang.runtime.estimation.classes import class_probabilities, empty_classes, relative_entropy
from choicelang.runtime.estimation.convergence import Verdict, judge, unless_unmeasured
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.covariance import SamplingDesign, bhhh_covariance, robust_covariance
from choicelang.runtime.estimation.estimates import Estimates
from choicelang.runtime.estimation.interruption import BestSoFar, SearchInterrupted, unfinished
from choicelang.runtime.estimation.objective import Objective, Position, silent
from choicelang.runtime.estimation.optimiser import LocalModel
from choicelang.runtime.estimation.products import beyond_infinity
from choicelang.runtime.estimation.search import MapStarts, Search, from_start, search
from choicelang.runtime.estimation.singular import singular_matrices, with_open_correlations, with_spreads_at_zero
from choicelang.runtime.estimation.smoothing import chosen_smoothings, first_smoothings, penalised, smooths
from choicelang.runtime.estimation.starts import require_defined, single_points
from choicelang.runtime.estimation.steadying import refine
from choicelang.runtime.execution.blas import one_blas_thread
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
    with_error: bool = True,
) -> Estimates:
    """Maximise the likelihood. `start` skips the search, and keeps its own signs and order of classes.

    Unless `with_error`, the simulation error is not measured. An interrupt goes on as a `SearchInterrupted`, once there
    is a point to keep.
    """
    began = perf_counter()
    steps = count(1)
    best = BestSoFar()

    def report(position: Position) -> None:
        best.see(position)
        progress(f"iteration {next(steps)}, log-likelihood {position.value:.3f}")

    with np.errstate(all="ignore"), one_blas_thread():  # overflow is an ordinary answer to a step too far
        objective = Objective(likelihood, Coordinates(likelihood.parameters, likelihood.row_spreads), report=report)
        try:
            return _fit(objective, settings, progress, start, map_starts, with_error, best, began)
        except KeyboardInterrupt:
            if best.position is None:
                raise
            raise SearchInterrupted(
                unfinished(objective, best.position, best.start_logliks, settings.scheme, began)
            ) from None


def _fit(
    objective: Objective,
    settings: Settings,
    progress: Callable[[str], None],
    start: Floats | None,
    map_starts: MapStarts | None,
    with_error: bool,
    best: BestSoFar,
    began: float,
) -> Estimates:
    coordinates = objective.coordinates
    x = coordinates.of(coordinates.initial if start is None else np.asarray(start, float))
    smoothings = np.zeros(0)
    if penalties := coordinates.parameters.penalties:
        smoothings = first_smoothings(objective, objective.over(single_points(objective, 0.0, 0)).at(x))
        objective = penalised(objective, smoothings)

    integration = integration_for(objective.likelihood, settings)
    if start is None:
        found = search(objective, integration, settings, progress, map_starts)
    else:
        found = from_start(objective, integration, x)
    integration = found.integration
    best.end_search(found.logliks)
    if coordinates.factors and integration.settings.scheme not in ("adaptive", "quadrature"):
        objective, found = _upright(objective, found)
    ascent = refine(objective, integration, found.x, found.model, progress)
    require_defined(objective, ascent.position)
    if start is None and (beyond := beyond_infinity(objective, ascent.position)) is not None:
        afresh = integration.restarted()
        other = refine(objective, afresh, beyond, LocalModel(), progress)
        if (higher := other.reported.value) > ascent.reported.value:
            if not judge(other).reason or judge(ascent).reason:
                ascent, integration = other, afresh
            else:
                found = replace(found, doubt=f"another start rose to {higher:.2f} without reaching one")

    if any(isinstance(penalty.smoothing, str) for penalty in penalties):
        progress("smoothing")
        fine, x = ascent.objective, ascent.position.x
        del ascent  # with each person's scores
        smoothings, x = chosen_smoothings(fine, x, smoothings)
        ascent = refine(penalised(objective, smoothings), integration, x, LocalModel(), progress)
    return _estimates(*_judged(ascent), integration, found, smoothings, with_error, began)


def _upright(objective: Objective, found: Search) -> tuple[Objective, Search]:
    """Go on with no negative number on a factor's diagonal, for draws that can tell one from its mirror image.

    Spreads and correlations do not show those signs, and they alone must give the log-likelihood on the same draws.
    """
    likelihood, signed = objective.likelihood, objective.coordinates
    coordinates = Coordinates(likelihood.parameters, likelihood.row_spreads, signed=False)
    if signed.reflected(found.x):
        found = replace(found, x=coordinates.of(signed.values(found.x)), model=LocalModel())
    return replace(objective, coordinates=coordinates), found


def _judged(ascent: Ascent) -> tuple[Ascent, Verdict]:
    """The verdict, and the ascent with any spread that is as good as zero set to it."""
    verdict = judge(ascent)
    at_zero = with_spreads_at_zero(ascent, ~np.isin(np.arange(len(ascent.position.x)), verdict.undetermined))
    return (ascent, verdict) if at_zero is ascent else (at_zero, judge(at_zero))


def _covariances(ascent: Ascent, verdict: Verdict) -> tuple[Floats | None, Floats | None, Floats | None]:
    """From the Hessian, from BHHH, and the sandwich, each by the parameters' values."""
    objective, position, root = ascent.objective, ascent.reported, verdict.root
    if root is None:
        return None, None, None
    inverse, likelihood = root @ root.T, objective.likelihood
    design = SamplingDesign(likelihood.weights, likelihood.frequencies, likelihood.clusters)
    bhhh = bhhh_covariance(inverse, position.scores, design, objective.penalty)
    robust = robust_covariance(inverse, position.scores, design)
    jacobian = objective.coordinates.jacobian(position.x)
    classical, bhhh, robust = (
        None if by_x is None else jacobian @ by_x @ jacobian.T for by_x in (inverse, bhhh, robust)
    )
    if bhhh is not None:
        parameters, values = likelihood.parameters, objective.coordinates.values(position.x)
        classical, robust = (
            None if own is None else with_open_correlations(parameters, values, own, bhhh)
            for own in (classical, robust)
        )
    return classical, bhhh, robust


def _estimates(
    ascent: Ascent,
    verdict: Verdict,
    integration: Integration,
    found: Search,
    smoothings: Floats,
    with_error: bool,
    began: float,
) -> Estimates:
    objective, position = ascent.objective, ascent.reported
    likelihood, coordinates, points = objective.likelihood, objective.coordinates, position.points
    loglik = float(objective.importance @ position.loglik)
    loglik_error = integration.error(position.inputs, position.loglik) if with_error else np.nan
    if integration.moves and not verdict.reason:
        verdict = unless_unmeasured(verdict, loglik_error, objective)
    covariance, bhhh, robust = _covariances(ascent, verdict)
    probabilities = class_probabilities(likelihood, position.inputs, points)
    names, values = likelihood.parameters.names, coordinates.values(position.x)
    singular = []
    if covariance is not None:
        singular = singular_matrices(likelihood.parameters, values, covariance, verdict.undetermined)
    at_bound = coordinates.free & ~coordinates.is_interior(position.x)
    for row in coordinates.rows:  # a zero on the diagonal alone makes the matrix singular, and bounds no value
        at_bound[row.members] = values[row.spread] == 0
    for matrix in singular:
        at_bound[matrix.perfect] = coordinates.free[matrix.perfect]
    at_bound[verdict.undetermined] = False
    logliks = found.logliks if len(found.logliks) > 1 else [loglik]
    return Estimates(
        values=values,
        loglik=loglik,
        person_loglik=position.loglik,
        converged=not verdict.reason,
        reason=verdict.reason,
        scaled_gradient=ascent.scaled_gradient,
        iterations=objective.tally.iterations,
        evaluations=objective.tally.evaluations,
        covariance=covariance,
        covariance_bhhh=bhhh,
        covariance_robust=robust,
        at_bound=tuple(name for name, bound in zip(names, at_bound, strict=True) if bound),
        flat=tuple(tuple(names[at] for at in group) for group in verdict.flat),
        limits={names[at]: end for at, end in verdict.limits.items()},
        undetermined=tuple(names[at] for at in verdict.undetermined),
        open_steps=verdict.open_steps,
        singular=tuple(singular),
        points=points and reflected(points, coordinates.reflected(position.x)),
        scheme=integration.settings.scheme if points else None,
        draws=mean_count(points) if points else 0.0,
        loglik_error=loglik_error,
        start_logliks=tuple(logliks),
        starts_at_best=found.times_at_best,
        search_doubt=found.doubt_at(loglik),
        class_shares=np.average(probabilities, axis=0, weights=objective.importance),
        class_probabilities=probabilities,
        entropy=relative_entropy(probabilities, objective.importance),
        empty_classes=empty_classes(probabilities),
        smooths=smooths(objective, ascent.hessian, smoothings),
        evaluation_s=position.seconds,
        fit_s=perf_counter() - began,
    )
