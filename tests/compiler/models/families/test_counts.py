"""Counts and shares: against 60-digit arithmetic and SciPy, and in every part of the product. Data are simulated."""

import itertools

import mpmath as mp
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from simulated import likelihood_of

import choicelang
from choicelang import ChoiceError

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

FORMS = {  # the further arguments, as (zero, least, on_site)
    "": (0, 0, 0),
    ", zero = z": (1, 0, 0),
    ", least = 1": (0, 1, 0),
    ", on_site = 1": (0, 0, 1),
    ", zero = z, least = 1": (1, 1, 0),
}
COUNTS = [0, 1, 2, 7, 8, 9, 60, 4000, 3_000_000, 10**10]
LOG_RATIOS = [-30, -3, -0.021, -0.019, -1e-4, 0, 1e-6, 0.019, 0.021, 0.7, 12]  # of the mean to the count


def exact_log_probability(y, index, dispersion, zero, least, on_site):
    mean = mp.exp(index)

    def plain(y):
        if not dispersion:
            return y * index - mean - mp.loggamma(y + 1)
        r = 1 / dispersion
        ways = mp.loggamma(y + r) - mp.loggamma(r) - mp.loggamma(y + 1)
        return ways + r * mp.log(r / (r + mean)) + y * mp.log(mean / (r + mean))

    if on_site:
        return plain(y) + mp.log(y) - index
    if y == 0:
        return mp.log(zero + (1 - zero) * (1 - least) * mp.exp(plain(0)))
    return mp.log(1 - zero) + plain(y) - least * mp.log(-mp.expm1(plain(0)))


def scipy_pmf(y, mean, dispersion, zero=0.0, least=0, on_site=0):
    plain = stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean)) if dispersion else stats.poisson(mean)
    if on_site:
        return y * plain.pmf(y) / mean
    return zero * (y == 0) + (1 - zero) * (plain.pmf(y) * (y > 0) / plain.sf(0) if least else plain.pmf(y))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "dispersions", [[0], [1e-14, 1e-7, 0.01, 0.125, 0.9, 40]], ids=["poisson", "negative_binomial"]
)
def test_probabilities_and_scores_keep_their_digits(form, dispersions):
    inflated, least, on_site = FORMS[form]
    counts = [y for y in COUNTS if y or inflated or not (least or on_site)]
    rows = [(y, np.log(max(y, 1)) + ratio) for y, ratio in itertools.product(counts, LOG_RATIOS)]
    family = "negative_binomial(x + a, d" if dispersions[0] else "poisson(x + a"
    likelihood = likelihood_of(f"param a, d, z\noutcome y ~ {family}{form})", pl.DataFrame(np.array(rows), ["y", "x"]))

    def exact(a, d, z):
        return np.array([exact_log_probability(int(y), x + a, d, z * inflated, least, on_site) for y, x in rows])

    for dispersion in dispersions:
        loglik, scores = likelihood.evaluate(np.array([0, dispersion, 0.3]))
        with mp.workdps(90):
            theta, step = np.array([mp.mpf(0), mp.mpf(dispersion), mp.mpf(0.3)]), mp.mpf(10) ** -35
            centre = exact(*theta)
            np.testing.assert_allclose(loglik, centre.astype(float), rtol=1e-10, atol=1e-13)
            for at in (0, 1, 2) if dispersion else (0, 2):
                slopes = ((exact(*(theta + step * np.eye(3)[at])) - centre) / step).astype(float)
                # One rounding of the index moves the score by that of the count.
                assert (
                    np.abs(scores[:, at] - slopes) <= 1e-7 * np.abs(slopes) + 1e-13 * (np.array(rows)[:, 0] + 1)
                ).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-4, 3), st.floats(0, 1.5), st.floats(0.001, 0.95), st.sampled_from(list(FORMS)))
def test_probabilities_add_up_to_one(index, dispersion, zero, form):
    inflated, least, on_site = FORMS[form]
    frame = pl.DataFrame({"y": np.arange(0 if inflated else least + on_site, 1500)})
    likelihood = likelihood_of(f"param a, d, z\noutcome y ~ negative_binomial(a, d{form})", frame)
    assert np.exp(likelihood.evaluate(np.array([index, dispersion, zero]))[0]).sum() == pytest.approx(1, abs=1e-11)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dispersion", [0, 0.8])
