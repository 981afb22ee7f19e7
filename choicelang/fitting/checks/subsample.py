"""The likelihood on part of its sample. Only the data change, so the kernel is the one that the fit uses."""

from functools import cached_property

import numpy as np

from choicelang.compiler.graph.distinct import on_rows, on_tasks, one_task_each
from choicelang.compiler.graph.interpreter import Integers, Panel, evaluate
from choicelang.compiler.graph.lookups import is_crossed
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, array, rewrite
from choicelang.runtime.execution.blocks import packed
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.pool import uncentred
from choicelang.runtime.integration.sequences import numbered_keys, pseudo_random
from choicelang.runtime.problem import Problem

SETS = 1024
TYPICAL_TASKS = 200


def uniform(seed: int, rows: int, columns: int) -> Array:
    """A table of uniform numbers that depends on the seed alone."""
    return pseudo_random(numbered_keys(rows, seed), max(columns, 1), 1)[:, :columns, 0]


class Subsample:
    """A likelihood whose records are the given `people`, or the given `tasks` each on its own, or everyone."""

    def __init__(self, problem: Problem, people: Integers | None = None, tasks: Integers | None = None) -> None:
        self.problem, self.program, likelihood = problem, problem.program, problem.likelihood
        self.n_classes, self.dimensions, self.centred = likelihood.n_classes, likelihood.dimensions, likelihood.centred
        self.panel = whole = problem.sample.panel
        self._rows: dict[Axis, Integers] = {}
        if tasks is not None:
            self.panel, people = Panel(np.arange(len(tasks) + 1)), whole.owners[tasks]
            self._rows = {PERSON: people, TASK: tasks}
        elif people is not None:
            self.panel, tasks = whole.of_people(people)
            self._rows = {PERSON: people, TASK: tasks}
        self.n_persons = self.panel.n_persons
        counted = likelihood.importance > 0
        self.counted = counted if people is None else counted[people]
        self._cut = on_rows(whole, self._rows) if self._rows else lambda node: None

    @cached_property
    def _kernel(self) -> Kernel:
        kernel = self.problem.likelihood.kernel
        if not self._rows:
            return kernel
        return kernel.rebound(self._cut, self.panel)

    def evaluate(self, theta: Array, points: Points | None) -> tuple[Array, Array]:
        """The log-likelihood and score of each record that has any weight."""
        loglik, scores, *_ = self._kernel.run({"theta": theta}, points)
        return (loglik, scores) if self.counted.all() else (loglik[self.counted], scores[self.counted])

    def values(self, node: Node, theta: Array) -> Array:
        """The numbers of `known`."""
        return evaluate(self.known(node, theta), self.panel)

    def typical_values(self, node: Node, theta: Array) -> Array:
        """The same, but in only a few tasks if each has very many."""
        known = self.known(node, theta)
        if not is_crossed(known) or self.panel.n_tasks <= TYPICAL_TASKS:
            return evaluate(known, self.panel)
        tasks = np.linspace(0, self.panel.n_tasks - 1, TYPICAL_TASKS).astype(np.int64)
        return evaluate(on_tasks(self.panel, tasks)(known), one_task_each(TYPICAL_TASKS))

    def known(self, node: Node, theta: Array, draw: float = 1.0) -> Node:
        """A node on these records, at these values, when each of a person's standard normal draws is `draw`."""
        if node.known and not self._rows:
            return node
        known, draws = self.program.registry.with_values(theta), self.program.variables.person
        if draws.dimensions.size:
            known[draws.z] = array(np.full(draws.dimensions.size, draw), (draws.dimensions,))
        return rewrite(node, lambda part: known.get(part) or self._cut(part))

    def points(self, sets: Array, log_weights: Array | float = 0.0) -> Points | None:
        """The `sets` [set, dimension, point], handed to the records in turn."""
        if not self.dimensions:
            return None
        chosen = np.arange(self.n_persons) % len(sets)
        return uncentred(self, packed(sets, log_weights), chosen)  # type: ignore[arg-type]

    def single_draws(self, seed: int) -> Points | None:
        """One draw for each record. What holds for each draw holds for their mean, and shows without noise."""
        if not self.dimensions:
            return None
        return self.points(3 * uniform(seed, min(SETS, self.n_persons), self.dimensions)[..., None] - 1.5)
