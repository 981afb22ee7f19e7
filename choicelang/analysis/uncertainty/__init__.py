"""Sampling uncertainty in a function of the parameters: the delta method and Krinsky-Robb draws."""

from collections.abc import Callable, Sequence

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.dsl.diagnostics import error
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.results.constraints import constrained
from choicelang.runtime.results.result import Result

Batched = Callable[[Array], Array]  # from rows of parameter values to a row of figures for each

MOST_DRAWS = 1_000_000
MOST_NUMBERS = 5_000_000  # in the draws that a fit makes unasked
STEP = 1e-4  # in standard errors
ATTEMPTS = 100
ROUGH, FEW = 512, 64  # cases behind each Krinsky-Robb draw


def is_uncertain(result: Result) -> bool:
    """Whether there are intervals: something was estimated, and it has standard errors."""
    return result.covariance is not None and bool(result.covariance.any())


def delta_method(function: Batched, result: Result, covariance: Array | None = None) -> Array:
    """The standard error of each figure, by default from the covariance behind the result's own intervals."""
    covariance = _covariance(result) if covariance is None else covariance
    free, slopes = _slopes(function, result.values, covariance)
    return np.sqrt(np.maximum((slopes @ covariance[np.ix_(free, free)] * slopes).sum(axis=-1), 0))


def delta_errors(function: Callable[[Array], Array], result: Result, used: Sequence[int]) -> Array:
    """The same for a function of one vector, which reads only the `used` parameters; NaN if none has an error."""
    read = np.isin(np.arange(len(result.values)), used)
    if result.covariance is None or not (covariance := result.covariance * np.outer(read, read)).any():
        return function(result.values) * np.nan
    return delta_method(lambda thetas: np.array([function(theta) for theta in thetas]), result, covariance)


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
    """Draws from the estimates' asymptotic distribution, as [draw, parameter].

    They are normal in the optimiser's coordinates and reflected at bounds, so each is a valid set of parameters.
    """
    if not 1 <= count <= MOST_DRAWS:
        raise error("setting-range", None, f"the number of Krinsky-Robb draws must be from 1 to {MOST_DRAWS:,}")
    coordinates = Coordinates(constrained(result))
    centre, covariance = coordinates.of(result.values), _covariance(result)
    if coordinates.charts:
        inverse = np.linalg.pinv(coordinates.jacobian(centre))
        covariance = inverse @ covariance @ inverse.T
    root, random = _root(covariance), np.random.default_rng(seed)
    kept: list[Array] = []
    for _ in range(ATTEMPTS):
        x = centre + random.standard_normal((count, len(root))) @ root
        x = np.where(x < coordinates.low, 2 * coordinates.low - x, x)
        x = np.where(x > coordinates.high, 2 * coordinates.high - x, x).clip(coordinates.low, coordinates.high)
        for chart in coordinates.charts:
            x[:, chart.members] = chart.values(x[:, chart.members])
        x = np.where(np.diag(_covariance(result)) > 0, x, result.values)
        kept.append(x[[coordinates.allows(row) for row in x]] if coordinates.guarded else x)
        if sum(map(len, kept)) >= count:
            return np.concatenate(kept)[:count]
    raise error("no-intervals", None, "almost no Krinsky-Robb draw keeps the parameters valid", "use the bootstrap")


def draws_in_fit(result: Result, count: int = 2000) -> Array | None:
    """The draws behind the intervals that a fit reports, if it has any."""
    count = min(count, MOST_NUMBERS // max(1, len(result.parameters)))
    return krinsky_robb(result, count, result.settings.seed) if is_uncertain(result) else None


def interval(draws: Array | None) -> dict[str, float | None]:
    """The middle 95% of some draws. It is not given if more than one in a hundred has no value."""
    if draws is None or np.isnan(draws).mean() > 0.01:
        return {"low": None, "high": None}
    low, high = np.quantile(draws[~np.isnan(draws)], [0.025, 0.975], method="closest_observation").tolist()
    return {"low": low, "high": high}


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


def _root(covariance: Array) -> Array:
    """The symmetric root of the correlations, scaled back: it bears parameters of any size, and singularity."""
    spreads = np.sqrt(np.maximum(np.diag(covariance), 0))
    scale = np.where(spreads > 0, spreads, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T * spreads
