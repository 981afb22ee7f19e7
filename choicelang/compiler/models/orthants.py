"""The probability that correlated standard normals all lie below their bounds, as a formula.

In two and three dimensions it is one smooth integral, by Plackett's identity. Beyond, it is simulated by GHK. The
formulas are written out variable by variable, so that the innermost loop runs over points and keeps all else at hand.
Each step is a `barrier`, since regrouping would make small loops of these short sums.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from choicelang.compiler.graph.algebra import (
    Operand,
    absolute,
    apply,
    barrier,
    element,
    less,
    log,
    log_normal_cdf,
    logsumexp,
    maximum,
    minimum,
    negation,
    normal_cdf,
    sqrt,
    stop_gradient,
    total,
    where,
)
from choicelang.compiler.graph.node import ONE, ZERO, Axis, Node, add, array, make
from choicelang.compiler.models.lattice import UniformPoints, lattice_points
from choicelang.frozen import frozen

MOST_EXACT = 3  # dimensions
NODES = 12  # of Plackett's integral, at a fineness of 1
TAIL_NODES = 10  # in each dimension, where that integral has lost its digits
LEAST_SHARE = 1e-4  # of the terms that cancel in it, which the probability must keep
LEAST_PROBABILITY = 1e-14  # below it, the integrand is too steep for the nodes
LEAST_VARIANCE = 1e-12
DEEP = 12.0  # beyond this bound a probability is kept as a log
FARTHEST = 1e5  # a bound whose square still has the digits for that
FACTORS_PER_LOG = 8  # so many probabilities of a DEEP bound have a product that does not underflow

Triangle = Sequence[Sequence[Node]]  # a matrix below its diagonal, row by row: the first row is empty


@frozen(eq=False)
class Orthant:
    """Standard normals with these `correlations`, each below its bound."""

    bounds: Sequence[Node]
    correlations: Triangle

    def given_first(self) -> "Orthant":
        """The others, standardised again, given that the first is on its bound."""
        first, *rest = self.bounds
        loadings = [row[0] for row in self.correlations[1:]]
        scales = [barrier(1 / sqrt(maximum(1 - loading * loading, LEAST_VARIANCE))) for loading in loadings]
        bounds = [barrier(barrier(bound - loadings[at] * first) * scales[at]) for at, bound in enumerate(rest)]
        correlations = [
            [
                barrier(barrier(entry - loadings[at] * loadings[to]) * scales[at] * scales[to])
                for to, entry in enumerate(row[1:])
            ]
            for at, row in enumerate(self.correlations[1:])
        ]
        return Orthant(bounds, correlations)

    def log_probability(self, fineness: int, shifts: Sequence[Node] | None = None) -> Node:
        """`fineness` multiplies the number of points, and `shifts` are uniform numbers that move GHK's."""
        size = len(self.bounds)
        if size < 2:
            return add(*map(log_normal_cdf, self.bounds))
        if size > MOST_EXACT:
            points = lattice_points(size - 1, fineness, shifts)
            return _log_by_conditioning(self, points, least_variance=array(0.5 / points.axis.size, ()))
        probability, magnitude = _by_plackett(self, NODES * fineness)
        is_precise = less(maximum(LEAST_SHARE * stop_gradient(magnitude), LEAST_PROBABILITY), probability)
        in_tail = _log_by_conditioning(
            _tightest_first(self), _tail_points(size - 1), LEAST_VARIANCE, negation(is_precise)
        )
        return where(is_precise, log(probability), in_tail)


def _by_plackett(orthant: Orthant, count: int) -> tuple[Node, Node]:
    """The probability, and the sum of the sizes of its terms.

    Let the correlations grow from zero in proportion. The slope by each is the density of that pair on their bounds,
    times the probability of the third variable given that.
    """
    turns = [orthant]
    if len(orthant.bounds) == MOST_EXACT:
        turns += [_reordered(orthant, order) for order in ((1, 2, 0), (2, 0, 1))]
    pairs = Axis("pair", len(turns))
    bounds = [_along(pairs, items) for items in zip(*(turn.bounds for turn in turns), strict=True)]
    correlations = [
        [_along(pairs, [turn.correlations[at][to] for turn in turns]) for to in range(at)] for at in range(len(bounds))
    ]
    nodes = Axis("node", count, open=True)
    growth, weight = (array(values, (nodes,)) for values in _path(count))
    rest = Orthant(bounds, [[barrier(growth * entry) for entry in row] for row in correlations]).given_first()
    grown = barrier(growth * correlations[1][0])
    integrand = _density(rest.bounds[0]) * barrier(1 / sqrt(maximum(1 - grown * grown, LEAST_VARIANCE)))
    for bound in rest.given_first().bounds:
        integrand = integrand * normal_cdf(bound)
    term = barrier(correlations[1][0] * _density(bounds[0]) * total(nodes, weight * barrier(integrand)))
    terms = [element(term, pairs, at) for at in range(pairs.size)]
    independent = barrier(math.prod(map(normal_cdf, orthant.bounds), start=ONE))
    return barrier(add(independent, *terms)), add(independent, *map(absolute, terms))


