import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats
from simulated import long_panel, matrix, wide_panel

import choicelang
from choicelang.analysis import uncertainty
from choicelang.analysis.welfare import derived, wtp

WIDE = wide_panel(80, 4, ragged=True)
X, Y, OFFERED, AGE = matrix(WIDE, "x"), matrix(WIDE, "y"), matrix(WIDE, "av") == 1, WIDE["age"].to_numpy()[:, None]
FIXED = "param b = 0.8 fixed\nparam c = -0.5 fixed\n"
BETTER = "scenario better { x_a = x_a + 1 }\n"
MOVED = X + [1, 0, 0]
LINEAR = "b * x_{alt} + c * y_{alt}"


def model(head, utility=LINEAR, lines="", rule=""):
    block = f"alternatives a, b, c\navailable = av_{{alt}}\nutility = {utility}\n{lines}"
    return f"person id\nprice y_{{alt}}\n{head}\nchoice picked {rule} {{\n{block}\n}}"


def fitted(text, data=WIDE):
    fit = choicelang.Model(text).fit(data)
    assert "not_computed" not in fit.result.figures, fit.not_computed
    return fit


def logsum(utility, offered=OFFERED):
    return special.logsumexp(np.where(offered, utility, -np.inf), axis=-1)


# Colombo, Hanley and Louviere (2008): the coefficients of Table 2, the states of Table 5, and Tables 4 and 6.
UPLAND = ("hmb", "rg", "bmw", "fb", "ch1", "ch2")
STATES = {"now": (1, 1, 3, 5, 0), "s1": (3, -1, 4, 6, 1), "s2": (5, -3, 6, 10, 1), "s3": (-2, 3, 5, 2, 0)}


@pytest.mark.parametrize(
    ("coefficients", "tax", "prices", "surpluses"),
    [
        ((0.054, 0.047, 0.050, 0, 0.397, 0.668), -0.071, (0.76, 0.66, 0.70, 0, 5.58, 9.39), (6.47, 8.09, 0.44)),
        ((0.041, 0.057, 0.031, 0.002, 0.590, 0.868), -0.056, (0.73, 1.02, 0.57, 0.04, 10.60, 15.60), ()),
    ],
)
def test_the_upland_paper_to_within_its_rounding(coefficients, tax, prices, surpluses):
    rng = np.random.default_rng(0)
    columns = {f"{name}_{alt}": rng.integers(0, 2, 50) for name in (*UPLAND, "tax") for alt in "ab"}
    lines = [f"param b_{name} = {b} fixed" for name, b in zip((*UPLAND, "tax"), (*coefficients, tax), strict=True)]
    for state, levels in STATES.items():
        changes = ", ".join(f"{name}_{{alt}} = {level}" for name, level in zip(UPLAND, levels, strict=False))
        lines.append(f"state {state} {'against now' * (state != 'now')} {{ {changes} }}")
    utility = " + ".join(f"b_{name} * {name}_{{alt}}" for name in (*UPLAND, "tax"))
    lines.append(f"price tax_{{alt}}\nchoice picked {{\nalternatives a, b, current\nutility a, b = 0.3 + {utility}\n}}")
    fit = fitted("\n".join(lines), pl.DataFrame(columns | {"picked": rng.choice(["a", "b", "current"], 50)}))

    def rounding(value, weight):
        return 0.005 + 0.0005 * (weight + abs(value)) / -tax

    for name, b, published in zip(UPLAND, coefficients, prices, strict=True):
        assert fit.wtp[f"{name}_a"] == {"estimate": pytest.approx(b / -tax), "low": None, "high": None}
        assert b / -tax == pytest.approx(published, abs=rounding(published, 1))
    assert list(fit.states) == ["s1", "s2", "s3"]
    for state, published in zip(fit.states, surpluses, strict=False):
        change, found = np.subtract(STATES[state], STATES["now"]), fit.states[state]["surplus"]["estimate"]
        assert found == pytest.approx(change @ coefficients[:5] / -tax)
        assert found == pytest.approx(published, abs=rounding(published, np.abs(change).sum()))


