"""Points in the unit cube for GHK: a rank-1 lattice, shifted, and folded so that the integrand need not be periodic."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from choicelang.compiler.graph.algebra import absolute, apply, barrier, deferred
from choicelang.compiler.graph.node import Array, Axis, Node, array, constant
from choicelang.frozen import frozen

POINTS = 32  # at a fineness of 1
MOST_CANDIDATES = 256  # for each component of the generating vector
FIRST_WEIGHT = 0.3  # of the first dimension in the criterion; later ones matter less
MARGIN = 1e-10  # from 0 and 1, where a normal quantile is infinite
GOLDEN = (math.sqrt(5) - 1) / 2


@frozen(eq=False)
class UniformPoints:
    """Along `axis`, a coordinate for each dimension, and the log of each point's weight."""

    axis: Axis
    uniforms: Sequence[Node]
    log_weight: Node


def lattice_points(dimensions: int, fineness: int, shifts: Sequence[Node] | None) -> UniformPoints:
    """With `shifts`, each task has points of its own, so that the errors of many tasks cancel."""
    axis = Axis("point", POINTS * fineness, open=True)
    uniforms = []
    for at, row in enumerate(lattice(dimensions, axis.size)):
        shift = deferred(shifts[at]) if shifts else constant((at + 1) * GOLDEN % 1)
        moved = array(row, (axis,)) + shift
        folded = absolute(barrier(2 * (moved - apply("floor", moved)) - 1))
        uniforms.append(barrier(MARGIN + (1 - 2 * MARGIN) * barrier(folded)))
    return UniformPoints(axis, uniforms, array(-math.log(axis.size), ()))  # as data, so any count shares a kernel


@cache
def lattice(dimensions: int, count: int) -> Array:
    """As [dimension, point], for a count that is a power of 2.

    The generating vector is chosen component by component, for the least worst-case error in a weighted Korobov space.
    """
    steps = np.arange(count)
    odd = np.arange(1, count // 2, 2)
    candidates = odd[np.unique((np.arange(MOST_CANDIDATES) * GOLDEN % 1 * len(odd)).astype(int))]
    bernoulli = 2 * math.pi**2 * ((steps / count) ** 2 - steps / count + 1 / 6)
    kernels = bernoulli[np.outer(candidates, steps) % count]
    generators: list[int] = []
    products = np.ones(count)
    for at in range(dimensions):
        errors = (kernels @ products / count).round(10)  # ties go to the first, on any processor
        best = int(errors.argmin())
        generators.append(int(candidates[best]))
        products = products * (1 + FIRST_WEIGHT / (at + 1) * kernels[best])
    return np.outer(generators, steps) % count / count
