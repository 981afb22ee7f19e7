"""Contingent valuation on simulated surveys, against closed forms and scipy."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import hermite
from scipy import integrate, interpolate, optimize, stats
from scipy.special import expit, logit, softmax

import choicelang
from choicelang import ChoiceError
from choicelang.analysis.valuation.amounts import AmountGrid
from choicelang.analysis.valuation.turnbull import turnbull

BIDS = np.array([5.0, 10, 20, 40, 80])
LINEAR = "param a, b\noutcome yes ~ logit(a + b * bid)\nprice bid"


def survey(people=600, tasks=1, seed=0):
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(people), tasks)
    income, female, taste = (
        rng.uniform(100, 300, people)[owner],
        rng.integers(2, size=people)[owner],
        rng.normal(size=people),
    )
    wtp = np.exp(2.4 + 0.003 * income + 0.3 * female + 0.6 * taste[owner] + 0.3 * rng.logistic(size=len(owner)))
    bid = rng.choice(BIDS, len(owner))
    ladder = np.column_stack([0 * bid, bid / 2, bid, 2 * bid, np.inf * bid])
    step = (wtp[:, None] >= ladder).sum(axis=1)
    low, high = (ladder[np.arange(len(bid)), at] for at in (step - 1, step))
    columns = {"id": owner, "income": income, "female": female, "bid": bid, "yes": wtp >= bid, "amount": wtp}
    return pl.DataFrame(columns | {"below": low / bid, "above": high / bid})


def fitted(text, frame):
    fit = choicelang.Model(text).fit(frame)
    assert fit.converged, fit.reason
    return {name: parameter.estimate for name, parameter in fit.parameters.items()}, fit.valuation, fit


def estimates(valuation, *keys):
    return [valuation[key]["estimate"] for key in keys or ("median", "mean", "mean_truncated")]


def by_scipy(curve, top=80):
    median = optimize.brentq(lambda t: curve(t) - 0.5, 1e-6, 1e4)
    truncated = integrate.quad(curve, 0, top)[0]
    return [median, truncated + integrate.quad(curve, top, np.inf)[0], truncated]


LAWS = [  # the error of log WTP, its spread, and the mean of WTP when its location is zero
    *((stats.norm, sigma, np.exp(sigma**2 / 2)) for sigma in (0.3, 4)),
    *((stats.logistic, sigma, 1 / np.sinc(sigma)) for sigma in (0.15, 0.98)),
    (stats.gumbel_l, 2, 2),
]


@given(st.sampled_from(LAWS), st.sampled_from([1e-3, 1, 1e6]), st.floats(2, 200))
def test_the_line_integrates_light_and_heavy_tails_in_any_currency(law, unit, median):
    error, sigma, mean = law
    line, scale = AmountGrid.around(BIDS * unit), unit * median / np.exp(sigma * error.median())

    def curve(amounts):
        return error.sf(np.log(amounts.clip(1e-300) / scale) / sigma)

    shares = curve(line.amounts[None])
    assert line.means(shares)["mean"][0] == pytest.approx(scale * mean, rel=1e-4)
    assert line.median(shares, curve)[0] == pytest.approx(unit * median)


def test_a_linear_logit_has_hanemanns_figures_and_fiellers_interval():
    p, valuation, fit = fitted(LINEAR, survey())
    a, b = p["a"], -p["b"]
    mean = np.logaddexp(0, a) / b
    expected = [a / b, mean, mean - np.logaddexp(0, a - 80 * b) / b, a / b]
    assert estimates(valuation, "median", "mean", "mean_truncated", "mean_signed") == pytest.approx(expected)

    def z(t):
        return (a - b * t) / np.sqrt([1, t] @ fit.covariance @ [1, t])

    ends = [optimize.brentq(lambda t, end=end: z(t) - end, 0, 200) for end in (1.96, -1.96)]
    assert [valuation["median"]["low"], valuation["median"]["high"]] == pytest.approx(ends, rel=0.01)
    curve = {key: np.array(values) for key, values in valuation["curve"].items()}
    np.testing.assert_allclose(curve["estimate"], expit(a - b * curve["bid"]))
    assert ((curve["low"] < curve["estimate"]) & (curve["estimate"] < curve["high"])).all()


def test_covariates_are_at_their_weighted_means_and_people_have_their_own():
    frame = survey().with_columns(w=1 + pl.col("female"))
    text = """param a, g, b, b_female
    weight w
    let cost = bid / 10
    outcome yes ~ logit(a + g * log(income) + (if female then b_female else b) * cost)
    price cost"""
    p, valuation, _ = fitted(text, frame)
    a, w = p["a"] + p["g"] * np.log(frame["income"].to_numpy()), frame["w"].to_numpy()
    b = -np.where(frame["female"], p["b_female"], p["b"])
    assert valuation["median"]["estimate"] == pytest.approx(np.average(a, weights=w) / np.average(b, weights=w))
    assert valuation["mean_of_people"]["estimate"] == pytest.approx(np.average(np.logaddexp(0, a) / b, weights=w))


def test_nobody_pays_more_than_their_income():
    text = "param a, b = 1\noutcome yes ~ logit(a + b * log(1 - bid / income))\nprice bid"
    p, valuation, _ = fitted(text, frame := survey())
    income = 1 / (1 / frame["income"]).mean()  # the term that is averaged is 1 / income
    expected = integrate.quad(lambda t: expit(p["a"] + p["b"] * np.log(1 - t / income)), 0, income)[0]
    assert valuation["mean"]["estimate"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("slope", "term", "reason"),
    [(-0.8, "log(bid)", "to the power -0.8"), (-1, "log(bid)", "to the power -1"), (0.01, "bid", "any amount")],
)
def test_a_mean_that_diverges_is_null_with_its_reason(slope, term, reason):
    _, valuation, fit = fitted(f"param a\noutcome yes ~ logit(a + {slope} * {term})\nprice bid", survey())
    assert valuation["mean"]["estimate"] is None and reason in valuation["mean"]["reason"]
    assert 0 < valuation["mean_truncated"]["estimate"] < 80 and "infinite" in str(fit)


@pytest.mark.parametrize("price", ["bid", "wtp"])
def test_double_bounded_answers(price):
    text = f"outcome wtp between below * bid and above * bid ~ lognormal\nprice {price}"
    p, valuation, _ = fitted(text, survey())
    assert estimates(valuation) == pytest.approx(
        by_scipy(stats.lognorm(p["wtp.sigma"], 0, np.exp(p["wtp.mu"])).sf, 160)
    )
    assert valuation["turnbull"]["high"] < valuation["mean"]["high"]


def test_open_ended_answers_have_their_sample_mean_as_the_bound():
    _, valuation, _ = fitted("outcome amount ~ weibull\nprice amount", frame := survey(200))
    assert valuation["turnbull"]["estimate"] == pytest.approx(frame["amount"].mean())
    assert valuation["turnbull"]["se"] == pytest.approx(frame["amount"].std(ddof=0) / np.sqrt(200))


def test_the_curve_is_averaged_over_random_coefficients():
    text = "person id\nrandom a ~ normal\nparam b\noutcome yes ~ logit(a + b * log(bid))\nprice bid"
    p, valuation, _ = fitted(text, survey(300, 4))
    nodes = hermite(60)
    expected = by_scipy(lambda t: sum(w * expit(p["a.mean"] + p["a.sd"] * z + p["b"] * np.log(t)) for z, w in nodes))
    assert estimates(valuation) == pytest.approx(expected, rel=1e-5)


def test_the_curve_is_averaged_over_classes_and_given_for_each():
    text = "person id\nclasses 2\nstarts 3\nparam a per class\nparam b\noutcome yes ~ logit(a + b * bid)\nprice bid"
    p, valuation, _ = fitted(text, survey(300, 4))
    shares, a = softmax([p["membership[1]"], 0]), np.array([p["a[1]"], p["a[2]"]])
    assert estimates(valuation) == pytest.approx(by_scipy(lambda t: shares @ expit(a + p["b"] * t)))
    assert valuation["classes"]["2"]["median"]["estimate"] == pytest.approx(-a[1] / p["b"])


def test_a_spline_in_the_bid_is_integrated_along_its_straight_ends():
    text = "param a\noutcome yes ~ logit(a + spline(bid, 0))\nprice bid"
    _, valuation, _ = fitted(text, frame := survey())
    index = interpolate.CubicSpline(BIDS, logit(frame.group_by("bid").mean().sort("bid")["yes"]), bc_type="natural")

    def curve(t):
        inside = np.clip(t, 5, 80)
        return expit(index(inside) + (t - inside) * index(inside, 1))

    assert estimates(valuation, "mean_truncated") == pytest.approx([integrate.quad(curve, 0, 80)[0]], rel=1e-5)
    assert curve(valuation["median"]["estimate"]) == pytest.approx(0.5, abs=1e-5)


def test_frequencies_stand_for_people():
    frame = survey().select("bid", "yes")
    whole, grouped = fitted(LINEAR, frame)[1], fitted(f"frequency len\n{LINEAR}", frame.group_by("bid", "yes").len())[1]
    for key in ("median", "mean", "turnbull"):
        for figure in ("estimate", "low", "high"):
            assert grouped[key][figure] == pytest.approx(whole[key][figure], rel=1e-4)
    # Haab and McConnell's variance, for shares that already fall
    shares, asked = frame.group_by("bid").agg(pl.col("yes").mean(), pl.len()).sort("bid").to_numpy().T[1:]
    steps = np.diff(BIDS, prepend=0)
    assert whole["turnbull"]["estimate"] == pytest.approx(shares @ steps)
    assert whole["turnbull"]["se"] == pytest.approx(np.sqrt(shares * (1 - shares) / asked @ steps**2))


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans(), st.integers(1, 5)), min_size=1, max_size=30))
def test_turnbull_pools_yes_no_answers_as_isotonic_regression_does(answers):
    bid, yes, weights = np.array(answers, float).T
    found = turnbull(np.where(yes, bid, -np.inf), np.where(yes, np.inf, bid), weights)
    asked, agreed = (np.array([w[bid == b].sum() for b in found.bids]) for w in (weights, weights * yes))
    expected = optimize.isotonic_regression(agreed / asked, weights=asked, increasing=False).x
    np.testing.assert_allclose(found.shares, expected, atol=1e-12)


def test_turnbull_for_intervals_is_the_most_likely_distribution():
    frame = survey(300)
    low, high = ((frame[end] * frame["bid"]).to_numpy() for end in ("below", "above"))
    found = turnbull(low, high, np.ones(300))
    inside = (low[:, None] <= found.bids) & (found.bids < high[:, None])
    best = optimize.minimize(lambda x: -np.log(inside @ softmax(x)).sum(), np.zeros(len(found.bids)), tol=1e-9)
    assert found.bound == pytest.approx(softmax(best.x) @ found.bids, rel=1e-4)
    nudged = turnbull(low, high, np.r_[1.001, np.ones(299)])
    assert (nudged.bound - found.bound) / 0.001 == pytest.approx(found.influence[0], rel=0.01)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (LINEAR.replace("price bid", "price income"), "price-unused"),
        (LINEAR.replace("price bid", "price bdi"), "unknown-name"),
        ("param a per bid\noutcome yes ~ logit(a)\nprice bid", "price-as-label"),
    ],
)
def test_a_price_that_gives_no_curve_is_refused(text, code):
    with pytest.raises(ChoiceError) as refusal:
        choicelang.Model(text).fit(survey())
    assert refusal.value.diagnostics[0].code == code
