"""Every use of the table of operators against SymPy's own numbers, and the cache of what SymPy derived."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy

from choicelang.analysis.explanation.differentiation import operator_formulas
from choicelang.compiler.graph import terms
from choicelang.compiler.graph.algebra import element
from choicelang.compiler.graph.derivation import derive
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import ONE, PERSON, Axis, array, leaf, make
from choicelang.compiler.graph.operators import OPERATORS, REDUCTIONS, STRUCTURAL, Operator
from choicelang.compiler.graph.routines import ROUTINES
from choicelang.compiler.passes.derivatives import partial
from choicelang.compiler.passes.signature import Output
from choicelang.compiler.passes.tangent import tangent
from choicelang.report.notation import Typesetter
from choicelang.runtime.execution.kernel import Kernel

# One row for each argument. Where the first is positive, the second may serve as a scale.
POINTS = np.array([[0.9, 1.7, 2.5, 3.0], [0.3, -0.6, 2.5, 4.0], [1.1, -2.0, 0.4, 0.7]])
PANEL = Panel(np.arange(POINTS.shape[1] + 1))
ELEMENTWISE = [op for op in OPERATORS if op not in REDUCTIONS and op != "missing"]


def points(op):
    return POINTS / 3.1 if op == "normal_quantile" else POINTS  # it takes a probability


def exact(op, *positions):
    """SymPy's value of a derivative of the formula, with none of the rewriting that the product does."""
    symbols = sympy.symbols(f"x:{len(OPERATORS[op].arguments)}")
    formula = OPERATORS[op].formula(sympy, *symbols)
    for position in positions:
        formula = formula.diff(symbols[position])
    values = [formula.subs(dict(zip(symbols, column, strict=False))) for column in points(op).T]
    return [float(bool(value) if value.is_Boolean else value) for value in values]


def free(op):
    return [at for at in range(len(OPERATORS[op].arguments)) if at not in OPERATORS[op].held]


@pytest.mark.parametrize("op", ELEMENTWISE)
def test_values_and_two_derivatives_on_arrays(op):
    args = [array(row, (PERSON,)) for row in points(op)[: len(OPERATORS[op].arguments)]]
    node = make(op, args)
    np.testing.assert_allclose(evaluate(node, PANEL), exact(op), rtol=1e-13)
    for first in free(op):
        slope = partial(node, first)
        np.testing.assert_allclose(evaluate(slope, PANEL, (PERSON,)), exact(op, first), rtol=1e-13)
        for second in free(op):
            found = evaluate(tangent(slope, {args[second]: ONE}), PANEL, (PERSON,))
            np.testing.assert_allclose(found, exact(op, first, second), rtol=1e-12)


def test_values_and_derivatives_in_a_kernel():
    """Each operator has its own inputs, so one kernel gives all their derivatives apart."""
    axis, ops = Axis("argument", len(POINTS)), sorted(set(ELEMENTWISE) - {"traced"})
    results = []
    for op in ops:
        source = leaf("input", f"{op}_args", (PERSON, axis), active=True)
        results.append(make(op, [element(source, axis, at) for at in range(len(OPERATORS[op].arguments))]))
    inputs = {f"{op}_args": points(op).T for op in ops}
    values = Kernel([Output(node) for node in results], PANEL, regroup=False).run(inputs)
    kernel = Kernel([Output(make("add", results))], PANEL, gradient=True, regroup=False)
    scores = dict(zip((node.detail for node in kernel.signature.active), kernel.run(inputs)[1:], strict=True))
    for op, value in zip(ops, values, strict=True):
        np.testing.assert_allclose(value, exact(op), rtol=1e-13, err_msg=op)
        expected = [exact(op, at) if at in free(op) else np.zeros(PANEL.n_persons) for at in range(axis.size)]
        np.testing.assert_allclose(scores[f"{op}_args"].T, expected, rtol=1e-13, err_msg=op)


def test_a_power_of_zero_has_finite_slopes():
    node = make("power", [array([0.0], (PERSON,)), array([2.5], (PERSON,))])
    assert [evaluate(partial(node, at), Panel(np.arange(2))) for at in (0, 1)] == [0, 0]


def test_a_new_formula_needs_nothing_else():
    value, (slope,) = derive(Operator(lambda sp, x: sp.log(1 + sp.exp(x)) / x))
    x = POINTS[0]
    found = [terms.instantiate(term, [x], float, lambda name, *args: ROUTINES[name](*args)) for term in (value, slope)]
    softplus = np.logaddexp(0, x)
    np.testing.assert_allclose(found, [softplus / x, 1 / (1 + np.exp(-x)) / x - softplus / x**2])


def test_every_routine_is_an_operator():
    assert all(terms.derived(name).value[0] == name for name in ROUTINES)


def test_the_manual_lists_every_operator_as_it_is_derived():
    manual = (Path(__file__).parents[3] / "docs" / "architecture.md").read_text("utf-8")
    section = manual.split("\n## Operators\n")[1].split("\n## ")[0]
    rows = [line[2:].split(" | ") for line in section.splitlines() if line.startswith("| `")]
    assert [row[0].split("(")[0].strip("`") for row in rows] == [*OPERATORS, *STRUCTURAL]
    for (op, operator), row in zip(OPERATORS.items(), rows, strict=False):
        value, slopes = operator_formulas(op)
        shown = [
            ", ".join(f"`{Typesetter().math(part).text}`" for part in parts) for parts in ([value], slopes.values())
        ]
        assert row[:3] == [f"`{op}({', '.join(operator.arguments)})`", shown[0], shown[1] or "none"]


CHILD = """
import sys
from choicelang.compiler.graph.algebra import log
from choicelang.compiler.graph.node import leaf
from choicelang.compiler.passes.derivatives import partial
print(partial(log(leaf("input", "x")), 0).op, log(1).detail, "sympy" in sys.modules)
"""


def test_only_the_first_process_imports_sympy(tmp_path, monkeypatch):
    monkeypatch.setenv("CHOICELANG_CACHE", str(tmp_path))
    printed = [subprocess.check_output([sys.executable, "-c", CHILD], text=True) for _ in range(2)]
    assert printed == ["divide 0.0 True\n", "divide 0.0 False\n"]


@pytest.mark.parametrize("damage", [lambda stored: b"", lambda stored: stored.replace(b'"exp"', b'"log"')])
def test_a_damaged_table_is_derived_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("CHOICELANG_CACHE", str(tmp_path))
    table = terms._table.__wrapped__()
    (path,) = (tmp_path / "operators").iterdir()
    stored = path.read_bytes()
    path.write_bytes(damage(stored))
    assert terms._table.__wrapped__() == table
    assert path.read_bytes() == stored


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CHOICELANG_CACHE", str(tmp_path / "file"))
    assert terms._table.__wrapped__()["exp"] == (["exp", 0], [["exp", 0]])
