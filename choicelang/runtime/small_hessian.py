"""A small model's Hessian by central differences of its gradient, which spares it a second kernel.

The exact Hessian's kernel takes longer to compile, or even to load, than such a model takes to fit. The choice depends
on the model and its data alone, so a fit is the same whatever the cache holds.
"""

import math
from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.node import PERSON, TASK, Array, nodes
from choicelang.compiler.lowering.program import Program

MOST_PARAMETERS = 50
FEW_PARAMETERS = 16  # differences in so few take less time than laying the data out for the other kernel
MOST_WORK = 20_000_000  # numbers computed for one Hessian: about as long as it takes to load the other kernel
STEP = 1e-4  # in standard errors, the other parameters being known
MOST_BENDING = 1e-3  # the change in curvature over a step, as a share of it: more is a kink or a limit
STRAIGHT = 1e-6  # a change in curvature too small to matter
LEAST_EIGENVALUE = 1e-5  # of the information with a unit diagonal: below it, inverting would magnify the error


def is_small(program: Program) -> bool:
    """Whether a model has no draws or classes, and few enough parameters or tasks for differences to be quick."""
    if program.classes or program.variables.person.dimensions.size or program.variables.task.dimensions.size:
        return False
    free = sum(not parameter.fixed for parameter in program.parameters.items)
    sizes = {PERSON: program.data.panel.n_persons, TASK: program.data.panel.n_tasks}
    active = (node for node in nodes(program.log_integrand) if node.active)
    work = sum(math.prod(sizes.get(axis, axis.size) for axis in node.axes) for node in active)
    return free <= FEW_PARAMETERS or free <= MOST_PARAMETERS and 2 * free * work <= MOST_WORK


def accurate_differences(
    gradients_at: Callable[[Array], Array], theta: Array, scores: Array, free: list[int], importance: Array
) -> tuple[Array, Array] | None:
    """The gradient, and the Hessian among the `free` parameters, or None unless it is as good as the exact one.

    `gradients_at` gives the weighted total's at each of several points. `scores` are each person's at `theta`.
    """
    gradient = importance @ scores
    effects = (importance @ scores**2)[free] / importance.mean()
    if not (np.isfinite(gradient).all() and (effects > 0).all()):
        return None
    steps = np.eye(len(theta))[free] * (STEP / np.sqrt(effects))[:, None]

    def changes_over(steps: Array) -> Array:
        return (gradients_at(theta + steps) - gradient)[:, free]

    def slopes(changes: Array, steps: Array) -> Array:
        return changes / ((theta + steps) - theta).sum(axis=1, keepdims=True)

    ahead, (back,) = np.split(changes_over(np.vstack([steps, -steps.sum(axis=0)])), [-1])
    forward = backward = slopes(ahead, steps)
    scale = np.sqrt(np.abs(np.outer(np.diag(forward), np.diag(forward))))
    # In a large sample the steps are so short that one side serves, as a step back along all of them at once shows.
    lengths = steps.sum(axis=1)
    if not (np.abs(back + lengths @ forward) < STRAIGHT * lengths * scale.diagonal()).all():
        backward = slopes(changes_over(-steps), -steps)
    central = (forward + backward) / 2
    central = (central + central.T) / 2
    if not (np.abs(forward - backward) < MOST_BENDING * scale).all():  # as when either is not finite
        return None
    if (np.abs(np.linalg.eigvalsh(central / scale)) < LEAST_EIGENVALUE).any():
        return None
    hessian = np.zeros((len(theta), len(theta)))
    hessian[np.ix_(free, free)] = central
    return gradient, hessian
