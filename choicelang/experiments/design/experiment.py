"""A model on tasks that no one has answered: its utilities and probabilities, and their slopes by the parameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from choicelang.compiler.graph.algebra import exp, total
from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import TASK, Array, Axis, Node, array, in_order, substitute
from choicelang.compiler.lowering.dataset import Purpose
from choicelang.compiler.lowering.program import Program, lower
from choicelang.compiler.lowering.unread import UNREAD, find_unread
from choicelang.compiler.lowering.variables import Standard
from choicelang.compiler.passes.tangent import tangent
from choicelang.dsl import syntax
from choicelang.dsl.definitions import groups_read, names_in, overlap
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.dsl.model import CheckedModel
from choicelang.experiments.design.dependence import Cells, additive_terms
from choicelang.experiments.design.respondents import MOST_RESPONDENTS, representative
from choicelang.experiments.design.space import DesignSpace
from choicelang.experiments.simulation.design import as_table
from choicelang.runtime.data.arrangement import arrange_for
from choicelang.runtime.data.sample import Sample

Made = TypeVar("Made")

NUMBER = "number of task"  # a column that no model has
SAMPLE_TASKS = 256  # from which the model learns its coding; more than any attribute has values
MOST_ANSWERS = 720  # that one task can have, as with every order of six alternatives
TASK_DIMENSIONS = "dimensions drawn in each task"  # their key in the coding
INNERMOST = 2**60  # a rank that puts an axis last, where NumPy is fastest along it


class Sloped(NamedTuple):
    """Values, and their derivatives along one more axis, which runs over the free parameters."""

    values: Array
    slopes: Array


class Lowered:
    """The model on some tasks, each put to each respondent, with tastes at some points [point, dimension]."""

    def __init__(
        self, model: CheckedModel, frame: pl.DataFrame, coding: dict[str, Any], n_tasks: int, points: Array | None
    ) -> None:
        self.point = Axis("point", 1 if points is None else len(points), rank=INNERMOST + 2)

        def draws(dimensions: Axis, classes: Axis | None) -> Standard:
            z = np.zeros((1, dimensions.size)) if points is None else points
            return Standard(dimensions, array(z, (self.point, dimensions)))

        table = as_table(frame)
        each_task = coding.get(TASK_DIMENSIONS, sum(one.drawn_each == "task" for one in model.randoms.values()))
        self.sample = Sample(table, arrange_for(model, table), model.roles, coding, Purpose.SIMULATE, each_task)
        self.program: Program = lower(model, self.sample, draws)
        self.block = self.program.blocks[0]
        self.n_tasks = n_tasks

    @cached_property
    def slots(self) -> list[int]:
        """The slot of each alternative."""
        alternatives = self.block.alternatives
        return np.argsort(evaluate(alternatives.index, self.sample.panel, (alternatives.axis,))).tolist()

    def sloped(self, node: Node, thetas: Array, inner: Sequence[Axis]) -> Sloped:
        """A node at each of `thetas`, as [task, respondent, theta, *inner, (parameter), class and point]."""
        registry, free = self.program.registry, free_parameters(self.program)
        along = registry.vector.axes[0]
        direction = Axis("direction", len(free), rank=INNERMOST)
        draw = Axis("prior_draw", len(thetas), rank=INNERMOST + 1)
        if registry.vector is registry.theta:
            vector = array(thetas, (draw, along))
            seeds = array(np.eye(along.size)[:, free], (along, direction))
        else:  # The graph reads Cholesky factors in place of correlations.
            factoring = registry.vector.detail
            vector = array(factoring(thetas), (draw, along))
            jacobians = [factoring.pulled_back(theta, np.eye(along.size))[:, free] for theta in thetas]
            seeds = array(jacobians, (draw, along, direction))
        slopes = tangent(node, {registry.vector: seeds})
        values = self._laid_out(substitute(node, {registry.vector: vector}), [draw, *inner])
        return Sloped(values, self._laid_out(substitute(slopes, {registry.vector: vector}), [draw, *inner, direction]))

    def _laid_out(self, node: Node, middle: list[Axis]) -> Array:
        axes = [TASK, *middle, *filter(None, [self.program.classes]), self.point]
        ordered = in_order(axes)
        values = evaluate(node, self.sample.panel, ordered).transpose([ordered.index(axis) for axis in axes])
        return values.reshape(self.n_tasks, len(values) // self.n_tasks, *(axis.size for axis in middle), -1)

    def over_task_draws(self, node: Node) -> Node:
        """A node's mean over the variables that are drawn in each task."""
        drawn = self.program.variables.task
        return total(drawn.axis, exp(drawn.log_weight) * node) if drawn.axis else node

    def utilities(self, thetas: Array) -> Sloped:
        """As [task, respondent, theta, alternative, (parameter), class and point]."""
        found = self.sloped(
            self.over_task_draws(self.block.situation().utility), thetas, [self.block.alternatives.axis]
        )
        return Sloped(*(part[:, :, :, self.slots] for part in found))

    def probabilities(self, thetas: Array) -> Sloped:
        """Those of every answer, as [task, respondent, theta, answer, (parameter), class and point]."""
        block, parts = self.block, []
        for earlier in permutations(range(block.alternatives.axis.size), _steps(self.program) - 1):
            picks = [array(np.full(self.sample.panel.n_tasks, slot), (TASK,)) for slot in earlier]
            node = self.over_task_draws(block.probabilities(block.situation(), picks))
            parts.append(self.sloped(node, thetas, [block.alternatives.target]))
        return parts[0] if len(parts) == 1 else Sloped(*(np.concatenate(one, 3) for one in zip(*parts, strict=True)))

    def log_weights(self, thetas: Array) -> Sloped:
        """The log share of each class and point in the population, as [respondent, theta, (parameter), both]."""
        found = self.sloped(self.program.log_membership() - math.log(self.point.size), thetas, [])
        return Sloped(found.values[0], found.slopes[0])


