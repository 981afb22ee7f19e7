"""The distributions that a `prior` can give a parameter, and those that `correlate` can give a matrix."""

import math
from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.frozen import frozen

Terms = tuple[Array, Array]  # a log density up to a constant, and its slope


@frozen
class PriorFamily:
    """`terms` takes the values, and then the arguments in order. Those named in `positive` must be above zero."""

    arguments: tuple[str, ...]
    positive: tuple[str, ...]
    terms: Callable[..., Terms]
    support: tuple[float, float] | None = (-math.inf, math.inf)  # None if the arguments are its ends


@frozen
class Prior:
    """One parameter's prior, or one matrix's. It is cut off at the parameter's bounds."""

    family: str
    arguments: tuple[float, ...]
    default: bool = False

    @property
    def support(self) -> tuple[float, ...]:
        return PRIORS[self.family].support or self.arguments

    def __str__(self) -> str:
        shown = (float(f"{number:.3g}") if self.default else number for number in self.arguments)
        return f"{self.family}({', '.join(f'{number:.12g}' for number in shown)})"


def _normal(x: Array, mean: Array, sd: Array) -> Terms:
    slope = (mean - x) / (sd * sd)
    return slope * (x - mean) / 2, slope


def _lognormal(x: Array, mu: Array, sigma: Array) -> Terms:
    density, slope = _normal(np.log(x), mu, sigma)
    return density - np.log(x), (slope - 1) / x


def _student_t(x: Array, freedom: Array | float, mean: Array, scale: Array) -> Terms:
    spread = freedom * scale * scale + (x - mean) ** 2
    return -(freedom + 1) / 2 * np.log(spread), (freedom + 1) * (mean - x) / spread


def _gamma(x: Array, shape: Array | float, rate: Array) -> Terms:
    return (shape - 1) * np.log(x) - rate * x, (shape - 1) / x - rate


def _beta(x: Array, a: Array, b: Array) -> Terms:
    return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x), (a - 1) / x - (b - 1) / (1 - x)


_POSITIVE = (0.0, math.inf)

PRIORS = {
    "normal": PriorFamily(("mean", "sd"), ("sd",), _normal),
    "student_t": PriorFamily(("freedom", "mean", "scale"), ("freedom", "scale"), _student_t),
    "lognormal": PriorFamily(("mu", "sigma"), ("sigma",), _lognormal, _POSITIVE),
    "gamma": PriorFamily(("shape", "rate"), ("shape", "rate"), _gamma, _POSITIVE),
    "exponential": PriorFamily(("rate",), ("rate",), lambda x, rate: _gamma(x, 1.0, rate), _POSITIVE),
    "beta": PriorFamily(("a", "b"), ("a", "b"), _beta, (0.0, 1.0)),
    "uniform": PriorFamily(("low", "high"), (), lambda x, low, high: (0 * x, 0 * x), None),
}
MATRIX_PRIORS = {"lkj": ("eta",), "inverse_wishart": ("freedom", "scale")}  # their arguments, all positive