@pytest.mark.parametrize(
    ("head", "utility", "mean"),
    [
        ("", "b * x_{alt}^2 + x_{alt} + c * log(y_{alt})", ((1.6 * X + 1) * Y / 0.5)[OFFERED[:, 2], 2].mean()),
        (
            "weight age",
            "b * x_{alt} + c * y_{alt} / age",
            np.average(1.6 * AGE[:, 0], weights=AGE[:, 0] * OFFERED[:, 2]),
        ),
        ("random r ~ normal(2, 1) each task", "r * x_{alt} + c * y_{alt}", 4),
        ("random r ~ -lognormal(0.2, 1.5)", "b * x_{alt} + r * y_{alt}", 0.8 * np.exp(-0.2 + 1.5**2 / 2)),
        ("random r ~ -uniform(2, 1)", "b * x_{alt} + r * y_{alt}", 0.8 * np.log(3) / 2),
        ("random r, w ~ normal(1, 1)", "r * (w * x_{alt} - y_{alt})", 1),
        ("latent u ~ normal(age, 1)", "(b + u) * x_{alt} + c * y_{alt}", 2 * (0.8 + AGE[OFFERED[:, 2]].mean())),
        ("let y_c = y_c / 10", LINEAR, 1.6),
        ("", 'b * x_{alt} + (if {alt} == "c" then 0 else c * y_{alt})', 1.6),
    ],
)
def test_mean_wtp(head, utility, mean):
    found = fitted(model(FIXED + head, utility)).wtp
    assert list(found) == ["x_a", "x_b", "x_c"]
    assert found["x_c"]["estimate"] == pytest.approx(mean, rel=1e-3 if "~" in head else 1e-9)


@pytest.mark.parametrize(("slope", "sd"), [("r", 0.3), ("r", 0.1), ("min(r, 0)", 0.3)])
def test_no_mean_where_the_price_coefficient_reaches_zero(slope, sd):
    fit = fitted(model(FIXED + f"random r ~ normal(-1, {sd})\n" + BETTER, f"b * x_{{alt}} + {slope} * y_{{alt}}"))
    found = fit.wtp["x_a"]
    assert found["estimate"] is None is fit.scenarios["better"]["surplus"]["estimate"]
    assert "does not exist" in found["reason"] and "does not exist" in repr(fit)
    assert "x_{a,b,c} " in repr(fit)
    assert found["median"] == pytest.approx(0.8, rel=2e-3)
    assert found["quantiles"]["75"] == pytest.approx(0.8 / stats.norm(1, sd).ppf(0.25), rel=2e-3)


def test_wtp_and_surplus_by_class():
    head = FIXED + BETTER + "classes 2\nmembership if {class} == 1 then age else 0"
    fit = fitted(model(head, "b * x_{alt} + {class} * c * y_{alt}"))
    first = special.expit(AGE[:, 0])
    gains = [(logsum(0.8 * MOVED - k * Y) - logsum(0.8 * X - k * Y)) / k for k in (0.5, 1)]
    assert [part["estimate"] for part in fit.wtp["x_a"]["classes"].values()] == pytest.approx([1.6, 0.8])
    assert fit.wtp["x_a"]["estimate"] == pytest.approx(0.8 + 0.8 * first.mean())
    surplus = fit.scenarios["better"]["surplus"]
    assert surplus["estimate"] == pytest.approx((first * gains[0] + (1 - first) * gains[1]).mean())
    assert surplus["classes"]["1"]["estimate"] == pytest.approx(np.average(gains[0], weights=first))
    posterior = fit.people()["probability[1]"].to_numpy()
    assert fit.person_wtp()["x_a"].to_numpy() == pytest.approx(0.8 + 0.8 * posterior)


