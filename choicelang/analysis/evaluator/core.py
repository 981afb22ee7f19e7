"""A model on a sample, with the tastes to average over."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cache, partial

import numpy as np

from choicelang.analysis.evaluator.cases import Cases, cases_under
from choicelang.compiler.graph.algebra import exp, total
from choicelang.compiler.graph.distinct import DistinctTasks, on_tasks, one_task_each, weighted_totals
from choicelang.compiler.graph.interpreter import Integers, Panel, evaluate
from choicelang.compiler.graph.node import DRAW, ONE, PERSON, TASK, Array, Axis, Node, array, in_order, nodes
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.program import Program, lower
from choicelang.compiler.lowering.variables import Standard, kernel_draws
from choicelang.compiler.passes.signature import Output
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.settings import Settings
from choicelang.frozen import frozen
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.weights import importance
from choicelang.runtime.execution.batches import PeopleBatch, in_batches
from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.points import Points
from choicelang.runtime.likelihood import Likelihood
from choicelang.runtime.population import for_totals, population_points
from choicelang.runtime.problem import Problem

FEWEST_TASKS = 1024  # that stand for all in a total
MOST_BUFFERED = 4096  # values of one node, in one task and draw


@frozen(eq=False)
class Evaluator:
    """Computes quantities that are built from its `program`.

    `points` gives each person's draws when they are first needed. `posterior` is the weight of each draw and class
    given a person's answers, and may read the `inputs`; without it, the weights are those of the population.
    `task_weights` say how much each task counts, in place of the model's `weight` and `frequency`.
    """

    program: Program
    sample: Sample
    threads: int | None = None
    points: Callable[[], Points | None] = lambda: None
    posterior: Node | None = None
    inputs: Mapping[str, Array] = field(default_factory=dict)
    task_weights: Array | None = None

    @classmethod
    def of_population(cls, model: CheckedModel, sample: Sample, threads: int | None = None) -> "Evaluator":
        """Average over the population's tastes. The sample needs no answers."""
        program = lower(model, sample, partial(kernel_draws, centred=False))
        return cls(program, sample, threads, cache(partial(population_points, program, sample.person_keys)))

    @classmethod
    def of_problem(cls, problem: Problem, threads: int | None = None) -> "Evaluator":
        """The same for a problem, whose program serves unless its draws follow each person's answers."""
        program, sample = problem.program, problem.sample
        if program.centred and program.variables.person.dimensions.size:
            return cls.of_population(program.model, sample, threads)
        return cls(program, sample, threads, cache(partial(population_points, program, sample.person_keys)))

    @classmethod
    def of_posterior(
        cls, problem: Problem, points: Points | None, threads: int | None = None, logliks: Array | None = None
    ) -> "Evaluator":
        """Average over each person's tastes given their answers, with points that integrate the likelihood.

        If it is for one set of parameters only, each person's `logliks` there spare a pass over their draws.
        """
        log_joint = problem.program.log_integrand
        loglik = problem.program.integrated(log_joint) if logliks is None else array(logliks, (PERSON,))
        posterior = exp(log_joint - loglik)
        return cls(problem.program, problem.sample, threads, lambda: points, posterior)

    @classmethod
    def at_draws(cls, model: CheckedModel, sample: Sample, z: Array) -> "Evaluator":
        """Give everyone the same standard normal draws, [class, dimension]."""

        def draws(dimensions: Axis, classes: Axis | None) -> Standard:
            return Standard(dimensions, array(z, (classes, dimensions)) if classes else array(z[0], (dimensions,)))

        return cls(lower(model, sample, draws), sample, threads=1)

    @property
    def model(self) -> CheckedModel:
        return self.program.model

    @property
    def panel(self) -> Panel:
        return self.sample.panel

    def on(self, sample: Sample) -> "Evaluator":
        """The population of other data. Kernels are found by a quantity's form, so the same ones serve."""
        return self.of_population(self.model, sample, self.threads)

    def known(self, quantity: Node, *axes: Axis) -> Array:
        """The values of a quantity that depends on data alone."""
        return evaluate(quantity, self.panel, axes)

    def importance(self, level: Axis) -> Array:
        """Weight times frequency, for each person or task."""
        if self.task_weights is None:
            return importance(self.program, level)
        if level is TASK:
            return self.task_weights
        return np.add.reduceat(self.task_weights, self.panel.starts[:-1]) / self.panel.lengths

    def weighted(self, task_weights: Array) -> "Evaluator":
        """The same with these weights for the tasks. Zeros leave some out, as for a segment."""
        return replace(self, task_weights=task_weights)

    def for_totals(self, weights: Array, level: Axis) -> "Evaluator":
        """The population with as few draws as a total needs, in which people or tasks have these `weights`."""
        if not (points := self.points()) or self.posterior is not None:
            return self
        by_person = np.add.reduceat(weights, self.panel.starts[:-1]) if level is TASK else weights
        fewer = for_totals(points, self.sample.person_keys, by_person)
        return replace(self, points=lambda: fewer)

    def of_people(self, sample: Sample, people: slice) -> "Evaluator":
        """The population of some people, who keep their draws. `sample` has their data."""
        points = self.points()
        return replace(self.on(sample), points=lambda: points and points.of_people(people))

    def shared_among_tasks(self, counted: np.ndarray | None = None) -> Array:
        """A weight for each task, such that a person counts once, however many `counted` tasks they have."""
        counted = np.ones(self.panel.n_tasks) if counted is None else counted
        owners = self.panel.owners
        return counted * self.importance(TASK) / np.bincount(owners, counted).clip(1)[owners]

    def means(self, quantities: Sequence[Node], context: Context = PLAIN) -> Callable[..., list[Array]]:
        """Compile each quantity's mean over draws and classes, as a function of the parameters and any named inputs.

        A mean has a dimension for people or tasks, then the quantity's other axes. `context` is that of membership.
        """
        outputs = [self._averaged(one, context) for one in quantities]
        kernel = Kernel(outputs, self.panel, threads=self.threads, reuse=_fits_in_buffers(quantities))
        return lambda theta, **inputs: kernel.run({"theta": theta, **self.inputs, **inputs}, self.points())

    def batches(self, quantities: Sequence[Node], context: Context = PLAIN) -> Iterator[PeopleBatch]:
        """The same means for some people at a time, in bounded memory: each batch's `run(theta)` gives its own."""
        outputs = [self._averaged(one, context) for one in quantities]
        return in_batches(outputs, self.panel, self.threads, self.points(), self.inputs)

    def totals(
        self,
        quantity: Node,
        axis: Axis,
        weights: Array,
        thetas: Array,
        context: Context = PLAIN,
        most_cells: float = math.inf,
    ) -> Array:
        """The sums over tasks of a mean along `axis` times each row of `weights`, as [parameters, row, axis].

        Memory is bounded, and tasks that read the same data are computed once. Beyond `most_cells` values of the
        quantity, a sample of the tasks stands for them all.
        """
        output, panel, points = self._averaged(quantity, context), self.panel, self.points()
        if self.posterior is None:
            tasks = np.arange(panel.n_tasks)
            if not points:
                distinct = DistinctTasks([output.node], panel)
                tasks, weights = distinct.firsts, np.array([np.bincount(distinct.kinds, row) for row in weights])
            draws = capacity(int(points.blocks.max())) if points else 1
            kept, weights = _thinned(weights, most_cells / axis.size / draws)
            output = replace(output, node=on_tasks(panel, tasks[kept])(output.node))
            points, panel = points and points.of_people(panel.owners[tasks[kept]]), one_task_each(len(kept))
        sums = np.zeros((len(thetas), len(weights), axis.size))
        for batch in in_batches([output], panel, self.threads, points, self.inputs):
            for found, theta in zip(sums, thetas, strict=True):
                found += weights[:, batch.tasks] @ batch.panel.spread(batch.run(theta)[0], output.axes, (TASK, axis))
        return sums

    def known_totals(self, quantity: Node, axis: Axis, weights: Array) -> Array:
        """The same for a quantity that depends on data alone, as [row, axis]."""
        return weighted_totals(quantity, self.panel, list(weights), axis)

    def _averaged(self, quantity: Node, context: Context) -> Output:
        program = self.program
        weight = self.posterior or exp(program.log_prior(context))
        return Output(weight * self.over_task_draws(quantity), (DRAW, program.classes) if program.classes else (DRAW,))

    def mean(self, quantity: Node, theta: Array, axes: Sequence[Axis], context: Context = PLAIN) -> Array:
        """One quantity's mean, with exactly these dimensions. The first is for people or tasks."""
        return self.mean_function(quantity, axes, context)(theta)

    def mean_function(self, quantity: Node, axes: Sequence[Axis], context: Context = PLAIN) -> Callable[[Array], Array]:
        """The same as a function of the parameters."""
        means = self.means([quantity], context)
        own = (TASK if TASK in quantity.axes else PERSON, *(axis for axis in axes[1:] if axis in quantity.axes))
        return lambda theta: self.panel.spread(means(theta)[0], own, tuple(axes))

    def by_class(self, quantities: Sequence[Node], theta: Array, level: Axis) -> list[Array]:
        """Quantities that read no draws, as [task or person, class, any other axis]."""
        classes = self.program.classes
        outputs = {quantity: Output(quantity) for quantity in quantities if not quantity.known}
        results = Kernel([*outputs.values()], self.panel, threads=self.threads).run({"theta": theta}) if outputs else []
        computed = dict(zip(outputs, results, strict=True))
        found = []
        for quantity in quantities:
            axes = in_order({level, *quantity.axes, *filter(None, [classes])})
            if quantity in computed:
                values = self.panel.spread(computed[quantity], outputs[quantity].axes, axes)
            else:
                values = self.known(quantity, *axes)
            found.append(values if classes else values[:, None])
        return found

    def over_task_draws(self, quantity: Node) -> Node:
        """The mean over the variables that are drawn anew in each task."""
        inner = self.program.variables.task
        if inner.axis and inner.axis in quantity.axes:
            return total(inner.axis, exp(inner.log_weight) * quantity)
        return quantity

    def cases(
        self,
        quantities: Sequence[Node],
        masks: Sequence[Node] = (ONE,),
        slots: Sequence[Axis] = (),
        weights: Array | None = None,
        distinct: bool = False,
    ) -> Cases:
        """The tasks under each of the `masks`, or given each mask's axis of `slots`, their alternatives.

        Tasks count by their `weights`, by default their importance. With `distinct`, those in which the quantities
        read the same data are one case.
        """
        weights = self.importance(TASK) if weights is None else weights
        return replace(cases_under(self.program, quantities, masks, slots, weights, distinct), threads=self.threads)


