"""The loops that add things up: over draws, classes, tasks, alternatives and terms alike.

A loop finds its own gradient as it goes, and its adjoint scales that afterwards. So one pass serves for both value
and gradient, and nothing is stored for each draw. Only a short sum of exponentials, such as a logit's, takes several.
"""

from math import inf
from typing import NamedTuple

from choicelang.compiler.graph.algebra import both
from choicelang.compiler.graph.node import CLASS_RANK, DRAW, ONE, TASK, Node, leaf, nodes
from choicelang.compiler.graph.terms import derived
from choicelang.compiler.passes.loops import (
    TRACING,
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
from choicelang.compiler.passes.sweeps import Logs, Mask, Reduced, Sweeps, as_code, scaled

SAFE_EXPONENT = 300.0
SAFE_SUM = 1e130  # of exponentials; about that of the safe exponent
SAFE_PRODUCT = 1e100
_CHEAP = frozenset({"add", "multiply", "dot", "where", "stack", "element", "barrier", "deferred", "input"})


class RunningSum(NamedTuple):
    """A sum that is held as a `plain` part and the logs of `products`, each of which has a power of 1 or -1."""

    plain: Variable
    products: list[tuple[float, Variable]]

    @property
    def logs(self) -> Logs:
        return Logs([self.plain], [*self.products])

    @property
    def products_started(self) -> list[Statement]:
        return [Assign(product, 1.0) for _, product in self.products]


class Reductions(Sweeps):
    def reduce(self, scope: Scope, node: Node) -> Reduced:
        result = self.fresh(node.op)
        if node.op == "sumexp" and node.detail in self.signature.fixed and _has_cheap_terms(node):
            return self._sum_exponentials_in_passes(scope, node, result)
        inner = self.enter(scope, node.detail, swept=scope.swept and node.active and node.op != "dot")
        slopes: dict[Place, Store] = {}
        if inner.swept:
            inner.slopes = slopes
        mask = self.mask(inner, node)
        if node.op == "sumexp":
            shift = Variable(f"{result.name}_shift")
            scope.append(*self._sum_exponentials(inner, node, result, mask, shift))
            return Reduced(result, slopes, shift)
        if node.op == "largest":
            scope.append(*self._largest(inner, node, result, mask))
            return Reduced(result, slopes)
        parts = self._sum(scope, inner, node, result, mask)
        if node.detail is DRAW:
            return Reduced(applied("lane_sum", parts.total), slopes)
        return Reduced(parts.total, slopes, parts=parts)

    def sum_into(self, scope: Scope, node: Node, store: Store) -> None:
        outside = [axis for axis in store.axes if axis in node.args[1].axes or axis.rank <= CLASS_RANK]
        scope.append(self.cleared(store))
        with self.loops(scope, [*outside, node.detail]) as along:
            mask = self.mask(along, node)
            with self.loops(along, [axis for axis in store.axes if axis not in outside]) as inner:
                inner.append(Accumulate(store.at(inner.counters), _masked(mask, self.value(inner, node.args[0]), 0.0)))

    def mask(self, inner: Scope, node: Node) -> Mask:
        mask = node.args[1]
        if node.detail is TASK and not self.signature.draws:
            mask = both(leaf("input", "is_task", (TASK,)), mask)
        if mask is ONE:
            return None
        lanes = self.named(inner, "mask", self.value(inner, mask))
        needed = applied("any_lane", lanes)
        if node.detail.open:
            inner.reduction = node
            inner.append(IfThen(applied("not", needed), [Break()]))
        else:
            inner.guard(needed)
        return lanes if DRAW in mask.axes or not self.signature.draws else None

    def _finished(self, inner: Scope, body: Node, slope: Expression) -> list[Statement]:
        """The loop, ending in the reverse sweep of its body. `slope` is that of the result by the body."""
        if inner.swept:
            if self.signature.draws:
                self.unless_values_only(inner)
            self.push(inner, body, slope)
            self.sweep(inner)
        before: list[Statement] = []
        for place, store in (inner.slopes or {}).items():
            if store.axes[:1] == (inner.axis,) and place.indexed is not inner.axis:
                inner.body[:0] = self._cleared_for_step(inner, store)
            else:
                before.append(self.cleared(store))
        return [*before, self.loop(inner)]

    def _cleared_for_step(self, inner: Scope, slope: Store) -> list[Statement]:
        """Zero the entries that belong to one step of a loop. That spares a pass through the whole buffer."""
        step = Scope(counters=inner.counters)
        with self.loops(step, slope.axes[1:]) as each:
            each.append(Assign(slope.at(each.counters), 0.0))
        return step.body

    def _sum(self, scope: Scope, inner: Scope, node: Node, plain: Variable, mask: Mask) -> Logs:
        total = self.accumulated(inner, node.args[0], plain, mask)
        slope = scaled(mask or 1.0, as_code(derived(node.op).partials[0]))
        loop = self._finished(inner, node.args[0], slope)
        scope.append(Assign(plain, 0.0), *total.products_started, *loop)
        return total.logs

    def accumulated(self, inner: Scope, body: Node, plain: Variable, mask: Mask = None) -> RunningSum:
        """Add a body to a sum. The caller starts `plain` and the products before the loop.

        Logs are dear, so multiply instead, and take one only when the product leaves its safe range.
        """
        terms = self._logs_apart(inner, body)
        products = [(sign, self.fresh("product")) for sign, _ in terms.factors]
        for (sign, product), (_, factor) in zip(products, terms.factors, strict=True):
            inner.append(Assign(product, applied("multiply", product, _masked(mask, factor, 1.0))))
            inner.append(_kept_in_range(plain, sign, product))
        if terms.plain:
            inner.append(Accumulate(plain, _masked(mask, summed(terms.plain), 0.0)))
        return RunningSum(plain, products)

    def _logs_apart(self, inner: Scope, body: Node) -> Logs:
        """A body's value, without taking the logs that are its terms, or those that are left of sums among them."""
        found = Logs([], [])
        for sign, term in self._signed_terms(inner, body):
            is_inside = self.is_computed_in(inner, term)
            if is_inside and term.op == "log_factor":
                found.factors.append((sign, self.value(inner, term.args[0])))
            elif is_inside and term.op == "sum" and (parts := self.reduced(inner, term).parts):
                found.plain.extend(scaled(sign, part) for part in parts.plain)
                found.factors.extend((sign * power, factor) for power, factor in parts.factors)
            else:
                found.plain.append(scaled(sign, self.value(inner, term)))
        return found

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
        """Try without a shift. In the rare case that the sum is out of range, go round again with it."""
        formula = derived(node.op)
        top = Variable(f"{result.name}_top")
        first = Variable(f"{result.name}_first")  # the term for the one that is added
        plus_one = node.args[2] is ONE

        exponent, factor = self._exponent_and_factor(inner, node.args[0], mask)
        value, slope = (
            scaled(factor, as_code(part, exponent, shift), finite=True) for part in (formula.value, formula.partials[0])
        )
        term = self.named(inner, "term_exp", value)
        inner.append(Assign(top, applied("maximum", top, exponent)), Accumulate(result, term))

        attempt: list[Statement] = [Assign(result, first if plus_one else 0.0), Assign(top, 0.0 if plus_one else -inf)]
        attempt += self._finished(inner, node.args[0], term if slope == value else slope)
        if node.detail is DRAW:
            attempt += [Assign(top, applied("lane_max", top)), Assign(result, applied("lane_sum", result))]
        if not plus_one:
            attempt.append(_zero_if_empty(top))
        unsettled = applied("where", applied("equal", top, shift), 1.0, result)
        out_of_range = applied("outside", unsettled, 1 / SAFE_SUM, SAFE_SUM)
        attempt += [IfThen(applied("not", out_of_range), [Break()]), Assign(shift, top)]
        if plus_one:
            attempt.append(Assign(first, as_code(formula.value, 0.0, shift)))
            return [Assign(shift, 0.0), Assign(first, 1.0), Repeat(attempt)]
        return [Assign(shift, 0.0), Repeat(attempt)]

    def _exponent_and_factor(self, inner: Scope, body: Node, mask: Mask) -> tuple[Variable, Expression]:
        """The exponential of a body, as that of an exponent times a factor in the safe range.

        A draw's likelihood is a product of probabilities, and so needs no log that would only be undone.
        """
        terms = self._logs_apart(inner, body.args[0] if body.op == "traced" else body)
        exponent = self.fresh("exponent")
        inner.append(Assign(exponent, _masked(mask, summed(terms.plain or [0.0]), -inf)))
        whole = Logs([exponent], [])
        factor: Expression = 1.0
        if terms.factors:
            power = terms.factors[0][0]
            product = self.fresh("product")
            for at, (sign, part) in enumerate(terms.factors):
                part = _masked(mask, part, 1.0)
                inner.append(Assign(product, _times_power(product, part, sign * power) if at else part))
                inner.append(_kept_in_range(exponent, power, product))
            whole.factors.append((power, product))
            factor = _times_power(1.0, product, power)
        if body.op == "traced":
            inner.append(IfThen(TRACING, [Assign(self.port("trace", inner.counters), whole.total)]))
        return exponent, factor

    def _sum_exponentials_in_passes(self, scope: Scope, node: Node, result: Variable) -> Reduced:
        """Find the exponents, shift them if need be, and take their exponentials, each in a loop of its own.

        The terms are kept, and the reverse sweep is a further loop. Each loop holds so few values that they fit in the
        registers of any processor, and its steps are independent, so they overlap.
        """
        axis = node.detail
        value = derived(node.op).value
        plus_one = node.args[2] is ONE
        terms = self.store("terms", (axis,))
        top = Variable(f"{result.name}_top")
        shift = Variable(f"{result.name}_shift")

        scope.append(Assign(top, 0.0 if plus_one else -inf))
        with self.loops(scope, [axis]) as inner:
            mask = self.mask(inner, node)
            entry = terms.at(inner.counters)
            inner.append(Assign(entry, _masked(mask, self.value(inner, node.args[0]), -inf)))
            inner.append(Assign(top, applied("maximum", top, entry)))
        if not plus_one:
            scope.append(_zero_if_empty(top))

        shifting = self.enter(scope, axis)
        self.mask(shifting, node)
        shifting.append(Accumulate(terms.at(shifting.counters), negated(shift)))
        shifted: list[Statement] = [Assign(shift, top), self.loop(shifting)]
        if plus_one:
            shifted.append(Assign(result, as_code(value, 0.0, shift)))
        scope.append(Assign(shift, 0.0), Assign(result, float(plus_one)))
        scope.append(IfThen(applied("outside", top, -inf if plus_one else -SAFE_EXPONENT, SAFE_EXPONENT), shifted))

        with self.loops(scope, [axis]) as inner:
            self.mask(inner, node)
            entry = terms.at(inner.counters)
            inner.append(Assign(entry, as_code(value, entry, 0.0)), Accumulate(result, entry))
        return Reduced(result, {}, shift, terms)

    def _largest(self, inner: Scope, node: Node, result: Variable, mask: Mask) -> list[Statement]:
        candidate = _masked(mask, self.value(inner, node.args[0]), -inf)
        inner.append(Assign(result, applied("maximum", result, candidate)))
        return [Assign(result, -inf), self.loop(inner)]


def _has_cheap_terms(reduction: Node) -> bool:
    """Whether its loop only adds and multiplies, so that the reverse sweep may compute any part of it again."""
    axis = reduction.detail
    inside = nodes(reduction.args[0], enter=lambda node: axis in node.axes and node.op != "element")
    return all(node.op in _CHEAP for node in inside if axis in node.axes)


def _times_power(product: Expression, factor: Expression, power: float) -> Expression:
    return scaled(product, factor, finite=True) if power > 0 else applied("divide", product, factor)


def _kept_in_range(plain: Variable, power: float, product: Variable) -> Statement:
    """Move a product that has left its safe range into the plain part of its sum."""
    moved: list[Statement] = [Accumulate(plain, Logs([], [(power, product)]).total), Assign(product, 1.0)]
    return IfThen(applied("outside", product, 1 / SAFE_PRODUCT, SAFE_PRODUCT), moved)


def _zero_if_empty(top: Variable) -> Statement:
    """An empty sum needs no shift."""
    return Assign(top, applied("where", applied("less", -inf, top), top, 0.0))


def _masked(mask: Mask, value: Expression, otherwise: float) -> Expression:
    return applied("where", mask, value, otherwise) if mask else value
