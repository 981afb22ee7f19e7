"""The normal density, upper tail and quantile. A factor `exp(shift)` keeps the far tails from underflowing."""

import math

from choicelang.compiler.graph.quantile import QUANTILE_P, QUANTILE_Q
from choicelang.compiler.targets.lanes.arithmetic import absolute, sqrt
from choicelang.compiler.targets.lanes.elementary import exp, log
from choicelang.compiler.targets.lanes.operations import emitted_once, lanewise
from choicelang.compiler.targets.lanes.vector import Vector

# The Mills ratio is P(x) / (1 + x Q(x)) for all x >= 0: a minimax fit, with relative error 4e-16.
MILLS_P = (
    1.2533141373154997,
    2.0111537814865805,
    1.5905654872806856,
    0.7989099923181284,
    0.27848577858131607,
    0.06964784389478096,
    0.012507591769142998,
    0.0015624834974115685,
    0.0001243790187468781,
    4.896349492605946e-06,
)
MILLS_Q = (
    2.4025531124512356,
    2.686047680182986,
    1.8452788859574207,
    0.8654818749845261,
    0.2907446110283555,
    0.07120053471917366,
    0.012631970787572238,
    0.0015673798469061934,
    0.00012437901874687315,
    4.8963494926059475e-06,
)
MILLS_SETTLED = 1e10  # P / Q no longer changes beyond this, and would overflow far beyond it
EXACT_SQUARES = 1e6


@lanewise
@emitted_once
def normal_density(x: Vector, shift: Vector) -> Vector:
    """`exp(shift - x * x / 2) / sqrt(2 pi)`."""
    half = x * 0.5
    square = half * x
    # Rounding the square would cost two digits at x = 30, so put back what it lost. Far out the loss is large, and
    # stays lost: there a shift equal to the rounded square must cancel it.
    lost = x.of(0).replaced(square.compare("<", EXACT_SQUARES), half.fused(x, -square))
    peak = 1 / math.sqrt(2 * math.pi)
    return exp(shift - square) * lost.fused(-peak, peak)


@lanewise
@emitted_once
def normal_tail(x: Vector, shift: Vector) -> Vector:
    """`Phi(-x) * exp(shift)`, given that the shift is at most `x * x / 2`, and 0 where x is negative."""
    distance = absolute(x)
    near = distance.at_most(MILLS_SETTLED)
    mills = near.long_polynomial(MILLS_P) / distance.fused(near.long_polynomial(MILLS_Q), 1)
    beyond = normal_density(x, shift) * mills
    return beyond.replaced(x.compare("<", 0), x.of(1) - beyond)


@lanewise
@emitted_once
def normal_quantile(p: Vector) -> Vector:
    """The x at which `Phi(x)` is p, for 0 < p < 1. One formula serves the whole range, since lanes cannot branch."""
    is_upper = p.compare(">", 0.5)
    depth = sqrt(-log(p.replaced(is_upper, p.of(1) - p))) - math.sqrt(math.log(2))
    distance = depth * depth.long_polynomial(QUANTILE_P) / depth.long_polynomial(QUANTILE_Q)
    return (-distance).replaced(is_upper, distance)