def test_simulated_counts_and_the_predicted_mean_follow_the_distribution(form, dispersion):
    inflated, least, on_site = FORMS[form]
    family = f"negative_binomial(a, {dispersion}" if dispersion else "poisson(a"
    model = choicelang.Model(f"param a = 0.4\nlet z = 0.3\noutcome y ~ {family}{form})")
    frame = model.simulate(people=40_000, seed=2)
    values = np.arange(200)
    chances = scipy_pmf(values, np.exp(0.4), dispersion, 0.3 * inflated, least, on_site)
    seen = np.bincount(frame["y"], minlength=len(values))
    assert (np.abs(seen - len(frame) * chances) <= 4.5 * np.sqrt(len(frame) * chances) + 2 * (chances > 0)).all()
    fit = model.fit(frame)
    chances = scipy_pmf(values, np.exp(fit.values[0]), dispersion, 0.3 * inflated, least, on_site)
    assert fit.shares()["y"]["predicted"] == pytest.approx(chances @ values, rel=1e-9)
    assert not fit.warnings


@pytest.mark.parametrize("arguments", ["log(a), 1", "0, 1 * a", "0, 1, zero = 1 * a"])
def test_an_argument_out_of_its_range_gives_no_probability(arguments):
    likelihood = likelihood_of(f"param a\noutcome y ~ negative_binomial({arguments})", pl.DataFrame({"y": [0, 3]}))
    assert not np.isfinite(likelihood.evaluate(np.array([-0.01]))[0]).any()


def travel(rows=1500, seed=0, level=1.5, dispersion=0.0):
    rng = np.random.default_rng(seed)
    cost, quality = rng.uniform(5, 60, rows), rng.integers(0, 3, rows)
    speed = rng.gamma(1 / dispersion, dispersion, rows) if dispersion else 1
    trips = rng.poisson(speed * np.exp(level - 0.04 * cost + 0.3 * quality))
    return pl.DataFrame({"trips": trips, "cost": cost, "quality": quality})


TRAVEL = "param a, b_cost, b_quality\nlet index = a + b_cost * cost + b_quality * quality\n"


@pytest.mark.parametrize(
    ("family", "dispersion"), [("poisson", 0), ("negative_binomial", 0.3), ("negative_binomial", 2e-4)]
)
def test_counts_in_the_millions_are_fitted_from_no_start(family, dispersion):
    fit = choicelang.Model(f"{TRAVEL}outcome trips ~ {family}(index)").fit(travel(level=17, dispersion=dispersion))
    assert fit.converged and not fit.warnings
    for found, truth in zip(fit.parameters.values(), [17, -0.04, 0.3, dispersion], strict=False):
        assert abs(found.estimate - truth) < 4 * found.se


def test_without_overdispersion_the_negative_binomial_ends_at_the_poisson():
    frame = travel().with_columns(trips=pl.Series(np.random.default_rng(1).binomial(6, 0.4, 1500)))
    poisson, wider = (
        choicelang.Model(f"{TRAVEL}outcome trips ~ {family}(index)").fit(frame)
        for family in ("poisson", "negative_binomial")
    )
    assert wider.converged and wider.parameters["trips.dispersion"].estimate == 0
    assert wider.loglik == pytest.approx(poisson.loglik, abs=1e-6)
    assert wider.parameters["a"].se == pytest.approx(poisson.parameters["a"].se, rel=1e-4)
    assert "use `poisson`" in wider.warnings[0]


def test_an_overdispersed_poisson_is_warned_of_unless_its_errors_are_robust():
    text, frame = f"{TRAVEL}outcome trips ~ poisson(index)\n", travel(dispersion=1.0)
    assert "[overdispersed]" in choicelang.Model(text).fit(frame).warnings[0]
    assert not choicelang.Model(text + "errors robust").fit(frame).warnings


