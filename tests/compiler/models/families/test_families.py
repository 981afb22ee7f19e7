"""Every family of answers, from the centre to far in both tails, against 60-digit arithmetic."""

import mpmath as mp
import numpy as np
import polars as pl
import pytest
from simulated import likelihood_of

import choicelang
from choicelang import ChoiceError

ERRORS = {  # the density, and the distribution function from below and from above
    "normal": (mp.npdf, mp.ncdf, lambda x: mp.ncdf(-x)),
    "logistic": (
        lambda x: mp.exp(x) / (1 + mp.exp(x)) ** 2,
        lambda x: 1 / (1 + mp.exp(-x)),
        lambda x: 1 / (1 + mp.exp(x)),
    ),
    "gumbel": (lambda x: mp.exp(x - mp.exp(x)), lambda x: -mp.expm1(-mp.exp(x)), lambda x: mp.exp(-mp.exp(x))),
}
LOCATIONS = [-300, -45, -9, -1.5, 0, 0.3, 2, 12, 50, 800]
INTERVALS = [(0.5, 2), (1, 1.001), (3, np.inf), (0, 0.7), (1.5, 1.5)]


def log_between(error, low, high):
    _, below, above = ERRORS[error]
    low, high = (min(max(end, -(10**6)), 10**4) for end in (low, high))
    return mp.log(above(low) - above(high) if low > 0 else below(high) - below(low))


def check(likelihood, theta, exact):
    """`exact` gives each row's log-probability, from the parameters."""
    loglik, scores = likelihood.evaluate(np.array(theta))
    with mp.workdps(60):
        theta, step = [mp.mpf(value) for value in theta], mp.mpf(10) ** -20
        np.testing.assert_allclose(loglik, np.array(exact(*theta), float), rtol=1e-11, atol=1e-14)
        for at in range(len(theta)):
            moved = exact(*theta[:at], theta[at] + step, *theta[at + 1 :])
            slopes = (np.array(moved) - np.array(exact(*theta))) / step
            np.testing.assert_allclose(scores[:, at], slopes.astype(float), rtol=1e-7, atol=1e-11)


@pytest.mark.parametrize(
    ("family", "error", "logged"),
    [
        ("normal", "normal", False),
        ("logistic", "logistic", False),
        ("lognormal", "normal", True),
        ("loglogistic", "logistic", True),
        ("weibull", "gumbel", True),
    ],
)
def test_amounts_seen_exactly_or_in_an_interval(family, error, logged):
    locations = [x for x in LOCATIONS if error != "gumbel" or x > -50]
    rows = [(x, low or (0 if logged else -np.inf), high) for x in locations for low, high in INTERVALS]
    frame = pl.DataFrame(np.array(rows, float), ["x", "low", "high"])

    def exact(shift, spread):
        def one(x, low, high):
            below, above = (((mp.log(end) if logged else end) - shift - x) / spread for end in (low, high))
            if low == high:
                return mp.log(ERRORS[error][0](below) / spread / (low if logged else 1))
            return log_between(error, below, above)

        return [one(*row) for row in rows]

    text = f"param shift\noutcome y between low and high ~ {family}(shift + x)"
    check(likelihood_of(text, frame), [0.1, 0.9], exact)


@pytest.mark.parametrize(
    ("family", "error", "levels"),
    [
        ("logit", "logistic", 2),
        ("probit", "normal", 2),
        ("ordered_logit", "logistic", 4),
        ("ordered_probit", "normal", 4),
    ],
)
def test_yes_no_and_ordered_answers(family, error, levels):
    rows = [(x, y) for x in LOCATIONS for y in range(levels)]
    frame = pl.DataFrame(np.array(rows, float), ["x", "y"])

    def exact(shift, *cuts):
        ends = [-mp.inf, *(cuts or [0]), mp.inf]
        return [log_between(error, ends[y] - shift - x, ends[y + 1] - shift - x) for x, y in rows]

    theta = [0.1, -0.5, -0.499, 2.0][: 1 if levels == 2 else 4]
    check(likelihood_of(f"param shift\noutcome y ~ {family}(shift + x)", frame), theta, exact)


def test_a_likelihood_of_ones_own_and_a_plain_regression_have_their_closed_forms():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"wait": rng.exponential(2, 300), "height": rng.normal(170, 9, 300)})
    frame = frame.with_columns(pl.when(pl.col("wait") > 0.2).then("height").alias("height"))
    text = "param rate = 1\noutcome wait ~ likelihood(rate * exp(-rate * wait))\nmeasure height ~ normal"
    fit = choicelang.Model(text).fit(frame)
    expected = [1 / frame["wait"].mean(), frame["height"].mean(), frame["height"].std(ddof=0)]
    np.testing.assert_allclose(fit.values, expected, rtol=1e-5)
    assert fit.n_persons == 300


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("outcome y ~ logit(b * x)", "bad-answer"),
        ("outcome word ~ ordered_logit(b * x)", "levels-needed"),
        ('outcome word ~ ordered_logit(b * x, levels = ["low", "high"])', "bad-answer"),
        ("outcome y ~ ordered_logit(b * x, levels = 1..4)", "empty-level"),
        ("outcome y ~ ordered_logit(b * x, [0, 1, 2])", "threshold-count"),
        ("random t ~ normal\noutcome y ~ ordered_logit(b * x, [0, t])", "thresholds-may-cross"),
        ("random t ~ normal\noutcome y ~ ordered_logit(b * x, [2 * exp(t), exp(t)])", "thresholds-may-cross"),
        ("outcome w between y and x ~ normal(b)", "bad-answer"),
        ("outcome x ~ lognormal(b)", "bad-answer"),
        ("person id\nmeasure y ~ normal(b)", "varies-within"),
        ("person id\nrandom t ~ normal each task\nmeasure id ~ normal(b + t)", "varies-within"),
    ],
)
def test_answers_that_a_family_cannot_explain_are_refused(text, code):
    frame = pl.DataFrame({"id": [1, 1, 2], "x": [-1.0, 0.5, 2.0], "y": [1, 2, 3], "word": ["low", "mid", "high"]})
    with pytest.raises(ChoiceError) as refusal:
        choicelang.Model(f"param b\n{text}").fit(frame)
    assert refusal.value.diagnostics[0].code == code


@pytest.mark.parametrize("cuts", ["increasing(b, t, t)", "increasing(-exp(t), t, t)", "[-exp(t), 0, exp(t)]"])
def test_random_thresholds_may_repeat_a_gap(cuts):
    model = choicelang.Model(f"param b = 0\nrandom t ~ normal(0, 0)\noutcome y ~ ordered_logit(0, {cuts})")
    first = 0 if "b" in cuts else -1
    answers = model.simulate(people=20_000)["y"].to_numpy()
    below = [(answers <= level).mean() for level in (1, 2, 3)]
    assert below == pytest.approx(1 / (1 + np.exp(-first - np.arange(3))), abs=0.015)
