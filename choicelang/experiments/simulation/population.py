"""A model on a design, with each person's tastes and class drawn."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import polars as pl

from choicelang.analysis.evaluator.values import true_values
from choicelang.compiler.graph.algebra import element, equal, exp, position, total
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, array, substitute
from choicelang.compiler.lowering.dataset import Purpose, TaskRule
from choicelang.compiler.lowering.expressions import attendance_marker
from choicelang.compiler.lowering.program import Draws, lower
from choicelang.compiler.lowering.variables import Standard, task_quadrature
from choicelang.compiler.passes.signature import Output
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.arrangement import arrange_for
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.tables import Table
from choicelang.runtime.execution.batches import in_batches
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.integration.task_rule import task_rule


class SimulatedPeople:
    """A design's people, with their tastes and classes drawn.

    The same `seed` gives the same people, so they can be made again once the table has more answers.
    """

    def __init__(
        self,
        model: CheckedModel,
        table: Table,
        coding: dict[str, Any],
        given: Mapping[str, float],
        saved: Mapping[str, float],
        seed: np.random.SeedSequence,
    ) -> None:
        self.sample = Sample(table, arrange_for(model, table), model.roles, coding, Purpose.SIMULATE)
        self.panel, self._random = self.sample.panel, np.random.default_rng(seed)
        self.program = program = lower(model, self.sample, self._normals(PERSON), self._normals(TASK))
        self.theta = true_values(program, given, saved)
        self._saved = saved
        self._known = program.registry.with_values(self.theta)
        self._markers: dict[Node, Node] = {}
        self.classes = np.zeros(self.panel.n_persons, int)
        if program.classes:
            shares = substitute(exp(program.log_membership()), self._known)
            self.classes = pick(evaluate(shares, self.panel, (PERSON, program.classes)), self._random)
        self.heeds = {  # whether each person heeds each attribute under `attend`
            name: array(self._random.random(self.panel.n_persons) < self.values(chance, PERSON), (PERSON,))
            for name, chance in ((name, program.attendance.probability(name)) for name in model.attended)
        }
        self._markers.update((attendance_marker(name), heeded) for name, heeded in self.heeds.items())

    def at(self, given: Mapping[str, float]) -> "SimulatedPeople":
        """The same people under other true values. Their tastes follow these, but their classes and answers do not."""
        other = copy(self)
        other.theta = true_values(self.program, given, self._saved)
        other._known = self.program.registry.with_values(other.theta)
        return other

    def _normals(self, level: Axis) -> Draws:
        def draws(dimensions: Axis, classes: Axis | None) -> Standard:
            axes = (level, dimensions)
            return Standard(dimensions, array(self._random.standard_normal(self.panel.shape(axes)), axes))

        return draws

    def settled(self, node: Node) -> Node:
        """A node at the true values and in each person's own class."""
        node, classes = substitute(node, self._known | self._markers), self.program.classes
        return element(node, classes, array(self.classes, (PERSON,))) if classes else node

    def values(self, node: Node, *axes: Axis) -> Array:
        return evaluate(self.settled(node), self.panel, axes)

    def compiled(self, node: Node, *axes: Axis) -> Array:
        """`values`, for a node whose inner loops would not fit in memory as arrays."""
        if node.known:
            return self.values(node, *axes)
        output = Output(substitute(node, self._markers))
        (found,) = Kernel([output], self.panel, threads=1).run({"theta": self.theta})
        return self.values(array(found, output.axes), *axes)

    def picked(self, probabilities: Node, axis: Axis, random: np.random.Generator) -> np.ndarray:
        """A position along `axis` for each task, drawn with these probabilities. It is -1 if they are all zero."""
        node = substitute(probabilities, self._markers)
        if classes := self.program.classes:
            node = total(classes, node, equal(position(classes), array(self.classes, (PERSON,))))
        output, picks = Output(node), np.empty(self.panel.n_tasks, np.int64)
        for batch in in_batches([output], self.panel, threads=1):
            chances = batch.panel.spread(batch.run(self.theta)[0], output.axes, (TASK, axis))
            picks[batch.tasks] = np.where(chances.sum(axis=1) > 0, pick(chances, random), -1)
        return picks

    def over_task_draws(self, node: Node) -> Node:
        """A node's mean over the variables that are drawn `each task`, in place of its value at the task's draw."""
        drawn = self.program.variables.task
        if not drawn.dimensions.size:
            return node
        rule = task_quadrature(TaskRule(*task_rule(drawn.dimensions.size, 1)), drawn.dimensions, None)
        assert rule.axis
        return total(rule.axis, exp(rule.log_weight) * substitute(node, {drawn.z: rule.z}))

    def by_row(self, node: Node) -> Array:
        """A node's value in each row of the table."""
        return self.sample.by_row(self.settled(node))

    def labelled(self, positions: Node, labels: pl.Series) -> pl.Series:
        """In each row, the label at a position. It is blank where that is missing."""
        return labels.gather(pl.Series(self.by_row(positions), nan_to_null=True).cast(pl.Int64))

    def refuse(self, wrong: np.ndarray, level: Axis, span: Span, problem: str, fix: str = "") -> None:
        if wrong.any():
            place = self.sample.place({level: int(wrong.argmax())})
            raise error("cannot-simulate", span, f"{problem}, at {place}", fix)


def pick(probabilities: Array, random: np.random.Generator) -> np.ndarray:
    """Draw one position in each row, with these probabilities."""
    below = probabilities.cumsum(axis=1)
    return (below <= random.random((len(below), 1)) * below[:, -1:]).sum(axis=1).clip(max=below.shape[1] - 1)
