"""A model's likelihood on its sample: all that the driver sees of either."""

from copy import copy
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.distinct import on_rows
from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, PERSON, TASK, Array, Node, leaf, nodes, substitute
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.weights import clusters
from choicelang.compiler.models.parameters import Role
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.points import Points
from choicelang.runtime.execution.threads import available_cores
from choicelang.runtime.execution.totals import gradients_in_one_pass
from choicelang.runtime.hessian import Hessian, MovingHessian, differences_are_cheaper
from choicelang.runtime.small_hessian import accurate_differences, is_small

SHORT_KERNEL_NUMBERS = 2**19  # of data
PLACING = ("log_scale", "centre", "factor")  # the inputs that say where centred points lie


class Slopes(NamedTuple):
    """Each person's log-likelihood, and its derivatives by the parameters and by each of `PLACING`."""

    loglik: Array  # person
    scores: Array  # person, parameter
    shares: Array  # person, class: the posterior probabilities
    by_centre: Array  # person, class, dimension
    by_factor: Array  # person, class, dimension, dimension


class Likelihood:
    """People are in the order of their labels. `theta` holds all parameters as they are reported, fixed ones too.

    It may instead be the longer vector that a kernel reads, with Cholesky factors in place of correlations.
    Derivatives are by whichever was given.
    """

    def __init__(self, program: Program, sample: Sample, threads: int | None = None) -> None:
        self._loglik = program.loglik
        self._sample, self._is_whole = sample, True
        self.threads = threads or available_cores()
        self.parameters, self.centred = program.parameters, program.centred
        self.n_persons, self.n_tasks = sample.panel.n_persons, sample.panel.n_tasks
        self.tasks_per_person = sample.panel.lengths
        self.most_alternatives = max((block.evaluated_alternatives for block in program.blocks), default=1)
        self.n_classes = program.classes.size if program.classes else 1
        self._has_classes = bool(program.classes)
        self.dimensions = program.variables.person.dimensions.size
        self.task_dimensions = program.variables.task.dimensions.size
        self.points_in_task = program.points_in_task
        self.smooth = not any(map(_is_kink, nodes(*program.spans, enter=lambda node: not node.known)))
        self.differentiable = self.smooth and not program.has_breakpoints  # in the parameters too
        self.estimates_shares = any(block.estimates_shares for block in program.blocks)
        # Whether it may have several maxima even without classes.
        self.curved = (
            any(map(_is_curved, nodes(*program.spans, enter=lambda node: node.active)))
            or program.has_breakpoints
            or self.estimates_shares
            or any(item.role is Role.SCREEN for item in self.parameters.items)
        )
        self.regular = self.smooth and not self.curved  # utility is linear in the draws: posteriors are nearly normal
        self.weights = program.weights.people
        self.task_weights = program.weights.tasks
        self.frequencies = program.weights.frequencies
        self.weighted = "weight" in program.model.formulas
        self.clusters = clusters(program.expressions)
        # Each is compiled when it is first needed, and then shared by all copies.
        self._still_hessian = cache(lambda held: Hessian(program, threads, held))
        self._moving_hessian = cache(lambda stretched, held: MovingHessian(program, stretched, threads, held))
        self._is_small = cache(lambda: is_small(program))
        self.row_spreads = _row_spreads(program)
        self.differences_are_cheaper = cache(lambda gradients: differences_are_cheaper(program, gradients))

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

    def of_people(self, people: Integers) -> "Likelihood":
        """The same kernel on some people. It serves to `evaluate`, and has no Hessian."""
        other, whole = copy(self), self._sample.panel
        panel, tasks = whole.of_people(people)
        other.kernel = self.kernel.rebound(on_rows(whole, {PERSON: people, TASK: tasks}), panel)
        other.n_persons, other.n_tasks, other.tasks_per_person = panel.n_persons, panel.n_tasks, panel.lengths
        other._is_whole = False
        other.weights, other.frequencies = self.weights[people], self.frequencies[people]
        return other

    @cached_property
    def kernel(self) -> Kernel:
        """Where the points are centred, it also differentiates by where they lie."""
        placing = [node for node in nodes(self._loglik) if node.op == "input" and node.detail in PLACING]
        active = {node: leaf("input", node.detail, node.axes, active=True) for node in placing if self.centred}
        loglik = substitute(self._loglik, active) if active else self._loglik
        return Kernel([Output(loglik)], self._sample.panel, gradient=True, threads=self.threads, share=True)

    @property
    def has_short_kernel(self) -> bool:
        """Whether an evaluation is one brief run of a kernel without draws, with nothing worked out beforehand."""
        kernel = self.kernel
        is_brief = sum(values.size for values in kernel.data_arrays.values()) < SHORT_KERNEL_NUMBERS
        return is_brief and not self.dimensions and kernel.reads_one_input

    @cached_property
    def person_keys(self) -> np.ndarray:
        return self._sample.person_keys

    @cached_property
    def appearance(self) -> Integers:
        """Each person's rank by first appearance in the file."""
        return np.argsort(np.argsort(self._sample.first_rows))

    def evaluate(self, theta: Array, points: Points | None = None) -> tuple[Array, Array]:
        """Each person's log-likelihood and score, unweighted."""
        loglik, scores = self._run(theta, points)
        return loglik, scores["theta"]

    def logliks(self, theta: Array, points: Points | None = None) -> Array:
        """The same without the scores, which is quicker."""
        return self.kernel.values(self._inputs(theta), points)[0]

    def slopes(self, theta: Array, points: Points, by_point: slice | None = None) -> Slopes:
        """The same for centred points, with the derivatives by where they lie.

        For the people in `by_point`, who have one block of points each, it gives each point's part along a last axis.
        """
        loglik, scores = self._run(theta, points, by_point)
        placing = (scores[name] if self._has_classes else scores[name][:, None] for name in PLACING)
        return Slopes(loglik, scores["theta"], *placing)

    def hessian(
        self,
        inputs: Array,
        points: Points | None = None,
        motion: tuple[Array, Array] | None = None,
        held: tuple[int, ...] = (),
    ) -> tuple[Array, Array]:
        """The gradient and Hessian of the weighted total, by a kernel's `inputs`.

        Rows of fixed and of `held` ones may be anything. The points stay still, unless `motion` gives the shift and
        stretch of a `Transport` that starts here.
        """
        assert self._is_whole, "only the kernel of the gradient was given part of the sample"
        # The Hessian's kernel shares no log-sums, and so would take far longer than the gradients do.
        if self._is_small() or self.kernel.shared and not points:
            free = [at for at, parameter in enumerate(self.parameters.items) if not parameter.fixed]
            if quick := accurate_differences(self._gradients, inputs, self.evaluate(inputs)[1], free, self.importance):
                return quick
        if points and motion:
            found = self._moving_hessian(bool(motion[1].any()), held).evaluate(inputs, points, self.importance, *motion)
        else:
            found = self._still_hessian(held).evaluate(inputs, points, self.importance)
        return self.importance @ found.scores, found.hessian

    def trace(self, theta: Array, points: Points | None, first: int, last: int) -> Array:
        """The log of each term of some people's likelihoods, as [person, class, draw], for those who have points."""
        if self.n_classes == 1 and not self.dimensions:
            return self.logliks(theta)[first:last, None, None]
        return self.kernel.trace(self._inputs(theta), points, first, last)

    def _gradients(self, thetas: Array) -> Array:
        """The weighted total's at each of several points, without draws."""
        if self.kernel.reads_one_input and not self.kernel.signature.factoring:
            return gradients_in_one_pass(self.kernel, thetas, self.importance)
        return np.array([self.importance @ self.evaluate(theta)[1] for theta in thetas])

    def _inputs(self, theta: Array) -> dict[str, Array]:
        return {"factored" if len(theta) > len(self.parameters.items) else "theta": theta}

    def _run(
        self, theta: Array, points: Points | None, by_point: slice | None = None
    ) -> tuple[Array, dict[str, Array]]:
        loglik, *found = self.kernel.run(self._inputs(theta), points, by_point)
        names = (node.detail if node.detail in PLACING else "theta" for node in self.kernel.signature.active)
        scores = dict(zip(names, found, strict=True))
        if "theta" not in scores:  # no parameter is read
            scores["theta"] = np.zeros((len(loglik), len(theta), *[capacity(1)] * bool(by_point)))
        return loglik, scores


def _row_spreads(program: Program) -> dict[int, int]:
    if not program.parameters.correlations:
        return {}
    from choicelang.compiler.lowering.factor_rows import row_spreads

    return row_spreads(program)


def _is_curved(node: Node) -> bool:
    """Whether it bends a parameter, or multiplies two random coefficients as WTP space does."""
    if node.op == "multiply":
        return sum(arg.active and DRAW in arg.axes for arg in node.args) > 1
    return node.args[1].active if node.op == "divide" else node.active and node.op in ("exp", "log", "power", "sqrt")


def _is_kink(node: Node) -> bool:
    return node.op in ("less", "at_most") and DRAW in node.axes
