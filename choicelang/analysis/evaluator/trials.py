"""Quantities at arbitrary parameters and tastes, which show what holds whatever the estimates."""

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, PERSON, TASK, Array, Axis, Node, array, in_order, substitute
from choicelang.compiler.lowering.program import Program


def trial(program: Program, quantity: Node, slots: Axis, keep_zeros: bool = True, sign: int = 1) -> Array:
    """The quantity as [task, slot, anything else], where a dimension that it does not vary along has length 1.

    With `keep_zeros`, parameters that are fixed at zero stay so.
    """
    items = program.parameters.items
    zero = [keep_zeros and item.fixed and item.value == 0 for item in items]
    known = program.registry.with_values(np.where(zero, 0, sign * _unrelated(len(items))))
    for level in (program.variables.person, program.variables.task):
        if level.dimensions.size:
            known[level.z] = array(_unrelated(level.dimensions.size), (level.dimensions,))
    node, panel = substitute(quantity, known), program.data.panel
    axes = in_order({TASK, slots, *node.axes} - {PERSON})
    values = np.moveaxis(panel.align(evaluate(node, panel), node.axes, axes), axes.index(slots), 1)
    return values.reshape(*values.shape[:2], -1)


def nonzero(program: Program, quantity: Node, slots: Axis, keep_zeros: bool = True) -> np.ndarray:
    """Where the quantity can differ from zero, to broadcast over [task, slot]."""
    up, down = (np.abs(trial(program, quantity, slots, keep_zeros, sign)) for sign in (1, -1))
    return np.asarray(((up > 0) | (down > 0)).any(axis=2))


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
