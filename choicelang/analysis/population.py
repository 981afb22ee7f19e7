"""Parts of a model over its population, computed with numpy, so that a small figure does not wait for a kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from choicelang.analysis.uncertainty import delta_method
from choicelang.compiler.evaluation import Integers, evaluate
from choicelang.compiler.graph import PERSON, TASK, Array, Axis, Node, array, nodes, rewrite, substitute
from choicelang.compiler.lowering.program import Program
from choicelang.runtime.cholesky import kernel_values
from choicelang.runtime.draws import gauss_hermite, standard_normals
from choicelang.runtime.result import Result

CHUNK = 500_000  # numbers in one array, so that temporaries stay small


@dataclass(frozen=True)
class Effort:
    """Quadrature nodes per dimension in one and two dimensions, and the number of draws beyond."""

    line: int
    plane: int
    draws: int


FINE, ROUGH = Effort(64, 24, 1024), Effort(24, 10, 128)


@dataclass(frozen=True)
class Drawn:
    """Nodes in which known points along `axis` have taken the place of the random draws."""

    nodes: list[Node]
    axis: Axis
    weights: Array


def normals_in(program: Program, *roots: Node) -> list[Node]:
    """The outermost standard normal variables that some nodes depend on."""
    variables = program.variables
    return list(filter(variables.is_normal, nodes(*roots, enter=lambda node: not variables.is_normal(node))))


def on_line(program: Program, roots: Sequence[Node], points: Array, weights: Array) -> Drawn | None:
    """The nodes at these values of the one normal variable that they depend on, or None if they have several."""
    normals = normals_in(program, *roots)
    if len(normals) > 1 or any(normal.args[1].axes for normal in normals):
        return None
    axis = Axis("point", len(points) if normals else 1)
    known = {normal: array(points, (axis,)) for normal in normals}
    return Drawn([substitute(root, known) for root in roots], axis, weights / weights.sum() if normals else np.ones(1))


def drawn(program: Program, roots: Sequence[Node], effort: Effort = FINE) -> Drawn:
    """Points over only those dimensions that the nodes depend on."""
    if not normals_in(program, *roots):
        return Drawn(list(roots), Axis("point", 1), np.ones(1))
    line, weights = gauss_hermite(effort.line)
    if found := on_line(program, roots, line[:, 0], weights):
        return found
    return _over(program, roots, lambda dimensions: _points(dimensions, effort, program.model.settings.seed))


def sampled(program: Program, roots: Sequence[Node], draws: int) -> Drawn:
    """Equally likely points, which trace a distribution's shape better than a quadrature's few heavy ones."""
    return _over(program, roots, lambda dimensions: _draws(dimensions, draws, program.model.settings.seed))


def _over(program: Program, roots: Sequence[Node], rule: Callable[[int], tuple[Array, Array]]) -> Drawn:
    levels = [level for level in (program.variables.person, program.variables.task) if level.dimensions.size]
    used = [_dimensions_read(program, roots, level.dimensions) for level in levels]
    points, weights = rule(sum(map(len, used)))
    axis, known = Axis("point", len(points)), {}
    for level, read in zip(levels, used, strict=True):
        z = np.zeros((axis.size, level.dimensions.size))
        z[:, read], points = points[:, : len(read)], points[:, len(read) :]
        known[level.z] = array(z, (axis, level.dimensions))
    return Drawn([substitute(root, known) for root in roots], axis, weights)


def _dimensions_read(program: Program, roots: Sequence[Node], dimensions: Axis) -> list[int]:
    reads = (node.args[1] for node in nodes(*roots) if node.op == "element" and node.detail is dimensions)
    return sorted({int(at) for index in reads for at in evaluate(index, program.data.panel).flat})


def _points(dimensions: int, effort: Effort, seed: int) -> tuple[Array, Array]:
    if dimensions <= 2:
        return gauss_hermite(effort.line if dimensions == 1 else effort.plane, dimensions)
    return _draws(dimensions, effort.draws, seed)


def _draws(dimensions: int, count: int, seed: int) -> tuple[Array, Array]:
    half = standard_normals(max(count // 2, 2 * dimensions), dimensions, seed)
    # With exact first and second moments, whatever is linear in the draws has its exact mean and spread.
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.concatenate([half, -half]), np.full(2 * len(half), 0.5 / len(half))


def at_parameters(program: Program, thetas: Array, samples: Axis | None = None) -> dict[Node, Node]:
    """For `substitute`: one vector of parameters, or a row of `thetas` at each place along `samples`."""
    registry = program.registry
    if samples is None:
        return registry.with_values(kernel_values(program.parameters, thetas))
    values = [kernel_values(program.parameters, theta) for theta in thetas]
    return {registry.theta: array(values, (samples, registry.axis))}


def at_tasks(program: Program, root: Node, tasks: Integers, rows: Axis) -> Node:
    """The node with its data taken from some tasks, which lie along `rows`."""

    def picked(node: Node) -> Node | None:
        if node.op != "array" or not _by_row(node):
            return None
        places = tasks if node.axes[0] is TASK else program.data.panel.owners[tasks]
        return array(node.detail.numbers[places], (rows, *node.axes[1:]))

    return rewrite(root, picked)


def distinct_tasks(program: Program, roots: Sequence[Node], weights: Array) -> tuple[Integers, Array]:
    """One task for each combination of the data that some nodes read, and its share of the tasks' `weights`."""
    counted, panel = np.flatnonzero(weights), program.data.panel
    groups = np.zeros(len(counted), np.int64)
    for leaf in (node for node in nodes(*roots) if node.op == "array" and _by_row(node)):
        for column in evaluate(leaf, panel, (TASK, *leaf.axes[1:]))[counted].reshape(len(counted), -1).T:
            values, codes = np.unique(column, return_inverse=True)
            groups = np.unique(groups * len(values) + codes, return_inverse=True)[1]
    firsts = np.unique(groups, return_index=True)[1]
    return counted[firsts], np.bincount(groups, weights[counted]) / weights.sum()


def thinned(keys: Array, weights: Array, most: int) -> tuple[Integers, Array]:
    """At most so many rows, evenly spaced in the weighted order of `keys`, and the share that each stands for."""
    if len(keys) <= most:
        return np.arange(len(keys)), weights
    order = np.argsort(keys, kind="stable")
    places = np.searchsorted(np.cumsum(weights[order]), (np.arange(most) + 0.5) / most * weights.sum())
    return order[places], np.full(most, weights.sum() / most)


def chunks(count: int, numbers_each: int) -> list[slice]:
    step = max(1, CHUNK // numbers_each)
    return [slice(first, first + step) for first in range(0, count, step)]


def tabulated(program: Program, root: Node, *axes: Axis) -> Array:
    """A known node's values, with exactly these dimensions in this order."""
    ordered = sorted(axes, key=lambda axis: axis.rank)
    return evaluate(root, program.data.panel, tuple(ordered)).transpose([ordered.index(axis) for axis in axes])


def delta_errors(function: Callable[[Array], Array], result: Result, used: Sequence[int]) -> Array:
    """Standard errors of a function that reads only the `used` parameters; NaN if none of those has an error."""
    read = np.isin(np.arange(len(result.values)), used)
    if result.covariance is None or not (covariance := result.covariance * np.outer(read, read)).any():
        return function(result.values) * np.nan
    return delta_method(lambda thetas: np.array([function(theta) for theta in thetas]), result, covariance)


def _by_row(node: Node) -> bool:
    return PERSON in node.axes or TASK in node.axes
