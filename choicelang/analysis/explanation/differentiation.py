"""The derivatives of a model's equations, by the compiler's own table of operators.

An equation becomes a graph in which each name is a leaf. That is differentiated, and written as an expression again.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import reduce

from choicelang.analysis.explanation.names import Names
from choicelang.analysis.explanation.trees import ShownEquation, call, key, name, names_in, number, operation
from choicelang.compiler.graph.algebra import apply, where
from choicelang.compiler.graph.node import ONE, ZERO, Node, add, constant, leaf, multiply
from choicelang.compiler.graph.operators import OPERATORS
from choicelang.compiler.graph.terms import derived
from choicelang.compiler.lowering.functions import FUNCTIONS
from choicelang.compiler.models.arguments import Slot, bind
from choicelang.compiler.passes.derivatives import as_graph
from choicelang.compiler.passes.tangent import tangent
from choicelang.dsl import syntax
from choicelang.dsl.syntax import Expression

_FUNCTIONS: dict[str, Callable] = {
    function: FUNCTIONS[function][0] for function in ("exp", "log", "sqrt", "abs", "Phi", "logistic")
} | {
    # The kernel's has a series beside this formula, for a power near zero.
    "boxcox": lambda x, power: (apply("power", x, power) - 1) / power
}
_SIGNS = {"power": "^", "less": "<", "at_most": "<=", "equal": "=="}


def derivatives(equation: ShownEquation, names: Names) -> Iterator[ShownEquation]:
    """One for each estimated name on the right side, unless it is zero."""
    translation = _Translation()
    graph = translation.graph(equation.right, names)
    for found in {key(found): found for found in names_in(equation.right) if found.text in names}.values():
        slope = translation.slope(graph, found)
        if _terms(slope, translation.meanings):
            yield ShownEquation(call("partial", equation.left, found), translation.expression(slope))


def operator_formulas(op: str) -> tuple[Expression, dict[str, Expression]]:
    """The value of an operator, and its derivative by each argument that is not held."""
    operator = OPERATORS[op]
    terms = derived(op)
    translation = _Translation()
    args = [translation.leaf(name(argument)) for argument in operator.arguments]
    slopes = {
        argument: translation.expression(as_graph(terms.partials[at], args))
        for at, argument in enumerate(operator.arguments)
        if at not in operator.held
    }
    return translation.expression(as_graph(terms.value, args)), slopes


def operator_derivatives() -> Iterator[ShownEquation]:
    """The derivatives of each operator that computes something. `log_factor` would repeat `log`."""
    for op in OPERATORS:
        value, slopes = operator_formulas(op)
        if not isinstance(value, syntax.Name) and op != "log_factor":
            yield from (
                ShownEquation(call("partial", value, name(argument)), slope) for argument, slope in slopes.items()
            )


class _Translation:
    """Between expressions and graphs. A node that came from an expression is written as the user wrote it."""

    def __init__(self) -> None:
        self._leaves: dict[object, Node] = {}
        self.meanings: dict[Node, Expression] = {}
        # For the leaf of each call, inner calls first: its derivative by each argument, and that argument.
        self._calls: dict[Node, list[tuple[Node, Node]]] = {}

    def slope(self, graph: Node, by: syntax.Name) -> Node:
        """The derivative of a graph that was made here."""
        seeds = {self.leaf(by): ONE}
        for result, links in self._calls.items():
            inner = [(outer, tangent(argument, seeds)) for outer, argument in links]
            seeds[result] = add(*(outer * slope for outer, slope in inner if slope is not ZERO))
        return tangent(graph, seeds)

    def leaf(self, expression: Expression) -> Node:
        """The node for a name, or for anything else that is not looked into."""
        identity = key(expression) if isinstance(expression, syntax.Name) else expression
        if identity not in self._leaves:
            self._leaves[identity] = self._meaning(leaf("input", f"symbol{len(self._leaves)}"), expression)
        return self._leaves[identity]

    def _meaning(self, node: Node, expression: Expression) -> Node:
        if node.op not in ("constant", "multiply"):
            self.meanings.setdefault(node, expression)
        return node

    def _call(self, expression: syntax.Call, estimated: Names) -> Node:
        """A function is differentiated apart from its arguments, so that their derivatives are written only once."""
        function = expression.function.text
        slots = [Slot(argument, required=True) for argument in FUNCTIONS[function][1] or ()]
        given = bind(expression, slots)
        values = [given[slot.name] for slot in slots]
        body = self._meaning(_FUNCTIONS[function](*map(self.leaf, values)), expression)
        links = {self.leaf(value): self.graph(value, estimated) for value in values}
        result = self.leaf(expression)
        self._calls[result] = [(tangent(body, {stand_in: ONE}), argument) for stand_in, argument in links.items()]
        return result

    def graph(self, expression: Expression, estimated: Names) -> Node:
        def graphs(*parts: Expression) -> list[Node]:
            return [self.graph(part, estimated) for part in parts]

        match expression:
            case syntax.Number(value=value):
                return constant(value)
            case syntax.Operation(operator="inverse", operands=(syntax.Number() as divisor,)):
                return 1 / self.leaf(divisor)  # so that `/ 60` does not become `* 0.0167`
            case syntax.Operation(operator="inverse", operands=(divisor,)):
                return 1 / self.graph(divisor, estimated)
            case syntax.Operation(operator="neg", operands=(operand,)):
                return -self.graph(operand, estimated)
            case _ if not any(found.text in estimated for found in names_in(expression)):
                return self.leaf(expression)
            case syntax.Operation(operator="*", operands=operands):
                return reduce(multiply, graphs(*operands))
            case syntax.Operation(operator="+", operands=operands):
                node = add(*graphs(*operands))
            case syntax.Operation(operator="^", operands=operands):
                node = apply("power", *graphs(*operands))
            case syntax.Operation(operator="if", operands=(condition, then, otherwise)):
                node = where(self.leaf(condition), *graphs(then, otherwise))
            case syntax.Call(function=syntax.Word(text=function)) if function in _FUNCTIONS:
                return self._call(expression, estimated)
            case syntax.Call(function=syntax.Word(text="min" | "max" as function), arguments=(_, *_)):
                values = [argument.value for argument in expression.arguments]
                node, *others = graphs(*values)
                for count, other in enumerate(others, 2):
                    node = self._meaning(FUNCTIONS[function][0](node, other), call(function, *values[:count]))  # type: ignore[arg-type]
            case _:
                return self.leaf(expression)
        return self._meaning(node, expression)

    def expression(self, node: Node) -> Expression:
        terms = _terms(node, self.meanings)
        return operation("+", *(self._product(coefficient, powers) for powers, coefficient in terms))

    def _product(self, coefficient: float, powers: Counter[Node]) -> Expression:
        parts: list[Expression] = [] if abs(coefficient) == 1 else [number(abs(coefficient))]
        for base, power in powers.items():
            part = self._factor(base) if abs(power) == 1 else operation("^", self._factor(base), number(abs(power)))
            parts.append(part if power > 0 else operation("inverse", part))
        return operation("neg", operation("*", *parts)) if coefficient < 0 else operation("*", *parts)

    def _factor(self, node: Node) -> Expression:
        if node in self.meanings:
            return self.meanings[node]
        match node.op:
            case "add" | "multiply" | "divide" | "constant":
                return self.expression(node)
            case "log1p":
                return call("log", operation("+", number(1), self.expression(node.args[0])))
            case "normal_density" | "normal_tail":
                x, scale = node.args
                is_tail = node.op == "normal_tail"
                shown = call("Phi" if is_tail else "phi", self.expression(-x if is_tail or x.args else x))
                return shown if scale is ZERO else operation("*", call("exp", self.expression(scale)), shown)
        args = [self.expression(arg) for arg in node.args]
        if node.op == "where":
            return operation("if", *args)
        return operation(_SIGNS[node.op], *args) if node.op in _SIGNS else call(node.op, *args)


def _terms(node: Node, meanings: dict[Node, Expression]) -> list[tuple[Counter[Node], float]]:
    """A node as a sum of coefficients times powers of factors, with like terms collected and zeros left out."""
    factors: dict[frozenset, Counter[Node]] = {}
    coefficients: dict[frozenset, float] = {}
    for term in node.args if node.op == "add" and node not in meanings else (node,):
        coefficient, powers = _factored(term, meanings)
        powers = Counter({base: power for base, power in powers.items() if power})
        identity = frozenset(powers.items())
        factors.setdefault(identity, powers)
        coefficients[identity] = coefficients.get(identity, 0) + coefficient
    return [(factors[identity], coefficient) for identity, coefficient in coefficients.items() if coefficient]


def _factored(node: Node, meanings: dict[Node, Expression]) -> tuple[float, Counter[Node]]:
    if node.op == "constant":
        return node.detail, Counter()
    if node.op == "multiply":
        (left, powers), (right, others) = (_factored(arg, meanings) for arg in node.args)
        powers.update(others)
        return left * right, powers
    if node.op == "divide" and node not in meanings:
        coefficient, powers = _factored(node.args[0], meanings)
        powers.subtract([node.args[1]])
        return coefficient, powers
    if node.op == "where" and node.args[2] is ZERO and node not in meanings:
        coefficient, powers = _factored(node.args[1], meanings)
        if powers[node.args[0]] > 0:  # a multiple of the test, which is zero anyway where the test is
            return coefficient, powers
    return 1, Counter([node])
