"""What is believed about the parameters before the experiment: one value for each, or a distribution."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from choicelang.analysis.evaluator.values import entries, true_values
from choicelang.compiler.graph.cholesky import correlation_factor
from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.priors import written_priors
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.compiler.models.priors import Prior
from choicelang.dsl.diagnostics import error, listed
from choicelang.runtime.integration.sequences import numbered_keys, sobol
from choicelang.runtime.results.result import Result

SPARE = 8  # times as many draws are made, where some are outside the parameters' range
EDGE = 1e-12  # keeps a probability away from 0 and 1


class Beliefs:
    """`centre` has the median of every parameter. A `pilot` replaces the model's values and priors for its own.

    `values` replace both.
    """

    def __init__(self, program: Program, pilot: Result | None, values: Mapping[str, float]) -> None:
        self._parameters = program.parameters
        items = program.parameters.items
        estimates = _estimates(program, pilot) if pilot else {}
        starts = {item.name: item.value for item in items}
        held = _named(program, values)
        priors = written_priors(program).parameters
        self._priors = {at: one for at, one in priors.items() if items[at].name not in estimates and at not in held}
        medians = {items[at].name: _quantiles(one, items[at], np.array([0.5]))[0] for at, one in self._priors.items()}
        self.centre = true_values(program, values, starts | medians | estimates)
        self._piloted = [at for at, item in enumerate(items) if item.name in estimates and at not in held]
        self._root = np.zeros((0, 0))
        if pilot and self._piloted:
            self._root = _covariance_root(pilot, [items[at].name for at in self._piloted])
        self.given = [items[at].name for at in held]
        self.from_pilot = [items[at].name for at in self._piloted]

    @property
    def uncertain(self) -> bool:
        return bool(self._priors or self._piloted)

    def draws(self, count: int, seed: int) -> Array:
        """`count` vectors of all parameters [draw, parameter], or just the centre if there is no doubt about it."""
        if not self.uncertain:
            return self.centre[None]
        thetas = self._drawn(count, seed)
        if not self._possible(thetas).all():
            thetas = np.concatenate([thetas, self._drawn(SPARE * count, seed + 1)])
            thetas = thetas[self._possible(thetas)][:count]
        if len(thetas) < count:
            message = "the prior is so wide that most of its draws are outside the range of the parameters"
            raise error("bad-prior", None, message, "use the pilot's estimates alone, with `--set` or `param` lines")
        return thetas

    def _drawn(self, count: int, seed: int) -> Array:
        normals = balanced_normals(count, len(self._priors) + len(self._piloted), seed)
        thetas = np.tile(self.centre, (count, 1))
        thetas[:, self._piloted] += normals[:, len(self._priors) :] @ self._root.T
        for column, (at, prior) in enumerate(self._priors.items()):
            shares = np.array([NormalDist().cdf(z) for z in normals[:, column]])
            thetas[:, at] = _quantiles(prior, self._parameters.items[at], shares)
        # A spread's sign means nothing, so a pilot's draw below zero stands for its size.
        spreads = [at for at in self._piloted if self._parameters.items[at].role is Role.SPREAD]
        thetas[:, spreads] = np.abs(thetas[:, spreads])
        return thetas

    def _possible(self, thetas: Array) -> np.ndarray:
        """Whether each draw keeps to the bounds and ties."""
        lows, highs = np.array([(item.low, item.high) for item in self._parameters.items]).T
        possible = ((lows <= thetas) & (thetas <= highs)).all(axis=1)
        for correlation in self._parameters.correlations:
            possible &= ~np.isnan(correlation_factor(thetas[:, list(correlation.entries)])).any(axis=(1, 2))
        for group in self._parameters.shares:
            possible &= thetas[:, list(group)].sum(axis=1) <= 1
        return possible


def balanced_normals(count: int, dimensions: int, seed: int) -> Array:
    """Sobol normals in opposite pairs, scaled to have the exact covariance if there are enough of them.

    So even a few average a smooth criterion well.
    """
    uniform = sobol(numbered_keys(1, seed), dimensions, count // 2)[0].T
    half = np.vectorize(NormalDist().inv_cdf)(uniform)
    if len(half) >= 2 * dimensions:
        left, _, right = np.linalg.svd(half, full_matrices=False)
        half = left @ right * np.sqrt(len(half))
    return np.stack([half, -half], axis=1).reshape(-1, dimensions)


def _quantiles(prior: Prior, item: Parameter, shares: Array) -> Array:
    """The quantiles of a prior that is cut off at the parameter's bounds."""
    low = max(item.low, 0.0) if item.role in (Role.SPREAD, Role.SCALE) else item.low
    if prior.family == "normal":  # spares the import of scipy.stats, which takes longer than most searches
        normal = NormalDist(*prior.arguments)
        cdf, quantile = normal.cdf, np.vectorize(normal.inv_cdf)
    else:
        from scipy import stats

        frozen = {
            "student_t": stats.t,
            "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
            "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
            "exponential": lambda rate: stats.expon(scale=1 / rate),
            "beta": stats.beta,
            "uniform": lambda low, high: stats.uniform(low, high - low),
        }[prior.family](*prior.arguments)
        cdf, quantile = frozen.cdf, frozen.ppf
    below, above = cdf(low), cdf(item.high)
    return quantile((below + shares * (above - below)).clip(EDGE, 1 - EDGE)).clip(low, item.high)


def _named(program: Program, values: Mapping[str, float]) -> set[int]:
    return {program.registry.numbers[entry] for name in values for entry in entries(program, name)}


def _estimates(program: Program, pilot: Result) -> dict[str, float]:
    """The pilot's estimates of the model's free parameters."""
    free = [item.name for item in program.parameters.items if not item.fixed]
    shared = [name for name in free if name in pilot.parameters]
    if not shared:
        message = f"the pilot has none of the model's parameters: it has {listed(pilot.parameters)}"
        raise error("bad-prior", None, message, "give them the same names in both models")
    if not pilot.converged:
        message = f"the pilot's fit did not converge ({pilot.reason}), so its estimates are no prior"
        raise error("bad-prior", None, message, "fit a simpler model to it, or write `prior` lines")
    return {name: pilot.parameters[name].estimate for name in shared}


def _covariance_root(pilot: Result, names: list[str]) -> Array:
    """A square root of the pilot's covariance of some parameters. One that it held fixed has no variance."""
    places = [list(pilot.parameters).index(name) for name in names]
    covariance = None if pilot.covariance is None else pilot.covariance[np.ix_(places, places)]
    if covariance is None or not np.isfinite(covariance).all():
        message = "the pilot has no standard errors for some parameters, so it gives them no prior"
        raise error("bad-prior", None, message, "fit a simpler model to it, or write `prior` lines")
    scales = np.sqrt(covariance.diagonal())
    divisors = np.where(scales > 0, scales, 1)
    variances, axes = np.linalg.eigh(covariance / np.outer(divisors, divisors))
    return scales[:, None] * (axes * np.sqrt(variances.clip(min=0))) @ axes.T
