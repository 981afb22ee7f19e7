"""Each person's posterior, averaged over that of the parameters."""

from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.fitted import Fitted
from choicelang.runtime.integration import integration_for

# Draws of the parameters. A large sample gets fewer, and there a person's own uncertainty is by far the larger part.
FEWEST_DRAWS, MOST_DRAWS = 40, 400
WORK = 1e8  # draws times tasks times points
LEAST_POINTS = 256  # for each person's quantiles, which a coarse lattice would round
# In a person's standard deviations. By Cantelli's inequality, no 95% interval reaches further.
GRID = np.concatenate([[-6.3, -5, -4], np.arange(-3.5, 3.6, 0.25), [4, 5, 6.3]])
ENDS = (0.025, 0.975)


def parameter_draws(fitted: Fitted, most: int = MOST_DRAWS) -> Array:
    """The values of the parameters to average over: some of a posterior's draws, or else the estimates alone."""
    result = fitted.result
    if not result.posterior:
        return result.values[None]
    points = max(result.simulation.draws, LEAST_POINTS) if result.simulation else 1
    return result.posterior.rows(int(np.clip(WORK / (result.n_tasks * points), FEWEST_DRAWS, most)))


def fine_posterior(fitted: Fitted) -> Evaluator:
    """Over each person's tastes given their answers. For a Bayesian fit it has points enough for their quantiles."""
    result, problem = fitted.result, fitted.problem
    if not (result.posterior and result.simulation and 0 < result.simulation.draws < LEAST_POINTS):
        return fitted.posterior
    scheme = "adaptive" if problem.program.centred else "sobol"
    settings = replace(result.settings, scheme=scheme, draws=LEAST_POINTS)
    points = integration_for(problem.likelihood, settings).accurate(result.values)
    return Evaluator.of_posterior(problem, points, fitted.threads)


def averaged(function: Callable[[Array], list[Array]], thetas: Array) -> list[Array]:
    """The mean of each of a function's results."""
    totals = function(thetas[0])
    for theta in thetas[1:]:
        totals = [total + found for total, found in zip(totals, function(theta), strict=True)]
    return [total / len(thetas) for total in totals]


def interval_ends(shares: Array) -> Array:
    """The 95% interval as [end, person], in the units of `GRID`, from the shares below its points, [person, point].

    Between two points the shares are taken to rise as a normal distribution's do.
    """
    from scipy.special import ndtri

    scores, people = ndtri(shares.clip(1e-6, 1 - 1e-6)), np.arange(len(shares))
    ends = []
    for level in map(NormalDist().inv_cdf, ENDS):
        above = (scores < level).sum(axis=1).clip(1, len(GRID) - 1)
        low, high = scores[people, above - 1], scores[people, above]
        part = ((level - low) / (high - low).clip(1e-12)).clip(0, 1)
        ends.append(GRID[above - 1] + part * (GRID[above] - GRID[above - 1]))
    return np.array(ends)
