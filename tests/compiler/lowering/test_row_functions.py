"""Functions that read other rows, each against the same numbers worked out beforehand with polars or numpy."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logsumexp

import choicelang
from choicelang.runtime.integration import integration_for
from choicelang.runtime.problem import prepare
from tests.simulated import LABELS, long_panel, matrix, wide_panel

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

WIDE = wide_panel(people=60, ragged=True)
WIDE = WIDE.with_columns(shown=pl.Series(np.resize(["a|c", "b", "c | b|a"], WIDE.height)), w=1 + pl.col("id") % 3)
LONG = long_panel(WIDE).join(WIDE.select("task", "shown", "w"), on="task").sample(fraction=1, shuffle=True, seed=0)
X, Y, OFFERED = matrix(WIDE, "x"), matrix(WIDE, "y"), matrix(WIDE, "av") == 1
PICKED = WIDE["picked"].to_numpy()[:, None] == np.array(LABELS)
OWNER = WIDE["id"].to_numpy() - 1
SEEN = np.where(OFFERED, Y, np.nan)


def by_person(reduce):
    return np.array([reduce(SEEN[person == OWNER]) for person in OWNER])[:, None]


def lagged(values):
    return np.where((np.diff(OWNER, prepend=-1) == 0)[:, None], np.roll(values, 1, axis=0), np.nan)


def in_task(reduce):
    return reduce(SEEN, axis=1, keepdims=True)


def sd(values, **where):
    return np.nanstd(values, ddof=1, **where)


TERMS = {
    "Y / sd(Y) + X * mean(Y)": Y / sd(SEEN) + X * np.nanmean(SEEN),
    "X * mean(Y, over = person)": X * by_person(np.nanmean),
    "X * sum(Y, person) / count(Y, over = person)": X * by_person(np.nanmean),
    "X * sd(Y, over = person)": X * by_person(sd),
    "Y / most(Y, over = person) + X * least(Y, over = person)": Y / by_person(np.nanmax) + X * by_person(np.nanmin),
    "Y / least(Y, over = task)": Y / in_task(np.nanmin),
    "(Y == most(Y, over = task)) + X * mean(Y, over = task)": (in_task(np.nanmax) == Y) + X * in_task(np.nanmean),
    "X * count(over = task) + Y / sum(Y, over = task)": X * OFFERED.sum(axis=1)[:, None] + Y / in_task(np.nansum),
    "if missing(previous(Z)) then 0 else previous(Z)": np.nan_to_num(lagged(SEEN)),
    "if missing(previous(CHOSE)) then 0 else previous(CHOSE)": np.nan_to_num(lagged(PICKED)),
    '{alt} in split(shown, "|")': np.array([[label in cell for label in LABELS] for cell in WIDE["shown"]]),
    "bend(Y, k = 1) - bend(X, 0)": np.maximum(0, Y - 1) - np.maximum(0, X),
    "piecewise(Y, [1, 2], [1, -2, 3])": np.interp(Y, [0, 1, 2, 3], [0, 1, -1, 2]),
}
MIXTURES = {
    "random": "random b ~ normal(0.4, 0.3)\ndraws 150 quadrature",
    "classes": "classes 2\nparam b per class\nparam b[1] = 0.1\nparam b[2] = 0.7\nweight w",
    "plain": "param b = 0.4",
}


def model(term, layout, mixture="plain", more=""):
    """`X`, `Y` and `CHOSE` are spelled for the layout, and `Z` is `Y` where it is on offer."""
    long = layout == "long"
    names = {"Z": "Y" if long else "(Y * av_{alt})", "X": "x" if long else "x_{alt}", "Y": "y" if long else "y_{alt}"}
    text = f"""
    person id
    task task
    {"alternative alt" * long}
    let bend(x, k) = max(0, x - k)
    param c = -0.5
    {MIXTURES[mixture]}
    choice picked {{
      alternatives a, b, c
      {"" if long else "available = av_{alt}"}
      utility = c * X + b * ({term})
    }}
    {more}
    """
    for name, spelling in (names | {"CHOSE": "picked" if long else "picked == {alt}"}).items():
        text = text.replace(name, spelling)
    return choicelang.Model(text)


def naive(term, mixture, more=lambda utility: 0):
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)
    tastes = {
        "random": zip(0.4 + 0.3 * nodes, weights / weights.sum(), strict=True),
        "classes": [(0.1, 0.5), (0.7, 0.5)],
        "plain": [(0.4, 1)],
    }
    likelihood = 0
    for b, weight in tastes[mixture]:
        utility = np.where(OFFERED, -0.5 * X + b * term, -np.inf)
        tasks = utility[PICKED] - logsumexp(utility, axis=1) + more(utility)
        likelihood += weight * np.exp(np.bincount(OWNER, tasks))
    return np.log(likelihood)


def logliks(model, frame):
    likelihood = prepare(model.checked, frame).likelihood
    given = {"b": 0.4, "c": -0.5, "b[1]": 0.1, "b[2]": 0.7}
    values = np.array([given.get(name, 0.0) for name in likelihood.parameters.names])
    return likelihood.evaluate(values, integration_for(likelihood, model.checked.settings).accurate(values))[0]


@pytest.mark.parametrize("mixture", ["random", "classes"])
@pytest.mark.parametrize(("layout", "frame"), [("wide", WIDE), ("long", LONG)], ids=["wide", "long"])
@pytest.mark.parametrize("term", TERMS)
def test_the_likelihood_is_the_naive_one(term, layout, frame, mixture):
    assert logliks(model(term, layout, mixture), frame) == pytest.approx(naive(TERMS[term], mixture), abs=1e-6)


@pytest.mark.parametrize("mixture", MIXTURES)
@pytest.mark.parametrize(("layout", "frame"), [("wide", WIDE), ("long", LONG)], ids=["wide", "long"])
def test_a_dual_response_reads_the_logsum(layout, frame, mixture):
    dual = model("Y", layout, mixture, "outcome buy ~ logit(logsum(picked) - 1)")
    sign = 2 * (WIDE["task"].to_numpy() % 2) - 1
    expected = naive(Y, mixture, lambda utility: np.log(expit(sign * (logsumexp(utility, axis=1) - 1))))
    assert logliks(dual, frame.with_columns(buy=pl.col("task") % 2)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("layout", "frame"), [("wide", WIDE), ("long", LONG)], ids=["wide", "long"])
def test_scenarios_and_elasticities_follow_a_changed_column(layout, frame):
    term = "Y / least(Y, over = task) + X * mean(Y, over = person) + (if missing(previous(Z)) then 0 else previous(Z))"
    change = 'y = y * (if alt == "a" then 1.2 else 1)' if layout == "long" else "y_a = y_a * 1.2"
    fit = model(f"{term} + Y / sd(Y)", layout, more=f"scenario more {{ {change} }}").fit(frame)

    def shares(factor=1.0, step=0.0):
        if layout == "wide":
            changed = frame.with_columns(y_a=pl.col("y_a") * factor + step)
        else:
            changed = frame.with_columns(
                y=pl.when(pl.col("alt") == "a").then(pl.col("y") * factor + step).otherwise("y")
            )
        sums = fit.predict(changed).group_by("alternative").agg(pl.col("probability").sum()).sort("alternative")
        return sums["probability"].to_numpy() / WIDE.height

    found = fit.elasticities().filter((pl.col("column") == "y_a") | (pl.col("column") == "y") & (pl.col("of") == "a"))
    assert found["elasticity"].to_numpy() == pytest.approx((shares(1 + 1e-7) / shares() - 1) / 1e-7, abs=1e-5)
    assert found["marginal_effect"].to_numpy() == pytest.approx((shares(step=1e-7) - shares()) / 1e-7, abs=1e-5)
    assert [fit.scenarios["more"].shares[label] for label in LABELS] == pytest.approx(shares(1.2))
    assert "least" in str(fit.explain(derivatives=True, person=1))


def test_the_elasticity_of_a_dual_response_follows_every_alternative():
    dual = model("Y", "long", more="param d\noutcome buy ~ logit(logsum(picked) - d)")
    frame = LONG.with_columns(buy=pl.col("task") % 2)
    fit = dual.fit(frame)
    assert not fit.warnings
    dearer = frame.drop("picked", "buy").with_columns(y=pl.col("y") * (1 + 1e-7))
    expected = (fit.shares(dearer)["buy.1"].predicted / fit.shares()["buy.1"].predicted - 1) / 1e-7
    found = fit.elasticities().filter(column="y", answer="buy", alternative="1")
    assert found["elasticity"].item() == pytest.approx(expected, abs=1e-5)


def test_a_payment_leaves_the_prices_of_other_tasks_as_they_are():
    more = "price y\nscenario better { x = x + 1 }"
    own = model("Y / mean(Y, over = person)", "long", more=more).fit(LONG)
    by_hand = model("Y / usual", "long", more=more).fit(LONG.with_columns(usual=pl.col("y").mean().over("id")))
    assert list(own.wtp) == ["x"]
    assert own.wtp["x"].estimate == pytest.approx(by_hand.wtp["x"].estimate)
    assert own.scenarios["better"].surplus.estimate == pytest.approx(by_hand.scenarios["better"].surplus.estimate)


def test_explain_shows_that_a_summary_runs_over_alternatives():
    term = "Y / least(Y, over = task) * sum(age, over = person)"
    text = str(model(term, "wide", more="outcome buy ~ logit(2 * logsum(picked))").explain(derivatives=True))
    for shown in ("y_a", "least(y_{alt}, over = task)", "sum(age, over = person)"):
        assert shown in " ".join(text.split())
    assert "d index[buy] / d logsum[picked] = 2" in text


def test_a_saved_fit_keeps_its_means(tmp_path):
    fit = model("Y / sd(Y) * (age - mean(age))", "long", more="keep age < 1.3 * mean(age)\nderive s = c * sd(Y)").fit(
        LONG
    )
    kept = LONG.filter(pl.col("age") < 1.3 * pl.col("age").mean())
    assert fit.derived["s"].estimate == pytest.approx(fit.parameters["c"].estimate * kept["y"].std())
    fit.save(tmp_path / "fit.json")
    young = kept.filter(pl.col("age") < 0.35)
    whole = fit.predict().filter(pl.col("person").is_in(young["id"].to_list()))
    part = choicelang.load_fit(tmp_path / "fit.json").predict(young)
    assert part["probability"].to_numpy() == pytest.approx(whole["probability"].to_numpy())


def test_a_mean_counts_each_row_as_often_as_its_frequency():
    fit = model("Y", "wide", more="frequency w\nderive s = c * sd(age) / mean(age)").fit(WIDE)
    ages = np.repeat(WIDE["age"].to_numpy(), WIDE["w"].to_numpy())
    assert fit.derived["s"].estimate == pytest.approx(fit.parameters["c"].estimate * ages.std(ddof=1) / ages.mean())


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("sum(picked, over = person) >= 3", pl.col("picked").sum().over("id") >= 3),
        ("count(over = task) == 3", pl.len().over("task") == 3),
        ("most(y, over = task) < 2.5", pl.col("y").max().over("task") < 2.5),
        ("not missing(previous(age))", pl.col("task") > pl.col("task").min().over("id")),
    ],
)
def test_keep_reads_other_rows(condition, expected):
    sample = prepare(model("Y", "long", more=f"keep {condition}").checked, LONG).sample
    assert sorted(sample.table.numbers("x")) == sorted(LONG.filter(expected)["x"])


def test_a_forecast_keeps_the_history_of_people_whom_a_keep_left_out():
    term = "if missing(previous(CHOSE)) then 0 else previous(CHOSE)"
    fit = model(term, "long", more="keep sum(picked, over = person) >= 4").fit(LONG)
    weights = np.exp(fit.parameters["c"].estimate * X + fit.parameters["b"].estimate * TERMS[term]) * OFFERED
    expected = (weights / weights.sum(axis=1, keepdims=True))[OFFERED]
    assert sorted(fit.predict(LONG)["probability"]) == pytest.approx(sorted(expected))


def test_nested_summaries_are_lowered_once_each():
    term = "mean(" * 25 + "Y" + ", over = task)" * 25
    nested = choicelang.Model(str(model(f"X * {term}", "wide")).replace("utility =", "utility c = 0\nutility ="))
    assert np.isfinite(logliks(nested, WIDE.drop("y_c"))).all()


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_simulated_answers_depend_on_the_simulated_answers_before_them(layout):
    term = "if missing(previous(CHOSE)) then 0 else previous(CHOSE)"
    design = wide_panel(people=500, tasks=8)
    design = (long_panel(design) if layout == "long" else design).drop("picked")
    loyal = model(term, layout, more="param d = 0.5\noutcome buy ~ logit(d * logsum(picked))")
    fit = loyal.fit(loyal.simulate(design, values={"b": 2}))
    for name, truth in {"b": 2, "c": -0.5, "d": 0.5}.items():
        assert abs(fit.parameters[name].estimate - truth) < 4 * fit.parameters[name].error


def test_a_term_in_previous_is_identified_beside_random_tastes():
    term = "if missing(previous(CHOSE)) then 0 else previous(CHOSE)"
    text = str(model(term, "wide")).replace("param c = -0.5", "random c ~ normal")
    assert "b" in choicelang.Model(text).check(wide_panel(people=3000, tasks=12)).parameters


def test_piecewise_estimates_a_slope_for_each_piece():
    pieces = "s1 * min(Y, 1) + s2 * max(0, min(Y, 2) - 1) + s3 * max(0, Y - 2)"
    own, by_hand = (
        choicelang.Model(str(model(term, "wide", more=more)).replace("b = 0.4", "b = 1 fixed")).fit(WIDE)
        for term, more in (("piecewise(Y, [1, 2])", ""), (pieces, "param s1, s2, s3"))
    )
    assert list(own.parameters) == ["c", "b", "y.slope1", "y.slope2", "y.slope3"]
    assert own.values == pytest.approx(by_hand.values, abs=1e-5)


@pytest.mark.parametrize("key", ["task task", "task round, turn"])
@pytest.mark.parametrize("person", ["person id", ""])
@pytest.mark.parametrize("alternative", ["alternative alt", ""])
def test_tasks_may_have_several_columns_and_unlabelled_alternatives(key, person, alternative):
    frame = LONG.with_columns(round=pl.col("task") // 12, turn=pl.col("task") % 12)
    body = "param b = 0.4\nparam c = -0.5\nchoice picked { utility = c * x + b * y }"
    keyed = choicelang.Model(f"{key}\n{person}\n{alternative}\n{body}")
    assert logliks(keyed, frame).sum() == pytest.approx(naive(Y, "plain").sum())
    fit = keyed.fit(frame)
    predicted = fit.predict(frame.drop("picked")).sort("row")
    utility = fit.parameters["c"].estimate * pl.col("x") + fit.parameters["b"].estimate * pl.col("y")
    expected = frame.select(p=utility.exp() / utility.exp().sum().over("task"))["p"].to_numpy()
    assert predicted["probability"].to_numpy() == pytest.approx(expected)
    if "," in key:
        assert predicted["task"].to_list() == [f"{a}, {b}" for a, b in frame.select("round", "turn").rows()]
    simulated = keyed.simulate(frame.drop("picked"))
    assert set(simulated.columns) == set(frame.columns)
    assert (simulated.group_by("task").agg(pl.col("picked").sum())["picked"] == 1).all()
    assert keyed.fit(keyed.simulate(frame.drop("picked"), people=70)).n_persons == 70
    assert "task" in str(fit.explain())


@pytest.mark.parametrize(
    ("term", "more", "code", "place"),
    [
        ("sum(Y)", "", "wrong-arguments", "sum(y)"),
        ("mean(Y, over = id)", "", "wrong-arguments", "id"),
        ("count(Y > 1, over = task)", "", "wrong-arguments", "y > 1"),
        ("mean(c * Y)", "", "not-data", "c * y"),
        ("mean(1 / (Y > 1))", "", "outside-domain", "mean(1 / (y > 1))"),
        ("previous(Y)", "", "missing-value", "previous(y)"),
        ("previous(c)", "", "not-data", "c"),
        ("{alt} in split(shown, 1)", "", "wrong-arguments", "1"),
        ('split(shown, "|")', "", "list-as-number", 'split(shown, "|")'),
        ("logsum(picked)", "", "cycle", "logsum(picked)"),
        ("Y", "outcome age ~ normal(logsum(pick))", "unknown-block", "pick"),
        ("Y", "keep logsum(picked) > 0", "not-data", "logsum(picked)"),
    ],
)
def test_misuse_is_located(term, more, code, place):
    with pytest.raises(choicelang.ChoiceError) as caught:
        prepare(model(term, "long", more=more).checked, LONG)
    fault = caught.value.diagnostics[0]
    assert (fault.code, fault.span.text) == (code, place)


@pytest.mark.parametrize("term", ["previous(age)", "mean(age, over = person)"])
def test_other_tasks_need_a_person(term):
    with pytest.raises(choicelang.ChoiceError, match="no-person"):
        prepare(choicelang.Model(str(model(term, "wide")).replace("person id", "")).checked, WIDE)
