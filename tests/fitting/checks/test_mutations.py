"""A valid model that is edited at random gives a result or diagnostics, and never a traceback."""

# ruff: noqa: E501

import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from survey import choice, lines, survey

import choicelang
from choicelang.compiler.passes.signature import Output, Signature
from choicelang.runtime.problem import prepare

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning", "error::RuntimeWarning")

# fmt: off
MODELS = [
    choice("utility += asc", "available c = av_c", head="param asc per alternative base a\nkeep age > 0.25\nweight age"),
    choice("nest n = a, b share s", "nest m (lambda = 0.8) = b share 1 - s, c", head="param s = 0.5 between 0 and 1"),
    choice(head="random bx, by ~ normal\ncorrelate bx, by\ndraws 32 sobol\nderive ratio = bx.mean / by.mean"),
    choice(head="classes 2\nparam bx per class\nparam d per class base 2\nmembership d * age\nstarts 2"),
    choice("screen y_{alt} <= most", "consider c = logistic(k)", head="threshold most ~ normal\nparam k"),
    choice("scale = exp(s * female)", rule="~ hev when id > 0", head="param s\nmissing -99 in income\ncluster region"),
    choice(head="random by ~ -lognormal\nprice y_{alt}\nscenario dear { y_a = y_a + 1 }\nfrequency 1 + female"),
    choice("utility a += g * mood", head="param g, psi\nlatent mood ~ normal(0, 1)\nmeasure opinion ~ ordered_logit(psi * mood)"),
    lines("param k", "param g per region base east", 'let n = region in ["north"]', "outcome yes ~ probit(k + g + n * spline(x_a))"),
    lines("param k, g", "outcome w between amount and (if yes then inf else amount + 1) ~ normal(mean = k + g * boxcox(y_a, 0.5))"),
    lines("param g, t, u, v", "outcome rating ~ ordered_probit(g * x_a, increasing(t, u, v), levels = 1..4)"),
]
# fmt: on
TOKEN = re.compile(r'"[^"]*"|[\w.]*\{\w+\}|[\w.]+|[=<>+]=|\S|\n')
ODDITIES = ["0", "-1", "1e308", "inf", "[]", "[1, 2]", '""', "{class}", "{alt}", "zero", "gappy", "fixed", "each task"]
WORDS = sorted({token for text in MODELS for token in TOKEN.findall(text)} | {*ODDITIES})
LINES = sorted({line for text in MODELS for line in text.splitlines()})
FORMS = ["log({0})", "exp({0})", "spline({0})", "(-{0})", "max({0}, {1})", "(if {1} then {0} else 0)", "({0} > {1})"]
FORMS += [f"({{0}} {operator} {{1}})" for operator in ("+", "*", "/", "^", "==", "in", "and")]
VALUE = re.compile(r"(?<=[=*+(,] )[\w.]+(\{\w+\})?(?![\w.(])")


def mutated(rng):
    """Most edits put a value in the place of a value, since those get past the parser."""
    text = rng.choice(MODELS)
    for _ in range(rng.randint(1, 2)):
        values, kind = list(VALUE.finditer(text)), rng.random()
        if kind < 0.25 or not values:
            rows = text.splitlines()
            at = rng.randrange(len(rows))
            rows[at : at + rng.randint(0, 1)] = [rng.choice(LINES)] * rng.randint(0, 1)
            text = "\n".join(rows)
            continue
        if kind < 0.5:
            old = rng.choice(list(TOKEN.finditer(text)))
            new = rng.choice(["", rng.choice(WORDS), f"{old[0]} {rng.choice(WORDS)}"])
        else:
            old, other = rng.choice(values), rng.choice([*(value[0] for value in values), *ODDITIES])
            new = rng.choice([other, rng.choice(FORMS).format(old[0], other)])
        text = text[: old.start()] + new + text[old.end() :]
    return text


def lowers(text):
    """All that comes before a kernel is compiled, which is too slow to do hundreds of times."""
    try:
        return Signature([Output(prepare(choicelang.Model(text).checked, survey()).program.loglik)], gradient=True)
    except choicelang.ChoiceError as mistake:
        assert all(one.code and one.message and "Traceback" not in str(one) for one in mistake.diagnostics)
        return None


@pytest.mark.parametrize("text", MODELS)
def test_the_models_start_out_valid(text):
    assert choicelang.Model(text).check(survey()).parameters


@settings(max_examples=600)
@given(st.randoms(use_true_random=True))
def test_mutants_lower_or_are_diagnosed(rng):
    lowers(mutated(rng))


@settings(max_examples=15)
@given(st.randoms(use_true_random=True))
def test_mutants_are_fitted_or_diagnosed(rng):
    text = next(text for text in iter(lambda: mutated(rng), None) if lowers(text))
    with suppress(choicelang.ChoiceError):
        fit = choicelang.Model(text).fit(survey())
        assert fit.converged or fit.warnings
