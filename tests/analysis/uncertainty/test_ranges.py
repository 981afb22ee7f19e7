"""Figures of a Bayesian fit against the same figures by hand, at every draw of a posterior that is far from normal."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import choicelang

MODEL = """
method bayes
param b_x, b_cost, rare
prior b_cost ~ uniform(-4, -0.3)
price cost_{alt}
derive size = exp(b_x)
derive wild = 1 / (b_x - 1)
choice picked {
  alternatives a, b, c
  utility = b_x * x_{alt} + b_cost * cost_{alt}
  utility c += rare
}
scenario dearer {
  cost_a = cost_a + 1
}
"""
TASKS = 25


@pytest.fixture(scope="module")
def solved():
    random = np.random.default_rng(1)
    x, cost = random.normal(size=(TASKS, 3)), random.uniform(0, 2, (TASKS, 3))
    picked = np.array([*"abc"])[(x - cost + [0, 0, -2] + random.gumbel(size=x.shape)).argmax(axis=1)]
    columns = {
        f"{name}_{label}": values[:, at]
        for name, values in (("x", x), ("cost", cost))
        for at, label in enumerate("abc")
    }
    fit = choicelang.Model(MODEL).fit(pl.DataFrame({"picked": picked} | columns), iterations=250)
    b_x, b_cost, rare = fit.posterior_draws().select("b_x", "b_cost", "rare").to_numpy().T[..., None, None]
    return fit, lambda extra=0: softmax(b_x * x + b_cost * (cost + extra) + rare * [0, 0, 1], axis=2), cost


def summary(draws):
    return pytest.approx([draws.mean(), *np.quantile(draws, [0.025, 0.975])], abs=0.06 * draws.std())


def test_shares_and_the_table_are_posterior_means(solved):
    fit, probabilities, _ = solved
    for share, draws in zip(fit.shares().values(), probabilities().mean(axis=1).T, strict=True):
        assert [share.predicted, share.low, share.high] == summary(draws)
    assert fit.predict()["probability"].to_numpy() == pytest.approx(probabilities().mean(axis=0).ravel())


def test_scenarios_and_elasticities_are_over_the_draws(solved):
    fit, probabilities, cost = solved
    old, new = probabilities()[..., 0], probabilities(np.array([1, 0, 0]))[..., 0]
    found = fit.scenarios["dearer"]
    change = found.change_intervals["a"]
    assert [found.shares["a"] - found.base_shares["a"], change.low, change.high] == summary((new - old).mean(axis=1))
    slopes = fit.posterior_draws()["b_cost"].to_numpy()[:, None] * old * (1 - old)
    row = fit.elasticities().filter(column="cost_a", alternative="a").row(0, named=True)
    assert [row["marginal_effect"], row["low"], row["high"]] == summary(slopes.mean(axis=1))
    elasticities = (slopes * cost[:, 0]).sum(axis=1) / old.sum(axis=1)
    assert [row["elasticity"], row["elasticity_low"], row["elasticity_high"]] == summary(elasticities)


def test_wtp_and_derived_values_are_means_unless_a_few_draws_rule_them(solved):
    fit = solved[0]
    b_x, b_cost = fit.posterior_draws().select("b_x", "b_cost").to_numpy().T
    assert fit.wtp["x_a"].estimate == pytest.approx((-b_x / b_cost).mean())
    assert fit.derived["size"].estimate == pytest.approx(np.exp(b_x).mean())
    assert fit.derived["wild"].estimate == pytest.approx(np.median(1 / (b_x - 1)), rel=0.02)
