"""Sampling uncertainty in a function of the parameters: the delta method and Krinsky-Robb draws."""

from collections.abc import Callable

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array, Integers
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.result import Result

Batched = Callable[[Array], Array]  # from rows of parameter values to a row of figures for each

MOST_DRAWS = 1_000_000
MOST_NUMBERS = 5_000_000  # in the draws that a fit makes unasked
STEP = 1e-4  # in standard errors
TAIL = 0.025  # on each side of a 95% interval
SAME_QUANTITY = 1 - 1e-5  # the correlation over draws from which a figure is a parameter in other units
OPEN_STEP = 1e-3  # the part of each open step by which a figure's slope along it is measured
NEGLIGIBLE = 0.1  # in standard errors: the most that a whole open step may move a figure that keeps its interval
POSTERIOR_DRAWS = 1_000  # behind the spread of a figure, where others take the delta method
ROUGH, FEW = 512, 64  # cases behind each Krinsky-Robb draw
MOST_UNDEFINED = 0.01  # the share of draws that may lack a value, for a figure to have an interval


def is_uncertain(result: Result) -> bool:
    """Whether there are intervals: something was estimated, and it has standard errors."""
    return result.covariance is not None and bool(result.covariance.any())


def delta_method(function: Batched, result: Result, covariance: Array | None = None) -> Array:
    """The standard error of each figure, by default from the covariance behind the result's own intervals.

    It is NaN for a figure that a limit leaves undetermined. For a Bayesian fit it is the spread over the draws.
    """
    if result.posterior:
        return function(result.posterior.rows(min(POSTERIOR_DRAWS, result.posterior.count))).std(axis=0, ddof=1)
    covariance = _covariance(result) if covariance is None else covariance
    free, slopes = _slopes(function, result.values, covariance)
    errors = np.sqrt(np.maximum((slopes @ covariance[np.ix_(free, free)] * slopes).sum(axis=-1), 0))
    return np.where(is_undetermined(function, result, errors), np.nan, errors)


def drawn_figures(function: Batched, result: Result, thetas: Array) -> Array:
    """The figures at each draw of the parameters. They are NaN for a figure that a limit leaves undetermined."""
    return without_undetermined(function(thetas), function, result)


def without_undetermined(draws: Array, function: Batched, result: Result) -> Array:
    """Put NaN for the `draws` of each figure that a limit leaves undetermined."""
    if not result.search.open_steps:
        return draws
    with np.errstate(invalid="ignore"):
        low, high = np.quantile(np.nan_to_num(draws), [0.16, 0.84], axis=0)
    return np.where(is_undetermined(function, result, (high - low) / 2), np.nan, draws)


def is_undetermined(function: Batched, result: Result, errors: Array) -> np.ndarray:
    """Whether each figure changes between parameters that fit equally well, or is itself held at a limit.

    The covariance leaves such changes out, so the `errors` that it gives that figure would be far too small.
    """
    if not result.search.open_steps:
        return np.zeros(np.shape(errors), bool)
    found = function(np.vstack([result.values, result.values + OPEN_STEP * np.array(result.search.open_steps)]))
    with np.errstate(invalid="ignore"):
        return ~(np.abs(found[1:] - found[0]).max(axis=0) / OPEN_STEP < NEGLIGIBLE * errors)


def delta_covariance(function: Batched, result: Result) -> Array:
    """The covariance of a row of figures, from that behind the result's own intervals."""
    free, slopes = _slopes(function, result.values, _covariance(result))
    return slopes @ _covariance(result)[np.ix_(free, free)] @ slopes.T


def movement(figure: Callable[[int, Array], Array], result: Result, thetas: Array, costly: bool) -> Array:
    """How far a figure moves from the estimates to each row of parameters. It takes a number of cases to use.

    A `costly` one takes its slopes from the usual number, and only its curvature from a few.
    """

    def moved(count: int, rows: Array) -> Array:
        found = figure(count, np.vstack([result.values, rows]))
        with np.errstate(invalid="ignore"):
            return found[1:] - found[0]

    if not (costly and is_uncertain(result)) or len(thetas) < 8 * len(result.values):
        return moved(ROUGH, thetas)
    free, missed = _slopes(lambda rows: figure(ROUGH, rows) - figure(FEW, rows), result.values, _covariance(result))
    return moved(FEW, thetas) + np.inner((thetas - result.values)[:, free], missed)


