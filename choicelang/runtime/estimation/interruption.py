"""What a fit leaves behind if it is interrupted: the best point so far, as estimates that have not converged."""

import math
from dataclasses import replace
from time import perf_counter

import numpy as np

from choicelang.runtime.estimation.estimates import Estimates
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.integration.pool import mean_count

INTERRUPTED = "the fit was interrupted"


class SearchInterrupted(KeyboardInterrupt):
    """The interrupt, on its way up with the best `estimates` so far."""

    def __init__(self, estimates: Estimates) -> None:
        super().__init__(estimates)
        self.estimates = estimates

    def __str__(self) -> str:
        return INTERRUPTED


class BestSoFar:
    """The highest of the positions that it is shown, and where the starts ended once the search is over."""

    def __init__(self) -> None:
        self.position: Position | None = None
        self.start_logliks: tuple[float, ...] = ()
        self._value = -math.inf

    def see(self, position: Position) -> None:
        if position.value > self._value:
            self.position = replace(position, scores=np.empty(0))  # which may take as much memory as the data
            self._value = position.value

    def end_search(self, logliks: list[float]) -> None:
        """Let the next position take over, since finer draws give lower values than those which flattered a search."""
        self.start_logliks = tuple(logliks) or (self._value,)
        self._value = -math.inf


def unfinished(
    objective: Objective, position: Position, start_logliks: tuple[float, ...], scheme: str, began: float
) -> Estimates:
    """The estimates at a position. Nothing more is evaluated, so that the interrupt takes effect at once."""
    likelihood, points = objective.likelihood, position.points
    return Estimates(
        values=objective.coordinates.values(position.x),
        loglik=float(objective.importance @ position.loglik),
        person_loglik=position.loglik,
        converged=False,
        reason=INTERRUPTED,
        scaled_gradient=math.nan,
        iterations=objective.tally.iterations,
        evaluations=objective.tally.evaluations,
        points=None,
        scheme=scheme if points else None,
        draws=mean_count(points) if points else 0.0,
        loglik_error=math.nan if points else 0.0,
        start_logliks=start_logliks,
        starts_at_best=0,
        class_shares=np.full(likelihood.n_classes, np.nan),
        class_probabilities=np.full((likelihood.n_persons, likelihood.n_classes), np.nan),
        fit_s=perf_counter() - began,
        evaluation_s=position.seconds,
    )
