"""The elementwise operators, each given once: on arrays, in a kernel, and as a formula for SymPy to differentiate."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from choicelang.compiler.graph.node import Array


@dataclass(frozen=True)
class Operator:
    """`formula` takes the sympy module first, so that SymPy is imported only when a kernel is generated."""

    on_arrays: Callable[..., Array]
    in_kernel: str = ""
    formula: Callable[..., Any] | None = None


def _comparison(compare: Callable[[Array, Array], Any]) -> Callable[[Array, Array], Array]:
    """A comparison with a missing value is missing too."""

    def on_arrays(left: Array, right: Array) -> Array:
        truth = compare(left, right).astype(float)
        gaps = [gap for gap in (np.isnan(left), np.isnan(right)) if gap.any()]
        return np.where(reduce(np.logical_or, gaps), np.nan, truth) if gaps else truth

    return on_arrays


def _where(condition: Array, then: Array, otherwise: Array) -> Array:
    chosen = np.where(condition != 0, then, otherwise)
    return np.where(gaps, np.nan, chosen) if (gaps := np.isnan(condition)).any() else chosen


def _tail(x: Array, scale: Array) -> Array:
    from scipy.special import erfcx, ndtr

    return np.where(x > 0, erfcx(np.abs(x) / math.sqrt(2)) / 2 * np.exp(scale - x * x / 2), ndtr(-x))


OPERATORS = {
    "add": Operator(lambda *terms: reduce(np.add, terms)),
    "multiply": Operator(np.multiply, "{} * {}"),
    "where": Operator(_where, "where({}, {}, {})"),
    "divide": Operator(np.divide, "{} / {}", lambda sp, a, b: a / b),
    "power": Operator(lambda a, b: np.where(np.isnan(a + b), np.nan, a**b), "power({}, {})", lambda sp, a, b: a**b),
    "exp": Operator(np.exp, "exp({})", lambda sp, x: sp.exp(x)),
    "log": Operator(np.log, "log({})", lambda sp, x: sp.log(x)),
    "log1p": Operator(np.log1p, "log1p({})", lambda sp, x: sp.log(1 + x)),
    "sqrt": Operator(np.sqrt, "sqrt({})", lambda sp, x: sp.sqrt(x)),
    # The log of zero or of a number within 1e±150. A sum of these is computed as the log of a product.
    "log_factor": Operator(np.log, "log({})"),
    # The normal density and upper tail, times exp(s). s is stop_gradient, at most x² / 2, and zero where x < 0.
    "normal_density": Operator(
        lambda x, s: np.exp(s - x * x / 2) / math.sqrt(2 * math.pi),
        "normal_density({}, {})",
        lambda sp, x, s: sp.exp(s) * sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi),
    ),
    "normal_tail": Operator(_tail, "normal_tail({}, {})", lambda sp, x, s: sp.exp(s) * sp.erfc(x / sp.sqrt(2)) / 2),
    "floor": Operator(np.floor, "floor({})"),
    "less": Operator(_comparison(np.less), "{} < {}"),
    "at_most": Operator(_comparison(np.less_equal), "{} <= {}"),
    "equal": Operator(_comparison(np.equal), "{} == {}"),
    "missing": Operator(lambda x: np.isnan(x).astype(float), "{0} != {0}"),
    # Its argument, held constant when differentiating.
    "stop_gradient": Operator(lambda x: x, "{}"),
    # Its argument, which is known, but is left for the kernel to combine with other values.
    "deferred": Operator(lambda x: x, "{}"),
    # Its argument, which is kept together when sums are regrouped.
    "barrier": Operator(lambda x: x, "{}"),
    # Its argument, which the kernel also writes out when asked to.
    "traced": Operator(lambda x: x, "{}"),
}