def krinsky_robb(result: Result, count: int, seed: int) -> Array:
    """Draw valid sets of parameters from the estimates' sampling distribution, or from the posterior."""
    from choicelang.analysis.uncertainty.sampling import valid_draws

    if not 1 <= count <= MOST_DRAWS:
        raise error("setting-range", None, f"the number of Krinsky-Robb draws must be from 1 to {MOST_DRAWS:,}")
    if result.posterior:
        return result.posterior.rows(count)
    return valid_draws(result, _covariance(result), count, np.random.default_rng(seed))


def draws_in_fit(result: Result, count: int = 2000) -> Array | None:
    """The draws behind the intervals that a fit reports, if it has any."""
    count = min(count, MOST_NUMBERS // max(1, len(result.parameters)))
    if result.posterior:
        count = min(count, result.posterior.count)
    return krinsky_robb(result, count, result.settings.seed) if is_uncertain(result) else None


def interval(
    draws: Array | None, result: Result | None = None, thetas: Array | None = None, tail: float = TAIL
) -> dict[str, float | None]:
    """A figure's draws without the `tail` at each end. It is not given if more than one in a hundred has no value.

    Given the `thetas` behind the draws, a figure that is a parameter in other units, as WTP is in WTP space, takes
    that parameter's interval, so that one quantity has one interval.
    """
    if draws is None or np.isnan(draws).mean() > MOST_UNDEFINED:
        return {"low": None, "high": None}
    if result and thetas is not None and (ends := interval_of_parameter(draws, result, thetas)):
        return {"low": ends[0], "high": ends[1]}
    # Each end is counted from its own side, so that a figure and its negative have the same interval.
    low, high = (sign * np.nanquantile(sign * draws, tail, method="closest_observation") for sign in (1, -1))
    return {"low": float(low), "high": float(high)}


def intervals_through_parameters(function: Batched, result: Result, thetas: Array, draws: Array) -> Array:
    """For each figure that rises or falls with one parameter alone, its values at the ends of that one's interval.

    `draws` are the figures at `thetas`. The intervals are [figure, end], and NaN for the other figures.
    """
    parameters = list(result.parameters.values())
    found = np.full((draws.shape[1], 2), np.nan)
    for figure, values in enumerate(draws.T):
        at, _ = _closest_parameter(values, thetas)
        with np.errstate(invalid="ignore"):
            steps = np.diff(values[np.argsort(thetas[:, at])])
        if parameters[at].error and ((steps >= 0).all() or (steps <= 0).all()):
            ends = np.tile(result.values, (2, 1))
            ends[:, at] = parameters[at].low, parameters[at].high
            found[figure] = np.sort(function(ends)[:, figure])
    return found


def interval_of_parameter(draws: Array, result: Result, thetas: Array) -> list[float] | None:
    """If a figure's draws are those of one parameter in other units, give that parameter's interval in those units."""
    at, correlation = _closest_parameter(draws, thetas)
    parameter = list(result.parameters.values())[at]
    if abs(correlation) < SAME_QUANTITY or parameter.low is None or parameter.high is None:
        return None
    slope = correlation * draws.std() / thetas[:, at].std()
    return sorted(float(draws.mean() + slope * (end - thetas[:, at].mean())) for end in (parameter.low, parameter.high))


def _closest_parameter(draws: Array, thetas: Array) -> tuple[int, float]:
    """The position of the parameter whose draws are most correlated with a figure's, and that correlation."""
    with np.errstate(all="ignore"):
        centred = thetas - thetas.mean(axis=0)
        covariances = (draws - draws.mean()) @ centred / len(draws)
        correlations = np.nan_to_num(covariances / (draws.std() * centred.std(axis=0)), posinf=0, neginf=0)
    at = int(np.abs(correlations).argmax())
    return at, float(correlations[at])


def _slopes(function: Batched, values: Array, covariance: Array) -> tuple[Integers, Array]:
    """The parameters that have an error, and along a last axis the slope of each figure in them."""
    spreads = np.sqrt(np.diag(covariance))
    free = np.flatnonzero(spreads)
    steps = np.zeros((len(free), len(spreads)))
    steps[np.arange(len(free)), free] = STEP * spreads[free]
    up, down = np.split(function(values + np.concatenate([steps, -steps])), 2)
    return free, np.moveaxis(up - down, 0, -1) / (2 * STEP * spreads[free])


def _covariance(result: Result) -> Array:
    if result.covariance is None or not is_uncertain(result):
        why = "has no standard errors" if result.covariance is None else "estimated nothing"
        raise error("no-intervals", None, f"this fit {why}, so it has no sampling distribution to draw from")
    return result.covariance
