"""Each form of heterogeneity against its naive likelihood, and against the parameters that its data were drawn from."""

import numpy as np
import pytest
from forms import CASES
from scipy import stats
from simulated import central_differences, normals_of, points_of

import choicelang
from choicelang.dsl.settings import Settings
from choicelang.runtime.integration import integration_for
from choicelang.runtime.problem import prepare

DRAWS = 8


@pytest.mark.parametrize("name", CASES)
def test_likelihood_and_scores_are_the_naive_ones(name):
    case = CASES[name]
    likelihood = case.fit.fitted.problem.likelihood
    names, points = likelihood.parameters.names, points_of(likelihood, DRAWS)
    z = normals_of(points, DRAWS).transpose(1, 2, 0) if points else np.zeros((0, 1, case.people))
    assert sorted(names) == sorted(case.truth)

    def naive(theta):
        return np.log(case.joint(dict(zip(names, theta, strict=True)), z).sum(axis=0).mean(axis=0))

    theta = np.array([case.truth[name] for name in names]) + np.linspace(0.01, 0.05, len(names))
    loglik, scores = likelihood.evaluate(theta, points)
    np.testing.assert_allclose(loglik, naive(theta), rtol=1e-8)
    directions = np.random.default_rng(0).normal(size=(len(names), 2))
    expected = central_differences(lambda step: naive(theta + directions @ step), np.zeros(2), step=1e-5)
    np.testing.assert_allclose(scores @ directions, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.dimensions == 1 and case.people > 300])
def test_adaptive_points_reach_the_integral(name):
    """Each class has points of its own, which the test above does not exercise."""
    case = CASES[name]
    joint, _ = case.on_grid(case.estimates)
    assert case.fit.loglik == pytest.approx(np.log(joint.sum(axis=(0, 1))).sum(), abs=0.02)


def test_a_class_may_name_its_own_random_variable():
    case = CASES["random_within_classes"]
    text = case.text.replace("bx * x", "b{class} * x").replace("by * y", "c{class} * y")
    text += "let b1 = bx\nlet b2 = -bx\nlet c1 = by\nlet c2 = by[2]"
    problem = prepare(choicelang.Model(text).checked, case.frame)
    theta = np.array([value * (-1 if name == "bx.mean[2]" else 1) for name, value in case.estimates.items()])
    points = integration_for(problem.likelihood, Settings()).accurate(theta)
    assert problem.likelihood.evaluate(theta, points)[0].sum() == pytest.approx(case.fit.loglik, abs=0.02)


@pytest.mark.parametrize("name", CASES)
def test_known_parameters_are_recovered(name):
    case = CASES[name]
    fit = case.fit
    assert fit.converged, fit.reason
    free = np.array([not parameter.fixed for parameter in fit.parameters.values()])
    misses = (fit.values - [case.truth[name] for name in fit.parameters])[free]
    covariance = fit.covariance[np.ix_(free, free)]
    assert np.abs(misses / np.sqrt(np.diag(covariance))).max() < 4
    assert stats.chi2.sf(misses @ np.linalg.solve(covariance, misses), free.sum()) > 0.001
    assert np.sqrt(np.diag(covariance)).max() < 0.5
