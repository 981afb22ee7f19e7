"""A block's first stage: its `screen` and `consider` lines, and the probability of passing them all."""

from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.algebra import at_most, both, exp, log, where
from choicelang.compiler.graph.node import ONE, Node, add
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.lines import Lines
from choicelang.compiler.lowering.ranges import Fraction, require_fraction
from choicelang.compiler.lowering.screens import ThresholdScreen
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.screening import MOST_ENUMERATED, screened
from choicelang.compiler.models.situation import Consideration
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error


class Screening:
    """The `screen` and `consider` lines of a block. `members` has the alternatives that each line applies to."""

    def __init__(self, expressions: Expressions, block: syntax.Choice, considers: Lines) -> None:
        self.expressions, self.considers, self.alternatives = expressions, considers, considers.alternatives
        lines = [line for line in block.body if isinstance(line, syntax.Screen)]
        self.screens = {line: ThresholdScreen(expressions, line, self.alternatives) for line in lines}
        self.members: dict[syntax.Screen | syntax.Line, tuple[int, ...]] = {}
        self.members.update((line, screen.members) for line, screen in self.screens.items())
        self.members.update(considers.members.items())
        self.screened = tuple(sorted({member for group in self.members.values() for member in group}))

    @property
    def fractions(self) -> list[Fraction]:
        return [Fraction(line.value, "a probability", 0.5) for line in self.considers.members]

    def applied_to(self, rule: Rule, has_nests: bool) -> Rule:
        """The rule as a second stage, among the alternatives that are considered."""
        if not self.screened:
            return rule
        span, plain_logit = next(iter(self.members)).span, bool(rule.nesting) and not has_nests
        if rule.answer != "choice":
            message = f"screening explains a single choice, so it cannot be combined with `{rule.name}`"
            raise error("screened-ranking", span, message, "model the first pick alone, or remove the screening")
        if not plain_logit and (count := len(self.screened)) > MOST_ENUMERATED:
            message = f"{count} alternatives are screened, and under this rule the limit is {MOST_ENUMERATED}"
            raise error("too-many-sets", span, message, "screen fewer, or use logit without nests, which has no limit")
        return screened(rule, plain_logit)

    def passing(self, line: syntax.Screen | syntax.Line, offered: Node, context: Context) -> Node:
        """The probability that each of its members passes one line. `offered` is 1 where that matters."""
        if isinstance(line, syntax.Screen):
            return exp(self.screens[line].log_passing(offered, context))
        expressions, needed = self.expressions, both(offered, self.alternatives.among(self.members[line]))
        node = expressions.node(line.value, replace(context, among=self.members[line]))
        expressions.require(node, line.span, needed)
        require_fraction(expressions, node, line.value.span, needed, "a probability")
        return node if node.known else where(at_most(node, 1), node, np.nan)

    def consideration(self, offered: Node, context: Context) -> Consideration:
        """The probability that each alternative passes all the lines."""
        stated = ONE
        for line, members in self.considers.members.items():
            stated = where(self.alternatives.among(members), self.passing(line, offered, context), stated)
        passing = add(*(screen.log_passing(offered, context) for screen in self.screens.values()))
        return Consideration(self.screened, stated * exp(passing), log(stated) + passing)