def test_categories_are_valued_against_their_base():
    long = long_panel(WIDE)
    long = long.with_columns(hue=np.resize(["red", "tan", "blue", "tan"], long.height), size=np.arange(long.height) % 5)
    utility = 'g + b * (size == 2) + h * age * ({alt} == "a") + c * y'
    head = "person id\ntask task\nalternative alt\nprice y\nparam g per hue base tan\nparam b, c, h"
    head += '\nstate s { hue = "red" }'
    fit = fitted(f"{head}\nchoice picked {{ utility = {utility} }}", long)
    value = {name: -found.estimate / fit.parameters["c"].estimate for name, found in fit.parameters.items()}
    assert list(fit.wtp) == ["hue[blue]", "hue[red]", "size[2]"]
    assert fit.wtp["hue[red]"]["base"] == "tan"
    assert [entry["estimate"] for entry in fit.wtp.values()] == pytest.approx(
        [value[n] for n in ("g[blue]", "g[red]", "b")]
    )
    blue = (long["hue"] == "blue").sum() / (long["hue"] != "red").sum()
    assert fit.states["s"]["surplus"]["estimate"] == pytest.approx(value["g[red]"] - blue * value["g[blue]"])


def nested(utility):
    return np.logaddexp(0.6 * logsum(utility[:, :2] / 0.6, True), logsum(utility[:, 2:], OFFERED[:, 2:]))


def considered(utility):
    return 0.7 * logsum(utility) + 0.3 * logsum(utility, OFFERED & [True, False, True])


@pytest.mark.parametrize(
    ("lines", "best"), [("", logsum), ("nest n(lambda = 0.6) = a, b", nested), ("consider b = 0.7", considered)]
)
def test_surplus_is_the_change_in_the_log_sum(lines, best):
    fit = fitted(model(FIXED + BETTER, lines=lines))
    found = fit.scenarios["better"]
    assert found["surplus"]["estimate"] == pytest.approx(2 * (best(0.8 * MOVED - Y / 2) - best(0.8 * X - Y / 2)).mean())
    shares = fit.shares(WIDE.with_columns(pl.col("x_a") + 1))
    assert found["shares"] == pytest.approx({label: share["predicted"] for label, share in shares.items()})


@pytest.mark.parametrize(("rule", "lines"), [("~ hev(1 + age)", ""), ("~ ogev(0.5)", ""), ("", "scale = 1 + age")])
def test_a_price_rise_for_everything_costs_just_that(rule, lines):
    fit = fitted(model("param b, c\nscenario tax { y_{alt} = y_{alt} + 0.3 }", lines=lines, rule=rule))
    found = fit.scenarios["tax"]
    assert [found["surplus"][key] for key in ("estimate", "low", "high")] == pytest.approx([-0.3] * 3, abs=1e-6)
    assert found["shares"] == pytest.approx(found["base_shares"], abs=1e-7)


def test_surplus_over_random_tastes():
    fit = fitted(model(FIXED + BETTER + "random r ~ -lognormal(0, 0.5)", "b * x_{alt} + r * y_{alt}"))
    z, weights = np.polynomial.hermite_e.hermegauss(40)
    k = np.exp(0.5 * z)[:, None, None]
    gains = (logsum(0.8 * MOVED - k * Y) - logsum(0.8 * X - k * Y)).mean(axis=1) / k.ravel()
    assert fit.scenarios["better"]["surplus"]["estimate"] == pytest.approx(np.average(gains, weights=weights), rel=3e-3)


