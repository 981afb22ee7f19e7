"""Forecasts of amounts and their surplus, against an independent solver. All data are simulated."""

from functools import cache

import goods
import numpy as np
import polars as pl
import pytest
from goods import LABELS, LONG_MODEL, MODEL, TRUTH
from scipy.special import logsumexp

import choicelang

FEW = goods.purchases(goods.design(people=4, tasks=2))
SAMPLE = goods.purchases(goods.design(people=200))
DEARER = "p_a = 1.5 * p_a"
MIXED = MODEL.replace("param b_q,", "random b_q ~ normal\nparam")
MIXED_TRUTH = {name: value for name, value in TRUTH.items() if name != "b_q"} | {"b_q.mean": 0.6, "b_q.sd": 1.0}
CLASSES = MODEL.replace("param b_q,", "classes 2\nparam b_q per class\nparam")
CLASS_TRUTH = {name: TRUTH[name] for name in TRUTH if name != "b_q"} | {"b_q[1]": 1.5, "b_q[2]": -1, "membership[1]": 1}
DRAWS = 4000


@cache
def fitted():
    return choicelang.Model(MODEL + f"scenario dearer {{ {DEARER} }}\n").fit(SAMPLE)


def by_task(table, column="mean"):
    return table.filter(pl.col("alternative") != "rest")[column].to_numpy().reshape(-1, 3)


def assert_means_of(table, draws, column="mean"):
    """Within the simulation error of both sides."""
    errors = draws.std(axis=0) / np.sqrt(len(draws))
    assert (np.abs(by_task(table, column) - draws.mean(axis=0)) <= 5 * errors + 1e-3).all()


def test_forecasts_are_the_means_of_independent_draws_and_use_up_the_budget():
    table = choicelang.Model(MODEL).predict(FEW, values=TRUTH, scenario=DEARER)
    draws = goods.drawn(FEW, draws=[DRAWS])
    assert_means_of(table, draws)
    assert_means_of(table, 1.0 * (draws > 0), "probability")
    assert_means_of(table, goods.drawn(FEW.with_columns(pl.col("p_a") * 1.5), draws=[DRAWS]), "scenario")
    rest = table.filter(alternative="rest")["mean"].to_numpy()
    np.testing.assert_allclose((by_task(table) * goods.matrix(FEW, "p")).sum(axis=1) + rest, FEW["income"])
    np.testing.assert_array_equal(by_task(table, "observed"), goods.matrix(FEW, "x"))


@pytest.mark.parametrize("kind", ["person", "task", "classes", "attend"])
def test_forecasts_average_over_tastes(kind):
    random = np.random.default_rng(3)
    normal, uniform = random.normal(0.6, 1, (DRAWS, 1)), random.random((DRAWS, 1))
    text, values, b_q = {
        "person": (MIXED, MIXED_TRUTH, normal),
        "task": (MIXED.replace("~ normal", "~ normal each task"), MIXED_TRUTH, normal),
        "classes": (CLASSES, CLASS_TRUTH, np.where(uniform < 1 / (1 + np.exp(-1)), 1.5, -1)),
        "attend": (MODEL + "attend b_q\n", TRUTH | {"b_q": 2, "b_q.attendance": 0.3}, 2 * (uniform < 0.3)),
    }[kind]
    assert_means_of(choicelang.Model(text).predict(FEW, values=values), goods.drawn(FEW, b_q=b_q, draws=[DRAWS]))


def test_both_layouts_forecast_alike():
    wide = choicelang.Model(MODEL).forecast(FEW, values=TRUTH, scenario="income = income + 1")
    long = choicelang.Model(LONG_MODEL).forecast(
        goods.in_long_layout(FEW), values=TRUTH, scenario="income = income + 1"
    )
    for label in (*LABELS, "rest"):
        assert long.amounts[label].predicted == pytest.approx(wide.amounts[label].predicted, rel=0.01)
        assert long.amounts[label].observed == pytest.approx(wide.amounts[label].observed)
    assert long.scenario.surplus.estimate == pytest.approx(1)  # more money is worth just that


@pytest.mark.parametrize(("text", "values"), [(MODEL, TRUTH), (MIXED, MIXED_TRUTH), (CLASSES, CLASS_TRUTH)])
def test_given_the_answers_the_forecast_is_what_was_consumed(text, values):
    table = choicelang.Model(text).predict(FEW, values=values, given_answers=True)
    np.testing.assert_allclose(table["mean"], table["observed"], atol=1e-9)


