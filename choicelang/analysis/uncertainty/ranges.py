"""A figure with its error and interval: by the delta method, or from the draws of a posterior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.uncertainty import (
    MOST_UNDEFINED,
    POSTERIOR_DRAWS,
    TAIL,
    Batched,
    delta_method,
    interval_of_parameter,
)
from choicelang.frozen import frozen
from choicelang.runtime.results.result import Result

IntervalRule = Callable[[float, float], tuple[float, float]]  # from a figure and its standard error


class Ranged(NamedTuple):
    """The error and the ends are NaN for a figure that has none."""

    estimate: float
    se: float
    low: float
    high: float


@frozen
class Uncertainty:
    """That of an array of figures, of which an index picks some.

    Under a posterior, `gaps` lead from each figure as the caller has it to its posterior mean and to its quantiles.
    """

    errors: Array
    gaps: Array | None = None  # mean, low or high, and then like `errors`

    @classmethod
    def unknown(cls, *shape: int) -> "Uncertainty":
        return cls(np.full(shape, np.nan))

    def __getitem__(self, at: int | tuple) -> "Uncertainty":
        index = at if isinstance(at, tuple) else (at,)
        return Uncertainty(self.errors[index], None if self.gaps is None else self.gaps[:, *index])

    def around(self, figure: float, rule: IntervalRule, is_share: bool = False) -> Ranged:
        """For one figure. The `rule` gives its interval under maximum likelihood."""
        error = float(self.errors)
        if not error >= 0:
            return Ranged(figure, np.nan, np.nan, np.nan)
        if self.gaps is None:
            return Ranged(figure, error, *rule(figure, error))
        mean, low, high = ((figure + self.gaps).clip(0, 1) if is_share else figure + self.gaps).tolist()
        return Ranged(mean, error, low, high)


def uncertainty(function: Batched, result: Result, averaged: bool = False, count: int = POSTERIOR_DRAWS) -> Uncertainty:
    """How figures vary with the parameters. The `function` may be rough, since only its changes are used.

    Under a posterior it takes `count` draws. The caller has the figures at the estimates, or already `averaged`.
    """
    if not result.posterior:
        return Uncertainty(delta_method(function, result))
    thetas = result.posterior.rows(min(count, result.posterior.count))
    found = function(np.vstack([thetas.mean(axis=0), thetas]))
    with np.errstate(invalid="ignore"):
        draws = found[1:] - found[0]  # as `posterior_mean` takes them
    defined = np.isnan(draws).mean(axis=0) <= MOST_UNDEFINED
    draws = np.where(np.isnan(draws), 0, draws)
    with np.errstate(invalid="ignore"):
        mean = draws.mean(axis=0)
        gaps = np.array([mean, *np.quantile(draws, [TAIL, 1 - TAIL], axis=0)])
        if result.calibration:  # whose shares meet their targets at the estimates
            gaps[0] = 0
        elif averaged:
            gaps -= mean
        return Uncertainty(np.where(defined, draws.std(axis=0, ddof=1), np.nan), gaps)


def uncertainty_of_one(function: Callable[[Array], Array], result: Result, used: list[int]) -> Uncertainty:
    """The same for a function of one vector, which reads only the `used` parameters; unknown if none has an error."""
    read = np.isin(np.arange(len(result.values)), used)
    if result.covariance is None or not (covariance := result.covariance * np.outer(read, read)).any():
        return Uncertainty(function(result.values) * np.nan)

    def batched(thetas: Array) -> Array:
        return np.array([function(theta) for theta in thetas])

    return uncertainty(batched, result) if result.posterior else Uncertainty(delta_method(batched, result, covariance))


def posterior_mean(function: Callable[[Array], Array], result: Result, count: int) -> Array:
    """A function's mean over `count` draws of a posterior, or without one its value at the estimates.

    By chance, some draws have another mean than all. That is taken out, so a few are enough to measure the curvature.
    """
    if not result.posterior or result.calibration:
        return function(result.values)
    thetas = result.posterior.rows(min(count, result.posterior.count))
    total = sum(map(function, thetas))
    with np.errstate(invalid="ignore"):
        mean = total / len(thetas)
        corrected = mean + (function(result.values) - function(thetas.mean(axis=0)))
    return np.where(np.isfinite(corrected), corrected, mean)


def posterior_centre(figure: float, draws: Array | None, result: Result, thetas: Array) -> float:
    """The mean of a figure's draws, or their median if a few rule the mean, as they do for a ratio to nearly zero.

    A figure that is a parameter in other units keeps its value at the estimates, which is its mean over all draws.
    """
    if draws is None or np.isnan(draws).mean() > MOST_UNDEFINED or interval_of_parameter(draws, result, thetas):
        return figure
    low, median, high = np.nanquantile(draws, [TAIL, 0.5, 1 - TAIL], method="closest_observation")
    if low == high or not np.isfinite(draws).all() or draws.std() > (high - low) / 2:
        return float(median)
    return float(draws.mean())
