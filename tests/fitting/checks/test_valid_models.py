"""Models that look odd, but are identified. None may be refused, or even warned of."""

# ruff: noqa: E501

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from simulated import wide_panel
from survey import choice, lines, survey

import choicelang
from choicelang.fitting.checks.separation import separating_direction

pytestmark = pytest.mark.filterwarnings("error::choicelang.ChoiceWarning")

HYBRID = "param g, m, p1, p2\nlatent mood ~ normal(m * age, 1)\nmeasure opinion ~ ordered_logit(p1 * mood)\n"

# fmt: off
IN_ANY_UNITS = {
    "logit": choice("utility += asc", head="param asc per alternative base a"),
    "nested": choice("nest n = a, b"),
    "lognormal": choice(head="random bx ~ lognormal\nrandom by ~ -lognormal"),
    "correlated": choice(head="random bx, by ~ normal\ncorrelate bx, by"),
    "wtp space": choice("scale = mu", head="param mu = 1\nrandom bx ~ normal", utility="bx * x_{alt} - y_{alt}"),
    "box-cox": choice(head="param power = 1", utility="bx * x_{alt} + by * boxcox(y_{alt}, power)"),
    "power": choice(head="param power = 1", utility="bx * x_{alt} + by * y_{alt} ^ power"),
    "classes": choice(head="classes 3\nparam bx, by per class\nparam d per class base 3\nmembership d * age"),
    "scale": choice("scale = exp(s * y_a)", head="param s"),
    "screen": choice("screen y_{alt} <= most", head="threshold most ~ normal"),
    "hybrid": choice("utility a += g * mood", head=HYBRID + "measure score ~ normal(p2 * mood)"),
    "amount": lines("param k, g", "outcome y_b ~ logistic(k + g * x_a)"),
    "weibull": lines("param k, g", "outcome y_b ~ weibull(k + g * x_a)"),
    "spline": lines("param k", "outcome yes ~ logit(k + spline(x_a))"),
    "ordered": lines("param g, s", "outcome rating ~ ordered_probit(g * x_a, sigma = exp(s * y_a))"),
}

ODD = {
    "rare dummy": choice("utility a += g * rare", head="param g"),
    "bounded against separation": choice("utility a += g * lucky", head="param g between -inf and 3"),
    "fixed": choice("utility += asc", "scale = mu", head="param mu = 2 fixed\nparam asc per alternative\nparam asc[b] = 1 fixed"),
    "all fixed": choice(head="param bx, by = 1 fixed"),
    "one fixed coefficient": choice("scale = mu", head="param mu = 1\nparam bx = 1 fixed"),
    "far bounds": choice(head="param bx between 50 and 60"),
    "years": lines("param k, g, h", "let year = 1900 + 200 * age", "outcome yes ~ logit(k + g * year + h * year ^ 2)"),
    "knot": choice("utility += g * max(0, y_{alt} + 500 - knot)", head="param g\nparam knot = 502"),
    "far threshold": choice("screen y_{alt} + 1e5 <= most", head="threshold most ~ normal"),
    "dummy beside a spline": lines("param k, g", "outcome yes ~ logit(k + g * (rating == 2) + spline(rating))"),
    "censored": choice(head="random u ~ normal", utility="max(0, u) * x_{alt} + by * y_{alt}"),
    "shifted log": choice(head="param shift = 5", utility="bx * log(x_{alt} + shift) + by * y_{alt}"),
    "two components": choice("utility a += ea", "utility b += eb", head="random ea, eb ~ normal(mean = 0)"),
    "a component each": choice("utility += e", head="random e ~ normal(mean = 0) each alternative"),
    "two shapes": choice(head="random u ~ normal(mean = 0)\nrandom v ~ lognormal", utility="(u + v) * x_{alt} + by * y_{alt}"),
    "reads a correlation": choice("utility a += corr[bx,by]", head="random bx, by ~ normal\ncorrelate bx, by"),
    "many classes": choice(head="classes 12\nparam bx per class"),
    "one indicator": choice("utility a += g * mood", head=HYBRID.replace(", p2", "")),
    "own likelihood": lines("param p = 0.5 between 0 and 1", "outcome yes ~ likelihood(if yes then p else 1 - p)"),
    "own thresholds": lines("param g, t, u, v", "outcome rating ~ ordered_logit(g * x_a, increasing(t, u, v))"),
    "cross-nested": choice("nest n = a, b", "nest m = b, c"),
    "heteroskedastic": choice(rule="~ hev"),
    "consider": choice("consider c = p", head="param p = 0.5 between 0 and 1"),
    "offsets": choice("utility += log(y_{alt}) + 1 * x_d * ({alt} == \"a\") - half * x_{alt}^2", "utility a += 0.5", head="let half = 0.5"),
    "wtp space in a product": choice(head="param s = 1", utility="s * (bx * x_{alt} - y_{alt})"),
    "a normal scale in wtp space": choice(head="price y_{alt}\nrandom s, bx ~ normal", utility="s * (bx * x_{alt} - y_{alt})"),
    "a relative effect": choice(head="param g", utility="bx * (1 + g * age) * x_{alt} + by * y_{alt}"),
    "a cross effect": choice("utility b += g * y_a", head="param g"),
    "numbered dummies": lines("param g", "let band_1 = age < 0.4", "let band_2 = age > 0.6", "choice rating {", "alternatives 1..4", "utility 2 = g * band_1", "}"),
    "a spread by sex": choice(head="param s = 1 per female\nrandom bx ~ normal(sd = s)"),
    "a draw for each spread": choice("utility += e", head="param s = 1 per alternative base a\nrandom e ~ normal(0, s) each alternative"),
    "a difference": choice("utility a += g * (y_a - y_b) * age", head="param g"),
    "a code that is tested for": choice("utility a += g * (if income == -99 then 0 else income)", head="param g"),
    "a code where it is not used": choice("utility c += g * (if id > 1000 then income else age)", head="param g"),
}
# fmt: on