@pytest.mark.parametrize("is_mixed", [True, False])
def test_given_the_answers_tastes_follow_each_person(is_mixed):
    """A rise in `q_a` multiplies the weight of `a` by exp(b_q). With all goods consumed, no error is left to draw."""
    frame = goods.purchases(goods.design(people=60, tasks=1).with_columns(av_c=1.0, income=300.0))
    frame = frame.filter(pl.all_horizontal(pl.col("^x_.$") > 0))[:5]
    text, values = (MIXED, MIXED_TRUTH) if is_mixed else (CLASSES, CLASS_TRUTH)
    table = choicelang.Model(text).predict(frame, values=values, given_answers=True, scenario="q_a = q_a + 0.5")
    tastes = np.linspace(-4.4, 5.6, 61) if is_mixed else np.array([1.5, -1])
    logs = np.array([goods.naive_by_task(frame, TRUTH, b_q) for b_q in tastes])
    logs += (-0.5 * (tastes - 0.6) ** 2 if is_mixed else np.array([1, 0]))[:, None]
    x, price, gamma = goods.matrix(frame, "x"), goods.matrix(frame, "p"), goods.by_good(TRUTH, "gamma")
    log_psi = np.log(price) + 0.8 * np.log1p(x / gamma) + tastes[:, None, None] * [0.5, 0, 0]
    changed = goods.spend(log_psi, gamma, 0.2, price, 300, 0.8 * np.log(300 - (x * price).sum(axis=1)))
    expected = (np.exp(logs - logsumexp(logs, axis=0))[..., None] * changed).sum(axis=0)
    np.testing.assert_allclose(by_task(table, "scenario"), expected, rtol=0.01 if is_mixed else 1e-8)


def test_the_answers_say_nothing_of_a_good_that_was_not_on_offer():
    """Over many people who are alike, forecasts given their amounts average to the population's."""
    frame = goods.purchases(pl.concat([goods.design(people=1, tasks=1)] * 4000).with_columns(av_c=0.0))
    frame = frame.with_columns(id=pl.int_range(pl.len()), q_c=pl.lit(None, pl.Float64))
    model, change = choicelang.Model(MODEL), "av_c = 1, q_c = 2"
    given = model.forecast(frame, values=TRUTH, scenario=change, given_answers=True).scenario
    fresh = model.forecast(frame[:1], values=TRUTH, scenario=change).scenario
    assert given.amounts["c"].predicted == pytest.approx(fresh.amounts["c"].predicted, rel=0.04)
    assert given.surplus.estimate == pytest.approx(fresh.surplus.estimate, rel=0.04)


def test_new_tasks_given_the_answers_keep_each_persons_tastes():
    frame, tastes = goods.design(people=150, tasks=6), np.random.default_rng(0).normal(0.6, 1, 150)
    fit = choicelang.Model(MIXED).fit(goods.purchases(frame, b_q=tastes.repeat(6)))
    new = frame[::6].with_columns(q_a=2.0, q_b=0.0, q_c=0.0, p_a=1.0, income=20.0).reverse()
    table = fit.predict(new, given_answers=True).filter(alternative="a").sort(pl.col("person").cast(pl.Int64))
    assert np.corrcoef(table["mean"], tastes)[0, 1] > 0.8


def test_the_surplus_of_a_small_price_rise_is_its_cost():
    found = choicelang.Model(MODEL).forecast(FEW, values=TRUTH, scenario="p_a = p_a + 0.0001")
    assert found.scenario.surplus.estimate == pytest.approx(-0.0001 * found.amounts["a"].predicted, rel=1e-3)


def test_the_surplus_does_not_depend_on_where_a_trait_is_written():
    texts = [
        MODEL.replace("asc + b_q", "asc + 0.3 * age + b_q"),
        MODEL.replace("  outside rest", "  outside rest\n  utility rest = -0.3 * age"),
    ]
    first, second = (choicelang.Model(text).forecast(FEW, values=TRUTH, scenario="age = age + 1") for text in texts)
    assert first.scenario.surplus.estimate == pytest.approx(second.scenario.surplus.estimate)


def test_losing_a_good_has_a_mean_only_given_the_answers():
    surplus = fitted().forecast(scenario="av_c = 0").scenario.surplus
    assert surplus.estimate is None and "does not exist" in surplus.reason
    given = fitted().forecast(scenario="av_c = 0", given_answers=True).scenario
    assert given.surplus.low < given.surplus.estimate < given.surplus.high < 0
    assert given.amounts["c"].predicted == 0


def test_standard_errors_are_those_of_the_exact_forecasts():
    fit = fitted()
    found, spreads = fit.forecast(scenario=DEARER), np.linalg.cholesky(fit.covariance)

    def moved(step):
        values = dict(zip(fit.parameters, fit.values + 0.01 * step, strict=True))
        other = choicelang.Model(MODEL).forecast(SAMPLE[::3], values=values, scenario=DEARER)
        return np.array([other.amounts["b"].predicted, other.scenario.surplus.estimate])

    errors = np.linalg.norm([moved(step) - moved(0 * step) for step in spreads.T], axis=0) / 0.01
    assert [found.amounts["b"].se, found.scenario.surplus.se] == pytest.approx(errors, rel=0.1)


