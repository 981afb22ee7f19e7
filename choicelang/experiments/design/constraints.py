"""What each task of a design must meet: the model's `require` lines, no dominance or repeats, and partial profiles."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from choicelang.compiler.graph.algebra import element
from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import TASK, Node
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Span
from choicelang.experiments.design.dominance import SAME, TRADE_OFF, ComparablePair
from choicelang.experiments.design.experiment import Experiment, Lowered, with_levels
from choicelang.frozen import frozen

LARGEST_TABLE = 2**17  # combinations of the cells that one condition reads
KEY_BITS = 28  # of an alternative's hash, so that a sum of squares fits an integer


@frozen(eq=False)
class Condition:
    """One part of a `require` line, for one alternative if it speaks of each.

    If it reads few cells, `broken` has an axis for each of them and says where it fails.
    """

    expression: syntax.Expression
    alternative: int | None
    cells: tuple[int, ...] = ()
    broken: np.ndarray | None = None

    def node(self, lowered: Lowered) -> Node:
        alternatives = lowered.block.alternatives
        context = PLAIN if self.alternative is None else Context().over(alternatives, (self.alternative,))
        return lowered.program.expressions.known(self.expression, "`require`", context)

    def fails(self, lowered: Lowered) -> np.ndarray:
        """Whether it is false in each task, for any respondent. It holds where it is missing."""
        node = element(self.node(lowered), lowered.block.alternatives.axis, lowered.slots[self.alternative or 0])
        values = evaluate(node, lowered.sample.panel, (TASK,))
        return (values.reshape(lowered.n_tasks, -1) == 0).any(axis=1)


class TaskConstraints:
    """`violations` has a column for each of `names`: each `require` line, and then the other constraints."""

    def __init__(
        self, experiment: Experiment, pairs: Sequence[ComparablePair], dominated: bool, varying: int | None
    ) -> None:
        self.experiment = experiment
        self.space = experiment.space
        self.varying = varying
        self.lines = {line: list(_conditions(experiment, line.value)) for line in experiment.model.requires}
        lenient = [replace(pair, order=np.where(pair.order == SAME, SAME, TRADE_OFF)) for pair in pairs]
        self.pairs = lenient if dominated else list(pairs)
        self.names = [f"`require {line.value.span.text}`" for line in self.lines]
        self.names += ["no repeated alternatives", "no dominated alternatives", f"at most {varying} varying attributes"]
        self.spans: list[Span | None] = [*(line.span for line in self.lines), None, None, None]

    @property
    def conditions(self) -> list[Condition]:
        return [condition for conditions in self.lines.values() for condition in conditions]

    @property
    def tabulated(self) -> bool:
        return all(condition.broken is not None for condition in self.conditions)

    def violations(self, tasks: Integers) -> Integers:
        """How far each task is from meeting each constraint, as [task, constraint]."""
        found = np.zeros((len(self.names), len(tasks)), np.int64)
        lowered = None if self.tabulated else self.experiment.lower(tasks)
        for counts, conditions in zip(found, self.lines.values(), strict=False):
            for condition in conditions:
                if condition.broken is not None:
                    counts += condition.broken[tuple(tasks[:, at] for at in condition.cells)]
                elif lowered:
                    counts += condition.fails(lowered)
        repeated, dominated, too_varied = found[len(self.lines) :]
        for pair in self.pairs:
            comparison = pair.compare(tasks)
            repeated += comparison == SAME
            dominated += (comparison != SAME) & (comparison != TRADE_OFF)
        if self.varying is not None:
            too_varied += (self.space.varying(tasks).sum(axis=1) - self.varying).clip(min=0)
        return found.T

    def met(self, tasks: Integers) -> np.ndarray:
        return self.violations(tasks).sum(axis=1) == 0

    @cached_property
    def owners(self) -> Integers:
        """The alternative of each cell. The cells of the whole task belong to one more."""
        spare = len(self.space.labels)
        return np.array([spare if cell.alternative is None else cell.alternative for cell in self.space.cells])

    @cached_property
    def hashes(self) -> Integers:
        """A random number for each cell and value. Alternatives that are alike have the same ones."""
        hashes = np.random.default_rng(0).integers(2**KEY_BITS, size=self.space.allowed.shape)
        for pair in (pair for pair in self.pairs if pair.alike):
            hashes[pair.cells[:, 1]] = hashes[pair.cells[:, 0]]
        return hashes

    def keys(self, tasks: Integers) -> Integers:
        """A number for each task, which is the same for two that differ only in the order of their alternatives."""
        members = self.owners[:, None] == np.arange(len(self.space.labels) + 1)
        sums = self.hashes[np.arange(tasks.shape[1]), tasks] @ members
        return ((sums % 2**KEY_BITS) ** 2).sum(axis=1)


def _conditions(experiment: Experiment, expression: syntax.Expression) -> Iterator[Condition]:
    """Split at each `and` and by alternative, so that each part reads few cells."""
    if isinstance(expression, syntax.Operation) and expression.operator == "and":
        for operand in expression.operands:
            yield from _conditions(experiment, operand)
        return
    space, sample = experiment.space, experiment.sample
    for condition in with_levels(lambda: _by_alternative(experiment, expression)):
        terms = experiment.terms(condition.node(sample), sample.slots[condition.alternative or 0])
        cells = tuple(sorted(set().union(*terms)))
        if math.prod(space.sizes[list(cells)].tolist()) * max(experiment.respondents.height, 1) > LARGEST_TABLE:
            yield condition
            continue
        tasks = space.combinations(cells)
        broken = np.zeros(space.sizes[list(cells)], bool)
        fails = condition.fails(experiment.lower(tasks))
        broken[tuple(tasks[:, at] for at in cells)] = fails if cells else fails[0]
        yield replace(condition, cells=cells, broken=broken)


def _by_alternative(experiment: Experiment, expression: syntax.Expression) -> list[Condition]:
    """The condition itself, or one for each alternative that varies and has its columns."""
    space, sample = experiment.space, experiment.sample
    try:
        whole = Condition(expression, None)
        if sample.block.alternatives.axis not in whole.node(sample).axes:
            return [whole]
    except ChoiceError as mistake:
        if mistake.diagnostics[0].code != "no-alternative":
            raise
    conditions, lacking = [], []
    for alternative in (at for at in range(len(space.labels)) if not space.is_fixed(at)):
        try:
            Condition(expression, alternative).node(sample)
            conditions.append(Condition(expression, alternative))
        except ChoiceError as mistake:
            if mistake.diagnostics[0].code not in ("unknown-name", "unknown-column"):
                raise
            lacking.append(mistake)
    if lacking and not conditions:
        raise lacking[0]
    return conditions
