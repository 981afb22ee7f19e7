"""The normal quantile as one rational formula, which NumPy and the lanes share."""

import math
from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.node import Array

# For p <= 1/2 the quantile is -t P(t) / Q(t), with t = sqrt(-log p) - sqrt(log 2): a fit with relative error 5e-17.
QUANTILE_P = (
    2.086904928502303,
    8.526537607443801,
    14.415983793198853,
    13.264135193152145,
    7.367566290343254,
    2.5816582329584916,
    0.5719677142405862,
    0.07716879395656093,
    0.005900621987239186,
    0.00022995090140866793,
    3.861423309275575e-06,
    1.9572947775353025e-08,
)
QUANTILE_Q = (
    1.0,
    4.317727016854203,
    7.721553724255872,
    7.50095007676619,
    4.378534544169352,
    1.603463695819388,
    0.3696076002694448,
    0.051583563267084284,
    0.004046760944263352,
    0.00016038743787613835,
    2.7189348078818906e-06,
    1.3840143342799577e-08,
)


def normal_quantile(p: Array) -> Array:
    """The x at which `Phi(x)` is p, for 0 < p < 1. Importing SciPy's would take longer than most fits' draws."""
    depth = np.sqrt(-np.log(np.minimum(p, 1 - p))) - math.sqrt(math.log(2))
    return np.copysign(depth * _polynomial(QUANTILE_P, depth) / _polynomial(QUANTILE_Q, depth), p - 0.5)


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """By Horner's rule, in place. The constant comes first."""
    value = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value *= x
        value += coefficient
    return value