class Experiment:
    """A model with the space of its designs, and the people who will answer.

    `bare_model` is the model without its data, in which each task is another person's.
    """

    def __init__(self, model: CheckedModel, space: DesignSpace, respondents: pl.DataFrame, threads: int | None) -> None:
        self.threads = threads
        self.model = model
        self.space = space
        self.respondents = representative(respondents, MOST_RESPONDENTS)
        self.is_panel = "person" in model.roles
        roles = {"task": NUMBER, "alternative": space.key} if space.key else {}
        span = model.choices[0].span
        self.bare_model = replace(
            model,
            tables=[],
            keeps=[],
            roles={role: syntax.Name(span, column) for role, column in roles.items()},
            formulas={key: value for key, value in model.formulas.items() if key == "membership"},
        )
        self.coding: dict[str, Any] = {}
        self._learn_coding()
        self._drop_unread_cells()

    def _learn_coding(self) -> None:
        """Lower the model on tasks that show every level, as a fit on such tasks would."""
        self.coding = {}
        count = max(SAMPLE_TASKS // max(self.respondents.height, 1), int(self.space.sizes.max()), 16)
        tasks = self.space.random_tasks(count, np.random.default_rng(0))
        for _ in range(3):  # The first pass counts the random variables, and the second finds unread entries.
            self.sample = self.lower(tasks)
            earlier, program = dict(self.coding), self.sample.program
            if self.model.randoms:
                self.coding[TASK_DIMENSIONS] = program.variables.task.dimensions.size
            with_levels(self.sample.block.situation)
            with_levels(program.log_membership)
            if unread := find_unread(program.expressions):
                self.coding[UNREAD] = [*self.coding.get(UNREAD, ()), *unread]
            if earlier == self.coding:
                break
        self.coding = self.sample.sample.coding

    def _drop_unread_cells(self) -> None:
        """`levels cost_{alt}` also names a cost for an opt-out, which the design should not have."""
        space, situation = self.space, self.sample.block.situation()
        whole = self.sample.block.probabilities(situation)
        own = [situation.utility, situation.available]
        terms = [cells for slot in self.sample.slots for node in own for cells in self.terms(node, slot)]
        if not space.key:  # A column of the whole task may be read by a nest or a screen alone.
            terms += self.terms(whole, 0)
        read = set[int]().union(*terms)
        attributes = {space.cells[at].attribute for at in read}
        alternatives = {space.cells[at].alternative for at in read} | {None}
        shown = {
            at
            for at, cell in enumerate(space.cells)
            if cell.attribute not in attributes and cell.alternative in alternatives
        }
        # A status quo whose utility is only a constant still shows respondents the levels that it was given.
        varied = {space.cells[at].attribute for at in read if len(space.cells[at].levels) > 1}
        shown |= {at for at, cell in enumerate(space.cells) if cell.attribute in varied and len(cell.levels) == 1}
        if not read:
            fix = "give `levels` to the columns that the utilities read"
            raise error("cannot-design", self.model.choices[0].span, "no utility reads a column with `levels`", fix)
        if len(read | shown) < len(space.cells):
            self.space = space.keeping(read | shown)
            self._learn_coding()

    @property
    def program(self) -> Program:
        return self.sample.program

    @cached_property
    def names(self) -> list[str]:
        """Those of the free parameters."""
        return [self.program.parameters.items[at].name for at in free_parameters(self.program)]

    @property
    def dimensions(self) -> int:
        """How many standard normals make up a person's tastes."""
        return self.program.variables.person.dimensions.size

    @property
    def tasks_are_linked(self) -> bool:
        """Whether a person's tasks share tastes or a class, so that their information does not simply add up."""
        return self.is_panel and bool(self.dimensions or self.model.classes)

    @property
    def n_answers(self) -> int:
        """How many answers one task can have."""
        return math.perm(len(self.space.labels), _steps(self.program))

    def terms(self, node: Node, slot: int) -> list[Cells]:
        """The sets of cells that the additive terms of a node of `sample` read."""
        return additive_terms(node, slot, self.program, self.space)

    def lower(self, tasks: Integers, points: Array | None = None, respondents: pl.DataFrame | None = None) -> Lowered:
        """The model on these tasks. Without `points`, each random variable is at its median."""
        respondents = self.respondents if respondents is None else respondents
        task, person = np.divmod(np.arange(len(tasks) * max(respondents.height, 1)), max(respondents.height, 1))
        each = {column.name: column.gather(person) for column in respondents.iter_columns()}
        frame = self.space.frame(tasks[task], {NUMBER: pl.Series(np.arange(len(task))), **each})
        return with_levels(lambda: Lowered(self.bare_model, frame, self.coding, len(tasks), points))


def free_parameters(program: Program) -> list[int]:
    return [at for at, item in enumerate(program.parameters.items) if not item.fixed]


def _steps(program: Program) -> int:
    """The picks in a task that tell something. The last place of a whole ranking follows from the others."""
    block = program.blocks[0]
    steps = max(1, min(block.steps, block.alternatives.axis.size - 1)) if block.rule.answer != "pair" else block.steps
    if math.perm(block.alternatives.axis.size, steps) > MOST_ANSWERS:
        message = f"a task could be ranked in more than {MOST_ANSWERS} ways, which is the limit for a design"
        raise error("cannot-design", block.statement.span, message, "design for the first two or three picks")
    return steps


def with_levels(lowering: Callable[[], Made]) -> Made:
    """Call a step of lowering. A column that it does not find is one that lacks a `levels` line."""
    try:
        return lowering()
    except ChoiceError as mistake:
        found = mistake.diagnostics[0]
        if found.code not in ("unknown-name", "unknown-column") or not found.span:
            raise
        name = found.span.text
        fix = f"write `levels {name} = [...]`, with `each person` if it describes people, or pass `--respondents FILE`"
        guess = f"{found.fix} Otherwise " if found.fix.startswith("did you mean") else ""
        raise ChoiceError(replace(found, fix=guess + fix)) from None


def refuse_unsupported(model: CheckedModel) -> None:
    """A design is for one block of choices, whose tasks can be asked in any order."""

    def refuse(where: syntax.Syntax | None, what: str, fix: str) -> None:
        if where:
            raise error("cannot-design", where.span, f"a design cannot be made for a model with {what}", fix)

    if not model.choices:
        raise error("cannot-design", None, "a design needs a model with a `choice` block")
    block = model.choices[0]
    simpler = "design for the choices alone, with a model that leaves this out"
    refuse(next(iter([*model.choices[1:], *model.answers]), None), "more than one kind of answer", simpler)
    refuse(next(iter(model.attended.values()), None), "`attend`", simpler)
    refuse(block if model.has_amounts else None, "amounts", "design for a choice among the goods")
    refuse(block.tally, "`counts` or `shares`", "design for single choices, which give the same best design")
    refuse(block if "person" in groups_read(model, block) else None, "tasks that read other tasks", simpler)
    refuse(next((line for line in block.body if isinstance(line, syntax.SampleLine)), None), "`sample`", simpler)
    answers = [column.text for column in block.columns]
    explaining = (name for name in names_in(model, [block.when, *block.body]) if overlap([name.text], answers))
    refuse(next(explaining, None), "an answer that explains itself", simpler)
