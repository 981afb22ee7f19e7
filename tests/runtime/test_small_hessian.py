"""Differences stand in for the exact Hessian of a small model only where they are as good."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.runtime import likelihood
from choicelang.runtime.execution import totals
from choicelang.runtime.hessian import Hessian
from choicelang.runtime.problem import prepare
from choicelang.runtime.small_hessian import accurate_differences, is_small

RANDOM = np.random.default_rng(0)
X, YEAR, NOISE = RANDOM.normal(size=400), RANDOM.uniform(2000, 2020, 400), RANDOM.logistic(size=400)
FRAME = pl.DataFrame({"x": X, "year": YEAR, "picked": np.where(X + NOISE > 0, "yes", "no")})


def model(declarations, utility):
    return choicelang.Model(f"{declarations}\nchoice picked {{\nalternatives yes, no\nutility yes = {utility}\n}}")


def differences(scores_at, theta):
    def gradients_at(thetas):
        return np.array([scores_at(each).sum(axis=0) for each in thetas])

    scores = scores_at(theta)
    return accurate_differences(gradients_at, theta, scores, list(range(len(theta))), np.ones(len(scores)))


@pytest.mark.parametrize("threads", [1, 3])
def test_one_pass_in_parts_gives_each_gradient(threads, monkeypatch):
    monkeypatch.setattr(totals, "CACHED_NUMBERS", 100)
    found = prepare(model("param a, b", "a + b * x").checked, FRAME[:390], threads).likelihood
    thetas, weights = np.array([[0.0, 1], [2, -1], [0.3, 0]]), YEAR[:390]
    expected = np.array([weights @ found.evaluate(theta)[1] for theta in thetas])
    assert totals.gradients_in_one_pass(found.kernel, thetas, weights) == pytest.approx(expected, rel=1e-12)


def test_a_small_logit_gets_the_exact_errors_without_a_second_kernel(monkeypatch):
    logit = model("param a, b", "a + b * x")
    program = prepare(logit.checked, FRAME, 1).program
    monkeypatch.setattr(likelihood, "Hessian", None)
    estimates = logit.fit(FRAME, errors="hessian").estimates
    exact = Hessian(program).evaluate(estimates["estimate"].to_numpy(), None, np.ones(len(FRAME))).hessian
    assert estimates["se"].to_numpy() == pytest.approx(np.sqrt(np.diag(np.linalg.inv(-exact))), rel=1e-8)


def test_nearly_collinear_columns_get_the_exact_hessian():
    with pytest.warns(choicelang.ChoiceWarning, match="weakly-identified"):
        raw = model("param a, b, c", "a + b * year + c * year^2").fit(FRAME)
    centred = model("param a, b, c", "a + b * (year - 2010) + c * (year - 2010)^2").fit(FRAME)
    assert raw.converged
    assert raw.estimates["se"][-1] == pytest.approx(centred.estimates["se"][-1], rel=0.01)


@pytest.mark.parametrize("beyond_zero", [np.nan, -3.0])
def test_a_kink_or_an_edge_is_left_to_the_exact_hessian(beyond_zero):
    def scores_at(theta):
        return X[:, None] + theta * (-1 if theta[0] >= 0 else beyond_zero)

    assert differences(scores_at, np.zeros(1)) is None
    assert differences(scores_at, np.ones(1))[1][0, 0] == pytest.approx(-len(X))


@pytest.mark.parametrize(("people", "evaluations"), [(50, 6), (400_000, 4)])
def test_one_side_serves_only_in_a_large_sample(people, evaluations):
    x, calls = np.random.default_rng(1).normal(size=(people, 2)), []

    def chances(theta):
        return 1 / (1 + np.exp(-x @ theta))

    def scores_at(theta):
        calls.append(theta)
        return (np.arange(people) % 2 - chances(theta))[:, None] * x

    theta = np.array([0.5, -1])
    _, hessian = differences(scores_at, theta)
    assert hessian == pytest.approx(-(x.T * chances(theta) * (1 - chances(theta))) @ x, rel=1e-6)
    assert len(calls) == evaluations


def test_a_model_with_draws_is_not_small():
    assert not is_small(prepare(model("random b ~ normal", "b * x").checked, FRAME, 1).program)
