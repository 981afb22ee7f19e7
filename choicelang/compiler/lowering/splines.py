"""`spline(x)`: finding each one in a model, placing its knots, and declaring its coefficients and penalty."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from choicelang.compiler.graph.algebra import both, truth, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, TASK, Array, Axis, Node, array, in_order
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.models.arguments import Slot, bind
from choicelang.compiler.models.parameters import Parameter, Penalty
from choicelang.compiler.models.spline_basis import Basis, basis_for, knots_among
from choicelang.dsl import syntax
from choicelang.dsl.definitions import reached
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.dsl.model import CheckedModel

CRITERIA = ("reml", "gcv", "ubre")
SLOTS = (Slot("x", required=True), Slot("smoothing"))

Use = tuple[Context, Node]  # where a part of the model is evaluated, and the mask under which it counts


class Spline:
    """One curve for each `spline` in the text, however often a `let` or a line for several alternatives uses it."""

    def __init__(self, expressions: Expressions, call: syntax.Call, name: str, uses: Sequence[Use]) -> None:
        self.expressions, self.name = expressions, name
        given = bind(call, SLOTS)
        self.x, self.smoothing = given["x"], _smoothing(expressions, given.get("smoothing"))
        self.basis = Basis(**expressions.data.remember(f"basis of spline {name}", lambda: asdict(self._basis(uses))))
        self.names = [f"spline({name}).{at}" for at in range(1, len(self.basis.knots))]
        for coefficient in self.names:
            expressions.registry.declare(Parameter(coefficient, call.span))

    def _basis(self, uses: Sequence[Use]) -> Basis:
        values, weights = np.concatenate([self._seen(*use) for use in uses], axis=1)
        if len(knots := knots_among(values)) < 3:
            message = f"a spline needs at least 3 distinct values, but `{self.x.span.text}` has {len(knots)}"
            raise error("too-few-values", self.x.span, message, "multiply it by a parameter instead")
        return basis_for(knots, values, weights)

    def _seen(self, context: Context, mask: Node) -> Array:
        """The values of x that count, and the number of people that each stands for."""
        expressions, formula = self.expressions, self.expressions.model.formulas.get("frequency")
        x = where(mask, expressions.known(self.x, "the argument of `spline`", context), math.nan)
        frequency = expressions.known(formula, "`frequency`") if formula else ONE
        axes = in_order((TASK, *x.axes, *frequency.axes))
        seen = np.stack([evaluate(node, expressions.data.panel, axes).ravel() for node in (x, frequency)])
        return seen[:, np.isfinite(seen[0]) & (seen[1] > 0)]

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(self.expressions.registry.numbers[name] for name in self.names)

    @property
    def penalty(self) -> Penalty:
        matrix = tuple(map(tuple, np.diag(self.basis.roughness).tolist()))
        return Penalty(self.name, self.numbers, matrix, self.smoothing)

    def at(self, x: Node) -> Node:
        registry, (first, *others) = self.expressions.registry, self.numbers
        columns = Axis("coefficient", len(others))
        return self.basis.value(x, registry.at(first), registry.at(array(others, (columns,))), columns)

    def __call__(self, context: Context) -> Node:
        return self.at(self.expressions.node(self.x, context))


def declare_splines(expressions: Expressions, blocks: Sequence[Block], answers: Sequence[Answer]) -> list[Spline]:
    """Find the splines that the likelihood uses, and declare their coefficients."""
    if not expressions.model.has_splines:
        return []
    uses: dict[syntax.Call, list[Use]] = defaultdict(list)
    for part, use in _parts(expressions, blocks, answers):
        for call in _calls(expressions.model, part):
            uses[call].append(use)
    splines, counts = [], Counter[str]()
    for call in sorted(uses, key=lambda call: call.span.order):
        text = " ".join(bind(call, SLOTS)["x"].span.text.replace("`", "").split())
        counts[text] += 1
        splines.append(Spline(expressions, call, text if counts[text] == 1 else f"{text} #{counts[text]}", uses[call]))
        expressions.splines[call] = splines[-1]
    return splines


def _parts(
    expressions: Expressions, blocks: Sequence[Block], answers: Sequence[Answer]
) -> Iterator[tuple[syntax.Syntax, Use]]:
    for block in blocks:
        alternatives, statement = block.alternatives, block.statement
        context = PLAIN.over(alternatives)
        offered = both(both(block.asked, alternatives.present), truth(block.lines("available", ONE, context)))
        for part in filter(None, (statement.rule, *statement.body)):
            named = {word.text for word in getattr(part, "labels", ())}
            among = tuple(at for at, label in enumerate(alternatives.labels) if label in named) or alternatives.inside
            yield part, (context.over(alternatives, among), both(offered, alternatives.among(among)))
    for answer in answers:
        yield answer.statement.family, (PLAIN, answer.asked)
    if membership := expressions.model.formulas.get("membership"):
        yield membership, (PLAIN, ONE)


def _calls(model: CheckedModel, part: syntax.Syntax) -> Iterator[syntax.Call]:
    """The splines in a part of the model, and in the definitions that it uses."""
    return (node for node in reached(model, [part]) if isinstance(node, syntax.Call) and node.function.text == "spline")


def _smoothing(expressions: Expressions, given: syntax.Expression | None) -> float | str:
    if given is None:
        return CRITERIA[0]
    choices = f"give a number that is not negative, or one of {listed(CRITERIA)} in double quotes"
    if isinstance(given, syntax.Text):
        if given.value.lower() in CRITERIA:
            return given.value.lower()
        message = f"`{given.value}` is not a way to choose the smoothing"
        raise error("bad-smoothing", given.span, message, did_you_mean(given.value, CRITERIA, choices))
    if not 0 <= (amount := expressions.number(given)) < math.inf:
        raise error("bad-smoothing", given.span, f"the smoothing cannot be {amount:g}", choices)
    return amount
