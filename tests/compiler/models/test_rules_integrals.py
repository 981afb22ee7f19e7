"""The two rules that integrate: their accuracy in hard cases, and recovery of thresholds."""

from functools import cache

import naive_rules as naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_cases import Tasks, predictions, theta_of
from scipy.special import expit, logsumexp, ndtr

import choicelang


@cache
def screening(count):
    tasks = Tasks(count=count, gaps=False)
    return tasks, tasks.problem("first", "consider = logistic(g + k * y_{alt})", "param bx, by, g, k")


@cache
def heteroskedastic(count):
    tasks = Tasks(count=count, gaps=False)
    return tasks, tasks.problem("first ~ hev(exp(k * y_{alt}))", "", "param bx, by, k")


def logliks(problem, values):
    loglik, scores = problem.likelihood.evaluate(theta_of(problem, values))
    assert np.isfinite(scores).all()
    return loglik


@settings(max_examples=12)
@given(st.sampled_from([0, 1, -5, 40, 3000]), st.floats(-30, 5), st.floats(-2, 2))
def test_screening_thirteen_alternatives_equals_enumeration(bx, g, k):
    tasks, problem = screening(13)
    values = {"bx": bx, "g": g, "k": k}
    each = [naive.screened_logit(bx * x, expit(g + k * y)) for x, y in zip(tasks.x, tasks.y, strict=True)]
    expected, means = map(np.array, zip(*each, strict=True))
    chosen = np.log(expected[np.arange(10), tasks.order[:, 0]])
    np.testing.assert_allclose(logliks(problem, values), chosen.reshape(5, 2).sum(axis=1), atol=1e-9, rtol=0)
    probabilities, inclusive = predictions(problem, values)
    np.testing.assert_allclose(probabilities, expected, atol=0, rtol=1e-9)
    np.testing.assert_allclose(inclusive, means, atol=1e-9, rtol=1e-9)


def test_screening_survives_when_almost_nothing_passes():
    tasks, problem = screening(13)
    alone = np.log(np.exp(tasks.y) / np.exp(tasks.y).sum(axis=1, keepdims=True))[np.arange(10), tasks.order[:, 0]]
    found = logliks(problem, {"bx": 1, "g": -200, "k": 1})
    np.testing.assert_allclose(found, alone.reshape(5, 2).sum(axis=1), atol=1e-9, rtol=0)


@pytest.mark.parametrize("rule", [screening, heteroskedastic])
@pytest.mark.parametrize("bx", [1, 400])
def test_many_alternatives_share_a_grid_without_loss(rule, bx):
    tasks, problem = rule(40)
    values = {"bx": bx, "g": -1, "k": 0.8}
    probabilities, _ = predictions(problem, values)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-9, rtol=0)
    chosen = probabilities[np.arange(10), tasks.order[:, 0]].reshape(5, 2).prod(axis=1)
    np.testing.assert_allclose(chosen, np.exp(logliks(problem, values)), atol=0, rtol=1e-8)


def log_hev(v, sigma, pick):
    """On an even grid around the integrand's mode, which is found by bisection."""

    def log_integrand(u):
        with np.errstate(over="ignore"):
            return (v[pick] - u) / sigma[pick] - np.exp((v - u[:, None]) / sigma).sum(axis=1) - np.log(sigma[pick])

    low, high = v.min() - 100 * sigma.max(), v.max() + 100 * sigma.max()
    for _ in range(60):
        mode = (low + high) / 2
        low, high = (mode, high) if logsumexp((v - mode) / sigma, b=sigma[pick] / sigma) > 0 else (low, mode)
    step = sigma.min() / 6
    return logsumexp(log_integrand(np.arange(mode - 8 * sigma.max(), mode + 40 * sigma.max(), step))) + np.log(step)


@pytest.mark.parametrize("count", [2, 5, 40])
@pytest.mark.parametrize(("bx", "k"), [(0, 0), (1, 0.3), (1, -1), (3, 2), (40, 1), (0.1, -2), (500, 2)])
def test_hev_is_accurate_for_unlikely_choices_and_unequal_scales(count, bx, k):
    tasks, problem = heteroskedastic(count)
    each = [
        log_hev(bx * x, np.exp(k * y), pick) for x, y, pick in zip(tasks.x, tasks.y, tasks.order[:, 0], strict=True)
    ]
    expected = np.reshape(each, (5, 2)).sum(axis=1)
    np.testing.assert_allclose(logliks(problem, {"bx": bx, "k": k}), expected, atol=1e-9, rtol=0)


@settings(max_examples=25)
@given(st.sampled_from([2, 5]), st.sampled_from([0, 0.3, 1, -4]), st.floats(-2, 2))
def test_hev_is_accurate_for_any_scales(count, bx, k):
    test_hev_is_accurate_for_unlikely_choices_and_unequal_scales(count, bx, k)


def test_four_normal_thresholds_are_recovered():
    rng, count = np.random.default_rng(3), 4000
    truth = {"rooms": (3.5, 1.0), "garden": (3.0, 1.5), "rent": (7.0, 1.2), "noise": (6.5, 0.8)}
    ratings = {name: rng.integers(1, 10, (count, 13)) for name in truth}
    margins = [(ratings[name] - mean) / sd * (1 if mean < 5 else -1) for name, (mean, sd) in truth.items()]
    passed = rng.random((count, 13)) < ndtr(margins).prod(axis=0)
    utility = 0.3 * ratings["rooms"] - 0.2 * ratings["rent"] + rng.gumbel(size=(count, 13))
    columns = {f"{name}_{at + 1}": values[:, at] for name, values in ratings.items() for at in range(13)}
    frame = pl.DataFrame(columns | {"home": np.where(passed, utility, -np.inf).argmax(axis=1) + 1})
    screens = [f"screen {name}_{{alt}} {'>=' if mean < 5 else '<='} t_{name}" for name, (mean, _) in truth.items()]
    lines = ["param b_rooms, b_rent", "threshold t_rooms, t_garden, t_rent, t_noise ~ normal", "choice home {"]
    lines += ["alternatives 1..13", "utility = b_rooms * rooms_{alt} + b_rent * rent_{alt}", *screens, "}"]
    fit = choicelang.Model("\n".join(lines)).fit(frame.filter(passed.any(axis=1)))
    assert fit.result.converged
    for (name, values), margin, row in zip(truth.items(), margins, fit.result.figures["screens"], strict=True):
        for argument, value in zip(("mean", "sd"), values, strict=True):
            found = fit.parameters[f"t_{name}.{argument}"]
            assert abs(found.estimate - value) < 3 * found.se < 0.6
        assert row["rejects"] == pytest.approx(1 - ndtr(margin).mean(), abs=0.03)
