"""SymPy's derivatives of a model's equations. Each name is a symbol, so the chain rule joins them."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import sympy

from choicelang.analysis.explanation.names import Names
from choicelang.analysis.explanation.trees import Equation, call, key, names_in, number, operation
from choicelang.compiler.lowering.functions import FUNCTIONS
from choicelang.compiler.models.arguments import Slot, bind
from choicelang.dsl import syntax
from choicelang.dsl.syntax import Expression


class phi(sympy.Function):
    """The standard normal density."""


class Phi(sympy.Function):
    def fdiff(self, argindex: int = 1) -> Any:
        return phi(self.args[0])


class logistic(sympy.Function):
    def fdiff(self, argindex: int = 1) -> Any:
        return self * (1 - self)


_FORMULAS = {
    "exp": sympy.exp,
    "log": sympy.log,
    "sqrt": sympy.sqrt,
    "Phi": Phi,
    "logistic": logistic,
    "boxcox": lambda x, power: (x**power - 1) / power,
}


def derivatives(equation: Equation, names: Names) -> Iterator[Equation]:
    """One for each estimated name on the right side, unless it is zero."""
    symbols = _Symbols(names)
    formula = symbols.formula(equation.right)
    for name in {key(name): name for name in names_in(equation.right) if name.text in names}.values():
        if (slope := formula.diff(symbols.symbol(name))) != 0:
            yield Equation(call("partial", equation.left, name), symbols.expression(slope))


class _Symbols:
    """Whatever has no slope, such as a term of data alone, is one symbol that keeps its own form."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.symbols: dict[object, Any] = {}
        self.meanings: dict[Any, Expression] = {}

    def symbol(self, expression: Expression) -> Any:
        identity = key(expression) if isinstance(expression, syntax.Name) else expression
        if identity not in self.symbols:
            self.symbols[identity] = sympy.Symbol(f"x{len(self.symbols):06}")  # SymPy sorts terms by these names
            self.meanings[self.symbols[identity]] = expression
        return self.symbols[identity]

    def formula(self, expression: Expression) -> Any:
        inverse = isinstance(expression, syntax.Operation) and expression.operator in ("inverse", "neg")
        if isinstance(expression, syntax.Number) and expression.value.is_integer() and 0 < abs(expression.value) <= 2:
            return sympy.Integer(int(expression.value))  # larger ones stay symbols, so `9^9^9` is never computed
        if not inverse and not any(name.text in self.names for name in names_in(expression)):
            return self.symbol(expression)
        match expression:
            case syntax.Operation(operator="if", operands=(condition, then, otherwise)):
                return sympy.Piecewise((self.formula(then), self.symbol(condition)), (self.formula(otherwise), True))
            case syntax.Operation(operator="+" | "*" | "neg" | "inverse" | "^" as operator, operands=operands):
                forms = {
                    "+": sympy.Add,
                    "*": sympy.Mul,
                    "^": sympy.Pow,
                    "neg": lambda x: -x,
                    "inverse": lambda x: 1 / x,
                }
                return forms[operator](*map(self.formula, operands))
            case syntax.Call(function=syntax.Word(text=function)) if function in _FORMULAS:
                slots = [Slot(argument, required=True) for argument in FUNCTIONS[function][1] or ()]
                given = bind(expression, slots)
                return _FORMULAS[function](*(self.formula(given[slot.name]) for slot in slots))
            case syntax.Call(function=syntax.Word(text="min" | "max" | "abs" as function), arguments=(_, *_)):
                values = [argument.value for argument in expression.arguments]
                values += [operation("neg", values[0])] * (function == "abs")
                return reduce(
                    lambda rest, at: self._extreme(function, values, at, rest),
                    range(1, len(values)),
                    self.formula(values[0]),
                )
        return self.symbol(expression)

    def _extreme(self, function: str, values: list[Expression], at: int, earlier: Any) -> Any:
        before = values[0] if at == 1 else call(function, *values[:at])
        wins = operation("<" if function == "min" else ">", values[at], before)
        return sympy.Piecewise((self.formula(values[at]), self.symbol(wins)), (earlier, True))

    def expression(self, formula: Any) -> Expression:
        if formula in self.meanings:
            return self.meanings[formula]
        if formula.is_Number or formula.is_NumberSymbol:
            return operation("neg", number(-float(formula))) if formula.is_negative else number(float(formula))
        if isinstance(formula, sympy.Piecewise):
            *cases, (last, _) = formula.args
            result = self.expression(last)
            for value, condition in reversed(cases):
                result = operation("if", self.expression(condition), self.expression(value), result)
            return result
        if formula.is_Mul and formula.could_extract_minus_sign():
            return operation("neg", self.expression(-formula))
        if formula.is_Pow and formula.exp.is_Number and formula.exp < 0:
            return operation("inverse", self.expression(formula.base**-formula.exp))
        parts = [self.expression(arg) for arg in formula.args]
        operators = {sympy.Add: "+", sympy.Mul: "*", sympy.Pow: "^", sympy.And: "and", sympy.Or: "or", sympy.Not: "not"}
        kind = type(formula)
        return operation(operators[kind], *parts) if kind in operators else call(kind.__name__, *parts)