def test_a_scenario_in_the_model_is_saved_and_printed(tmp_path):
    fit = fitted()
    fit.save(tmp_path / "fit.json")
    opened = choicelang.load_fit(tmp_path / "fit.json", SAMPLE)
    scenario = opened.scenarios["dearer"]
    assert scenario == fit.forecast(scenario=DEARER).scenario
    assert scenario.amounts["a"].change_high < 0 < scenario.amounts["rest"].change_low
    assert "Amounts in scenario dearer" in repr(opened) and "Compensating surplus" in repr(opened)
    assert opened.amounts() == fit.amounts()
    assert fit.krinsky_robb(200)["surplus"]["dearer"].std() == pytest.approx(scenario.surplus.se, rel=0.2)


def test_segments_and_weights_add_up():
    found = fitted().forecast(by="age > 0", weight="income")
    assert sum(part.amounts["a"].total for part in found.by.values()) == pytest.approx(found.amounts["a"].total)
    table = fitted().predict()
    assert found.amounts["a"].total == pytest.approx(by_task(table)[:, 0] @ SAMPLE["income"].to_numpy())


def test_without_an_outside_good_the_budget_is_what_was_spent():
    frame = goods.purchases(goods.design(people=4, tasks=2), outside=False)
    model = choicelang.Model(MODEL.replace("  outside rest\n", "").replace(", budget = income", ""))
    table = model.predict(frame, values=TRUTH, scenario=DEARER)
    assert_means_of(
        table, goods.drawn(frame.with_columns(pl.col("p_a") * 1.5), outside=False, draws=[DRAWS]), "scenario"
    )
    with pytest.raises(choicelang.ChoiceError, match="holds no amounts"):
        model.predict(frame.drop("^x_.$"), values=TRUTH)


@pytest.mark.parametrize("long", [True, False])
def test_simulated_amounts_give_back_their_parameters(long):
    design = goods.design(people=400).with_columns(x_a=0.0, x_b=0.0, x_c=0.0)
    design = goods.in_long_layout(design).drop("x") if long else design.drop("^x_.$")
    model = choicelang.Model(LONG_MODEL if long else MODEL)
    fit = model.fit(model.simulate(design, values=TRUTH, seed=3))
    assert max(abs(fit.parameters[name].estimate - TRUTH[name]) / fit.parameters[name].se for name in TRUTH) < 3.5


def test_a_simulation_writes_the_column_behind_a_let():
    design = FEW.drop("^x_.$")
    plain = choicelang.Model(MODEL).simulate(design, values=TRUTH, seed=3)
    in_minutes = MODEL.replace("choice x_{alt}", "let hours = x_{alt} / 60\nchoice hours")
    assert choicelang.Model(in_minutes).simulate(FEW, values=TRUTH, seed=3)["x_b"].to_numpy() == pytest.approx(
        60 * plain["x_b"].to_numpy()
    )
    with pytest.raises(choicelang.ChoiceError, match="not a multiple of one column"):
        choicelang.Model(in_minutes.replace("/ 60", "+ 1")).simulate(FEW, values=TRUTH)


def test_nobody_is_said_to_choose_the_same_good_every_time():
    assert "always" not in fitted().people().columns


def test_explain_works_through_a_person():
    text = str(fitted().explain(person=3))
    naive = goods.naive_by_task(SAMPLE.filter(id=3), dict(zip(fitted().parameters, fitted().values, strict=True))).sum()
    assert "what remains of the budget" in text and f"So log L is {naive:.6f}" in text


@pytest.mark.parametrize(
    "command",
    [
        lambda fit: fit.elasticities(),
        lambda fit: fit.forecast(utilities=True),
        lambda fit: fit.held_out(SAMPLE),
        lambda fit: fit.calibrate({"a": 0.5, "b": 0.2, "c": 0.2, "rest": 0.1}),
        lambda fit: fit.shares(),
        lambda fit: fit.importance(),
        lambda fit: fit.preference_shares(),
        lambda fit: fit.uptake(),
        lambda fit: fit.constant_wtp(),
        lambda fit: fit.person_wtp(),
        lambda fit: fit.wtp_by("age > 0"),
    ],
)
def test_what_needs_a_single_choice_is_refused(command):
    with pytest.raises(choicelang.ChoiceError) as refusal:
        command(fitted())
    assert refusal.value.diagnostics[0].code == "not-for-amounts"
