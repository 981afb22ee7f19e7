"""Watanabe's criterion, which estimates how well a fit would predict the answers of a new person."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.sampler import Sampled
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.proposal import Proposal
from choicelang.runtime.likelihood import Likelihood

DRAWS = 1_000  # of the parameters
DRAWS_WITH_POINTS = 100  # where each needs an integral
LEAST_POINTS = 48


def predictive_logliks(
    likelihood: Likelihood, sampled: Sampled, mean: Array, points: Points | None, loglik: Array
) -> tuple[Array, Array]:
    """Each person's term of WAIC as a log density, and the variance that it subtracts.

    Their random variables are integrated out. `points` and `loglik` are accurate at the posterior `mean`, and fewer
    points then measure how the likelihood changes from there to each draw.
    """
    draws = sampled.draws.reshape(-1, len(mean))
    count = min(len(draws), DRAWS_WITH_POINTS if points else DRAWS)
    thetas = np.vstack([mean, draws[np.linspace(0, len(draws) - 1, count).astype(int)]])
    moved = _moving_points(likelihood, sampled, points, mean) if points and points.centre is not None else None
    factoring = sampled.density.inputs.factoring
    logliks = np.array([likelihood.logliks(factoring(row), moved(row) if moved else points) for row in thetas])
    changes = logliks[1:] - logliks[0]
    variances = changes.var(axis=0, ddof=1)
    return loglik + np.logaddexp.reduce(changes, axis=0) - np.log(count) - variances, variances


def _moving_points(
    likelihood: Likelihood, sampled: Sampled, points: Points, origin: Array
) -> Callable[[Array], Points]:
    """A few points about each person's centre at `origin`, carried to other values as the chains carry people."""
    centring, density, dimensions = sampled.centring, sampled.density, likelihood.dimensions
    assert centring and points.centre is not None and points.factor is not None
    proposal = Proposal(likelihood, 0, {})
    few, factor = proposal.points(max(LEAST_POINTS, 4 * dimensions)), points.factor
    copies = np.searchsorted(density.owners, np.arange(likelihood.n_persons)).clip(max=density.n_persons - 1)

    def to_anchors(values: Array) -> tuple[Array, Array]:
        """The matrix that multiplies the likelihood's normals, and each person's shift, which is then taken off."""
        motion = centring.at(density.inputs.of(values[None]))
        shifts = density.kernel.by_person(motion.shifts(slice(None))[0])[copies, None]
        return motion.shrinking[0] @ density.inputs.turn(values), shifts

    shrinking, shifts = to_anchors(origin)
    anchors = points.centre @ shrinking.T - shifts

    def moved(values: Array) -> Points:
        there, shifts = to_anchors(values)
        magnification = np.linalg.inv(there)
        return replace(
            few,
            centre=(anchors + shifts) @ magnification.T,
            factor=magnification @ shrinking @ factor,
            log_scale=points.log_scale + np.linalg.slogdet(magnification @ shrinking)[1],
        )

    return moved
