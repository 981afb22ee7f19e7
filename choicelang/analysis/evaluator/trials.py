"""Quantities at arbitrary parameters and tastes, which show what holds whatever the estimates."""

from functools import reduce

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, PERSON, TASK, Array, Axis, Node, array, in_order, substitute
from choicelang.compiler.lowering.program import Program

_SIGNS = Axis("sign", 2)


def trial(program: Program, quantity: Node, slots: Axis, keep_zeros: bool = True) -> Array:
    """The quantity as [task, slot, anything else], where a dimension that it does not vary along has length 1.

    The parameters are tried with either sign, along the last dimension. With `keep_zeros`, those fixed at zero
    stay so.
    """
    items = program.parameters.items
    zero = [keep_zeros and item.fixed and item.value == 0 for item in items]
    registry = program.registry
    theta = np.resize(np.where(zero, 0, _unrelated(len(items))), registry.axis.size)
    known = {registry.theta: array([theta, -theta], (_SIGNS, registry.axis))}
    for level in (program.variables.person, program.variables.task):
        if level.dimensions.size:
            known[level.z] = array(_unrelated(level.dimensions.size), (level.dimensions,))
    node, panel = substitute(quantity, known), program.data.panel
    axes = in_order({TASK, slots, *node.axes} - {PERSON})
    values = np.moveaxis(panel.align(evaluate(node, panel), node.axes, axes), axes.index(slots), 1)
    return values.reshape(*values.shape[:2], -1)


def nonzero(program: Program, quantity: Node, slots: Axis, keep_zeros: bool = True) -> np.ndarray:
    """Where the quantity can differ from zero, to broadcast over [task, slot]."""
    layers = np.moveaxis(trial(program, quantity, slots, keep_zeros), 2, 0)
    return reduce(np.logical_or, (np.abs(layer) > 0 for layer in layers))


def enters(program: Program, quantity: Node, slots: Axis) -> Node:
    """The same as a known mask. A term whose only coefficient is fixed at zero still counts: its value is zero."""
    found = nonzero(program, quantity, slots)
    if not found.any():
        found = nonzero(program, quantity, slots, keep_zeros=False)
    if found.all():
        return ONE
    axes = [axis for axis, length in zip((TASK, slots), found.shape, strict=True) if length > 1]
    return array(found.squeeze(), axes)


def _unrelated(count: int) -> Array:
    """Small positive numbers with no simple relation between them."""
    return 0.03 + 0.03 * (np.sqrt(np.arange(count) + np.pi) % 1)