@pytest.mark.parametrize(
    ("utility", "of_price"),
    [
        ("c * log(y_{alt})", lambda y: -np.log(y) / 2),
        ('c * (1 + ({alt} == "a")) * y_{alt}', lambda y: y * [-1, -0.5, -0.5]),
    ],
)
def test_a_payment_restores_the_log_sum_where_price_is_not_linear(utility, of_price):
    surplus = fitted(model(FIXED + BETTER, f"b * x_{{alt}} + {utility}")).scenarios["better"]["surplus"]

    def payment(x, moved, y, offered):
        old = logsum(0.8 * x + of_price(y), offered)
        return optimize.brentq(lambda paid: logsum(0.8 * moved + of_price(y + paid), offered) - old, 0, 100)

    assert surplus["estimate"] == pytest.approx(np.mean(list(map(payment, X, MOVED, Y, OFFERED))))
    assert "representative-consumer" in surplus["notes"][0]


def test_removing_an_alternative_in_long_layout_and_several_blocks():
    long = long_panel(WIDE).with_columns(again="picked", open=1)
    blocks = [f"choice {name} when {test} {{\navailable = open\nutility = b * x + c * y\n}}" for name, test in BLOCKS]
    head = 'person id\ntask task\nalternative alt\nprice y\nparam b, c\nscenario shut { open = {alt} != "c" }\n'
    fit = fitted(head + "\n".join(blocks), long)
    b, c = fit.result.values
    found, utility = fit.scenarios["shut"], b * X + c * Y
    assert found["surplus"]["estimate"] == pytest.approx((logsum(utility[:, :2], True) - logsum(utility)).mean() / -c)
    assert found["shares"]["picked.c"] == found["shares"]["again.c"] == 0
    assert found["share_intervals"]["again.a"]["low"] < found["shares"]["again.a"]
    assert fit.wtp["x"]["estimate"] == pytest.approx(-b / c)


BLOCKS = [("picked", "age < 0.5"), ("again", "age >= 0.5")]


def test_money_values_are_refused_where_they_have_no_meaning():
    fit = fitted(model(FIXED + BETTER + "state s { x_a = 1 }", rule="~ regret"))
    found = fit.scenarios["better"]
    assert fit.wtp["x_a"] == fit.states["s"]["surplus"] == found["surplus"]
    assert "regret" in repr(fit).partition("Willingness")[2]
    assert found["surplus"]["estimate"] is None and "no meaning" in found["surplus"]["reason"]
    assert found["shares"]["a"] > found["base_shares"]["a"]


def test_draws_match_the_figure_at_each_set_of_parameters():
    fit = fitted(model("param b, c\nderive ratio = -b / c\n" + BETTER))
    draws = fit.krinsky_robb(3000, seed=4)
    b, c = draws["parameters"].to_numpy().T
    assert draws["derived"]["ratio"].to_numpy() == pytest.approx(-b / c)
    assert draws["wtp"]["x_b"].to_numpy() == pytest.approx(-b / c)
    gains = [logsum(b[:, None, None] * x + c[:, None, None] * Y).mean(axis=1) for x in (MOVED, X)]
    assert draws["surplus"]["better"].to_numpy() == pytest.approx(np.subtract(*gains) / -c)
    slopes = np.array([-1, fit.parameters["b"].estimate / fit.parameters["c"].estimate]) / fit.parameters["c"].estimate
    error = np.sqrt(slopes @ fit.covariance @ slopes)
    assert [fit.derived["ratio"]["error"], fit.wtp["x_a"]["se"]] == pytest.approx([error] * 2)


def test_draws_of_a_median():
    data = wide_panel(200, 6, means=(1, -1), spreads=(0.7, 0.5))
    fit = fitted(model("random b, c ~ normal"), data)
    draws = fit.krinsky_robb(300)
    z = stats.norm.ppf(stats.qmc.Sobol(2, seed=0).random(2**14)).T
    exact = [np.median(-(b + s * z[0]) / (c + t * z[1])) for b, s, c, t in draws["parameters"].rows()]
    assert np.std(draws["wtp"]["x_a"].to_numpy() - exact) < 0.1 * np.std(exact)
    assert np.median(wtp.wtp_distribution(fit.fitted)["x_a"]) == pytest.approx(fit.wtp["x_a"]["median"], rel=1e-3)


