"""Which columns have a willingness to pay, against which base, and why the others have none. The data are simulated."""

import numpy as np
import polars as pl
import pytest
from simulated import long_panel, wide_panel

import choicelang

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

RANDOM = np.random.default_rng(3)
WIDE = wide_panel(60, 4)
WIDE = WIDE.with_columns(
    ride=RANDOM.random(WIDE.height),
    walk=RANDOM.random(WIDE.height),
    stated=RANDOM.integers(0, 2, WIDE.height),
    cheap=RANDOM.integers(0, 2, WIDE.height),
    **{f"brand_{alt}": RANDOM.choice(["acme", "bolt", "core"], WIDE.height) for alt in "abc"},
)
LONG = long_panel(wide_panel(60, 4))
OPTS_OUT = (LONG["alt"] == "c").to_numpy()
LEVEL = RANDOM.integers(0, 3, LONG.height)
VALUES = "param p = -0.5 fixed\nparam b = 0.8 fixed\nparam c = 0.3 fixed\n"
READ = "p * y + 0 * (b + c)"


def wide(lines, head=""):
    block = f"alternatives a, b, c\nutility = p * y_{{alt}} + 0 * (b + c)\n{lines}"
    return choicelang.Model(f"{VALUES}{head}\nprice y_{{alt}}\nchoice picked {{\n{block}\n}}").fit(WIDE)


def long(utility, head="", **columns):
    text = f"{VALUES}{head}\ntask task\nalternative alt\nprice y\nchoice picked {{ utility = {READ} + {utility} }}"
    return choicelang.Model(text).fit(LONG.with_columns(**columns))


def steps(fit):
    return {name: (pytest.approx(entry.estimate), entry.base) for name, entry in fit.wtp.items()}


def test_a_column_of_two_alternatives_is_valued_and_a_trait_is_listed():
    fit = wide("utility a, b += b * ride + c * age\nutility a += c * age\nutility c += b * walk")
    assert steps(fit) == {"ride": (1.6, None), "walk": (1.6, None)}
    assert not fit.wtp["ride"].notes
    assert list(fit.wtp_omitted) == ["age"] and "age" in repr(fit).partition("without a willingness")[2]


@pytest.mark.parametrize("head", ["", "person id"])
@pytest.mark.parametrize("lines", ["utility a, b += c * stated", "utility a += c * stated\nscale = 1 + stated"])
def test_a_survey_flag_is_not_valued(head, lines):
    fit = wide(f"utility += b * x_{{alt}}\n{lines}", head)
    assert list(fit.wtp) == ["x_a", "x_b", "x_c"] and list(fit.wtp_omitted) == ["stated"]


def test_a_column_that_could_be_either_says_so():
    assert "does not show" in wide("utility a += b * ride").wtp["ride"].notes[0]


def test_every_column_that_the_choices_read_is_accounted_for():
    head = "let y_a = y_a * (1 - cheap / 2)"
    fit = wide("utility += b * x_{alt} * age\nnest n(lambda = 0.5) = a, b\nutility n = c * ride", head)
    assert {*fit.wtp} == {"x_a", "x_b", "x_c"} and {*fit.wtp_omitted} == {"age", "ride", "cheap"}


@pytest.mark.parametrize(
    ("labels", "none", "utility", "expected"),
    [
        (["x", "y", "z"], "none", 'b * (k == "x") + c * (k == "y")', {"k[x]": (1.6, "z"), "k[y]": (0.6, "z")}),
        ([1, 2, 3], 0, "b * (k == 1) + c * (k == 3)", {"k[1]": (1.6, "2"), "k[3]": (0.6, "2")}),
        ([0, 1, 2], 0, "b * (k == 0)", {"k[0]": (1.6, "1")}),
        ([1, 2, 3], 0, "b * (k == 1) + c * (k == 2) + p * (k == 3)", {"k[2]": (-1, "1"), "k[3]": (-2.6, "1")}),
        ([-1, 1, 1], 0, "b * k", {"k[1]": (3.2, "-1")}),
        ([-1, 0, 1], 0, "b * k", {"k[0]": (1.6, "-1"), "k[1]": (3.2, "-1")}),
        ([0, 1, 1], 0, "exp(b * k)", {"k": (2 * np.expm1(0.8), None)}),
    ],
)
def test_the_base_is_a_level_of_the_same_alternatives(labels, none, utility, expected):
    assert steps(long(utility, k=pl.Series(np.where(OPTS_OUT, none, np.array(labels)[LEVEL])))) == expected


