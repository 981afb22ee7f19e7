"""`lower` turns a checked model and its data into a `Program`: a frozen record of parameters and graphs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from types import MappingProxyType

from choicelang.compiler.graph.algebra import apply, logsumexp, maximum, stack, total, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import CLASS_RANK, ONE, PERSON, TASK, ZERO, Array, Axis, Node, add
from choicelang.compiler.lowering.amount_parameters import bound_arguments
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.attendance import Attendance
from choicelang.compiler.lowering.breakpoints import gaps_to_data
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.constraints import (
    bound_dispersions,
    bound_fractions,
    mark_membership,
    mark_screens,
    order_thresholds,
)
from choicelang.compiler.lowering.coverage import check_coverage
from choicelang.compiler.lowering.dataset import Dataset, Purpose
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.lowering.indexes import index_for
from choicelang.compiler.lowering.membership import declare_membership, log_class_probabilities, membership_index
from choicelang.compiler.lowering.mirrors import with_mirrors
from choicelang.compiler.lowering.params import declare_params, refuse_column_names, refuse_refined_bases
from choicelang.compiler.lowering.ranges import refuse_not_positive
from choicelang.compiler.lowering.registry import Index, Registry
from choicelang.compiler.lowering.splines import Spline, declare_splines
from choicelang.compiler.lowering.starts import with_starts
from choicelang.compiler.lowering.unread import UNREAD, find_unread, leave_out_unread
from choicelang.compiler.lowering.unseen import record_seen
from choicelang.compiler.lowering.variables import Draws as Draws
from choicelang.compiler.lowering.variables import Variables, kernel_draws, task_quadrature
from choicelang.compiler.lowering.weights import Weights, read_weights
from choicelang.compiler.models.parameters import Parameters
from choicelang.dsl.diagnostics import Span
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.settings import CENTRED_SCHEMES
from choicelang.frozen import frozen

Factor = tuple[Node, Node]  # a log-probability, and the mask under which it counts


def lower(model: CheckedModel, data: Dataset, draws: Draws | None = None, task_draws: Draws | None = None) -> "Program":
    """Lower a model on its data. `draws` and `task_draws` replace its own integration, to predict or simulate."""
    registry = Registry(Axis("latent_class", len(model.classes), rank=CLASS_RANK) if model.classes else None)
    expressions = Expressions(model, data, registry)

    # Each part declares what it estimates. Then the parameters are numbered, and expressions can read them.
    refuse_column_names(expressions)
    blocks = tuple((AmountBlock if one.has_amounts else Block)(expressions, one) for one in model.choices)
    expressions.blocks = blocks
    answers = tuple(Answer(expressions, statement) for statement in model.answers)
    check_coverage(data, blocks, answers)
    index = partial(index_for, expressions, [block.alternatives for block in blocks])
    variables = Variables(expressions, index)
    declare_membership(expressions)
    attendance = Attendance(expressions)
    splines = declare_splines(expressions, blocks, answers)
    declare_params(expressions, index)
    leave_out_unread(expressions)
    refuse_refined_bases(expressions)
    parameters = registry.close()
    centred = not draws and model.settings.scheme in CENTRED_SCHEMES
    variables.close(
        draws or partial(kernel_draws, centred=centred), task_draws or partial(task_quadrature, data.task_rule)
    )

    # Where the parameters stand in the model gives them bounds, ties and roles.
    penalties = tuple(spline.penalty for spline in splines)
    of_errors = (tie for block in blocks if block.covariance for tie in block.covariance.ties)
    parameters = replace(parameters, correlations=(*variables.correlations, *of_errors), penalties=penalties)
    fractions = [*attendance.fractions, *(fraction for answer in answers for fraction in answer.fractions)]
    parameters = bound_fractions(parameters, registry, blocks, fractions)
    parameters = bound_dispersions(parameters, registry, answers)
    parameters = mark_membership(parameters, variables)
    parameters = mark_screens(parameters, blocks)
    parameters = bound_arguments(parameters, blocks)
    parameters = order_thresholds(parameters, answers)
    parameters = with_mirrors(parameters, expressions, variables.first)
    registry.adopt(parameters)

    # Data that hold answers must give a likelihood, and lowering it shows what is read and where to start.
    scored = data.purpose in (Purpose.FIT, Purpose.SCORE) and not draws
    weights = _lower_likelihood(expressions, blocks, answers, attendance) if scored else None
    learning = scored and data.fitting
    if learning and (unread := find_unread(expressions)):
        data.record(UNREAD, [*(data.recall(UNREAD) or ()), *unread])
        return lower(model, data, draws, task_draws)
    if learning:
        record_seen(expressions)
    parameters = with_starts(parameters, expressions, blocks, choose=learning)
    registry.adopt(parameters)

    return Program(
        parameters=parameters,
        expressions=expressions,
        blocks=blocks,
        answers=answers,
        variables=variables,
        attendance=attendance,
        splines=splines,
        centred=centred,
        likelihood_weights=weights,
        spans=MappingProxyType(dict(expressions.spans)),
        positive=tuple(expressions.positive),
        columns=MappingProxyType(data.columns_read()),
        has_breakpoints=any(True for _ in gaps_to_data(expressions)),
    )


def choices_in_task(blocks: Sequence[Block]) -> Node:
    """How many tasks each one stands for: the total of its `counts`, and otherwise 1."""
    counted = [block for block in blocks if block.statement.has_counts]
    asked = add(*(block.asked for block in counted))
    return where(asked, reduce(maximum, [block.choices_made for block in counted], ZERO), 1)


def _lower_likelihood(
    expressions: Expressions, blocks: Sequence[Block], answers: Sequence[Answer], attendance: Attendance
) -> Weights:
    """Lower the factors and read the weights. The parts keep their graphs, and `expressions` notes what they read."""
    for block in blocks:
        block.log_probability()
    for answer in answers:
        answer.log_probability()
    attendance.log_prior()
    if expressions.model.classes:
        membership_index(expressions)
    in_task = add(*(block.asked for block in blocks), *(one.answered for one in answers if one.level is TASK))
    measures = add(*(one.answered for one in answers if one.level is PERSON))
    return read_weights(expressions, in_task, measures, choices_in_task(blocks))


@frozen(eq=False)
class Program:
    """A model on its data. Its methods build graphs, and none of them changes it.

    The last five fields describe the likelihood, and so are whole only for data that hold answers.
    """

    parameters: Parameters
    expressions: Expressions  # lowers any other expression of the model
    blocks: Sequence[Block]
    answers: Sequence[Answer]
    variables: Variables
    attendance: Attendance
    splines: Sequence[Spline]
    centred: bool  # whether each person's points have a centre and a shape of their own
    likelihood_weights: Weights | None
    spans: Mapping[Node, Span]  # where each expression is written
    positive: Sequence[Node]  # scales, divisors and whatever else must stay above zero
    columns: Mapping[Node, tuple[str, bool]]  # each column that is read: its name, and whether as a label
    has_breakpoints: bool  # whether a parameter is compared with data, which puts kinks in the likelihood

    @property
    def model(self) -> CheckedModel:
        return self.expressions.model

    @property
    def data(self) -> Dataset:
        return self.expressions.data

    @property
    def registry(self) -> Registry:
        return self.expressions.registry

    @property
    def classes(self) -> Axis | None:
        return self.registry.classes

    @property
    def amount_blocks(self) -> list[AmountBlock]:
        """The blocks that explain amounts."""
        return [block for block in self.blocks if isinstance(block, AmountBlock)]

    @property
    def indexes(self) -> list[tuple[Index, Span]]:
        """What follows each `per`, of parameters and of random variables, with the place of its family."""
        families = (*self.registry.families.values(), *self.expressions.random_families.values())
        return [(index, family.pattern.span) for family in families for index in family.indexes]

    @cached_property
    def weights(self) -> Weights:
        """Those of the likelihood. New data need the columns of weights only if someone asks for them."""
        return self.likelihood_weights or read_weights(self.expressions)

    @property
    def points_in_task(self) -> int:
        """How many points each task is integrated over: those of variables drawn in it, times those of a probit."""
        drawn = self.variables.task.axis.size if self.variables.task.axis else 0
        probit = max((block.points_in_task for block in self.blocks), default=0)
        return drawn * probit or drawn or probit

    def fixing(self, values: Mapping[str, float]) -> "Program":
        """The same program with some parameters fixed, by name."""
        return replace(self, parameters=self.parameters.fixing(values))

    def starting(self, values: Mapping[str, float]) -> "Program":
        """The same program with some parameters started elsewhere, by name."""
        return replace(self, parameters=self.parameters.starting(values))

    def check_defined(self, values: Sequence[float] | Array, context: Context = PLAIN) -> None:
        """Refuse a row that has no probabilities at these values of the parameters, as where thresholds cross."""
        parts: list[Block | Answer] = [*self.blocks, *self.answers]
        for required in (required for part in parts for required in part.requirements(context)):
            refuse_not_positive(self.expressions, required, values)

    def null_logliks(self) -> Array | None:
        """Each person's log-likelihood if all their possible answers were equally likely. None if that is undefined."""
        chances = [answer.log_chance() if answer.level is TASK else None for answer in self.answers]
        chances += [(chance := block.log_chance()) and where(block.asked, chance, 0) for block in self.blocks]
        if None in chances:
            return None
        terms = filter(None, chances)
        return evaluate(total(TASK, self.weights.relative * add(*terms)), self.data.panel, (PERSON,))

    def log_membership(self, context: Context = PLAIN) -> Node:
        """The log of each class's probability."""
        if not self.classes:
            return ZERO
        index = membership_index(self.expressions, context)
        return log_class_probabilities(index, self.classes, self.variables.person.z)

    def log_prior(self, context: Context = PLAIN) -> Node:
        """The log weight of each draw and class, before anything is observed."""
        return self.variables.person.log_weight + self.log_membership(context)

    def log_conditional(self, blocks: Sequence[Block], answers: Sequence[Answer], weight: Node = ONE) -> Node:
        """The log-probability of these parts of a person's record, given their draw and class.

        `weight` multiplies each task's.
        """
        return self.attendance.log_mean(self.log_attentive(blocks, answers, weight))

    def log_attentive(self, blocks: Sequence[Block], answers: Sequence[Answer], weight: Node = ONE) -> Node:
        """The same for a person who heeds every attribute."""
        factors = {TASK: [(block.log_probability(), block.asked) for block in blocks], PERSON: list[Factor]()}
        alike: dict[tuple[Axis, str, int], list[Factor]] = defaultdict(list)
        for answer in answers:
            factor = answer.log_probability()
            alike[answer.level, answer.family.name, len(factor[0].args)].append(factor)
        for (level, *_), group in alike.items():
            factors[level].append(_looped(group) if len(group) > 1 else group[0])
        inner = self.variables.task
        if inner.axis and (drawn := [factor for factor in factors[TASK] if inner.axis in factor[0].axes]):
            joint = add(inner.log_weight, *(where(mask, body, 0) for body, mask in drawn))
            factors[TASK] = [*(f for f in factors[TASK] if f not in drawn), (logsumexp(inner.axis, joint), ONE)]
        tasks = (total(TASK, weight * body, mask) for body, mask in factors[TASK])
        return add(*tasks, *(where(mask, body, 0) for body, mask in factors[PERSON]))

    def integrated(self, log_integrand: Node) -> Node:
        """The log of the sum over draws and classes."""
        for axis in filter(None, (self.classes, self.variables.person.axis)):
            log_integrand = logsumexp(axis, log_integrand)
        return log_integrand

    @cached_property
    def log_integrand(self) -> Node:
        """The log of each term of a person's likelihood, by draw and class."""
        return self.log_prior() + self.log_conditional(self.blocks, self.answers, self.weights.relative)

    @cached_property
    def loglik(self) -> Node:
        """Each person's log-likelihood."""
        axes = [axis for axis in (self.variables.person.axis, self.classes) if axis]
        loglik = apply("traced", self.log_integrand) if axes else self.log_integrand
        # Centred points differ by class, so the classes have nothing to share, and each runs through the draws alone.
        for axis in axes if self.centred else reversed(axes):
            loglik = logsumexp(axis, loglik)
        return loglik


def _looped(factors: list[Factor]) -> Factor:
    """Answers of one family share one loop, so the code does not grow with their number."""
    items = Axis("item", len(factors))
    bodies, masks = zip(*factors, strict=True)
    return total(items, stack(items, bodies), stack(items, masks)), ONE
