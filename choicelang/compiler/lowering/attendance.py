"""`attend`: each person heeds or ignores each of some attributes, and the likelihood sums over the patterns.

An attended name is lowered as itself times a marker whose value is 1. So a graph describes someone who heeds
everything, as willingness to pay should, until `by_pattern` puts the patterns in place of the markers.
"""

import numpy as np

from choicelang.compiler.graph.algebra import deferred, exp, log, logsumexp, total
from choicelang.compiler.graph.node import ONE, PERSON, Axis, Node, add, array, substitute
from choicelang.compiler.lowering.dataset import at_level
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions, attendance_marker
from choicelang.compiler.lowering.ranges import Fraction, require_fraction
from choicelang.compiler.models.parameters import Parameter
from choicelang.dsl import syntax

START = 0.75  # of a probability of attending
MARGIN = 1e-12  # keeps a probability off 0 and 1, where the log of a pattern's would lose its slope
WHAT = "a probability of attending"


class Attendance:
    """`heeds[name]` is 1 or 0 along `patterns`. Without `attend` there is no such axis, and graphs pass unchanged."""

    def __init__(self, expressions: Expressions) -> None:
        self.expressions, lines = expressions, expressions.model.attended
        self.patterns = Axis("pattern", 2 ** len(lines)) if lines else None
        self.heeds: dict[str, Node] = {}
        self._written: dict[str, syntax.Expression] = {}
        for at, (name, line) in enumerate(lines.items()):
            assert self.patterns
            self.heeds[name] = array(1 - (np.arange(self.patterns.size) >> at & 1), (self.patterns,))
            self._written[name] = line.probability or syntax.Name(line.span, f"{name}.attendance")
            if not line.probability:
                expressions.registry.declare(Parameter(f"{name}.attendance", line.span, low=0, high=1))

    @property
    def fractions(self) -> list[Fraction]:
        return [Fraction(written, WHAT, START) for written in self._written.values()]

    def probability(self, name: str, context: Context = PLAIN) -> Node:
        """That a person heeds an attribute, before their answers are seen."""
        expressions, written = self.expressions, self._written[name]
        node = at_level(expressions.data, expressions.node(written, context), PERSON, written.span, WHAT)
        require_fraction(expressions, expressions.require(node, written.span), written.span, ONE, WHAT)
        return node

    def log_prior(self, context: Context = PLAIN) -> Node:
        """The log-probability of each pattern. Attributes are heeded independently."""
        terms = []
        for name, heeded in self.heeds.items():
            chance = MARGIN + (1 - 2 * MARGIN) * self.probability(name, context)
            terms += [deferred(heeded) * log(chance), deferred(1 - heeded) * log(1 - chance)]
        return add(*terms)

    def by_pattern(self, node: Node) -> Node:
        """A graph for each pattern, with zero for the attributes that it ignores."""
        return substitute(node, {attendance_marker(name): deferred(heeded) for name, heeded in self.heeds.items()})

    def mean(self, node: Node, context: Context = PLAIN) -> Node:
        """The mean of a quantity over the patterns."""
        if not self.patterns or self.patterns not in (each := self.by_pattern(node)).axes:
            return node
        return total(self.patterns, exp(self.log_prior(context)) * each)

    def mean_given(self, node: Node, log_probability: Node) -> Node:
        """The same given the answers that have this log-probability, at each draw and in each class."""
        if not self.patterns or self.patterns not in (each := self.by_pattern(node)).axes:
            return node
        joint = self.log_prior() + self.by_pattern(log_probability)
        return total(self.patterns, exp(joint - self.log_mean(log_probability)) * each)

    def log_mean(self, log_probability: Node) -> Node:
        """The log of the mean of a probability over the patterns."""
        if not self.patterns:
            return log_probability
        return logsumexp(self.patterns, self.log_prior() + self.by_pattern(log_probability))

    def posteriors(self, log_probability: Node) -> dict[str, Node]:
        """The probability of heeding each attribute, given the answers that have this log-probability."""
        assert self.patterns
        joint, whole = self.log_prior() + self.by_pattern(log_probability), self.log_mean(log_probability)
        return {name: exp(logsumexp(self.patterns, joint, heeded) - whole) for name, heeded in self.heeds.items()}
