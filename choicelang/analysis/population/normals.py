"""The standard normal variables behind tastes: which ones a graph reads, and putting values in their place."""

from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import Array, Axis, Node, array, nodes
from choicelang.compiler.lowering.program import Program


def normals_in(program: Program, *roots: Node) -> list[Node]:
    """The outermost standard normal variables that some nodes depend on."""
    variables = program.variables
    return list(filter(variables.is_normal, nodes(*roots, enter=lambda node: not variables.is_normal(node))))


def dimensions_read(program: Program, roots: Sequence[Node]) -> list[int]:
    """The standard normals that the graphs read, those drawn in each task after those of the person."""
    person, task = program.variables.person.dimensions, program.variables.task.dimensions
    offsets, panel = {person: 0, task: person.size}, program.data.panel
    reads = [node for node in nodes(*roots) if node.op == "element" and node.detail in offsets]
    return sorted({offsets[node.detail] + int(at) for node in reads for at in evaluate(node.args[1], panel).flat})


def at_normals(program: Program, dimensions: list[int], z: Array, axis: Axis) -> dict[Node, Node]:
    """For `substitute`: a row of `z` at each place along `axis`. The other dimensions are zero."""
    person, task = program.variables.person, program.variables.task
    whole = np.zeros((len(z), person.dimensions.size + task.dimensions.size))
    whole[:, dimensions] = z
    levels = zip((person, task), np.split(whole, [person.dimensions.size], 1), strict=True)
    return {level.z: array(values, (axis, level.dimensions)) for level, values in levels if values.size}
