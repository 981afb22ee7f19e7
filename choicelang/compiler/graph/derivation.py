"""SymPy's work: each operator's formula and its derivatives, rewritten in the routines that every target has.

This is the only module that imports SymPy, and it runs only when the cache lacks its result.
"""

from functools import reduce

import sympy

from choicelang.compiler.graph.operators import OPERATORS, Operator
from choicelang.compiler.graph.terms import OperatorTerms, Term

# These have routines of their own, which stay accurate where their formulas would not.
SPECIAL_FUNCTIONS = ("normal_density", "normal_tail")
_RELATIONS = {sympy.StrictLessThan: "less", sympy.LessThan: "at_most", sympy.Equality: "equal"}


def derive_all() -> dict[str, OperatorTerms]:
    return {name: derive(operator) for name, operator in OPERATORS.items()}


def derive(operator: Operator) -> OperatorTerms:
    """Differentiate a formula by each argument that is not held."""
    symbols = sympy.symbols(f"x:{len(operator.arguments)}")
    formula = operator.formula(sympy, *symbols)
    value = _term(_with_special_functions(formula, symbols), symbols)
    partials: list[Term] = []
    for position, symbol in enumerate(symbols):
        slope = sympy.S.Zero if position in operator.held else formula.diff(symbol)
        if formula.is_Pow:
            slope = sympy.powsimp(slope)  # y x^y / x would be 0 / 0 at zero
        term = _term(_with_special_functions(slope, symbols), symbols)
        # Where the value is zero, a multiple of it is too, even if the factor is infinite: x^y log x at x = 0.
        is_multiple = isinstance(term, list) and term[0] == "multiply" and isinstance(value, list) and value in term
        partials.append(["where", value, term, 0.0] if is_multiple else term)
    return OperatorTerms(value, partials)


def _with_special_functions(formula: sympy.Basic, symbols: tuple[sympy.Symbol, ...]) -> sympy.Basic:
    """The formula as a polynomial times a special function of the same arguments, if it is one.

    The inverse error function is always written in the normal quantile, which keeps its digits in the lower tail.
    """
    quantile = sympy.Function("normal_quantile")
    formula = formula.replace(sympy.erfinv, lambda x: quantile((x + 1) / 2) / sympy.sqrt(2))
    for name in SPECIAL_FUNCTIONS:
        special = OPERATORS[name]
        if formula.is_Mul and len(special.arguments) == len(symbols):
            factor = formula / special.formula(sympy, *symbols)
            if factor.is_polynomial(*symbols):
                return factor * sympy.Function(name)(*symbols)
    return formula


def _term(formula: sympy.Basic, symbols: tuple[sympy.Symbol, ...]) -> Term:
    def term(part: sympy.Basic) -> Term:
        if part.is_Symbol:
            return symbols.index(part)
        if part.is_number:
            return float(part)
        match part:
            case sympy.Add():
                return chained("add", part.args)
            case sympy.Mul():
                return product(part.args)
            case sympy.Pow():
                return power(*part.args)
            case sympy.log(args=(sympy.Add(args=(sympy.S.One, x)),)):
                return ["log1p", term(x)]
            case sympy.Piecewise(args=(then, otherwise)):
                return ["where", test(then.cond), term(then.expr), term(otherwise.expr)]
        return [_RELATIONS.get(type(part), type(part).__name__), *map(term, part.args)]

    def chained(routine: str, parts: tuple[sympy.Basic, ...]) -> Term:
        return reduce(lambda left, right: [routine, left, right], map(term, parts))

    def product(factors: tuple[sympy.Basic, ...]) -> Term:
        """A quotient is one division, so that it is rounded once."""
        *others, last = factors
        if last.is_Pow and last.exp == -1:
            return ["divide", chained("multiply", tuple(others)), term(last.base)]
        return chained("multiply", factors)

    def power(base: sympy.Basic, exponent: sympy.Basic) -> Term:
        """A negative power is written in a reciprocal or a root, which the operator's value has already computed."""
        if exponent == sympy.S.Half:
            return ["sqrt", term(base)]
        if exponent == -sympy.S.Half:
            return ["divide", 1.0, ["sqrt", term(base)]]
        if exponent.is_Integer and exponent < 0:
            reciprocal = ["divide", 1.0, term(base)]
            return reciprocal if exponent == -1 else ["power", reciprocal, float(-exponent)]
        return ["power", term(base), term(exponent)]

    def test(condition: sympy.Basic) -> Term:
        is_nonzero = isinstance(condition, sympy.Unequality) and condition.rhs == 0
        return term(condition.lhs if is_nonzero else condition)

    return term(formula)
