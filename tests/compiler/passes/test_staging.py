"""What the generated code does and where, checked without a clock."""

import re

import numpy as np
import polars as pl
import pytest
from simulated import central_differences, likelihood_of, wide_panel

WIDE = wide_panel()


def source_of(text, frame=WIDE):
    return likelihood_of(text, frame).kernel.compiled.source


def block(utility, declarations):
    return f"person id\n{declarations}\nchoice picked {{\nalternatives a, b, c\nutility = {utility}\n}}"


def loops_around(source, pattern):
    """For each line that matches, the counters of the loops that it is in."""
    found, stack = [], []
    for line in source.splitlines():
        indent = len(line) - len(line.lstrip())
        stack = [entry for entry in stack if entry[0] < indent]
        if re.search(pattern, line):
            found.append({name for _, name in stack})
        if loop := re.match(r"\s*for ([a-z_]+)", line):
            stack.append((indent, loop[1]))
    return found


def test_a_lognormal_is_computed_once_for_all_tasks():
    source = source_of(block("b * x_{alt}", "random b ~ lognormal"))
    assert loops_around(source, r"v\d+ = exp\(") == [{"person", "draw"}]


def test_a_fixed_nonlinear_term_is_computed_once_for_all_draws():
    source = source_of(block("b * x_{alt} + c * y_{alt} ^ d", "random b ~ normal\nparam c, d"))
    places = loops_around(source, r"power\(")
    assert places and not any("draw" in loops for loops in places)


def test_terms_of_data_alone_are_not_in_the_kernel():
    source = source_of(block("b * sqrt(y_{alt}) / 60 + c * (x_{alt} > age)", "param b, c"))
    assert "sqrt" not in source and "60" not in source


def test_an_infinite_adjoint_does_not_reach_a_branch_not_taken():
    likelihood = likelihood_of(block("sqrt(if b > y_{alt} then b - y_{alt} else 0)", "param b"), WIDE)
    theta = np.array([WIDE["y_a"].mean()])
    expected = central_differences(lambda at: likelihood.evaluate(at)[0].sum(), theta)
    np.testing.assert_allclose(likelihood.evaluate(theta)[1].sum(axis=0), expected, rtol=1e-4)


def test_linear_logits_share_one_kernel():
    short = source_of(block("b * x_{alt} + c * y_{alt}", "param b, c"))
    assert short == source_of(
        block("asc + (b + d * age) * x_{alt}", "param b, d = 3\nparam asc per alternative base a")
    )


def test_users_text_never_reaches_the_code():
    frame = WIDE.rename({"age": "import os; secret"})
    assert "secret" not in source_of(block("secret_b ^ x_{alt} * `import os; secret`", "param secret_b = 1"), frame)


def sized(alternatives=3, randoms=2, classes=2, items=2):
    rng = np.random.default_rng(0)
    names = [f"b{k}" for k in range(randoms)]
    columns = {f"x{k}_{j}": rng.normal(size=60) for k in range(randoms) for j in range(1, alternatives + 1)}
    columns |= {f"item{i}": rng.integers(1, 4, 60) for i in range(items)}
    text = f"""
        classes {classes}
        random {", ".join(names)} ~ normal per class
        correlate {", ".join(names)}
        param {", ".join(f"l{i}" for i in range(items))}
        choice picked {{
          alternatives 1..{alternatives}
          utility = {" + ".join(f"b{k} * x{k}_{{alt}}" for k in range(randoms))}
        }}
    """ + "".join(f"measure item{i} ~ ordered_probit(l{i} * b0)\n" for i in range(items))
    likelihood = likelihood_of(text, pl.DataFrame(columns | {"picked": rng.integers(1, 3, 60)}))
    return likelihood.kernel.compiled.source.count("\n")


@pytest.mark.parametrize("grown", [{"alternatives": 50}, {"randoms": 20}, {"classes": 10}, {"items": 15}])
def test_code_does_not_grow_with_the_model(grown):
    assert sized(**grown) <= 1.02 * sized()
