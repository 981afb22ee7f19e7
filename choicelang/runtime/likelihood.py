"""A model's likelihood on its sample: all that the driver sees of either."""

from copy import copy
from functools import cached_property

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, Array, Node, nodes
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.weights import clusters
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.points import Points


class Likelihood:
    """People are in the order of their labels. `theta` holds all parameters as they are reported, fixed ones too."""

    def __init__(self, program: Program, sample: Sample, threads: int | None = None) -> None:
        self._loglik, self._sample, self._threads = program.loglik, sample, threads
        self.parameters, self.centred = program.parameters, program.centred
        self.n_persons, self.n_tasks = sample.panel.n_persons, sample.panel.n_tasks
        self.tasks_per_person = sample.panel.lengths
        self.n_classes = program.classes.size if program.classes else 1
        self.dimensions = program.variables.person.dimensions.size
        self.task_dimensions = program.variables.task.dimensions.size
        self.smooth = not any(map(_is_kink, nodes(*program.spans, enter=lambda node: not node.known)))
        self.differentiable = self.smooth and not program.has_breakpoints  # in the parameters too
        self.weights = program.weights.people
        self.task_weights = program.weights.tasks
        self.frequencies = program.weights.frequencies
        self.weighted = "weight" in program.model.formulas
        self.clusters = clusters(program.expressions)

    @property
    def importance(self) -> Array:
        """How much each person counts: their weight times their frequency."""
        return self.weights * self.frequencies

    @property
    def task_importance(self) -> Array:
        """How much each task counts. Weights may differ between a person's tasks."""
        return self.task_weights * self.frequencies[self._sample.panel.owners]

    def with_frequencies(self, frequencies: Array) -> "Likelihood":
        """The same likelihood with people counted otherwise. It shares the kernel, and zero leaves a person out."""
        other = copy(self)
        other.kernel = self.kernel
        other.frequencies = frequencies
        return other

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel([Output(self._loglik)], self._sample.panel, gradient=True, threads=self._threads)

    @cached_property
    def person_keys(self) -> np.ndarray:
        return self._sample.person_keys

    @cached_property
    def appearance(self) -> Integers:
        """Each person's rank by first appearance in the file."""
        return np.argsort(np.argsort(self._sample.first_rows))

    def evaluate(self, theta: Array, points: Points | None = None) -> tuple[Array, Array]:
        """Each person's log-likelihood and score, unweighted."""
        loglik, *scores = self.kernel.run({"theta": theta}, points)
        if not scores:
            return loglik, np.zeros((self.n_persons, len(theta)))
        return loglik, scores[0]

    def trace(self, theta: Array, points: Points | None, first: int, last: int) -> Array:
        """The log of each term of some people's likelihoods, as [person, class, draw]."""
        if self.n_classes == 1 and not self.dimensions:
            return self.evaluate(theta)[0][first:last, None, None]
        return self.kernel.trace({"theta": theta}, points, first, last)


def _is_kink(node: Node) -> bool:
    return node.op in ("less", "at_most") and DRAW in node.axes
