"""Means over draws and classes, on the compiled path."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from choicelang.compiler.graph.algebra import exp, total
from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, Array, Node
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.program import Program, lower
from choicelang.compiler.lowering.variables import kernel_draws
from choicelang.compiler.passes.signature import Output
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration import prior_points
from choicelang.runtime.problem import Problem

Means = Callable[[Array], list[Array]]  # from the parameters' values to each node's mean


@dataclass(frozen=True)
class Expectation:
    """Build nodes from `program`, and `of` compiles their means."""

    program: Program
    points: Points | None
    posterior: bool
    threads: int | None = None
    weight: Node | None = None  # of each draw and class, if it is not found from the program's own data
    inputs: Mapping[str, Array] = field(default_factory=dict)  # that `weight` reads

    def of(self, nodes: Sequence[Node], by_class: bool = False, context: Context = PLAIN) -> Means:
        """Each mean has a dimension for people or tasks, then the node's other axes.

        `by_class` keeps a dimension for the classes after the first. Each class's part is weighted by its probability.
        """
        program = self.program
        if self.weight:
            weight = self.weight
        elif self.posterior:
            weight = exp(program.log_integrand - program.integrated(program.log_integrand))
        else:
            weight = exp(program.log_prior(context))
        summed = (DRAW, program.classes) if program.classes and not by_class else (DRAW,)
        outputs = [Output(weight * self._over_task_draws(node), summed) for node in nodes]
        kernel = Kernel(outputs, program.data.panel, threads=self.threads)
        return lambda theta: kernel.run({"theta": theta, **self.inputs}, self.points)

    def _over_task_draws(self, node: Node) -> Node:
        inner = self.program.variables.task
        return total(inner.axis, exp(inner.log_weight) * node) if inner.axis and inner.axis in node.axes else node


@dataclass
class _People:
    n_persons: int
    n_classes: int
    dimensions: int
    person_keys: np.ndarray
    appearance: Integers
    centred: bool = False


def before_answers(
    model: CheckedModel, sample: Sample, draws: int | None = None, threads: int | None = None
) -> Expectation:
    """Over the population's tastes. The sample needs no answers."""
    program = lower(model, sample, lambda dimensions, classes: kernel_draws(dimensions, classes, centred=False))
    dimensions, points = program.variables.person.dimensions.size, None
    if dimensions:
        count = sample.panel.n_persons
        people = _People(count, len(model.classes) or 1, dimensions, sample.person_keys, np.arange(count))
        points = prior_points(people, "sobol", draws, model.settings.seed)
    return Expectation(program, points, False, threads)


def given_answers(problem: Problem, points: Points | None, threads: int | None = None) -> Expectation:
    """Over each person's posterior."""
    return Expectation(problem.program, points, True, threads)
