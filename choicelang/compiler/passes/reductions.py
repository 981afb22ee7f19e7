"""The loops that add things up: over draws, classes, tasks, alternatives and terms alike.

A loop finds its own gradient as it goes, and its adjoint scales that afterwards. So one pass serves for both value
and gradient, and nothing is stored for each draw.
"""

from choicelang.compiler.graph.algebra import both
from choicelang.compiler.graph.node import DRAW, ONE, TASK, Node, leaf
from choicelang.compiler.passes.scopes import Place, Scope, Store, indented
from choicelang.compiler.passes.signature import Signature
from choicelang.compiler.passes.sweeps import Sweeps

SAFE_EXPONENT = 300.0
SAFE_PRODUCT = 1e100


class Reductions(Sweeps):
    def __init__(self, signature: Signature) -> None:
        super().__init__(signature)
        self._slopes: dict[str, dict[Place, Store]] = {}

    def slopes(self, scope: Scope, node: Node) -> dict[Place, Store]:
        return self._slopes[self.value(scope, node)]

    def reduce(self, scope: Scope, node: Node) -> str:
        result = self.fresh(node.op)
        inner = self.enter(scope, node.detail, swept=scope.swept and node.active and node.op != "dot")
        if inner.swept:
            inner.slopes = self._slopes[result] = {}
        mask = self._mask(inner, node)
        write = {"sumexp": self._sum_exponentials, "largest": self._largest}.get(node.op, self._sum)
        scope.write(*write(inner, node, result, mask))
        return result

    def _mask(self, inner: Scope, node: Node) -> str:
        """Skip what no lane needs. Gives the lanes that count, or nothing if they all do."""
        mask = node.args[1]
        if node.detail is TASK and not self.signature.draws:
            mask = both(leaf("input", "is_task", (TASK,)), mask)
        if mask is ONE:
            return ""
        lanes = self.assign(inner, "mask", self.value(inner, mask))
        if node.detail.open:
            inner.write(f"if not anywhere({lanes}):", "    break")
        else:
            inner.guard(f"anywhere({lanes})")
        return lanes if DRAW in mask.axes or not self.signature.draws else ""

    def _finished(self, inner: Scope, body: Node, adjoint: str) -> list[str]:
        if inner.swept:
            if inner.axis is DRAW:
                self.unless_tracing(inner)
            self.push(inner, body, adjoint)
            self.sweep(inner)
        return [*map(self.cleared, (inner.slopes or {}).values()), *self.loop(inner)]

    def _sum(self, inner: Scope, node: Node, result: str, mask: str) -> list[str]:
        before, after, plain = [f"{result} = zero"], [], []
        for sign, term in self._signed_terms(inner, node.args[0]):
            if term.op != "log_factor":
                plain.append(f"{sign} {self.value(inner, term)}")
                continue
            # Logs are dear, so multiply instead, and take one only when the product leaves its safe range.
            product = self.fresh("product")
            flush = f"{result} = {result} {sign} log({product})"
            inner.write(f"{product} *= {_masked(mask, self.value(inner, term.args[0]), '1.0')}")
            inner.write(f"if outside({product}, {1 / SAFE_PRODUCT}, {SAFE_PRODUCT}):")
            inner.write(*indented([flush, f"{product} = splat(1.0)"]))
            before.append(f"{product} = splat(1.0)")
            after.append(flush)
        if plain:
            inner.write(f"{result} += {_masked(mask, ' '.join(plain).removeprefix('+ '), '0.0')}")
        if node.detail is DRAW:
            after.append(f"{result} = across({result})")
        return before + self._finished(inner, node.args[0], mask or "1.0") + after

    def _signed_terms(self, inner: Scope, body: Node) -> list[tuple[str, Node]]:
        if inner.locate(body) == Place(body, inner):
            if body.op == "add":
                return [signed for term in body.args for signed in self._signed_terms(inner, term)]
            if body.op == "multiply" and body.args[0].op == "constant" and body.args[0].detail == -1:
                return [("+" if sign == "-" else "-", term) for sign, term in self._signed_terms(inner, body.args[1])]
        return [("+", body)]

    def _sum_exponentials(self, inner: Scope, node: Node, result: str, mask: str) -> list[str]:
        """Try without a shift. In the rare case that the largest term is out of range, go round again with it."""
        top, shift, first = f"{result}_top", f"{result}_shift", f"{result}_first"
        plus_one = node.args[2] is ONE
        exponent = self.assign(inner, "v", _masked(mask, self.value(inner, node.args[0]), "-INFINITY"))
        term = self.assign(inner, "term_exp", f"exp({exponent} - {shift})")
        inner.write(f"{top} = maximum({top}, {exponent})", f"{result} += {term}")
        attempt = [
            f"{result} = {first if plus_one else 'zero'}",
            f"{top} = {'zero' if plus_one else 'splat(-INFINITY)'}",
        ]
        attempt += self._finished(inner, node.args[0], term)
        if node.detail is DRAW:
            attempt += [f"{top} = highest({top})", f"{result} = across({result})"]
        if not plus_one:
            attempt.append(f"{top} = where({top} > -INFINITY, {top}, 0.0)")
        attempt += [f"if not outside({top} - {shift}, {-SAFE_EXPONENT}, {SAFE_EXPONENT}):", "    break"]
        attempt += [f"{shift} = {top}"] + [f"{first} = exp(-{top})"] * plus_one
        return [f"{shift} = zero"] + [f"{first} = splat(1.0)"] * plus_one + ["while True:", *indented(attempt)]

    def _largest(self, inner: Scope, node: Node, result: str, mask: str) -> list[str]:
        inner.write(f"{result} = maximum({result}, {_masked(mask, self.value(inner, node.args[0]), '-INFINITY')})")
        return [f"{result} = splat(-INFINITY)", *self.loop(inner)]


def _masked(mask: str, value: str, otherwise: str) -> str:
    return f"where({mask}, {value}, {otherwise})" if mask else value