def test_a_level_fixed_at_zero_is_the_base():
    fit = long("z * (k == 2) + b * (k == 1)", "param z = 0 fixed", k=pl.Series(LEVEL))
    assert steps(fit) == {"k[1]": (1.6, "2")}


def test_effects_codes_of_one_attribute_step_from_their_shared_base():
    codes = np.where(OPTS_OUT[:, None], 0, np.array([[-1, -1], [1, 0], [0, 1]])[LEVEL])
    fit = long("b * good + c * best", good=codes[:, 0], best=codes[:, 1])
    assert steps(fit) == {"good[1]": (2 * (2 * 0.8 + 0.3), "-1"), "best[1]": (2 * (0.8 + 2 * 0.3), "-1")}


@pytest.mark.parametrize("index", ["brand_{alt}", "make"])
def test_the_base_of_per_holds_in_wide_layout(index):
    head = f"param g per {index} base bolt" + "\nlet make = brand_{alt}" * (index == "make")
    fit = wide("utility += g", head)
    assert {entry.base for entry in fit.wtp.values()} == {"bolt"}
    assert fit.wtp["brand_b[core]"].estimate == pytest.approx(2 * fit.parameters["g[core]"].estimate)


def test_a_price_beside_an_outcome_that_does_not_read_it():
    head = "param k\noutcome stated ~ logit(k)"
    for fit in (wide("utility += b * x_{alt}", head), long("b * x", head, stated=pl.col("task") % 2)):
        assert next(iter(fit.wtp.values())).estimate == pytest.approx(1.6)
        assert "valuation" not in fit.figures and "not_computed" not in fit.figures


@pytest.mark.parametrize(("head", "name"), [("param w", "w"), ("random w ~ normal\ndraws 64 sobol", "w.mean")])
def test_wtp_space_has_one_interval(head, name):
    text = f"person id\ntask task\nalternative alt\nprice y\nparam s = 1\n{head}\nderive again = {name}\n"
    data = long_panel(wide_panel(150, 6, means=(1, -1), spreads=(0.7, 0)))
    fit = choicelang.Model(text + "choice picked { utility = s * (w * x - y) }").fit(data)
    parameter = fit.parameters[name]
    for found in (fit.wtp["x"], fit.derived["again"], fit.derived["again"].krinsky_robb):
        assert (found.low, found.high) == pytest.approx((parameter.low, parameter.high), rel=1e-8)


def test_a_dummy_that_is_named_like_an_attribute_of_its_alternative_is_valued():
    text = "price y_{alt}\nchoice picked {\nalternatives a, b, c\nutility = p * y_{alt}\n"
    text += "utility a += b * SM_TT + c * SM_SEATS\nutility b += b * walk\n}"
    fit = choicelang.Model(VALUES + text).fit(WIDE.rename({"ride": "SM_TT", "cheap": "SM_SEATS"}))
    assert fit.wtp["SM_SEATS"].estimate == pytest.approx(0.6)


def test_a_rare_code_for_no_level_is_not_the_base():
    fit = long("b * (k == 2) + c * (k == 3)", k=pl.Series(np.where(LONG["task"] % 10 == 0, 0, LEVEL + 1)))
    assert steps(fit) == {"k[2]": (1.6, "1"), "k[3]": (0.6, "1")}
