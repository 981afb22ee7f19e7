"""The exact Hessian of a simulated log-likelihood, with its points held still or moving with the parameters.

The passes for second derivatives are imported where they are used, since a small fit does without them.
"""

from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.cholesky import factored_outside
from choicelang.compiler.graph.node import DRAW, TASK, Array, nodes
from choicelang.compiler.lowering.program import Program
from choicelang.runtime.execution.points import Points

# For each alternative at each draw, in multiplications:
UTILITY_COST = 30  # a gradient's work, beside two for each term of the utility
PAIR_COST = 1.5  # the Hessian's, for each pair of coefficients

# For each draw, likewise:
ENTRY_COST = 10  # a gradient's work, for each entry of a node
TAPE_COST = 4  # the Hessian's, for each pair of parameters
WRITING_COST = 30  # the Hessian's, to carry a pair of coefficients from the kernel to the tape

FEW_GRADIENTS = 20  # below this, neither way takes long
MOST_PAIRS = 200_000  # each takes a thread about 2 kB


class Derivatives(NamedTuple):
    loglik: Array  # person
    scores: Array  # person, parameter; zero for a person without weight
    hessian: Array  # parameter, parameter; the weighted sum over people


def differences_are_cheaper(program: Program, gradients: int) -> bool:
    """Whether the exact Hessian would take longer than so many gradients, or too much memory.

    At every draw it takes each pair of parameters, and each pair of coefficients in every task. That is too much only
    where there are very many that a gradient does not meet there: fixed ones beside draws, or those of which each task
    looks up just one.
    """
    if any(block.points_in_task for block in program.blocks):  # second derivatives of an integral make a vast kernel
        return True
    if gradients < FEW_GRADIENTS:
        return False
    from choicelang.compiler.passes.second_order.coefficients import coefficient_count, coefficients_of
    from choicelang.compiler.passes.second_order.entries import entry_count
    from choicelang.compiler.passes.second_order.preparation import prepared

    (root,), _ = factored_outside(program.log_integrand)
    root = prepared(root, program.data.panel)
    active = [node for node in nodes(root) if node.active]
    innermost = [node for node in active if (DRAW in node.axes) == (DRAW in root.axes)]
    counts = [coefficient_count(coefficients_of(node, program.data.panel)) for node in innermost if node.detail is TASK]
    pairs = sum(count**2 / 2 for count in counts)
    terms = sum(node.detail.size for node in innermost if node.op == "dot" and TASK in node.axes)
    tasks = float(program.data.panel.lengths.mean())
    entries = sum(entry_count(node.axes) * (tasks if TASK in node.axes else 1) for node in innermost)
    if DRAW in root.axes and TAPE_COST * gradients**2 / 2 + WRITING_COST * pairs > gradients * ENTRY_COST * entries:
        return True
    return pairs > MOST_PAIRS or PAIR_COST * pairs > gradients * (UTILITY_COST + 2 * terms)


class Hessian:
    """Derivatives with the points held still. Those by the `held` inputs are not worked out."""

    def __init__(self, program: Program, threads: int | None = None, held: tuple[int, ...] = ()) -> None:
        from choicelang.runtime.execution.posterior_sums import PosteriorSums

        (root,), factoring = factored_outside(program.log_integrand)
        self._input = "factored" if factoring else "theta"
        self.sums = PosteriorSums(root, program.classes, program.data.panel, threads, held)

    def evaluate(self, values: Array, points: Points | None, weights: Array) -> Derivatives:
        """Differentiate twice.

        `values` are the parameters, with Cholesky factors in place of correlations. No weight may be negative.
        """
        loglik, scores, second, _ = self.sums.run(self._input, values, points, weights)
        return Derivatives(
            loglik, scores, second - _outer_product(scores, weights) if self.sums.plan.mixture else second
        )


