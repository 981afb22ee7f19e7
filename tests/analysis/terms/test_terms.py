"""The terms of a journal table, against formulas and simulation that do not use them."""

import numpy as np
import pytest
from paper_fits import COMMON, FRAME, fitted
from scipy import stats

import choicelang
from choicelang.analysis.terms import terms_of
from choicelang.analysis.terms.correlations import correlation_matrices
from choicelang.analysis.terms.term import TermKind

QUICK = "\ndraws 100 halton\nstarts 1"


def values(fit, kind):
    return {(term.name, term.in_class): term.value for term in terms_of(fit.fitted) if term.kind is kind}


def moments(fit, name):
    return [values(fit, kind)[name, None] for kind in (TermKind.COEFFICIENT, TermKind.SPREAD)]


def test_a_lognormal_has_its_own_negative_mean_with_the_delta_method():
    fit = fitted("mixed")
    places = [list(fit.parameters).index(name) for name in ("by.mu", "by.sigma")]
    mu, sigma = fit.result.values[places]
    mean, spread = moments(fit, "by")
    lognormal = stats.lognorm(sigma, scale=np.exp(mu))
    assert (mean.estimate, spread.estimate) == pytest.approx((-lognormal.mean(), lognormal.std()))
    slopes = lognormal.mean() * np.array([1, sigma])
    assert mean.error == pytest.approx(np.sqrt(slopes @ fit.covariance[np.ix_(places, places)] @ slopes), rel=1e-5)
    assert mean.low < mean.estimate < mean.high < 0 < spread.low


@pytest.mark.parametrize(
    "lines",
    [
        "random z ~ normal\nlet by = -exp(z)\ncorrelate bx, z",
        "param m\nrandom by ~ -lognormal(mu = m + 0 * age)\ncorrelate bx, by",
    ],
)
def test_a_lognormal_written_another_way_has_the_same_moments(lines):
    other = moments(fitted(f"random bx ~ normal\n{lines}{QUICK}"), "by")
    for found, expected in zip(other, moments(fitted("mixed"), "by"), strict=True):
        assert (found.estimate, found.error) == pytest.approx((expected.estimate, expected.error), rel=1e-2)


@pytest.mark.parametrize("shape", ["-normal", "uniform", "-triangular", "logistic"])
def test_other_distributions_agree_with_the_integrated_tastes(shape):
    fit = fitted(f"random bx ~ {shape}\nparam by{QUICK}")
    mean, spread = moments(fit, "bx")
    assert (mean.estimate, spread.estimate) == pytest.approx((fit.tastes["bx"].mean, fit.tastes["bx"].sd), rel=1e-2)
    assert mean.low < mean.estimate < mean.high


@pytest.mark.parametrize(("sign", "spread"), [("", 1), ("-", 1), ("", -1), ("-", -1)])
def test_correlations_have_the_sign_of_the_coefficients(sign, spread):
    lines = f"param s = {spread} fixed\nrandom bx ~ normal(sd = s)\nrandom by ~ {sign}normal\ncorrelate bx, by"
    fit = fitted(f"{lines}\nparam corr[bx,by] = 0.6 fixed\nparam by.sd = 0.5 fixed{QUICK}")
    z = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 20_000)
    simulated = np.corrcoef(spread * z[:, 0], (-1 if sign else 1) * z[:, 1])[0, 1]
    (matrix,) = correlation_matrices(fit.fitted)
    assert matrix.pairs[frozenset(("bx", "by"))].estimate == pytest.approx(simulated, abs=0.02)


def test_classes_share_a_name_and_have_errors():
    fit = fitted("classes")
    found = values(fit, TermKind.COEFFICIENT)
    assert list(found) == [("bx", "1"), ("bx", "2"), ("by", None)]
    assert found["bx", "2"].error == fit.parameters["bx[2]"].error
    assert values(fit, TermKind.MEMBERSHIP)["class share", "1"].error == fit.classes.shares["1"].se


def test_a_lambda_is_tested_against_one():
    text = "param bx, by" + COMMON.replace("  available", "  nest near = a, b\n  available")
    fit = choicelang.Model(text).fit(FRAME)
    assert values(fit, TermKind.OTHER)["near.lambda", None].p == pytest.approx(fit.lambdas[0].p_against_one, rel=1e-3)


def test_a_posterior_is_summarised_draw_by_draw():
    fit = fitted("param bx\nrandom by ~ -lognormal\nmethod bayes\nchains 2")
    draws = fit.posterior_draws()
    means = -np.exp(draws["by.mu"].to_numpy() + draws["by.sigma"].to_numpy() ** 2 / 2)
    mean, _ = moments(fit, "by")
    assert (mean.estimate, mean.error) == pytest.approx((means.mean(), means.std()), rel=0.05)
    assert mean.p is None
    assert values(fit, TermKind.COEFFICIENT)["bx", None].p == 2 * (draws["bx"] < 0).mean()
    assert "posterior standard deviations" in " ".join(fit.table().items[0].notes)
