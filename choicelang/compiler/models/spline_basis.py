"""A natural cubic spline without intercept, as a formula on the graph.

Its second derivative is a sum of hat functions, one on each inner knot, and so is zero beyond the data. The hats'
heights are not estimated as they are, which would be ill-conditioned, but through a rotation that makes the basis
orthonormal over the knots and the penalty diagonal (Demmler and Reinsch's basis).
"""

from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.algebra import dot, less, where
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.lookups import is_crossed
from choicelang.compiler.graph.node import PERSON, Array, Axis, Node, array
from choicelang.frozen import frozen

MOST_KNOTS = 50
CLOSEST = 1e-6  # of the range: nearer values share a knot


@frozen
class Basis:
    """Lists, so that it can be saved with a fit. The first coefficient is the straight line's, and is not penalised."""

    knots: list[float]
    slopes: list[float]  # of each bend's straight part, which is taken off it
    rotation: list[list[float]]  # from the other coefficients to the heights of the hats
    roughness: list[float]  # the integral of each basis function's squared second derivative
    middle: float  # the mean of x
    means: list[float]  # of the bends

    def value(self, x: Node, line: Node, others: Node, columns: Axis) -> Node:
        """The curve at `x`. The coefficients after the first lie along `columns`."""
        inner = Axis("knot", columns.size)
        rotation = array(self.rotation, (inner, columns))
        bends = self._bends(x, inner) - array(self.means, (inner,))
        if x.known and not is_crossed(x):  # rotate the data once, rather than the coefficients for every person
            curve = dot(columns, others, dot(inner, rotation, bends))
        else:
            curve = dot(inner, dot(columns, rotation, others), bends)
        return line * ((x - self.middle) / float(np.std(self.knots))) + curve

    def _bends(self, x: Node, inner: Axis) -> Node:
        return _ramps(x, np.array(self.knots), inner) - array(self.slopes, (inner,)) * (x - self.knots[0])


def knots_among(values: Array) -> Array:
    distinct = np.unique(values)
    if len(distinct) > MOST_KNOTS:
        distinct = distinct[np.linspace(0, len(distinct) - 1, MOST_KNOTS).round().astype(int)]
    if len(distinct) < 3:
        return distinct
    gap = CLOSEST * (distinct[-1] - distinct[0])
    apart = (np.diff(distinct[:-1]) > gap) & (distinct[-1] - distinct[1:-1] > gap)
    return distinct[np.r_[True, apart, True]]


def basis_for(knots: Array, values: Array, weights: Array) -> Basis:
    """The basis whose curves have mean zero over the weighted values."""
    inner, rows, gaps = Axis("knot", len(knots) - 2), Axis("row", len(knots)), np.diff(knots)
    nobody = Panel(np.zeros(1, np.int64))
    ramps = evaluate(_ramps(array(knots, (rows,)), knots, inner), nobody).T
    centred = knots - knots.mean()
    slopes = centred @ ramps / (centred @ centred)
    bends = ramps - ramps.mean(axis=0) - np.outer(centred, slopes)
    overlaps = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, -1) + np.diag(gaps[1:-1] / 6, 1)
    equally_rough = np.linalg.inv(np.linalg.cholesky(overlaps)).T
    _, sizes, directions = np.linalg.svd(bends @ equally_rough / np.sqrt(len(knots)), full_matrices=False)
    rotation = equally_rough @ directions.T / sizes
    middle = float(np.average(values, weights=weights))
    basis = Basis(knots.tolist(), slopes.tolist(), rotation.tolist(), [0.0, *(sizes**-2).tolist()], middle, [])
    distinct, groups = np.unique(values, return_inverse=True)
    seen = evaluate(basis._bends(array(distinct, (PERSON,)), inner), Panel(np.arange(len(distinct) + 1)))
    shares = np.bincount(groups, weights) / weights.sum()
    return replace(basis, means=(shares @ seen).tolist())


def _ramps(x: Node, knots: Array, inner: Axis) -> Node:
    """Each hat, integrated twice."""
    low, peak, high = (array(part, (inner,)) for part in (knots[:-2], knots[1:-1], knots[2:]))
    rising, falling = x - low, high - x
    before = where(less(x, low), 0, rising * rising * rising / (6 * (peak - low)))
    after = where(less(x, high), falling * falling * falling / (6 * (high - peak)), 0)
    return where(less(x, peak), before, after + (high - low) / 2 * (x - (low + peak + high) / 3))
