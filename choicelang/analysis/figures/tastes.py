"""The distribution of each random coefficient over the population that the sample stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.coefficients import random_coefficients, task_weights
from choicelang.analysis.population.points import Drawn, drawn, equally_likely, on_line
from choicelang.analysis.population.rows import at_parameters, at_tasks, chunks, distinct_tasks, tabulated, thinned
from choicelang.compiler.graph.algebra import exp
from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import ONE, Array, Axis, Node, substitute
from choicelang.compiler.lowering.program import Program

PERCENTILES = np.arange(1, 100) / 100
MOST_ROWS = 200  # that the percentiles are taken over; means and spreads use every row
MOMENTS, SHAPE = np.linspace(-12, 12, 97), np.linspace(-5, 5, 500)  # values of one standard normal variable


def figures(fitted: Fitted) -> dict[str, Any]:
    program, weights = fitted.problem.program, task_weights(fitted.problem)
    known = at_parameters(program, fitted.result.values)
    membership, tastes = exp(program.log_membership()), {}
    for name, node in random_coefficients(program).items():
        by_class = program.classes in node.axes
        taste = _Taste(program, known, [node, membership if by_class else ONE], by_class, weights)
        if np.isfinite(taste.moments).all():  # a covariate may be missing where the coefficient is never used
            tastes[name] = taste.described(slice(None))
            if by_class:
                labels = enumerate(program.model.classes)
                tastes[name]["classes"] = {label: taste.described(slice(at, at + 1)) for at, label in labels}
    return {"tastes": tastes}


@dataclass
class _Taste:
    """`roots` are the coefficient and the probability of each class."""

    program: Program
    known: dict[Node, Node]
    roots: list[Node]
    by_class: bool
    weights: Array

    def __post_init__(self) -> None:
        tasks, shares = distinct_tasks(self.program, self.roots, self.weights)
        points, parts = self._on(MOMENTS) or drawn(self.program, self.roots), []
        for part in chunks(len(tasks), points.axis.size):
            values, weights = self._cloud(points, tasks[part], np.ones(len(tasks[part])))
            parts.append([(weights * values**power).sum(axis=2) for power in range(3)])
        by_row = np.concatenate(parts, axis=2)  # power, class, row
        self.moments = by_row @ shares
        rows, shares = thinned(by_row[1].sum(axis=0), shares, MOST_ROWS)
        points = self._on(SHAPE) or equally_likely(self.program, self.roots, 1024 if len(rows) > 16 else 16_384)
        self.values, self.masses = self._cloud(points, tasks[rows], shares)

    def _on(self, line: Array) -> Drawn | None:
        return on_line(self.program, self.roots, line, np.exp(-line * line / 2))

    def _cloud(self, points: Drawn, tasks: Integers, shares: Array) -> tuple[Array, Array]:
        """Values and their probabilities, as [class, row, point]."""
        program, rows = self.program, Axis("row", len(tasks))
        axes = program.classes if program.classes and self.by_class else Axis("everyone", 1), rows, points.axis
        values, membership = (
            tabulated(program, at_tasks(program, substitute(node, self.known), tasks, rows), *axes)
            for node in points.nodes
        )
        return values, membership * shares[:, None] * points.weights

    def described(self, classes: slice) -> dict[str, Any]:
        mass, first, second = self.moments[:, classes].sum(axis=1)
        values, masses = self.values[classes].ravel(), self.masses[classes].ravel()
        order = np.argsort(values)
        values, masses = values[order], masses[order] / masses.sum()
        below = np.cumsum(masses) - masses / 2
        percentiles = np.interp(PERCENTILES, below, values)
        mixed = values[0] < 0 < values[-1] and not (values == 0).any()
        return {
            "mean": first / mass,
            "median": percentiles[49],
            "sd": np.sqrt(max(0, second / mass - (first / mass) ** 2)),
            "share_positive": 1 - np.interp(0, values, below) if mixed else masses[values > 0].sum(),
            "percentiles": percentiles,
        }
