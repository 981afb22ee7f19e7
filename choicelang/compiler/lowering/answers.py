"""An `outcome` or a `measure`: reading the answers, and binding their family's arguments."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from choicelang.compiler.graph.algebra import absolute, both, equal, exp, less, missing, negation, position, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, array, constant
from choicelang.compiler.lowering.alternatives import task_mask
from choicelang.compiler.lowering.dataset import at_level, first_column, first_where, settled
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions, Positive
from choicelang.compiler.lowering.levels import Scale
from choicelang.compiler.lowering.ranges import Fraction, require_fraction, require_positive, require_switch
from choicelang.compiler.models.arguments import Slot, bind, find
from choicelang.compiler.models.families import AnswerDistribution, BadAnswer, all_families
from choicelang.compiler.models.parameters import Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error

SCALE_SLOTS = ("thresholds", "levels")  # which a `Scale` reads
PROBABILITY_START = 0.25
DOMAIN_CHECKS = {"probability": require_fraction, "switch": require_switch, "size": require_positive}


class Answer:
    """An `outcome` or `measure` on its data. Making one declares what it estimates.

    `level` is the axis along which it is given, and `levels` are its possible values, if it has few.
    """

    def __init__(self, expressions: Expressions, statement: syntax.AnswerStatement) -> None:
        self.expressions = expressions
        self.statement = statement
        self.name = statement.name.text
        self.level = PERSON if statement.keyword == "measure" else TASK
        self.family = family = find(statement.family.function, all_families(), "family of answers")
        self.given = bind(statement.family, family.slots)
        if statement.low and not family.has_density:
            message = f"`between` needs a family of amounts, such as `normal`, not `{family.name}`"
            raise error("wrong-arguments", statement.family.span, message)
        self.asked = self._leveled(task_mask(expressions, statement.when, PLAIN))
        self.slots = [slot for slot in family.slots if slot.name not in SCALE_SLOTS]
        self.scale = None
        if len(self.slots) < len(family.slots):
            self.scale = Scale(expressions, statement, self.given, self.asked)
            self.scale.declare(family.error_sd)
        self.levels = tuple(self.scale.levels) if self.scale else family.levels
        left_out = [slot for slot in self.slots if slot.name not in self.given and slot.default is None]
        starts = family.starts(self.seen()) if left_out and expressions.data.fitting else {}
        for slot in left_out:
            expressions.registry.left_out(self.name, slot, statement.name.span, default=starts.get(slot.name))

    def response(self, context: Context = PLAIN, mask: Node | None = None) -> AnswerDistribution:
        """The answer's distribution. Its data must be whole wherever `mask` holds: by default, where it is asked."""
        arguments = {slot.name: self._argument(slot, context) for slot in self.slots}
        cuts = self._cuts(context)
        self.expressions.positive += [arguments[slot.name] for slot in self.slots if slot.role is Role.SCALE]
        for node in (*arguments.values(), *cuts):
            self.expressions.require(node, self.statement.family.span, mask or self.asked)
        for slot in self.slots:
            if (check := DOMAIN_CHECKS.get(slot.domain)) and (written := self.given.get(slot.name)):
                check(self.expressions, arguments[slot.name], written.span, mask or self.asked, f"`{slot.name}`")
        return self.family.distribution(arguments, cuts)

    @property
    def fractions(self) -> list[Fraction]:
        """The arguments that are probabilities."""
        slots = (slot for slot in self.slots if slot.domain == "probability" and slot.name in self.given)
        return [Fraction(self.given[slot.name], "a probability", PROBABILITY_START) for slot in slots]

    def requirements(self, context: Context = PLAIN) -> list[Positive]:
        """What must be positive for the answer to have a distribution: its scales, and the gaps between thresholds."""
        span, scales = self.statement.family.span, [slot for slot in self.slots if slot.role is Role.SCALE]
        unfit = f"`{self.name}` is not positive"
        crossed = f"the thresholds of `{self.name}` are out of order"
        return [
            *(
                Positive(self._argument(slot, context), self.asked, span, f"the {slot.name} of {unfit}")
                for slot in scales
            ),
            *(Positive(high - low, self.asked, span, crossed) for low, high in pairwise(self._cuts(context))),
        ]

    def prediction(self, response: AnswerDistribution, axis: Axis) -> Node:
        """Along `axis`, the probability of each level. Without levels, the axis has one place, for the mean."""
        if self.levels:
            return exp(response.log_probability(position(axis)))
        return response.mean() * array([1], (axis,))

    def log_chance(self) -> Node | None:
        """The log-probability of the answer under its family's null model, if it has one. A blank counts as 0."""
        chance = self.family.log_chance(len(self.levels))
        return None if chance is None else where(self.answered, chance, 0)

    def log_probability(self) -> tuple[Node, Node]:
        """The log-probability of the answer, and the mask of those who gave one."""
        return self._log_probability, self.answered

    @cached_property
    def _log_probability(self) -> Node:
        low, high = self.ends()
        response = self.response(mask=self.answered)
        self.expressions.positive += [where(self.answered, node, 1) for node in response.positive()]
        for bad in response.impossible(low):
            self._refuse(bad, low)
        if not self.statement.low:
            return response.log_probability(low)
        exact = both(self.answered, equal(low, high))
        if first_where(self.expressions.data, exact) is None:
            return response.log_between(low, high)
        return where(exact, response.log_probability(low), response.log_between(low, high))

    @cached_property
    def answered(self) -> Node:
        """1 where the answer is asked for and given."""
        return settled(self.expressions.data, both(self.asked, negation(missing(self.ends()[0]))), ones=True)

    def observed(self) -> Node:
        """The answer as a number. If it has levels, that is its position among them."""
        return self.ends()[0]

    def ends(self) -> tuple[Node, Node]:
        """The interval that the answer lies in. Its ends are the same if the answer is seen exactly."""
        return self._ends

    @cached_property
    def _ends(self) -> tuple[Node, Node]:
        statement = self.statement
        if self.scale:
            return (self._leveled(self.scale.positions()),) * 2
        if statement.low and statement.high:
            ends = (statement.low, statement.high)
            low, high = (self._leveled(self.expressions.known(end, "an interval")) for end in ends)
            one_end = negation(equal(missing(low), missing(high)))
            self._refuse(BadAnswer(one_end, "has only one end", "write `inf` or `-inf` for an open end"), low)
            self._refuse(BadAnswer(less(high, low), "has its lower end above its upper end"), low)
        else:
            context = replace(PLAIN, as_label=not self.family.predicts)
            low = high = self._leveled(self.expressions.known(statement.name, "an answer", context))
        for bad in self.family.bad_answers(self.name, high):
            self._refuse(bad, high)
        if self.family.predicts:
            self._refuse(BadAnswer(both(equal(low, high), equal(absolute(low), math.inf)), "is infinite"), low)
        return low, high

    def seen(self) -> Array:
        """The answers that were given, or the finite ends of their intervals."""
        panel = self.expressions.data.panel
        seen = np.concatenate([evaluate(where(self.answered, end, math.nan), panel).ravel() for end in self.ends()])
        return seen[np.isfinite(seen)]

    def _argument(self, slot: Slot, context: Context) -> Node:
        if slot.name in self.given and slot.domain in ("switch", "size"):
            return self._leveled(self.expressions.known(self.given[slot.name], f"`{slot.name}`", context))
        if slot.name in self.given:
            return self._leveled(self.expressions.node(self.given[slot.name], context))
        if slot.default is not None:
            return constant(slot.default)
        name = f"{self.name}.{slot.name}"
        return self._leveled(self.expressions.parameter(name, self.statement.family.span, context))

    def _cuts(self, context: Context) -> tuple[Node, ...]:
        return tuple(map(self._leveled, self.scale.cuts(context))) if self.scale else ()

    def _leveled(self, node: Node) -> Node:
        """A node with one value for each answer, or an error if it has several."""
        what, span = f"the {self.statement.keyword} `{self.name}`", self.statement.name.span
        inner = [axis for axis in node.axes if axis is self.expressions.task_draws]
        fix = "use `outcome` for an answer given in each task" if self.level is PERSON else ""
        if inner and self.level is PERSON:
            message = f"{what} is given once by each person, but uses a variable drawn `each task`"
            raise error("varies-within", span, message, fix)
        return at_level(self.expressions.data, node, self.level, span, what, inner, fix)

    def _refuse(self, bad: BadAnswer, answer: Node) -> None:
        data = self.expressions.data
        if (at := first_where(data, both(self.asked, bad.where))) is not None:
            message = f"the answer `{self.name}` {bad.problem}, at {data.place(at, first_column(answer))}"
            raise error("bad-answer", self.statement.name.span, message, bad.fix)
