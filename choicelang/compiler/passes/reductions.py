"""The loops that add things up: over draws, classes, tasks, alternatives and terms alike.

A loop finds its own gradient as it goes, and its adjoint scales that afterwards. So one pass serves for both value
and gradient, and nothing is stored for each draw.
"""

from math import inf

from choicelang.compiler.graph.algebra import both
from choicelang.compiler.graph.node import CLASS_RANK, DRAW, ONE, TASK, Node, leaf
from choicelang.compiler.graph.terms import derived
from choicelang.compiler.passes.loops import (
    Accumulate,
    Assign,
    Break,
    Expression,
    IfThen,
    Repeat,
    Statement,
    Store,
    Variable,
    applied,
    negated,
    summed,
)
from choicelang.compiler.passes.scopes import Place, Scope
from choicelang.compiler.passes.sweeps import Reduced, Sweeps, as_code, scaled

SAFE_EXPONENT = 300.0
SAFE_PRODUCT = 1e100

Mask = Variable | None  # 1 in the lanes that count, or None if they all do


class Reductions(Sweeps):
    def reduce(self, scope: Scope, node: Node) -> Reduced:
        result = self.fresh(node.op)
        inner = self.enter(scope, node.detail, swept=scope.swept and node.active and node.op != "dot")
        slopes: dict[Place, Store] = {}
        if inner.swept:
            inner.slopes = slopes
        mask = self._mask(inner, node)
        if node.op == "sumexp":
            shift = Variable(f"{result.name}_shift")
            scope.append(*self._sum_exponentials(inner, node, result, mask, shift))
            return Reduced(result, slopes, shift)
        scope.append(*(self._largest if node.op == "largest" else self._sum)(inner, node, result, mask))
        return Reduced(result, slopes)

    def sum_into(self, scope: Scope, node: Node, store: Store) -> None:
        outside = [axis for axis in store.axes if axis in node.args[1].axes or axis.rank <= CLASS_RANK]
        scope.append(self.cleared(store))
        with self.loops(scope, [*outside, node.detail]) as along:
            mask = self._mask(along, node)
            with self.loops(along, [axis for axis in store.axes if axis not in outside]) as inner:
                inner.append(Accumulate(store.at(inner.counters), _masked(mask, self.value(inner, node.args[0]), 0.0)))

    def _mask(self, inner: Scope, node: Node) -> Mask:
        """Skip the steps that no lane needs, and give the mask for the others."""
        mask = node.args[1]
        if node.detail is TASK and not self.signature.draws:
            mask = both(leaf("input", "is_task", (TASK,)), mask)
        if mask is ONE:
            return None
        lanes = self.named(inner, "mask", self.value(inner, mask))
        needed = applied("any_lane", lanes)
        if node.detail.open:
            inner.append(IfThen(applied("not", needed), [Break()]))
        else:
            inner.guard(needed)
        return lanes if DRAW in mask.axes or not self.signature.draws else None

    def _finished(self, inner: Scope, body: Node, slope: Expression) -> list[Statement]:
        """The loop, ending in the reverse sweep of its body. `slope` is that of the result by the body."""
        if inner.swept:
            if inner.axis is DRAW:
                self.unless_tracing(inner)
            self.push(inner, body, slope)
            self.sweep(inner)
        return [*map(self.cleared, (inner.slopes or {}).values()), self.loop(inner)]

    def _sum(self, inner: Scope, node: Node, result: Variable, mask: Mask) -> list[Statement]:
        before: list[Statement] = [Assign(result, 0.0)]
        after: list[Statement] = []
        plain = []
        for sign, term in self._signed_terms(inner, node.args[0]):
            if term.op != "log_factor":
                plain.append(scaled(sign, self.value(inner, term)))
                continue
            # Logs are dear, so multiply instead, and take one only when the product leaves its safe range.
            product = self.fresh("product")
            reset = Assign(product, 1.0)
            flush = Accumulate(result, scaled(sign, as_code(derived(term.op).value, product)))
            factor = _masked(mask, self.value(inner, term.args[0]), 1.0)
            inner.append(Assign(product, applied("multiply", product, factor)))
            inner.append(IfThen(applied("outside", product, 1 / SAFE_PRODUCT, SAFE_PRODUCT), [flush, reset]))
            before.append(reset)
            after.append(flush)
        if plain:
            inner.append(Accumulate(result, _masked(mask, summed(plain), 0.0)))
        if node.detail is DRAW:
            after.append(Assign(result, applied("lane_sum", result)))
        slope = scaled(mask or 1.0, as_code(derived(node.op).partials[0]))
        return before + self._finished(inner, node.args[0], slope) + after

    def _signed_terms(self, inner: Scope, body: Node) -> list[tuple[float, Node]]:
        """The terms of a body that is a sum, each with 1 or -1."""
        if inner.locate(body) == Place(body, inner):
            if body.op == "add":
                return [signed for term in body.args for signed in self._signed_terms(inner, term)]
            if body.op == "multiply" and body.args[0].op == "constant" and body.args[0].detail == -1:
                return [(-sign, term) for sign, term in self._signed_terms(inner, body.args[1])]
        return [(1.0, body)]

    def _sum_exponentials(
        self, inner: Scope, node: Node, result: Variable, mask: Mask, shift: Variable
    ) -> list[Statement]:
        """Try without a shift. In the rare case that the largest term is out of range, go round again with it."""
        formula = derived(node.op)
        top = Variable(f"{result.name}_top")
        first = Variable(f"{result.name}_first")  # the term for the one that is added
        plus_one = node.args[2] is ONE

        exponent = self.named(inner, "v", _masked(mask, self.value(inner, node.args[0]), -inf))
        value = as_code(formula.value, exponent, shift)
        slope = as_code(formula.partials[0], exponent, shift)
        term = self.named(inner, "term_exp", value)
        inner.append(Assign(top, applied("maximum", top, exponent)), Accumulate(result, term))

        attempt: list[Statement] = [Assign(result, first if plus_one else 0.0), Assign(top, 0.0 if plus_one else -inf)]
        attempt += self._finished(inner, node.args[0], term if slope == value else slope)
        if node.detail is DRAW:
            attempt += [Assign(top, applied("lane_max", top)), Assign(result, applied("lane_sum", result))]
        if not plus_one:  # an empty sum needs no shift
            attempt.append(Assign(top, applied("where", applied("less", -inf, top), top, 0.0)))
        out_of_range = applied("outside", applied("add", top, negated(shift)), -SAFE_EXPONENT, SAFE_EXPONENT)
        attempt += [IfThen(applied("not", out_of_range), [Break()]), Assign(shift, top)]
        if plus_one:
            attempt.append(Assign(first, as_code(formula.value, 0.0, shift)))
            return [Assign(shift, 0.0), Assign(first, 1.0), Repeat(attempt)]
        return [Assign(shift, 0.0), Repeat(attempt)]

    def _largest(self, inner: Scope, node: Node, result: Variable, mask: Mask) -> list[Statement]:
        candidate = _masked(mask, self.value(inner, node.args[0]), -inf)
        inner.append(Assign(result, applied("maximum", result, candidate)))
        return [Assign(result, -inf), self.loop(inner)]


def _masked(mask: Mask, value: Expression, otherwise: float) -> Expression:
    return applied("where", mask, value, otherwise) if mask else value
