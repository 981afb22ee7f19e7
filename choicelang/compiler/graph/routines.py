"""The routines in which every operator's value is written, on NumPy arrays. Each target has the same ones.

A missing value stays missing through all of them but `missing` itself.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.graph.terms import derived, instantiate


def on_arrays(op: str, *args: Any) -> Array:
    """The value of an operator's formula."""
    return instantiate(derived(op).value, args, np.float64, lambda routine, *values: ROUTINES[routine](*values))


def _comparison(compare: Callable[[Array, Array], Any]) -> Callable[[Array, Array], Array]:
    def routine(left: Array, right: Array) -> Array:
        truth = compare(left, right).astype(float)
        gaps = [gap for gap in (np.isnan(left), np.isnan(right)) if gap.any()]
        return np.where(reduce(np.logical_or, gaps), np.nan, truth) if gaps else truth

    return routine


def _where(condition: Array, then: Array, otherwise: Array) -> Array:
    chosen = np.where(condition != 0, then, otherwise)
    return np.where(gaps, np.nan, chosen) if (gaps := np.isnan(condition)).any() else chosen


def _normal_tail(x: Array, scale: Array) -> Array:
    from scipy.special import erfcx, ndtr

    return np.where(x > 0, erfcx(np.abs(x) / math.sqrt(2)) / 2 * np.exp(scale - x * x / 2), ndtr(-x))


def _normal_quantile(p: Array) -> Array:
    from scipy.special import ndtri

    return ndtri(p)


ROUTINES: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": lambda x, y: np.where(np.isnan(x + y), np.nan, x**y),
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "normal_density": lambda x, scale: np.exp(scale - x * x / 2) / math.sqrt(2 * math.pi),
    "normal_tail": _normal_tail,
    "normal_quantile": _normal_quantile,
    "where": _where,
    "floor": np.floor,
    "less": _comparison(np.less),
    "at_most": _comparison(np.less_equal),
    "equal": _comparison(np.equal),
    "missing": lambda x: np.isnan(x).astype(float),
}
