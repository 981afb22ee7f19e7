"""An `outcome` or a `measure`: reading the answers, and their probability under a family."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from choicelang.compiler.graph.algebra import (
    FAR,
    at_most,
    barrier,
    both,
    equal,
    less,
    log,
    maximum,
    minimum,
    missing,
    negation,
    where,
)
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, PERSON, TASK, ZERO, Node, add
from choicelang.compiler.lowering.alternatives import task_mask
from choicelang.compiler.lowering.dataset import at_level, first_column, first_where, settled
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.lowering.levels import Scale
from choicelang.compiler.models.arguments import bind, find
from choicelang.compiler.models.families import Response, all_families
from choicelang.compiler.models.parameters import Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error


class Answer:
    """Making one declares what it estimates. Its graph can be built once the registry is closed."""

    def __init__(self, expressions: Expressions, statement: syntax.Answer) -> None:
        self.expressions, self.statement, self.name = expressions, statement, statement.name.text
        self.level = PERSON if statement.keyword == "measure" else TASK
        self.family = find(statement.family.function, all_families(), "family of answers")
        self.given = bind(statement.family, self.family.slots)
        if statement.low and self.family.kind != "continuous":
            message = f"`between` needs a family of amounts, such as `normal`, not `{self.family.name}`"
            raise error("wrong-arguments", statement.family.span, message)
        self.asked = self._leveled(task_mask(expressions, statement.when, PLAIN))
        self.scale = Scale(expressions, statement, self.given, self.asked) if self.family.kind == "ordered" else None
        self.slots = [slot for slot in self.family.slots if slot.name not in ("thresholds", "levels")]
        blank = self.family.blank
        if self.scale and isinstance(blank, Response):
            self.scale.declare(blank.error.sd)
        for slot in self.slots:
            if slot.name not in self.given and slot.default is None:
                default = None
                if self.family.kind == "continuous" and isinstance(blank, Response) and expressions.data.fitting:
                    middle, spread = self.moments(blank)
                    default = spread / blank.error.sd if slot.role is Role.SCALE else middle
                expressions.registry.left_out(self.name, slot, statement.name.span, default=default)

    def _leveled(self, node: Node) -> Node:
        what = f"the {self.statement.keyword} `{self.name}`"
        span, inner = self.statement.name.span, [axis for axis in node.axes if axis is self.expressions.task_draws]
        fix = "use `outcome` for an answer given in each task" if self.level is PERSON else ""
        if inner and self.level is PERSON:
            message = f"{what} is given once by each person, but uses a variable drawn `each task`"
            raise error("varies-within", span, message, fix)
        return at_level(self.expressions.data, node, self.level, span, what, inner, fix)

    def moments(self, blank: Response) -> tuple[float, float]:
        answered, *ends = self._amounts(blank.logged)
        seen = np.concatenate(
            [evaluate(where(answered, end, FAR), self.expressions.data.panel).ravel() for end in ends]
        )
        seen = seen[np.abs(seen) < FAR]
        return (float(seen.mean()), float(seen.std()) or 1.0) if seen.size else (0.0, 1.0)

    def response(self, context: Context = PLAIN, mask: Node | None = None) -> Response | Node:
        """The answer's distribution. Its data must be whole wherever `mask` holds: by default, where it is asked."""
        expressions, span = self.expressions, self.statement.family.span
        arguments = {}
        for slot in self.slots:
            if slot.name in self.given:
                arguments[slot.name] = self._leveled(expressions.node(self.given[slot.name], context))
            elif slot.default is None:
                arguments[slot.name] = self._leveled(expressions.parameter(f"{self.name}.{slot.name}", span, context))
            else:
                arguments[slot.name] = ZERO + slot.default
        cuts = tuple(map(self._leveled, self.scale.cuts(context))) if self.scale else ()
        expressions.positive += [arguments[slot.name] for slot in self.slots if slot.role is Role.SCALE]
        for node in (*arguments.values(), *cuts):
            expressions.require(node, span, mask or self.asked)
        return self.family.response(arguments, cuts)

    def log_probability(self) -> tuple[Node, Node]:
        """The log-probability of the answer, and the mask of those who gave one."""
        return self._factor

    @cached_property
    def _factor(self) -> tuple[Node, Node]:
        blank = self.family.blank
        if isinstance(blank, Response) and self.family.kind == "continuous":
            answered, low, high = self._amounts(blank.logged)
            response = self.response(mask=answered)
            assert isinstance(response, Response)
            exact = both(answered, equal(low, high))
            if first_where(self.expressions.data, exact) is None:
                return log_between(response, low, high), answered
            density = log_density(response, low)
            return (
                where(exact, density, log_between(response, low, high)) if self.statement.low else density
            ), answered
        answer = self.observed()
        answered = settled(self.expressions.data, both(self.asked, negation(missing(answer))), ones=True)
        response = self.response(mask=answered)
        if isinstance(response, Response):
            return log_category(response, answer), answered
        self.expressions.positive.append(where(answered, response, 1))
        return log(response), answered

    def observed(self) -> Node:
        """The answer as a number: for yes/no and ordered answers, its position among the levels."""
        if self.scale:
            return self._leveled(self.scale.positions())
        context = replace(PLAIN, as_label=self.family.kind == "own")
        answer = self._leveled(self.expressions.known(self.statement.name, "an answer", context))
        if self.family.kind == "binary":
            fix = f"recode it, as in `let yes = {self.name} == 2`, or declare codes for no answer with `missing`"
            self._refuse(negation(equal(answer, 0) + equal(answer, 1)), answer, "is not 0 or 1, no or yes", fix)
        return answer

    def ends(self) -> tuple[Node, Node]:
        """The interval that an amount lies in. Its ends are the same if the amount is seen exactly."""
        statement = self.statement
        if statement.low and statement.high:
            low, high = (
                self._leveled(self.expressions.known(e, "an interval")) for e in (statement.low, statement.high)
            )
            one_end = negation(equal(missing(low), missing(high)))
            self._refuse(one_end, low, "has only one end", "write `inf` or `-inf` for an open end")
            self._refuse(less(high, low), low, "has its lower end above its upper end")
        else:
            low = high = self.observed()
        self._refuse(both(equal(low, high), negation(less(maximum(low, -low), math.inf))), low, "is infinite")
        return low, high

    def _amounts(self, logged: bool) -> tuple[Node, Node, Node]:
        """Who answered, and the ends of their interval, on the scale of the error term."""
        low, high = self.ends()
        answered = settled(self.expressions.data, both(self.asked, negation(missing(low))), ones=True)
        if logged:
            self._refuse(at_most(high, 0), high, f"is not positive, as `{self.family.name}` needs")
            low, high = log(maximum(low, 0)), log(high)
        return answered, maximum(low, -FAR), minimum(high, FAR)

    def _refuse(self, wrong: Node, answer: Node, problem: str, fix: str = "") -> None:
        data = self.expressions.data
        if (at := first_where(data, both(self.asked, wrong))) is not None:
            message = f"the answer `{self.name}` {problem}, at {data.place(at, first_column(answer))}"
            raise error("bad-answer", self.statement.name.span, message, fix)


def log_density(response: Response, amount: Node) -> Node:
    """`amount` is on the scale of the error term: a log, if the response is logged."""
    standard = (amount - response.location) / response.spread
    return response.error.log_density(standard) - log(response.spread) - (amount if response.logged else ZERO)


def log_between(response: Response, low: Node, high: Node) -> Node:
    low, high, location = barrier(low), barrier(high), barrier(response.location)
    below, above = (barrier((end - location) / response.spread) for end in (low, high))
    return response.error.log_between(below, above, (high - low) / response.spread)


def log_category(response: Response, answer: Node) -> Node:
    """The log-probability of the level at the known position `answer`."""
    cuts = response.cuts
    if len(cuts) == 1:  # the error terms of ordered families are symmetric
        return response.error.log_below((1 - 2 * answer) * (cuts[0] - response.location) / response.spread)
    ends = [-FAR * ONE, *cuts, FAR * ONE]
    low, high = (
        add(*(where(equal(answer, at), end, 0) for at, end in enumerate(side))) for side in (ends[:-1], ends[1:])
    )
    return log_between(response, low, high)