class MovingHessian:
    """Total derivatives as centred points move: a step d takes z to the z' with z' = z + shift d + (stretch d) z'.

    The points' weights change with the prior's density and with the motion's Jacobian, so the integral stays the same.
    Unless `stretched`, the stretch is taken to be zero, which is much cheaper.
    """

    def __init__(
        self, program: Program, stretched: bool = True, threads: int | None = None, held: tuple[int, ...] = ()
    ) -> None:
        from choicelang.compiler.passes.second_order.motion import Motion
        from choicelang.runtime.execution.posterior_sums import PosteriorSums

        (root,), factoring = factored_outside(program.log_integrand)
        count = factoring.target.size if factoring else len(program.parameters.items)
        self._motion = motion = Motion(root, program.variables.person.z, program.classes, count, stretched)
        self.sums = PosteriorSums(motion.root, program.classes, program.data.panel, threads, held, motion.shifts.start)

    def evaluate(self, values: Array, points: Points, weights: Array, shift: Array, stretch: Array) -> Derivatives:
        """Differentiate twice, along the motion.

        `shift` is [person, class, dimension, parameter], and `stretch` [class, dimension, dimension, parameter].
        """
        motion, own_rows, count = self._motion, self.sums.plan.own_rows, len(values)
        stretches = stretch.reshape(-1, count) if motion.stretched else np.empty((0, count))
        own = shift.reshape(len(shift), -1, count)

        def through_stretches(derivatives: Array) -> Array:
            """[row, coordinate] as [row, parameter]. One that does not exist spoils no other parameter's."""
            return derivatives[:, :count] + derivatives[:, motion.stretches] @ stretches

        def chained(derivatives: Array, people: slice) -> Array:
            """[person, row, coordinate] as [person, row, parameter]."""
            common = through_stretches(derivatives.reshape(-1, motion.size)).reshape(len(derivatives), -1, count)
            return common + derivatives[..., motion.shifts] @ own[people]

        def chain_rows(people: slice, entries: Array) -> Array:
            rows = np.zeros((len(entries), own.shape[1], motion.size))
            rows[:, own_rows.rows - motion.shifts.start, own_rows.columns] = entries
            return own[people].reshape(-1, count).T @ chained(rows, people).reshape(-1, count)

        coordinates = np.pad(values, (0, motion.size - count))
        loglik, slopes, second, half = self.sums.run(motion.input, coordinates, points, weights, chain_rows)
        assert half is not None
        scores = chained(slopes[:, None], slice(None))[:, 0]
        if motion.stretched:
            half += self._bending(slopes * weights[:, None], shift, stretch)
        hessian = through_stretches(through_stretches(second).T) + half + half.T
        return Derivatives(loglik, scores, hessian - _outer_product(scores, weights))

    def _bending(self, slopes: Array, shift: Array, stretch: Array) -> Array:
        """Half of what the motion's own second derivatives add, given each person's weighted slopes.

        For a shift c and a stretch B, they move z by B (c + B z), and add tr(B B) / 2 to the log of the Jacobian.
        """
        motion = self._motion
        classes, dimensions, _, count = stretch.shape
        by_shift = slopes[:, motion.shifts].reshape(-1, classes, dimensions)
        by_stretch = slopes[:, motion.stretches].sum(axis=0).reshape(classes, dimensions, dimensions)
        # The slopes by the stretches hold the Jacobian's first derivative, where only half of its second belongs.
        by_stretch -= slopes[:, motion.growths].sum(axis=0)[:, None, None] * np.eye(dimensions) / 2
        through_shift = by_shift.transpose(1, 2, 0) @ shift.reshape(*shift.shape[:2], -1).swapaxes(0, 1)
        inner = through_shift.reshape(stretch.shape) + np.einsum("cik,cjkq->cijq", by_stretch, stretch)
        return stretch.reshape(-1, count).T @ inner.reshape(-1, count)


def _outer_product(scores: Array, weights: Array) -> Array:
    scaled = scores * np.sqrt(weights)[:, None]
    return scaled.T @ scaled
