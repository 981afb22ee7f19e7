"""Each person's posterior, averaged over that of the parameters."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.fitted import Fitted

DRAWS = 200  # of the parameters
DRAWS_WITH_POINTS = 40  # where each needs an integral; a person's own uncertainty is then by far the larger part
# In a person's standard deviations. By Cantelli's inequality, no 95% interval reaches further.
GRID = np.concatenate([[-6.3, -5, -4], np.arange(-3.5, 3.6, 0.25), [4, 5, 6.3]])
ENDS = (0.025, 0.975)


def parameter_draws(fitted: Fitted) -> Array:
    """The values of the parameters to average over: some of a posterior's draws, or else the estimates alone."""
    if not fitted.result.posterior:
        return fitted.result.values[None]
    return fitted.result.posterior.rows(DRAWS_WITH_POINTS if fitted.result.simulation else DRAWS)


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
