"""The likelihood of amounts, its recovery of known parameters, and what it refuses. All data are simulated."""

import goods
import numpy as np
import polars as pl
import pytest
from goods import LONG_MODEL, MODEL, TRUTH
from scipy.special import logsumexp
from simulated import central_differences, likelihood_of, normals_of, points_of

import choicelang

SMALL = goods.purchases(goods.design(people=25))
NO_OUTSIDE = MODEL.replace("  outside rest\n", "").replace(", budget = income", "")
MIXED = MODEL.replace("param b_q,", "random b_q ~ normal\nparam")


def by_person(values):
    return values.reshape(*values.shape[:-1], -1, 3).sum(axis=-1)


def at(likelihood, values):
    return np.array([values[name] for name in likelihood.parameters.names])


def assert_recovers(fit, truth):
    assert fit.converged
    scores = {name: (fit.parameters[name].estimate - value) / fit.parameters[name].se for name, value in truth.items()}
    assert max(map(abs, scores.values())) < 3.5, scores


@pytest.mark.parametrize("outside", [True, False])
@pytest.mark.parametrize("long", [True, False])
def test_the_likelihood_and_its_scores_are_the_naive_ones(outside, long):
    frame, text = goods.purchases(goods.design(people=25), outside=outside), LONG_MODEL if long else MODEL
    text = text if outside else text.replace("  outside rest\n", "").replace(", budget = income", "")
    likelihood = likelihood_of(text, goods.in_long_layout(frame) if long else frame)
    names = likelihood.parameters.names
    assert sorted(names) == sorted(TRUTH)

    def naive(theta):
        return by_person(goods.naive_by_task(frame, dict(zip(names, theta, strict=True)), outside=outside))

    loglik, scores = likelihood.evaluate(at(likelihood, TRUTH), None)
    np.testing.assert_allclose(loglik, naive(at(likelihood, TRUTH)), rtol=1e-10)
    np.testing.assert_allclose(scores, central_differences(naive, at(likelihood, TRUTH)), atol=1e-6)


def test_an_alpha_for_each_good_includes_the_outside_good():
    text = MODEL.replace("asc, gamma per", "asc, alpha per").replace("b_q, alpha,", "b_q,").replace("(gamma,", "(1,")
    likelihood = likelihood_of(text, SMALL)
    alphas = {"alpha[a]": 0.5, "alpha[b]": -1.0, "alpha[c]": 0.0, "alpha[rest]": 0.3}
    x, price, v = goods.matrix(SMALL, "x"), goods.matrix(SMALL, "p"), goods.utilities(SMALL, TRUTH)
    rests = SMALL["income"].to_numpy() - (x * price).sum(axis=1)
    naive = [
        goods.naive_log_density(x[t], v[t], 1.0, goods.by_good(alphas, "alpha"), price[t], 0.7, rests[t], 0.3)
        for t in range(len(x))
    ]
    np.testing.assert_allclose(likelihood.evaluate(at(likelihood, TRUTH | alphas), None)[0], by_person(np.array(naive)))


def test_a_mixed_likelihood_is_the_mean_of_naive_ones():
    likelihood = likelihood_of(MIXED + "draws 20 sobol\n", SMALL)
    points = points_of(likelihood)
    tastes = 0.6 + 0.5 * normals_of(points)[:, 0].repeat(3, axis=0).T
    naive = logsumexp(by_person(np.array([goods.naive_by_task(SMALL, TRUTH, b_q) for b_q in tastes])), axis=0)
    theta = at(likelihood, TRUTH | {"b_q.mean": 0.6, "b_q.sd": 0.5})
    np.testing.assert_allclose(likelihood.evaluate(theta, points)[0], naive - np.log(20))


def test_a_gamma_that_is_left_out_is_estimated_for_each_good():
    likelihood = likelihood_of(
        MODEL.replace("asc, gamma", "asc").replace("(gamma, alpha, sigma,", "(alpha = alpha, sigma = sigma,"), SMALL
    )
    values = {name.replace("gamma", "x.gamma"): value for name, value in TRUTH.items()}
    assert sorted(likelihood.parameters.names) == sorted(values)
    assert likelihood.evaluate(at(likelihood, values), None)[0].sum() == pytest.approx(
        goods.naive_by_task(SMALL, TRUTH).sum()
    )


def test_bounds_follow_lets_and_branches_but_not_sums():
    text = MODEL.replace("(gamma, alpha,", "(gamma + more * (age > 0), curve,")
    text += 'param more\nlet curve = if {alt} == "rest" then alpha else 0\n'
    items = {item.name: item for item in likelihood_of(text, SMALL).parameters.items}
    assert (items["alpha"].high, items["sigma"].low, items["more"].low) == (1, 0, -np.inf)


