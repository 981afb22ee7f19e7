"""Expressions as mathematics. What is estimated is set in italics, and data upright."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import reduce

from choicelang.analysis.explanation.trees import ShownEquation
from choicelang.dsl import syntax
from choicelang.report import escaping
from choicelang.report.document import Equations, Math
from choicelang.report.latex_characters import GREEK

LINE = 96  # characters in a row of an equation, with its left side
NOTHING = Math("", "", "")

_LOOSEST_FIRST = ("if", "or", "and", "not", "==", "+", "neg", "*", "^", "atom")
_SIGNS = {
    "=": ("=", "="),
    "~": (r"\sim", "∼"),
    "+": ("+", "+"),
    "-": ("-", "−"),
    "*": (r"\cdot", "·"),
    "==": ("=", "="),
    "!=": (r"\ne", "≠"),
    "<": ("<", "&lt;"),
    "<=": (r"\le", "≤"),
    ">": (">", "&gt;"),
    ">=": (r"\ge", "≥"),
    "in": (r"\in", "∈"),
}
_LETTERS = {name: letter for letter, name in GREEK.items()}
_BIG = {"sum": (r"\sum", "∑"), "prod": (r"\prod", "∏")}


def _form(text: str, latex: str, mathml: str, *parts: Math) -> Math:
    return Math(
        text.format(*(part.text for part in parts)),
        latex.format(*(part.latex for part in parts)),
        mathml.format(*(part.mathml for part in parts)),
    )


def _row(parts: Iterable[Math]) -> Math:
    parts = [part for part in parts if part is not NOTHING]
    slots = " ".join(["{}"] * len(parts))
    return _form(slots, slots, f"<mrow>{slots}</mrow>", *parts)


def _sign(operator: str) -> Math:
    latex, mathml = _SIGNS.get(operator, (rf"\;\text{{{operator}}}\;", operator))
    return Math(operator, latex, f'<mo form="infix" lspace=".25em" rspace=".25em">{mathml}</mo>')


def _commas(parts: Sequence[Math]) -> Math:
    return reduce(lambda a, b: _form("{}, {}", "{}, {}", "{}<mo>,</mo>{}", a, b), parts) if parts else NOTHING


def _bracketed(inner: Math) -> Math:
    tall = any(command in inner.latex for command in (r"\frac", r"\sum", r"\prod", r"\int"))
    stretch = f'<mo stretchy="{str(tall).lower()}">'
    return _form(
        "({})", r"\left({}\right)" if tall else "({})", f"<mrow>{stretch}(</mo>{{}}{stretch})</mo></mrow>", inner
    )


def _word(text: str, italic: bool = False) -> Math:
    if text in _LETTERS:
        return Math(text, rf"{{\{text}}}", f"<mi>{_LETTERS[text]}</mi>")
    latex, mathml = escaping.latex(text), escaping.html(text)
    if len(text) == 1 and text.isascii() and text.isalpha():
        return Math(text, latex, f"<mi>{mathml}</mi>")
    if italic:
        return Math(text, rf"\textit{{{latex}}}", f'<mi class="estimated">{mathml}</mi>')
    return Math(text, rf"\textrm{{{latex}}}", f'<mi mathvariant="normal">{mathml}</mi>')


def _strength(expression: syntax.Expression) -> int:
    operator = "neg" if isinstance(expression, syntax.Number) and expression.value < 0 else "atom"
    if isinstance(expression, syntax.Operation):
        operator = "*" if expression.operator == "inverse" else expression.operator
    return _LOOSEST_FIRST.index(operator if operator in _LOOSEST_FIRST else "==")


def _is(operator: str, expression: syntax.Expression) -> bool:
    return isinstance(expression, syntax.Operation) and expression.operator == operator


class Typesetter:
    def __init__(self, estimated: Container[str] = ()) -> None:
        self.estimated = estimated

    def equations(self, equations: Iterable[ShownEquation]) -> Equations:
        rows = []
        for equation in equations:
            left = self.math(equation.left)
            first, *pieces = self._pieces(equation.right)
            lines = [[_sign(equation.relation), first]]
            for piece in pieces:
                if sum(len(part.text) + 1 for part in (left, *lines[-1], piece)) > LINE:
                    lines.append([Math(" ", r"\quad{}", '<mspace width="1em"></mspace>')])
                lines[-1].append(piece)
            rows += [(NOTHING if at else left, _row(line)) for at, line in enumerate(lines)]
        return Equations(rows)

    def _pieces(self, expression: syntax.Expression) -> Iterator[Math]:
        """The parts between which a line may break."""
        match expression:
            case syntax.Operation(operator="+", operands=(first, *others)):
                yield self._inside(first, "+")
                for term in others:
                    if isinstance(term, syntax.Operation) and term.operator == "neg":
                        yield _row([_sign("-"), self._inside(term.operands[0], "*")])
                    else:
                        yield _row([_sign("+"), self._inside(term, "+")])
            case syntax.Operation(operator="if", operands=(condition, then, otherwise)):
                yield _row([_sign("if"), self._inside(condition, "or"), _sign("then"), self._inside(then, "or")])
                first, *rest = self._pieces(otherwise)  # type: ignore[assignment]
                yield _row([_sign("else"), first])  # type: ignore[list-item]
                yield from rest
            case _:
                yield self._inside(expression, "+")

    def _inside(self, expression: syntax.Expression, loosest: str) -> Math:
        math = self.math(expression)
        return math if _strength(expression) >= _LOOSEST_FIRST.index(loosest) else _bracketed(math)

    def math(self, expression: syntax.Expression) -> Math:
        match expression:
            case syntax.Number(value=value):
                shown = f"{value:.12g}"
                latex = shown.replace("inf", r"\infty")
                return Math(
                    shown, rf"\mathrm{{{latex}}}" if "e" in shown else latex, f"<mn>{shown.replace('inf', '∞')}</mn>"
                )
            case syntax.Text(value=text):
                latex = rf"\textrm{{``{escaping.latex(text)}''}}"
                return Math(f'"{text}"', latex, f"<mtext>“{escaping.html(text)}”</mtext>")
            case syntax.Name(text=text, labels=labels):
                name = _word(text, text in self.estimated)
                below = _commas([_word(label.text) for label in labels])
                return _form("{}[{}]", "{}_{{{}}}", "<msub>{}<mrow>{}</mrow></msub>", name, below) if labels else name
            case syntax.Items(items=items):
                mathml = '<mrow><mo stretchy="false">[</mo>{}<mo stretchy="false">]</mo></mrow>'
                return _form("[{}]", "[{}]", mathml, _commas([self.math(item) for item in items]))
            case syntax.Operation():
                return self._operation(expression)
            case syntax.Call():
                return self._call(expression)

    def _operation(self, expression: syntax.Operation) -> Math:
        operator, operands = expression.operator, expression.operands
        match operator:
            case "+" | "if":
                return _row(self._pieces(expression))
            case "*" | "inverse":
                return self._product(operands if operator == "*" else (expression,))
            case "neg":
                return _form("-{}", "-{}", "<mrow><mo>−</mo>{}</mrow>", self._inside(operands[0], "*"))
            case "not":
                return _row([_sign("not"), self._inside(operands[0], "==")])
            case "^":
                base, power = self._inside(operands[0], "atom"), self.math(operands[1])
                text = "{}^{}" if _strength(operands[1]) == len(_LOOSEST_FIRST) - 1 else "{}^({})"
                return _form(text, "{{{}}}^{{{}}}", "<msup>{}{}</msup>", base, power)
        return self._joined(operator, operands, _LOOSEST_FIRST[_strength(expression) + 1])

    def _joined(self, operator: str, operands: Sequence[syntax.Expression], loosest: str) -> Math:
        return _row([part for x in operands for part in (_sign(operator), self._inside(x, loosest))][1:])

    def _product(self, factors: Sequence[syntax.Expression]) -> Math:
        above = [factor for factor in factors if not _is("inverse", factor)] or [syntax.Number(factors[0].span, 1)]
        below = [factor.operands[0] for factor in factors if _is("inverse", factor)]  # type: ignore[union-attr]
        top = self._joined("*", above, "*")
        if not below:
            return top
        inline = " / ".join([top.text, *(self._inside(factor, "^").text for factor in below)])
        parts = (self.math(side[0]) if len(side) == 1 else self._joined("*", side, "*") for side in (above, below))
        stacked = _form("", r"\frac{{{}}}{{{}}}", "<mfrac>{}{}</mfrac>", *parts)
        return Math(inline, stacked.latex, stacked.mathml)

    def _call(self, call: syntax.Call) -> Math:
        """Beside the language's functions, the formulas of rules have `sum`, `prod` and `integral`."""
        function, values = call.function.text, [argument.value for argument in call.arguments]
        match function, values:
            case "sum" | "prod", [index, body] if getattr(body, "text", "") not in (
                "person",
                "task",
            ):  # else it has `over`
                latex, sign = _BIG[function]
                text = function + "[{}]({})"
                mathml = f"<mrow><munder><mo>{sign}</mo>{{}}</munder>{{}}</mrow>"
                shown = _form(text, "", "", self.math(index), self.math(body)).text
                big = _form("", latex + "_{{{}}} {}", mathml, self.math(index), self._inside(body, "*"))
                return Math(shown, big.latex, big.mathml)
            case "integral", [body, variable]:
                mathml = '<mrow><mo>∫</mo>{}<mspace width=".2em"></mspace><mi mathvariant="normal">d</mi>{}</mrow>'
                parts = self._inside(body, "*"), self.math(variable)
                return _form("integral({}) d{}", r"\int {} \,\mathrm{{d}}{}", mathml, *parts)
            case "partial", [above, below]:
                mathml = "<mfrac><mrow><mi>∂</mi>{}</mrow><mrow><mi>∂</mi>{}</mrow></mfrac>"
                latex = r"\frac{{\partial {}}}{{\partial {}}}"
                return _form("d {} / d {}", latex, mathml, self._inside(above, "atom"), self.math(below))
        arguments = [
            _row([_word(argument.name.text), _sign("="), self.math(value)]) if argument.name else self.math(value)
            for argument, value in zip(call.arguments, values, strict=True)
        ]
        return _form("{}{}", "{}{}", "<mrow>{}{}</mrow>", _word(function), _bracketed(_commas(arguments)))
