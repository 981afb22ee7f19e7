"""`threshold` statements, and the `screen` lines that compare attributes with them."""

from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.algebra import both, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import Node
from choicelang.compiler.lowering.alternatives import label_position
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.lowering.ranges import require_positive
from choicelang.compiler.lowering.registry import Index
from choicelang.compiler.models.arguments import Slot, bind, find
from choicelang.compiler.models.error_terms import LOGISTIC, NORMAL, ErrorTerm
from choicelang.compiler.models.parameters import Role
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import did_you_mean, error
from choicelang.frozen import frozen


@frozen
class Shape:
    """A distribution that a threshold can have."""

    error: ErrorTerm
    slots: tuple[Slot, Slot]


SHAPES = {
    "normal": Shape(NORMAL, (Slot("mean"), Slot("sd", Role.SCALE))),
    "logistic": Shape(LOGISTIC, (Slot("mean"), Slot("sigma", Role.SCALE))),
}


class ThresholdScreen:
    """One `screen` line. Making one declares what its threshold estimates, unless an earlier screen has."""

    def __init__(self, expressions: Expressions, line: syntax.Screen, alternatives: Alternatives) -> None:
        self.expressions, self.line, self.alternatives = expressions, line, alternatives
        model, self.name = expressions.model, line.threshold.text
        if self.name not in model.thresholds or line.threshold.labels:
            fix = did_you_mean(self.name, model.thresholds, f"declare it with `threshold {self.name} ~ normal`")
            raise error("bad-screen", line.threshold.span, f"`{line.threshold.span.text}` is not a threshold", fix)
        statement, self.span = model.thresholds[self.name], model.declared[self.name].span
        if statement.negated or statement.each:
            message = "a threshold takes no `-` or `each`: it is drawn afresh for each task, screen and alternative"
            raise error("bad-screen", statement.span, message, "for one that follows the person, give it a random mean")
        if statement.per_class and not model.classes:
            raise error("no-classes", statement.span, "`per class` needs classes", "add a line such as `classes 2`")
        self.members = tuple(dict.fromkeys(label_position(alternatives, word) for word in line.labels))
        self.members = self.members or alternatives.inside
        self.shape = find(statement.distribution.function, SHAPES, "distribution of a threshold")
        self.given = bind(statement.distribution, self.shape.slots)
        indexes = [Index("class", model.classes)] if statement.per_class else []
        for slot in self.shape.slots:
            if slot.name not in self.given and f"{self.name}.{slot.name}" not in expressions.registry.families:
                expressions.registry.left_out(self.name, slot, self.span, indexes)
        self.written = [
            self.given.get(slot.name) or syntax.Name(self.span, f"{self.name}.{slot.name}") for slot in self.shape.slots
        ]

    def log_passing(self, offered: Node, context: Context) -> Node:
        """The log of the probability that each slot passes. `offered` is 1 where that matters."""
        expressions, among = self.expressions, self.alternatives.among(self.members)
        context, needed = replace(context, among=self.members), both(offered, among)
        written = self.written
        value, mean, spread = (
            expressions.require(expressions.node(part, context), part.span, needed)
            for part in (self.line.value, *written)
        )
        require_positive(expressions, spread, written[1].span, needed, "the spread of a threshold")
        margin = value - mean if self.line.at_least else mean - value
        return where(among, self.shape.error.log_below(margin / spread), 0)

    def attribute(self) -> Node:
        """What is compared with the threshold."""
        return self.expressions.node(self.line.value, PLAIN.over(self.alternatives, self.members))

    def starts(self, offered: Node) -> tuple[float, float] | None:
        """The mean and spread of a threshold as spread out as the attribute, which most alternatives pass."""
        if not (attribute := self.attribute()).known:
            return None
        needed = both(offered, self.alternatives.among(self.members))
        values = evaluate(where(needed, attribute, np.nan), self.expressions.data.panel)
        if not (values := values[np.isfinite(values)]).size:
            return None
        sd = float(values.std()) or 1.0
        return float(values.mean()) + (-sd if self.line.at_least else sd), sd / self.shape.error.sd

    def intercept(self, written: syntax.Expression) -> list[int]:
        """The entries of the parameter that stands alone in a sum, looking into `let`s and normal means."""
        model, registry = self.expressions.model, self.expressions.registry
        match written:
            case syntax.Operation(operator="+", operands=terms):
                return next(filter(None, map(self.intercept, terms)), [])
            case syntax.Name() if found := registry.named(written):
                return found
            case syntax.Name(text=name) if name in model.lets and not self.expressions.data.has(name):
                return self.intercept(model.lets[name].value)
            case syntax.Name(text=name) if name in model.randoms:
                return self.intercept(replace(written, text=f"{name}.mean"))
        return []