def test_a_gamma_out_of_range_is_undefined_even_where_nothing_is_consumed():
    frame = SMALL.with_columns(odd=pl.col("x_a") == 0)
    text = MODEL.replace("(gamma,", '(gamma + shift * odd * ({alt} == "a"),') + "param shift\n"
    likelihood = likelihood_of(text, frame)
    assert not np.isfinite(likelihood.evaluate(at(likelihood, TRUTH | {"shift": -2}), None)[0].sum())


def test_recovery_with_a_random_coefficient():
    frame = goods.design(people=500, tasks=4)
    tastes = np.random.default_rng(5).normal(0.6, 0.5, 500).repeat(4)
    fit = choicelang.Model(MIXED).fit(goods.purchases(frame, b_q=tastes))
    assert_recovers(
        fit, {name: value for name, value in TRUTH.items() if name != "b_q"} | {"b_q.mean": 0.6, "b_q.sd": 0.5}
    )


def test_recovery_with_classes():
    frame = goods.design(people=500, tasks=4)
    is_second = (np.random.default_rng(5).random(500) < 0.35).repeat(4)[:, None]
    second = TRUTH | {"b_q": -0.8, "gamma[a]": 4.0}
    amounts = np.where(is_second, goods.drawn(frame, second), goods.drawn(frame))
    frame = frame.with_columns(pl.Series(f"x_{label}", amounts[:, at]) for at, label in enumerate(goods.LABELS))
    text = MODEL.replace("asc, gamma per alternative", "asc per alternative\nparam gamma per alternative per class")
    fit = choicelang.Model(text.replace("param b_q,", "classes 2\nparam b_q per class\nparam")).fit(frame)
    larger, smaller = "12" if fit.parameters["b_q[1]"].estimate > 0 else "21"
    truth = {"alpha": 0.2, "sigma": 0.7, "membership[1]": np.log(0.65 / 0.35) * (1 if larger == "1" else -1)}
    for label, values in ((larger, TRUTH), (smaller, second)):
        truth[f"b_q[{label}]"] = values["b_q"]
        truth |= {f"gamma[{good},{label}]": values[f"gamma[{good}]"] for good in goods.LABELS}
    assert_recovers(fit, truth)


def test_recovery_with_a_latent_variable():
    frame, random = goods.design(people=500, tasks=2), np.random.default_rng(5)
    keen = 0.5 * frame["age"].to_numpy() + random.normal(size=500).repeat(2)
    frame = goods.purchases(frame, b_q=0.6 + 0.4 * keen).with_columns(
        rating=keen + random.normal(0, 0.6, 500).repeat(2)
    )
    text = MODEL.replace("b_q * q", "(b_q + b_keen * keen) * q")
    text += (
        "param b_keen, g_age, loading\nlatent keen ~ normal(g_age * age, 1)\nmeasure rating ~ normal(loading * keen)\n"
    )
    assert_recovers(
        choicelang.Model(text).fit(frame), TRUTH | {"b_keen": 0.4, "g_age": 0.5, "loading": 1, "rating.sd": 0.6}
    )


@pytest.mark.parametrize("units", [1e-7, 1e9])
def test_other_units_give_the_same_fit(units):
    frame = goods.purchases(goods.design())
    fit = choicelang.Model(MODEL).fit(frame)
    other = choicelang.Model(MODEL).fit(frame.with_columns(pl.col("^x_.*$", "income") * units))
    assert other.converged
    assert_recovers(fit, TRUTH)
    for name in ("b_q", "alpha", "sigma", "gamma[b]"):
        factor = units if name.startswith("gamma") else 1
        assert other.parameters[name].estimate == pytest.approx(factor * fit.parameters[name].estimate, rel=1e-4)
        assert other.parameters[name].se == pytest.approx(factor * fit.parameters[name].se, rel=1e-3)


def test_a_frequency_stands_for_repeated_people():
    frame = goods.purchases(goods.design(people=80)).with_columns(copies=1 + pl.col("id") % 2)
    repeated = pl.concat([frame, frame.filter(copies=2).with_columns(pl.col("id") + 1000)])
    fit = choicelang.Model(MODEL + "frequency copies\n").fit(frame)
    assert fit.values == pytest.approx(choicelang.Model(MODEL).fit(repeated).values, abs=1e-4)
    assert fit.values == pytest.approx(choicelang.Model(MODEL + "weight copies\n").fit(frame).values, abs=1e-4)


def in_row(row, **values):
    is_row = pl.int_range(pl.len()) == row
    return SMALL.with_columns(pl.when(is_row).then(value).otherwise(name).alias(name) for name, value in values.items())