def test_intervals_cover_the_true_wtp():
    long = choicelang.Model(
        "task task\nalternative alt\nprice y\nparam b, c\nchoice picked { utility = b * x + c * y }"
    )
    found = [long.fit(long_panel(wide_panel(150, 4, seed))).wtp["x"] for seed in range(200)]
    assert 0.92 <= np.mean([entry["low"] < 2 < entry["high"] for entry in found]) <= 0.98


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("price y_", "price why_", "unknown-name"),
        ("price y_", "price av_", "price-unused"),
        ("price y_{alt}", "price c", "not-data"),
        ("price y_{alt}", "state s { x_a = 1 }", "no-price"),
        ("param b, c", "derive d = b / cc", "unknown-name"),
        ("param b, c", "derive d = b * age", "derive-varies"),
        ("param b, c", "random r ~ normal\nderive d = r", "derive-varies"),
        ("param b, c", "scenario s { xa = 1 }", "unknown-column"),
        ("param b, c", "scenario s { x_a = x_z }", "unknown-name"),
        ("param b, c", "scenario s { x_a = b }", "not-data"),
        ("param b, c", "scenario s { age = 1 }", "change-unused"),
        ("param b, c", "scenario s { x_a = 1, x_a = 2 }", "set-twice"),
        ("param b, c", "scenario s { x_a = log(x_a) }", "outside-domain"),
        ("param b, c", "scenario s { av_{alt} = 0 }", "nothing-available"),
        ("param b, c", "state s against t { x_a = 1 }", "unknown-name"),
    ],
)
def test_mistakes_are_found_before_fitting(old, new, code, monkeypatch):
    monkeypatch.delattr("choicelang.fitting.pipeline.estimate")
    with pytest.raises(choicelang.ChoiceError, match=code):
        fitted(model("param b, c").replace(old, f"{old}\n{new}" if "param" in old else new))


def test_a_failed_figure_does_not_lose_the_fit(monkeypatch):
    monkeypatch.setattr(derived, "figures", lambda fitted: 1 / 0)
    fit = choicelang.Model(model("param b, c\nderive d = b")).fit(WIDE)
    assert fit.converged and fit.wtp and "ZeroDivisionError" in repr(fit)


def test_a_state_with_a_price_that_is_not_linear():
    states = "state now { x_{alt} = 0, y_{alt} = 2 }\nstate later against now { x_{alt} = 1 }"
    found = fitted(model(FIXED + states, "b * x_{alt} + c * log(y_{alt})")).states["later"]
    assert found["surplus"]["estimate"] == pytest.approx(2 * np.exp(1.6) - 2)


def test_a_scenario_for_an_outcome_and_a_caveat():
    data = WIDE.with_columns(yes=pl.col("picked") == "a")
    found = fitted("param b\noutcome yes ~ probit(b * x_a)\n" + BETTER, data)
    expected = special.ndtr(found.result.values * MOVED[:, 0]).mean()
    assert found.scenarios["better"]["shares"]["yes.1"] == pytest.approx(expected)
    fit = fitted(model(FIXED + BETTER, lines="nest n(lambda = 0.6) = a, b", rule="~ nonnormalized"))
    assert "equal lambdas" in fit.scenarios["better"]["surplus"]["notes"][0]


def test_a_class_that_ignores_the_price_has_no_finite_wtp():
    head = FIXED + "classes 2\nmembership {class} == 1"
    found = fitted(model(head, "-b * x_{alt} + ({class} == 1) * c * y_{alt}")).wtp["x_a"]
    assert (found["estimate"], found["classes"]["2"]["median"], found["quantiles"]["5"]) == (None, None, None)
    assert found["median"] == found["quantiles"]["95"] == pytest.approx(-1.6)