def _fits_in_buffers(quantities: Sequence[Node]) -> bool:
    """Whether a kernel may keep any of its values for all the loops that read it."""
    unknown = (node for node in nodes(*quantities) if not node.known)
    return all(math.prod(axis.size or 1 for axis in node.axes) <= MOST_BUFFERED for node in unknown)


def _thinned(weights: Array, most: float) -> tuple[Integers, Array]:
    """The tasks that have any weight, or about `most` of them at even steps through it, with their new weights."""
    sizes, most = np.abs(weights).sum(axis=0), max(most, FEWEST_TASKS)
    if len(kept := np.flatnonzero(sizes) if sizes.any() else np.zeros(1, np.int64)) <= most:
        return kept, weights[:, kept]
    step = sizes.sum() / most
    hits = np.diff(np.floor(np.cumsum(sizes) / step + 0.5), prepend=0)
    kept = np.flatnonzero(hits)
    return kept, weights[:, kept] * (hits[kept] * step / sizes[kept])


def without_measures(problem: Problem, settings: Settings, threads: int | None = None) -> Problem:
    """The likelihood of the choices and outcomes alone, for draws by these settings."""
    program = lower(replace(problem.program.model, settings=settings), problem.sample)
    program = replace(program, answers=[answer for answer in program.answers if answer.level is TASK])
    return replace(problem, program=program, likelihood=Likelihood(program, problem.sample, threads))
