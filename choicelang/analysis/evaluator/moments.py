"""Whether a quantity has a mean and a variance over tastes. An average of draws always gives a number, even if not."""

from collections.abc import Callable

import numpy as np

from choicelang.analysis.evaluator.batch import Batch, is_costly
from choicelang.analysis.evaluator.cases import Cases
from choicelang.analysis.evaluator.tastes import normals_in
from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, PERSON, TASK, Array, Node, nodes

LINES = 32  # cases whose tastes are worth following
STEPS = np.sinh(np.linspace(-4.5, 4.5, 128))  # along a line, in standard deviations
COMMON = 6  # standard deviations, within which a quantity must be finite
FAR = 36  # standard deviations: nearly as far as the normal density stays above zero
ASIDE = 0.5  # of another case's tastes, by which a line misses the origin
ZOOMS = 4  # on the place of a zero
ZOOM_POINTS = 65  # so that each narrows it to one part in 32
NEAR = 1e-2  # a quantity's growth is measured between these two distances from a zero
NEARER = 1e-4
POLE_SLACK = 0.9  # of the power that makes an integral diverge, since the power is measured roughly
UNBOUNDED = ("divide", "power", "exp")  # without these, a quantity grows no faster than a polynomial

Along = Callable[[Node, Array], Array]  # a node at these steps along each line, both as [line, step]

SAME_SLOPE = 1e-9  # relative


def finite_moments(cases: Cases, quantity: Node, theta: Array) -> Integers:
    """For each class, 2 if the quantity has a mean and a variance, 1 if only a mean, and 0 if neither.

    Each case's tastes give the direction of a line. Along it, a moment is lost where a divisor reaches zero and
    the quantity grows too fast to be integrated, or where a tail grows faster than the normal density falls.
    """
    n_classes = len(cases.program.model.classes) or 1
    if not cases.dimensions or not any(node.op in UNBOUNDED for node in nodes(quantity)):
        return np.full(n_classes, 2)
    # Each line is followed once in each class.
    rows, classes = np.divmod(np.arange(len(cases) * n_classes), n_classes)
    directions = (cases.z / np.linalg.norm(cases.z, axis=1, keepdims=True))[rows]
    # Lines pass beside the origin, since a ratio of normals with zero means is constant along any line through it.
    aside = np.roll(cases.z, 1, axis=0)[rows]
    aside = ASIDE * (aside - directions * (aside * directions).sum(axis=1, keepdims=True))

    def along(node: Node, steps: Array) -> Array:
        steps = np.broadcast_to(steps, (len(rows), steps.shape[-1]))
        z = (aside[:, None] + directions[:, None] * steps[..., None]).reshape(steps.size, -1)
        (values,) = Batch(cases.taking(rows.repeat(steps.shape[1]), np.ones(len(z)), z), [node])(theta[None])
        return values.reshape(*steps.shape, n_classes)[np.arange(len(rows)), :, classes]

    with np.errstate(all="ignore"):
        zeros = [_nearest_zero(along, divisor) for divisor in _divisors(cases, quantity)]
        powers = _powers(along, quantity, zeros).reshape(-1, n_classes).max(axis=0)
    return (powers < 1).astype(np.int64) + (2 * powers < 1)


def _divisors(cases: Cases, quantity: Node) -> list[Node]:
    """What the quantity divides by or raises to a power, if that is random and has one value for a case."""
    program = cases.program
    own = {PERSON, TASK, DRAW, program.classes, program.variables.task.axis, *cases.slot_axes}
    places = {"divide": 1, "power": 0}
    found = {node.args[places[node.op]]: None for node in nodes(quantity) if node.op in places}
    return [node for node in found if {*node.axes} <= own and normals_in(program, node) and not is_costly(node)]


def _nearest_zero(along: Along, divisor: Node) -> Array:
    """On each line, the step nearest the origin at which the divisor's size has a minimum. NaN if it has none."""
    values = along(divisor, STEPS)
    sizes = np.abs(values)
    dips = (sizes[:, 1:-1] < sizes[:, :-2]) & (sizes[:, 1:-1] <= sizes[:, 2:]) & (sizes[:, 2:] > 0)
    at = 1 + np.where(dips, np.abs(STEPS[1:-1]), np.inf).argmin(axis=1)
    found = dips.any(axis=1)
    near = at[:, None] + [-1, 0, 1]
    around = np.take_along_axis(values, near, axis=1)
    before, after = (np.diff(around) / np.diff(STEPS[near])).T
    if np.allclose(before[found], after[found], rtol=SAME_SLOPE, atol=0):  # a linear divisor needs no search
        return np.where(found, STEPS[at] - around[:, 1] / after, np.nan)
    middle, reach = (STEPS[at + 1] + STEPS[at - 1]) / 2, (STEPS[at + 1] - STEPS[at - 1]) / 2
    for _ in range(ZOOMS):
        steps = middle[:, None] + reach[:, None] * np.linspace(-1, 1, ZOOM_POINTS)
        middle = steps[np.arange(len(steps)), np.nan_to_num(np.abs(along(divisor, steps)), nan=np.inf).argmin(axis=1)]
        reach = 2 * reach / (ZOOM_POINTS - 1)
    return np.where(found, middle, np.nan)


def _powers(along: Along, quantity: Node, zeros: list[Array]) -> Array:
    """On each line, a number p such that the quantity's moments of order 1 / p and above do not exist."""
    fixed = np.r_[-FAR, FAR, np.linspace(-COMMON, COMMON, 12)]
    offsets = np.array([-NEAR, NEAR, -NEARER, NEARER])
    around = [np.nan_to_num(zero)[:, None] + offsets for zero in zeros]
    steps = np.hstack([np.tile(fixed, (len(zeros[0]), 1)), *around]) if zeros else fixed
    sizes = np.abs(along(quantity, steps))
    tails, inner, beside = np.split(sizes, [2, len(fixed)], axis=1)
    scale = np.maximum(inner.max(axis=1), np.finfo(float).eps)
    powers = [np.log(tails.max(axis=1) / scale) / (FAR**2 / 2), np.where(np.isinf(inner).any(axis=1), np.inf, 0)]
    for number, zero in enumerate(zeros):
        near, nearer = beside[:, 4 * number : 4 * number + 4].reshape(-1, 2, 2).max(axis=2).T
        growth = np.log(nearer / near) / np.log(NEAR / NEARER)
        powers.append(np.where(np.isnan(zero), 0, growth / POLE_SLACK))
    return np.fmax.reduce(powers)
