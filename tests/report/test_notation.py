"""Equations and their derivatives, against a plain evaluator of syntax trees."""

import math
import operator
from xml.etree import ElementTree

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import choicelang
from choicelang.analysis.explanation.differentiation import derivatives
from choicelang.analysis.explanation.names import Names
from choicelang.analysis.explanation.trees import formulas
from choicelang.dsl import syntax
from choicelang.report.notation import Typesetter

VALUES = {"a": 0.7, "b": -0.45, "x": 1.3, "y": 0.2}
NAMES = Names(choicelang.Model("param a, b\noutcome y ~ logit(a + b * x)").checked)
MEANINGS = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "neg": operator.neg,
    "inverse": lambda x: 1 / x,
    "^": math.pow,
    "<": operator.lt,
    ">": operator.gt,
    "not": operator.not_,
    "and": lambda *parts: all(parts),
    "or": lambda *parts: any(parts),
    "if": lambda condition, then, otherwise: then if condition else otherwise,
    "abs": abs,
    "min": min,
    "max": max,
    "logistic": lambda x: 1 / (1 + math.exp(-x)),
    "Phi": lambda x: math.erfc(-x / math.sqrt(2)) / 2,
    "phi": lambda x: math.exp(-x * x / 2) / math.sqrt(2 * math.pi),
    "boxcox": lambda x, power: (math.pow(x, power) - 1) / power,
} | {name: getattr(math, name) for name in ("exp", "log", "sqrt")}
FORMS = [
    *(f"({{}}) {sign} ({{}})" for sign in ("+", "-", "*", "/", "<", "and", "or")),
    *(f"{name}({{}})" for name in ("-", "not ", "exp", "abs", "logistic", "Phi")),
    *("(2 + ({})^2)^({})", "log(1 + ({})^2)", "sqrt(3 + ({})^2)", "boxcox(x, {})", "min({}, {})", "max({}, 0.1, {})"),
    "if ({}) > 0.123 then ({}) else ({})",
]
expressions = st.recursive(
    st.sampled_from([*VALUES, "a", "b", "1", "2", "3.5"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner),
    max_leaves=20,
)


def value(tree, values=VALUES):
    match tree:
        case syntax.Number():
            return tree.value
        case syntax.Name():
            return values[tree.text]
        case syntax.Operation():
            return float(MEANINGS[tree.operator](*(value(operand, values) for operand in tree.operands)))
    return MEANINGS[tree.function.text](*(value(argument.value, values) for argument in tree.arguments))


def defined(tree, values=VALUES):
    try:
        found = value(tree, values)
    except (ArithmeticError, ValueError):
        found = math.nan
    assume(abs(found) < 1e4)
    return found


@settings(max_examples=200)
@given(expressions)
def test_what_is_shown_reads_back_with_the_same_value(text):
    (equation,) = formulas([f"v = {text}"])
    shown = Typesetter(NAMES).math(equation.right)
    expected = defined(equation.right)
    assert value(formulas([f"v = {shown.text}"])[0].right) == pytest.approx(expected)
    assert ElementTree.fromstring(f"<math>{shown.mathml}</math>").tag == "math"
    assert shown.latex.count("{") == shown.latex.count("}")


@settings(max_examples=150)
@given(expressions)
def test_derivatives_match_differences(text):
    (equation,), step = formulas([f"v = {text}"]), 1e-6
    slopes = {slope.left.arguments[1].value.text: slope.right for slope in derivatives(equation, NAMES)}
    for name in "ab":
        low, here, high = (defined(equation.right, VALUES | {name: VALUES[name] + at * step}) for at in (-1, 0, 1))
        assume(abs(high - 2 * here + low) < 1e-9)  # not at a kink or a jump
        found = defined(slopes[name]) if name in slopes else 0
        assert found == pytest.approx((high - low) / (2 * step), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a * x / 60", r"\frac{a \cdot x}{60}"),
        ("a - (b + x)", "a - (b + x)"),
        ("cost_1 ^ lambda", r"{\textrm{cost\_1}}^{{\lambda}}"),
        ("sum(j, exp(V[j]))", r"\sum_{j} \textrm{exp}(V_{j})"),
    ],
)
def test_latex(text, latex):
    assert Typesetter().math(formulas([f"v = {text}"])[0].right).latex == latex


def test_long_sums_are_broken_between_terms():
    rows = Typesetter().equations(formulas(["v = " + " + ".join(f"b{at} * x{at}" for at in range(60))])).rows
    assert len(rows) > 5
    assert all(len(right.text) < 100 and right.text.lstrip().startswith("+ b") for _, right in rows[1:])
