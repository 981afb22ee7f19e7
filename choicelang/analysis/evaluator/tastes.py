"""The standard normal variables behind tastes: which ones a quantity reads, and grids of values for them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import Array, Axis, Node, array, leaf, nodes, substitute
from choicelang.compiler.lowering.program import Program
from choicelang.frozen import frozen
from choicelang.runtime.integration import gauss_hermite, standard_normals


@frozen
class GridSizes:
    """Quadrature nodes per dimension in one and two dimensions, and the number of draws beyond."""

    line: int
    plane: int
    draws: int


FINE = GridSizes(64, 24, 1024)
ROUGH = GridSizes(24, 10, 128)


@frozen
class Grid:
    """Weighted points along `axis` that stand for the population's tastes. `known` takes the place of the draws."""

    known: Mapping[Node, Node]
    axis: Axis
    weights: Array


def normals_in(program: Program, *quantities: Node) -> list[Node]:
    """The outermost standard normal variables that some quantities depend on."""
    variables = program.variables
    return list(filter(variables.is_normal, nodes(*quantities, enter=lambda node: not variables.is_normal(node))))


def dimensions_read(program: Program, quantities: Sequence[Node]) -> list[int]:
    """The independent standard normals that are read, those drawn in each task after those of the person."""
    person, task = program.variables.person.dimensions, program.variables.task.dimensions
    offsets = {person: 0, task: person.size}
    reads = [node for node in nodes(*quantities) if node.op == "element" and node.detail in offsets]
    panel = program.data.panel
    return sorted({offsets[node.detail] + int(at) for node in reads for at in evaluate(node.args[1], panel).flat})


def at_normals(program: Program, dimensions: list[int], z: Array, axis: Axis) -> dict[Node, Node]:
    """For `substitute`: a row of `z` at each place along `axis`. The other dimensions are zero."""
    person, task = program.variables.person, program.variables.task
    whole = np.zeros((len(z), person.dimensions.size + task.dimensions.size))
    whole[:, dimensions] = z
    levels = zip((person, task), np.split(whole, [person.dimensions.size], 1), strict=True)
    return {level.z: array(values, (axis, level.dimensions)) for level, values in levels if values.size}


def with_unknowns(quantity: Node, known: Mapping[Node, Node]) -> tuple[Node, dict[Node, Node]]:
    """Put an input in place of each key, so that no term which reads it passes for data. Give the inputs' values."""
    inputs = {node: leaf("input", f"draw{at}") for at, node in enumerate(known)}
    return substitute(quantity, inputs), {inputs[node]: value for node, value in known.items()}


def on_line(program: Program, quantities: Sequence[Node], points: Array, weights: Array) -> Grid | None:
    """These values of the one normal variable that the quantities depend on, or None if they have several."""
    normals = normals_in(program, *quantities)
    if len(normals) > 1 or any(normal.args[1].axes for normal in normals):
        return None
    if not normals:
        return Grid({}, Axis("point", 1), np.ones(1))
    axis = Axis("point", len(points))
    return Grid({normals[0]: array(points, (axis,))}, axis, weights / weights.sum())


def quadrature(program: Program, quantities: Sequence[Node], effort: GridSizes = FINE) -> Grid:
    """A grid for a mean, over only those dimensions that the quantities depend on."""
    if not normals_in(program, *quantities):
        return Grid({}, Axis("point", 1), np.ones(1))
    line, weights = gauss_hermite(effort.line)
    rule = partial(_rule, effort=effort, seed=program.model.settings.seed)
    return on_line(program, quantities, line[:, 0], weights) or _grid(program, quantities, rule)


def equally_likely(program: Program, quantities: Sequence[Node], count: int) -> Grid:
    """A grid of draws, which trace a distribution's shape better than a quadrature's few heavy points."""
    return _grid(program, quantities, partial(_draws, count=count, seed=program.model.settings.seed))


def _grid(program: Program, quantities: Sequence[Node], rule: Callable[[int], tuple[Array, Array]]) -> Grid:
    dimensions = dimensions_read(program, quantities)
    points, weights = rule(len(dimensions))
    axis = Axis("point", len(points))
    return Grid(at_normals(program, dimensions, points, axis), axis, weights)


def _rule(dimensions: int, effort: GridSizes, seed: int) -> tuple[Array, Array]:
    if dimensions <= 2:
        return gauss_hermite(effort.line if dimensions == 1 else effort.plane, dimensions)
    return _draws(dimensions, effort.draws, seed)


def _draws(dimensions: int, count: int, seed: int) -> tuple[Array, Array]:
    half = standard_normals(max(count // 2, 2 * dimensions), dimensions, seed)
    # With exact first and second moments, whatever is linear in the draws has its exact mean and spread.
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.concatenate([half, -half]), np.full(2 * len(half), 0.5 / len(half))