def with_line(line):
    return MODEL.replace("  outside rest\n", f"  outside rest\n  {line}\n")


SPENT = sum(pl.col(f"x_{label}") * pl.col(f"p_{label}") for label in goods.LABELS)
LEVEL_PRICES = MODEL.replace(" price = p_{alt},", "")
MISTAKES = [
    (MODEL, in_row(4, x_b=-2.0), "negative-amount", ["-2", "row 4", "x_b"]),
    (MODEL, in_row(5, x_a=500.0), "bad-budget", ["row 5", "more than its budget"]),
    (MODEL, in_row(6, x_a=10.0, x_b=0.0, x_c=0.0, p_a=2.0, income=20.0), "bad-budget", ["row 6", "all of"]),
    (MODEL, in_row(7, x_a=None), "missing-value", ["row 7", "x_a"]),
    (MODEL, in_row(8, x_c=0.1, av_c=0.0), "chosen-unavailable", ["row 8", "`c`"]),
    (MODEL, in_row(9, p_b=0.0), "out-of-range", ["row 9", "p_b", "`price` must be positive"]),
    (MODEL, in_row(9, income=-1.0), "out-of-range", ["row 9", "`budget` must be positive"]),
    (
        NO_OUTSIDE,
        SMALL.filter(SPENT > 0).vstack(in_row(0, x_a=0.0, x_b=0.0, x_c=0.0)[:1]),
        "bad-budget",
        ["nothing is"],
    ),
    (MODEL.replace("  outside rest\n", ""), SMALL.filter(SPENT > 0), "bad-budget", ["less than", "outside rest"]),
    (MODEL.replace(", budget = income", ""), SMALL, "bad-budget", ["no `budget`"]),
    (MODEL.replace("= income", "= income * sigma"), SMALL, "not-data", ["`budget`"]),
    (MODEL.replace("choice x_{alt}", "choice x_a"), SMALL, "wrong-columns", ["each alternative"]),
    (MODEL.replace("gamma, alpha,", "gamma, 1,").replace("b_q, alpha", "b_q"), SMALL, "out-of-range", ["`alpha`"]),
    (
        MODEL.replace("asc, gamma per alternative", "asc, gamma per alternative base a"),
        SMALL,
        "start-out-of-bounds",
        ["`base`"],
    ),
    (MODEL, SMALL.with_columns(x_c=0.0), "never-chosen", ["nobody consumes `c`", "gamma[c]"]),
    (LEVEL_PRICES, SMALL.with_columns(income=100.0), "free-scale", ["`sigma`", "`alpha`", "prices"]),
    (NO_OUTSIDE, SMALL.filter(SPENT > 0), "every-alternative", ["base"]),
    (MODEL.replace("b_q, alpha,", "b_q,") + "random alpha ~ normal", SMALL, "out-of-range", ["1 - exp(alpha)"]),
    (with_line("available rest = age > 0"), SMALL, "bad-outside", ["always"]),
    (with_line("nest near = a, b"), SMALL, "not-for-amounts", ["`nest`", "error component"]),
    (with_line("scale = 2"), SMALL, "not-for-amounts", ["`sigma`"]),
    (with_line("sample 2"), SMALL, "not-for-amounts", ["`sample`"]),
    (with_line("consider a = 0.5"), SMALL, "not-for-amounts", ["screening"]),
    (MODEL.replace("x_{alt} ~", "x_{alt} shares ~"), SMALL, "not-for-amounts", ["`shares`"]),
    (MODEL + "price p_{alt}\n", SMALL, "not-for-amounts", ["price = p_{alt}"]),
    (MODEL + "outcome age ~ normal(logsum(x_{alt}))", SMALL, "not-for-amounts", ["log-sum"]),
    (MODEL + "state better { q_a = 1 }\n", SMALL, "not-for-amounts", ["`scenario`"]),
]


@pytest.mark.parametrize(
    ("text", "frame", "code", "words"), MISTAKES, ids=[f"{one[2]} {one[3][-1]}" for one in MISTAKES]
)
def test_mistakes_are_named(text, frame, code, words):
    with pytest.raises(choicelang.ChoiceError) as refusal:
        choicelang.Model(text).fit(frame)
    first = refusal.value.diagnostics[0]
    assert first.code == code
    assert [word for word in words if word not in f"{first.message} {first.fix}"] == []


def test_two_curvatures_for_one_good_bring_a_warning():
    text = MODEL.replace("asc, gamma per", "asc, gamma, alpha per").replace("b_q, alpha,", "b_q,")
    with pytest.warns(choicelang.ChoiceWarning, match="weakly-identified"):
        choicelang.Model(text).check(SMALL)
