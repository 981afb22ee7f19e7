"""Points that stand for the population's tastes, the same for every task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from choicelang.analysis.population.normals import at_normals, dimensions_read, normals_in
from choicelang.compiler.graph.node import Array, Axis, Node, array, substitute
from choicelang.compiler.lowering.program import Program
from choicelang.runtime.integration import gauss_hermite, standard_normals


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


def equally_likely(program: Program, roots: Sequence[Node], draws: int) -> Drawn:
    """Such points trace a distribution's shape better than a quadrature's few heavy ones."""
    return _over(program, roots, lambda dimensions: _draws(dimensions, draws, program.model.settings.seed))


def _over(program: Program, roots: Sequence[Node], rule: Callable[[int], tuple[Array, Array]]) -> Drawn:
    dimensions = dimensions_read(program, roots)
    points, weights = rule(len(dimensions))
    axis = Axis("point", len(points))
    known = at_normals(program, dimensions, points, axis)
    return Drawn([substitute(root, known) for root in roots], axis, weights)


def _points(dimensions: int, effort: Effort, seed: int) -> tuple[Array, Array]:
    if dimensions <= 2:
        return gauss_hermite(effort.line if dimensions == 1 else effort.plane, dimensions)
    return _draws(dimensions, effort.draws, seed)


def _draws(dimensions: int, count: int, seed: int) -> tuple[Array, Array]:
    half = standard_normals(max(count // 2, 2 * dimensions), dimensions, seed)
    # With exact first and second moments, whatever is linear in the draws has its exact mean and spread.
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.concatenate([half, -half]), np.full(2 * len(half), 0.5 / len(half))