@pytest.mark.parametrize("reach", [2.6, -10])
def test_intervals_from_a_subsample_hold_for_a_change_to_few_tasks_or_all(reach):
    data = wide_panel(800, 5)
    fit = fitted(model(f"param b, c\nscenario s {{ x_a = x_a + (x_b > {reach}) }}"), data)
    draws = fit.krinsky_robb(1000)
    b, c = draws["parameters"].to_numpy().T[..., None, None]
    x, offered = matrix(data, "x"), matrix(data, "av") == 1
    old = np.where(offered, b * x + c * matrix(data, "y"), -np.inf)
    new = old + b * (x[:, 1:2] > reach) * [1, 0, 0]
    exact = (logsum(new, True) - logsum(old, True)).mean(axis=1) / -c.ravel()
    assert np.std(draws["surplus"]["s"].to_numpy() - exact) < 0.08 * np.std(exact)
    change = (special.softmax(new, axis=2) - special.softmax(old, axis=2))[..., 0].mean(axis=1)
    found = fit.scenarios["s"]["change_intervals"]["a"]
    assert [found["low"], found["high"]] == pytest.approx(np.quantile(change, [0.025, 0.975]), abs=0.2 * change.std())


@pytest.mark.parametrize(("column", "valued"), [("age", False), ("age_c", True)])
def test_a_trait_in_one_utility_has_no_wtp_but_a_status_quo_does(column, valued):
    data = WIDE.rename({"age": column})
    fit = fitted(model(FIXED, lines=f"utility c += 0.01 * {column}"), data)
    assert (column in fit.wtp) == valued


def test_blocks_on_one_column_keep_their_own_shares():
    block = "choice picked when x_b {} {{\nalternatives a, b, c\navailable = av_{{alt}}\nutility = {} * x_{{alt}}\n}}\n"
    fit = fitted("person id\n" + FIXED + block.format("> 0", "b") + block.format("<= 0", "-3.2 * c") + BETTER)
    for number, asked in enumerate((X[:, 1] > 0, X[:, 1] <= 0), 1):
        before, after = (np.exp(0.8 * number * x[:, 0] - logsum(0.8 * number * x)) * OFFERED[:, 0] for x in (X, MOVED))
        assert fit.shares()[f"picked[{number}].a"]["predicted"] == pytest.approx(before[asked].mean())
        assert fit.scenarios["better"]["shares"][f"picked[{number}].a"] == pytest.approx(after[asked].mean())
    assert set(fit.predict()["answer"]) == set(fit.elasticities()["answer"]) == {"picked[1]", "picked[2]"}


def test_a_bug_in_a_figure_is_loud_and_keeps_the_fit(monkeypatch):
    monkeypatch.setattr(wtp, "figures", lambda fitted: 1 / 0)
    with pytest.warns(RuntimeWarning, match="Traceback"):
        fit = choicelang.Model(model(FIXED)).fit(WIDE)
    assert fit.converged and "a fault in choicelang" in fit.not_computed["wtp"]


def test_intervals_of_a_costly_rule_agree_with_those_from_all_the_cases(monkeypatch):
    fit = fitted(
        model("param b, c\nparam picked.sigma[b] = 1.5 fixed\nparam picked.sigma[c] = 1 fixed\n" + BETTER, rule="~ hev")
    )
    quick = fit.krinsky_robb(200)["surplus"]["better"].to_numpy()
    monkeypatch.setattr(uncertainty, "FEW", uncertainty.ROUGH)
    full = fit.krinsky_robb(200)["surplus"]["better"].to_numpy()
    assert 0 < np.median(np.abs(quick - full)) < 0.01 * np.subtract(*np.quantile(full, [0.75, 0.25]))


def test_a_scenario_that_leaves_a_domain_is_named():
    text = model(FIXED + "scenario free { x_a = -9 }", "b * log(9 + x_{alt}) + c * y_{alt}")
    with pytest.raises(choicelang.ChoiceError, match="in the scenario `free`, `log` of 0") as refusal:
        fitted(text)
    assert "column `x_b`" not in str(refusal.value)