def test_a_random_intercept_has_the_likelihood_that_quadrature_gives():
    frame = travel(120).with_columns(id=np.arange(120) // 4)
    text = f"person id\n{TRAVEL}random u ~ normal(0)\noutcome trips ~ negative_binomial(index + u, 0.2, zero = 0.1)"
    fit = choicelang.Model(text.replace("normal(0)", "normal(0, 0.6)")).fit(frame)
    a, b_cost, b_quality = fit.values
    nodes, weights = special.roots_hermitenorm(80)
    means = np.exp((a + b_cost * frame["cost"] + b_quality * frame["quality"]).to_numpy()[:, None] + 0.6 * nodes)
    chances = scipy_pmf(frame["trips"].to_numpy()[:, None], means, 0.2, zero=0.1).reshape(30, 4, -1).prod(axis=1)
    assert fit.loglik == pytest.approx(np.log(chances @ weights / weights.sum()).sum(), abs=2e-3)


FAMILIES = {
    "poisson(index)": "",
    "negative_binomial(index)": "param y.dispersion = 0.4",
    "poisson(index, zero = z)": "param z = 0.2",
    "negative_binomial(index, on_site = 1)": "param y.dispersion = 0.4",
    "fractional_logit(index, trials = 20)": "",
    "fractional_logit(index)": "",
}
MIXTURES = {
    "mixed": "random b ~ normal\nparam b.mean = 0.5\nparam b.sd = 0.4",
    "classes": "classes 2\nparam b per class\nparam b[1] = 0.9\nparam b[2] = -0.4\nparam membership[1] = 0.6",
}


@pytest.mark.parametrize("mixture", MIXTURES)
@pytest.mark.parametrize("family", FAMILIES)
def test_known_parameters_are_recovered(family, mixture):
    lines = ["levels x = -2..2\nparam a = 0.5\nlet index = a + b * x", MIXTURES[mixture], FAMILIES[family]]
    model = choicelang.Model("\n".join(["person id", *lines, f"outcome y ~ {family}"]))
    fit = model.fit(model.simulate(people=400, tasks=6, seed=3))
    truth = {"a": 0.5, "b.mean": 0.5, "b.sd": 0.4, "b[1]": 0.9, "b[2]": -0.4, "membership[1]": 0.6}
    truth |= {"y.dispersion": 0.4, "z": 0.2}
    assert fit.converged and not fit.warnings
    for name, found in fit.parameters.items():
        assert found.fixed or abs(found.estimate - truth[name]) < 4 * found.se


def test_a_count_measures_a_latent_variable_and_is_sampled_by_bayes():
    text = """
        levels x = -2..2 each person
        param a = 1
        param g = 0.4
        param loading = 0.5
        latent keen ~ normal(g * x, 1)
        measure visits ~ poisson(a + loading * keen)
        measure stated ~ normal(keen, 0.5)
    """
    frame = choicelang.Model(text).simulate(people=300, seed=1)
    best, sampled = (choicelang.Model(text + more).fit(frame) for more in ("", "method bayes"))
    assert best.converged and sampled.converged
    for (name, found), truth in zip(best.parameters.items(), [1, 0.4, 0.5], strict=True):
        assert abs(found.estimate - truth) < 4 * found.se
        assert abs(sampled.parameters[name].estimate - found.estimate) < 0.3 * found.se


def test_sampling_on_site_may_differ_by_row():
    frame = travel(300).with_columns(met=(pl.col("trips") > 0) & (pl.col("quality") == 1))
    likelihood = likelihood_of(f"{TRAVEL}outcome trips ~ poisson(index, on_site = met)", frame)
    means = np.exp(1 - 0.03 * frame["cost"] + 0.2 * frame["quality"]).to_numpy()
    expected = stats.poisson.logpmf(frame["trips"] - frame["met"], means)
    np.testing.assert_allclose(likelihood.evaluate(np.array([1, -0.03, 0.2]))[0], expected, rtol=1e-12)


def test_surplus_is_the_area_under_the_population_s_demand():
    frame = travel().filter(pl.col("trips") > 0)
    text = f"{TRAVEL}outcome trips ~ poisson(index, least = 1)\nprice cost\nscenario better {{ quality = quality + 1 }}"
    fit = choicelang.Model(text).fit(frame)
    a, b_cost, b_quality = fit.values
    per_trip = fit.surplus_per_trip["trips"]
    assert per_trip.estimate == pytest.approx(-1 / b_cost)
    assert per_trip.se == pytest.approx(fit.parameters["b_cost"].se / b_cost**2, rel=1e-3)

    def area(step):
        index = (a + b_cost * frame["cost"] + b_quality * (frame["quality"] + step)).to_numpy()
        return integrate.quad(lambda rise: np.exp(index + b_cost * rise).mean(), 0, np.inf)[0]

    assert fit.scenarios["better"].surplus.estimate == pytest.approx(area(1) - area(0), rel=1e-6)
    assert "surplus per trip" in str(fit) and "Means in scenario better" in str(fit)
    assert fit.forecast().means == fit.scenarios["better"].means == ["trips"]


@pytest.mark.parametrize("seed", [1, 2, 3, 109, 117, 270])
def test_a_dispersion_that_runs_off_on_site_is_named_and_holding_it_gives_a_fit(seed):
    frame = pl.DataFrame({"y": stats.logser.rvs(0.97, size=200, random_state=seed)})
    text = "param a\noutcome y ~ negative_binomial(a, on_site = 1)\n"
    fit = choicelang.Model(text).fit(frame)
    assert fit.converged and fit.parameters["y.dispersion"].limit == "+inf"
    assert "vary more than any negative binomial" in "".join(fit.warnings)
    assert choicelang.Model(text + "param y.dispersion = 1 fixed\nerrors robust").fit(frame).converged


def test_extra_zeros_on_site_have_no_effect():
    with pytest.raises(ChoiceError) as refusal:
        choicelang.Model("param a, z\noutcome y ~ poisson(a, zero = z, on_site = 1)").fit(
            pl.DataFrame({"y": [1, 4, 2]})
        )
    assert refusal.value.diagnostics[0].code == "unused-parameter"


@pytest.mark.parametrize(
    ("arguments", "sign", "reason"),
    [
        ("a + b * log(cost)", 1, "not linear"),
        ("a + b * cost, zero = logistic(cost / 100 - 3)", 1, "changes `zero`"),
        ("a + b * cost", -1, "do not fall"),
    ],
)
def test_a_surplus_without_meaning_is_refused(arguments, sign, reason):
    text = f"param a, b\noutcome trips ~ poisson({arguments})\nprice cost\nscenario dearer {{ cost = cost + 1 }}"
    fit = choicelang.Model(text).fit(travel().with_columns(cost=sign * pl.col("cost")))
    for surplus in fit.surplus_per_trip["trips"], fit.scenarios["dearer"].surplus:
        assert surplus.estimate is None and reason in surplus.reason
    assert any("[price-liked]" in warning for warning in fit.warnings) == (sign < 0)


def test_shares_take_robust_errors_and_mixing_them_without_trials_is_warned_of():
    text = "levels x = -2..2\nparam a = 0.3\nparam b = 0.6\noutcome y ~ fractional_logit(a + b * x)"
    frame = choicelang.Model(text).simulate(people=500, seed=1)
    fit, x, y = choicelang.Model(text).fit(frame), frame["x"].to_numpy(), frame["y"].to_numpy()
    mean, columns = special.expit(fit.values[0] + fit.values[1] * x), np.array([np.ones_like(x), x])
    assert fit.loglik == pytest.approx((y * np.log(mean) + (1 - y) * np.log(1 - mean)).sum())
    bread = np.linalg.inv(columns * mean * (1 - mean) @ columns.T)
    assert fit.errors == "robust"
    np.testing.assert_allclose(fit.covariance, bread @ (columns * (y - mean) ** 2 @ columns.T) @ bread, rtol=1e-4)
    mixed = choicelang.Model(text.replace("param b = 0.6", "random b ~ normal"))
    assert "mixed-shares" in [warning.code for warning in mixed.check(frame).warnings]


@pytest.mark.parametrize(
    ("family", "answer", "message"),
    [
        ("poisson(a)", -1, "is negative.*row 2"),
        ("poisson(a)", 1.5, "not a whole number"),
        ("poisson(a, least = 1)", 0, "`least` rules out"),
        ("negative_binomial(a, on_site = 1)", 0, "`on_site` rules out"),
        ("poisson(a, least = 2)", 2, "`least` must be 0 or 1"),
        ("poisson(a, least = a)", 2, "`least`.*data"),
        ("poisson(a, zero = 1.5)", 2, "between 0 and 1"),
        ("fractional_logit(a)", 35, "not a share"),
        ("fractional_logit(a, trials = 0)", 1, "`trials` must be positive"),
    ],
)
def test_mistakes_are_named(family, answer, message):
    with pytest.raises(ChoiceError, match=message):
        choicelang.Model(f"param a\noutcome y ~ {family}").fit(pl.DataFrame({"y": [1.0, 1.0, float(answer), 1.0]}))


def test_explain_shows_only_the_forms_in_use():
    plain, inflated = (
        str(choicelang.Model(f"param a, z\noutcome y ~ poisson(a{form})").explain()) for form in ("", ", zero = z")
    )
    assert "Pr(y) = f(y)" in " ".join(plain.split()) and "(1 - zero)" in inflated and "on_site then" not in inflated