@cache
def _path(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes and weights in s, for a growth of 1 - s². That tames the end where a matrix is singular."""
    steps = np.arange(1, count)
    roots, vectors = np.linalg.eigh(np.diag(steps / np.sqrt(4 * steps**2 - 1), -1))  # Golub and Welsch
    s = (roots + 1) / 2
    return 1 - s * s, 2 * s * vectors[0] ** 2


def _log_by_conditioning(orthant: Orthant, points: UniformPoints, least_variance: Operand, mask: Node = ONE) -> Node:
    """GHK: draw each variable below its bound given the earlier ones, and multiply the chances of that."""
    heights: list[Node] = []
    chances: list[Node] = []
    lifts: list[Node] = []
    for bound, (*loadings, scale), uniform in zip(
        orthant.bounds, _factor(orthant.correlations, least_variance), [*points.uniforms, None], strict=True
    ):
        for loading, height in zip(loadings, heights, strict=True):
            bound = barrier(bound - barrier(loading * height))
        bound = barrier(maximum(-FARTHEST, barrier(bound * scale)))  # in this order, NaN stays NaN
        excess = barrier(minimum(barrier(bound + DEEP), 0))
        lifts.append(barrier(excess * barrier(0.5 * excess - DEEP)))
        chances.append(apply("normal_tail", -bound, lifts[-1]))
        if uniform:  # with a lift, the draw is made at the depth DEEP and moved down from there
            heights.append(barrier(apply("normal_quantile", barrier(uniform * chances[-1])) + excess))
    groups = (chances[at : at + FACTORS_PER_LOG] for at in range(1, len(chances), FACTORS_PER_LOG))
    terms = [*(log(_product(group)) for group in groups), *(-lift for lift in lifts[1:])]
    log_rest = points.log_weight
    for term in terms:
        log_rest = barrier(log_rest + term)
    return barrier(log(chances[0]) - lifts[0]) + logsumexp(points.axis, log_rest, mask)


def _factor(correlations: Triangle, least_variance: Operand) -> list[list[Node]]:
    """The rows of the Cholesky factor, with the reciprocal of each diagonal entry in its place.

    A variance that the points could not resolve is raised smoothly, to at least half of `least_variance`. At zero the
    integrand would be a step, and the simulated likelihood a staircase.
    """
    rows: list[list[Node]] = [[ONE]]
    for given in correlations[1:]:
        row: list[Node] = []
        for entry, earlier in zip(given, rows, strict=True):
            row.append(barrier(_less_products(entry, row, earlier) * earlier[-1]))
        variance = barrier(maximum(_less_products(ONE, row, row), 0))
        variance = barrier(variance + least_variance * least_variance / barrier(variance + 2 * least_variance))
        rows.append([*row, barrier(1 / sqrt(variance))])
    # As one node, the entries are worked out together once for all of a person's draws.
    entries = [entry for row in rows[1:] for entry in row]
    axis = Axis("factor_entry", len(entries))
    held = (element(_along(axis, entries), axis, at) for at in range(axis.size))
    return [[ONE], *([next(held) for _ in row] for row in rows[1:])]


def _less_products(start: Node, left: Sequence[Node], right: Sequence[Node]) -> Node:
    for first, second in zip(left, right, strict=False):
        start = barrier(start - barrier(first * second))
    return start


def _product(factors: Sequence[Node]) -> Node:
    return barrier(_product(factors[:-1]) * factors[-1]) if factors[1:] else factors[0]


def _density(x: Node) -> Node:
    return apply("normal_density", x, ZERO)


def _along(axis: Axis, items: Sequence[Node]) -> Node:
    """Like `stack`, but each item is computed as it stands, so that they still share their parts."""
    return make("stack", items, axis) if axis.size > 1 else items[0]


def _reordered(orthant: Orthant, order: Sequence[int]) -> Orthant:
    correlations = [
        [orthant.correlations[max(row, column)][min(row, column)] for column in order[:at]]
        for at, row in enumerate(order)
    ]
    return Orthant([orthant.bounds[at] for at in order], correlations)


def _tightest_first(orthant: Orthant) -> Orthant:
    """Two or three variables, sorted by their bounds. Conditioning is then accurate far into the tails."""
    for order, at in [((1, 0), 0)] if len(orthant.bounds) == 2 else [((1, 0, 2), 0), ((0, 2, 1), 1), ((1, 0, 2), 0)]:
        swapped, swaps = _reordered(orthant, order), less(orthant.bounds[at + 1], orthant.bounds[at])

        def either(news: Sequence[Node], olds: Sequence[Node], swaps: Node = swaps) -> list[Node]:
            return [old if new is old else where(swaps, new, old) for new, old in zip(news, olds, strict=True)]

        orthant = Orthant(
            either(swapped.bounds, orthant.bounds), [*map(either, swapped.correlations, orthant.correlations)]
        )
    return orthant


def _tail_points(dimensions: int) -> UniformPoints:
    """A product of Gauss-Hermite rules, carried to the unit cube."""
    roots, vectors = np.linalg.eigh(np.diag(np.sqrt(np.arange(1, TAIL_NODES)), -1))
    uniforms = np.array([math.erfc(-root / math.sqrt(2)) / 2 for root in roots])
    picks = np.array(list(product(range(TAIL_NODES), repeat=dimensions))).T
    axis = Axis("tail_point", picks.shape[1], open=True)
    log_weight = array(np.log(vectors[0, picks] ** 2).sum(axis=0), (axis,))
    return UniformPoints(axis, [array(uniforms[row], (axis,)) for row in picks], log_weight)