def in_units(frame, x, y):
    return frame.with_columns(pl.col("^x_.$") * x, pl.col("^y_.$") * y, pl.col("age") * y, pl.col("score") * x)


@pytest.mark.parametrize("name", IN_ANY_UNITS)
def test_units_do_not_matter(name):
    for x, y in [(1, 1), (1e9, 1e-9), (1e-9, 1e9), (1e9, 1e9), (1e-9, 1e-9)]:
        assert not choicelang.Model(IN_ANY_UNITS[name]).check(in_units(survey(), x, y)).warnings


@pytest.mark.parametrize("name", ODD)
def test_odd_models_pass(name):
    assert not choicelang.Model(ODD[name]).check(survey()).warnings


@pytest.mark.parametrize("head", ["", "random bx ~ normal"])
@pytest.mark.parametrize("people", [1, 2, 3])
def test_fewer_people_than_parameters(people, head):
    text = choice("utility += asc", head=f"param asc per alternative base a\n{head}")
    assert choicelang.Model(text).check(wide_panel(people, 60)).sample["people"] == people


def test_a_large_sample_is_judged_whole():
    """What a part of it lacks is no fault, and a fault in a few rows is still found."""
    frame = wide_panel(6000, 5).with_row_index()
    first, second = (frame.filter(pl.col("picked") == label)["index"][7] for label in "ab")
    model = choicelang.Model(choice("utility a += g * rare", head="param g"))
    assert model.check(frame.with_columns(rare=pl.col("index").is_in([first, second]))).sample["tasks"] == 30_000
    with pytest.raises(choicelang.ChoiceError, match="`g` predicts some answers perfectly"):
        model.check(frame.with_columns(rare=pl.col("index") == first))


def separable(rows):
    """By linear programming: a direction that no row opposes, and that their sum leans along."""
    return -linprog(-rows.sum(axis=0), -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-7


@given(st.integers(0, 10**6), st.integers(1, 14), st.integers(1, 5))
def test_separating_direction_agrees_with_linear_programming(seed, count, size):
    rows = np.random.default_rng(seed).integers(-1, 3, (count, size)).astype(float)
    assert (separating_direction(rows) is not None) == separable(rows)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(5, 16), st.booleans())
def test_tiny_samples_are_refused_just_when_they_are_separable(seed, tasks, whole):
    frame = wide_panel(1, tasks, seed, means=(2.0, -1.0))
    frame = frame.with_columns(pl.col("^[xy]_.$").round(0 if whole else 9))
    terms = np.stack([frame.select(f"^{name}_.$").to_numpy() for name in "xy"], axis=2)
    picked = ["abc".index(label) for label in frame["picked"]]
    gaps = (terms[np.arange(tasks), picked][:, None] - terms).reshape(-1, 2)
    try:
        refused = not choicelang.Model(choice()).check(frame)
    except choicelang.ChoiceError:
        refused = True
    assert refused == (separable(gaps) or np.linalg.matrix_rank(gaps) < 2)
