"""Errors of shares, marginal effects and elasticities, against the delta method on formulas written here."""

import numpy as np
import polars as pl
import pytest
from scipy import special
from simulated import long_panel, matrix, wide_panel

import choicelang

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

RANDOM = np.random.default_rng(1)
X, TREATED = RANDOM.normal(size=400), RANDOM.integers(0, 2, 400)
YES = (RANDOM.logistic(size=400) < X + 2 * TREATED - 1).astype(float)
SURVEY = pl.DataFrame({"x": X, "treated": TREATED, "y": YES})
LOGIT = choicelang.Model("param c, b, t\noutcome y ~ logit(c + b * x + t * treated)")


def with_error(figure, fit):
    theta = fit.result.values
    slopes = np.array([(figure(theta + step) - figure(theta - step)) / 2e-6 for step in 1e-6 * np.eye(len(theta))])
    return pytest.approx((figure(theta), np.sqrt(slopes @ fit.covariance @ slopes)), rel=1e-5)


def chance(theta, treated=TREATED):
    return special.expit(theta[0] + theta[1] * X + theta[2] * treated)


def test_a_yes_no_outcome():
    fit = LOGIT.fit(SURVEY)
    share = fit.shares()["y.1"]
    assert (share.predicted, share.se) == with_error(lambda theta: chance(theta).mean(), fit)
    assert share.low < share.predicted < share.high
    amount, dummy = fit.elasticities().filter(alternative="1").sort("column", descending=True).to_dicts()

    def slopes(theta):
        return theta[1] * chance(theta) * (1 - chance(theta))

    assert (amount["marginal_effect"], amount["se"]) == with_error(lambda theta: slopes(theta).mean(), fit)
    assert (amount["elasticity"], amount["elasticity_se"]) == with_error(lambda t: slopes(t) @ X / chance(t).sum(), fit)
    assert (dummy["marginal_effect"], dummy["se"]) == with_error(lambda t: (chance(t, 1) - chance(t, 0)).mean(), fit)
    assert dummy["high"] - dummy["low"] == pytest.approx(2 * 1.959964 * dummy["se"])
    assert (dummy["elasticity"], dummy["level"], dummy["base"]) == (None, None, "0")


def test_shares_cover_answered_tasks_of_the_fit_and_every_task_of_new_data():
    data = SURVEY.with_columns(y=pl.when(pl.col("x") < 0.5).then("y"))
    fit = LOGIT.fit(data)
    chances = chance(fit.result.values)
    assert fit.shares()["y.1"].predicted == pytest.approx(chances[X < 0.5].mean())
    assert fit.shares(data)["y.1"].predicted == pytest.approx(chances.mean())


def test_long_layout_in_any_order():
    wide = wide_panel(50, 4)
    text = "person id\ntask task\nalternative alt\nparam b, c\nchoice picked { utility = b * x + c * y }"
    fit = choicelang.Model(text).fit(long_panel(wide).sample(fraction=1, shuffle=True, seed=1))

    def chances(theta):
        utility = theta[0] * matrix(wide, "x") + theta[1] * matrix(wide, "y")
        return special.softmax(np.where(matrix(wide, "av") == 1, utility, -np.inf), axis=1)

    assert (fit.shares()["c"].predicted, fit.shares()["c"].se) == with_error(lambda t: chances(t)[:, 2].mean(), fit)
    (cross,) = fit.elasticities(columns="y").filter(of="a", alternative="c").select("marginal_effect", "se").rows()
    assert cross == with_error(lambda t: -t[1] * (chances(t)[:, 0] * chances(t)[:, 2]).mean(), fit)


def test_an_amount_is_no_dummy_for_being_0_or_1_in_new_data():
    fit = LOGIT.fit(SURVEY)
    (effect,) = fit.elasticities(SURVEY[:1].with_columns(x=1.0, treated=0), "x").filter(alternative="1").to_dicts()
    c, b, _ = fit.result.values
    assert effect["marginal_effect"] == pytest.approx(b * special.expit(c + b) * special.expit(-c - b))


def test_choice_sets_drawn_from_many_alternatives():
    random = np.random.default_rng(2)
    zones, x = np.array([random.choice(12, 3, replace=False) for _ in range(200)]), random.normal(size=(200, 3))
    picked = (x + random.gumbel(size=x.shape)).argmax(axis=1)[:, None] == np.arange(3)
    data = pl.DataFrame({"task": np.arange(600) // 3, "zone": zones.ravel(), "x": x.ravel(), "picked": picked.ravel()})
    fit = choicelang.Model("task task\nalternative zone\nparam b\nchoice picked { utility = b * x }").fit(data)
    share = fit.shares()["7"]
    expected = with_error(lambda theta: special.softmax(theta * x, axis=1)[zones == 7].sum() / 200, fit)
    assert (share.predicted, share.se) == expected


def test_an_alternative_that_few_of_many_tasks_offer():
    random = np.random.default_rng(4)
    x, offered = random.normal(size=(40_000, 3)), np.arange(40_000) % 1000 == 0
    closed = np.where(offered[:, None], 0, [0, 0, -np.inf])
    picked = (x + closed + random.gumbel(size=x.shape)).argmax(axis=1) + 1
    data = pl.DataFrame(x, ["x1", "x2", "x3"]).with_columns(picked=picked, offered=offered)
    lines = "alternatives 1..3\navailable 3 = offered\nutility = b * x{alt}\nutility 3 += c"
    fit = choicelang.Model(f"param b, c\nchoice picked {{\n{lines}\n}}").fit(data)
    expected = with_error(lambda t: special.softmax(t[0] * x + closed + [0, 0, t[1]], axis=1)[:, 2].mean(), fit)
    assert fit.shares()["3"].se == pytest.approx(expected.expected[1], rel=0.02)


def test_elasticities_whose_effects_nearly_cancel_over_many_tasks():
    random = np.random.default_rng(5)
    x = random.normal(size=(30_000, 3))
    picked = (0.1 * x + random.gumbel(size=x.shape)).argmax(axis=1) + 1
    data = pl.DataFrame(x, ["x1", "x2", "x3"]).with_columns(picked=picked)
    fit = choicelang.Model("param b\nchoice picked {\nalternatives 1..3\nutility = b * x{alt}\n}").fit(data)

    def elasticity(theta, column, share):
        chances = special.softmax(theta * x, axis=1)
        slopes = theta[0] * chances[:, share] * ((column == share) - chances[:, column])
        return slopes @ x[:, column] / chances[:, share].sum()

    for row in fit.elasticities().to_dicts():
        places = int(row["column"][1]) - 1, int(row["alternative"]) - 1
        expected = with_error(lambda theta, places=places: elasticity(theta, *places), fit).expected
        assert row["elasticity_se"] == pytest.approx(expected[1], rel=0.04)
