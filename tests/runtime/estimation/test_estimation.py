"""The driver on simulated data, against closed forms and SciPy's optimiser."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import minimize
from stand_in import StandIn, log_logistic, parameter

from choicelang.compiler.models.parameters import Correlation, Mirror, Role
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation import estimate

RANDOM = np.random.default_rng(7)
N = 300
X, W = RANDOM.normal(size=(2, N))
SIGN = np.where(0.5 + X - 0.7 * W + RANDOM.logistic(size=N) > 0, 1, -1)
DESIGN = np.column_stack([np.ones(N), X, W])


def binary(index, items, sign=SIGN):
    return StandIn(lambda theta, z, label: log_logistic(sign * index(*theta))[:, None], items, len(sign))


def logit(items="abc"):
    return binary(lambda a, b, c: a + b * X + c * W, items)


def errors(covariance):
    return np.sqrt(np.diag(covariance))


def spread(name):
    return parameter(name, role=Role.SPREAD, low=0)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
def test_covariances_are_those_of_the_formulas_on_the_expanded_sample(weighted, repeated, clustered):
    likelihood = logit()
    if weighted:
        likelihood.weights, likelihood.weighted = 0.5 + np.arange(N) % 2, True
    if repeated:
        likelihood.frequencies = 1.0 + np.arange(N) % 3
    if clustered:
        likelihood.clusters = np.arange(N) // 10
    fit = estimate(likelihood, Settings())
    rows = np.arange(N).repeat(likelihood.frequencies.astype(int))
    design, weights = DESIGN[rows], likelihood.weights[rows, None]
    yes = 1 / (1 + np.exp(-design @ fit.values))[:, None]
    scores = ((SIGN[rows, None] > 0) - yes) * design
    bread = np.linalg.inv(design.T @ (weights * yes * (1 - yes) * design))
    totals = (weights * scores).T @ (np.eye(N // 10)[rows // 10] if clustered else np.eye(len(rows)))
    assert fit.converged and totals.sum(axis=1) @ bread @ totals.sum(axis=1) < 1e-6
    np.testing.assert_allclose(fit.covariance, bread, rtol=1e-4, atol=1e-8)
    np.testing.assert_allclose(fit.covariance_robust, bread @ totals @ totals.T @ bread, rtol=1e-4, atol=1e-8)
    np.testing.assert_allclose(fit.covariance_bhhh, np.linalg.inv(scores.T @ (weights * scores)), rtol=1e-6)


@pytest.mark.parametrize(
    "index",
    [
        lambda a, b, c: a + b * X * 1e5 + c * W * 1e-5,
        lambda a, b, c: a + np.exp(b) * X * 1e5 - np.exp(c) * W * 1e-5,
        lambda a, b, c: c * (a + b * X + W),
        lambda a, b, c: c * (a + b * X - W),
        lambda a, b, c: 1e3 + a + b * (X + 2000) + c * W,
    ],
)
def test_any_form_of_one_model_reaches_the_same_maximum(index):
    fit = estimate(binary(index, "abc"), Settings())
    assert fit.converged
    assert fit.loglik == pytest.approx(estimate(logit(), Settings()).loglik, abs=1e-6)


def test_bounds_and_fixed_values_hold():
    likelihood = logit([parameter("a", start=0.2, fixed=True), parameter("b", low=0, high=0.4), "c"])
    fit = estimate(likelihood, Settings())
    reference = minimize(lambda c: -likelihood.evaluate(np.r_[0.2, 0.4, c], None)[0].sum(), [0.0])
    np.testing.assert_allclose(fit.values, [0.2, 0.4, reference.x[0]], atol=1e-4)
    assert fit.converged and fit.at_bound == ("b",)
    assert list(errors(fit.covariance) > 0) == [False, False, True]


def test_a_model_with_nothing_to_estimate_is_evaluated():
    fit = estimate(logit([parameter(name, fixed=True) for name in "abc"]), Settings())
    assert fit.converged and fit.loglik == pytest.approx(-N * np.log(2))


def test_one_person_with_all_the_tasks_gives_the_same_fit():
    def terms(theta, z, label):
        return log_logistic(SIGN * (DESIGN @ theta)).sum().reshape(1, 1)

    alone, apart = estimate(StandIn(terms, "abc", 1, tasks=N), Settings()), estimate(logit(), Settings())
    np.testing.assert_allclose(alone.values, apart.values, atol=1e-4)
    np.testing.assert_allclose(alone.covariance, apart.covariance, atol=1e-6)
    assert alone.covariance_robust is None and alone.covariance_bhhh is None


def test_a_start_on_a_saddle_is_left():
    items = [parameter(name, start=0.0) for name in "ab"]
    fit = estimate(binary(lambda a, b: 0.5 + a * b * X - 0.7 * (a**2 + b**2) * W / 2, items), Settings())
    assert abs(fit.values).min() > 0.5


def test_an_undefined_start_is_an_error():
    with pytest.raises(ChoiceError, match="undefined-at-start"):
        estimate(binary(lambda a: np.sqrt(a) * X, [parameter("a", start=-1.0)]), Settings())


def test_an_interrupt_passes_through():
    def interrupt(message):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        estimate(logit(), Settings(), interrupt)


def noisy_means(dimensions, tasks, items, coefficient, units=1.0, centred=True, **ties):
    """Each person's mean of `tasks` unit normals around their own coefficients, whose integral has a closed form."""
    random = np.random.default_rng(3)
    means = units * (1 + random.normal(size=(dimensions, 60, 1)) * np.sqrt(2 + 1 / tasks))

    def terms(theta, z, label):
        return -tasks * (((means - coefficient(theta, z)) / units) ** 2).sum(axis=0) / 2

    return StandIn(terms, items, 60, tasks, dimensions, centred=centred, **ties), means[..., 0]


def independent(theta, z):
    return theta[: len(z), None, None] + theta[len(z) :, None, None] * z


@pytest.mark.parametrize(
    ("dimensions", "tasks", "units", "settings", "tolerance"),
    [
        (1, 2, 1.0, Settings(), 2e-3),
        (1, 5000, 1e-5, Settings(), 2e-3),
        (3, 5, 1e5, Settings(), 2e-3),
        (3, 2000, 1.0, Settings(), 2e-3),
        (2, 50, 1.0, Settings(5, "quadrature"), 2e-3),
        (3, 5, 1.0, Settings(100), 5e-3),
        (1, 2, 1.0, Settings(4000, "halton"), 0.03),
        (1, 2, 1.0, Settings(500, "sobol"), 0.03),
    ],
)
def test_random_effects_match_their_closed_form(dimensions, tasks, units, settings, tolerance):
    items = [f"m{k}" for k in range(dimensions)] + [spread(f"s{k}") for k in range(dimensions)]
    centred = settings.scheme in ("adaptive", "quadrature")
    likelihood, means = noisy_means(dimensions, tasks, items, independent, units, centred)
    fit = estimate(likelihood, settings)
    total = means.var(axis=1)
    sd = np.sqrt(total - units**2 / tasks)
    expected_errors = np.r_[np.sqrt(total / 60), total / sd / np.sqrt(120)]
    assert fit.converged
    np.testing.assert_allclose((fit.values - np.r_[means.mean(axis=1), sd]) / expected_errors, 0, atol=2 * tolerance)
    np.testing.assert_allclose(errors(fit.covariance), expected_errors, rtol=2 * tolerance)
    assert fit.loglik == pytest.approx(-30 * (1 + np.log(total * tasks / units**2)).sum(), abs=5 * tolerance)


def test_a_correlation_matches_its_closed_form():
    def coefficient(theta, z):
        mixed = np.array([z[0], theta[4] * z[0] + theta[6] * z[1]])
        return independent(theta[:4], mixed)

    items = ["m0", "m1", spread("s0"), spread("s1"), parameter("r", role=Role.CORRELATION, low=-1, high=1)]
    likelihood, means = noisy_means(2, 4, items, coefficient, correlations=[Correlation((0, 1), (4,))])
    covariance = np.cov(means, ddof=0) - np.eye(2) / 4
    assert estimate(likelihood, Settings()).values[4] == pytest.approx(
        covariance[0, 1] / errors(covariance).prod(), abs=1e-3
    )


@pytest.mark.parametrize("units", [1e-5, 1.0, 1e5])
@pytest.mark.parametrize("size", [lambda s: s, np.exp], ids=["plain", "exp"])
def test_a_spread_that_the_user_wrote_is_found(size, units):
    likelihood, means = noisy_means(1, 4, "ms", lambda theta, z: theta[0] + size(theta[1]) * z, units)
    fit = estimate(likelihood, Settings())
    assert fit.converged
    assert abs(size(fit.values[1])) == pytest.approx(np.sqrt(means.var() - units**2 / 4), rel=1e-3)


def test_loadings_leave_zero_and_the_first_is_reported_positive():
    random = np.random.default_rng(1)
    answers = np.array([[-1.5], [1.0], [2.0]]) * random.normal(size=200) + random.normal(size=(3, 200))

    def terms(theta, z, label):
        return -((answers[..., None] - theta[:, None, None] * z) ** 2).sum(axis=0) / 2

    values, vectors = np.linalg.eigh(answers @ answers.T / 200)
    expected = vectors[:, -1] * np.sqrt(values[-1] - 1)
    for first in range(2):
        mirror = Mirror(0, (first, 1 - first, 2))
        fit = estimate(StandIn(terms, "abc", 200, dimensions=1, mirrors=[mirror]), Settings())
        np.testing.assert_allclose(fit.values, expected * np.sign(expected[first]), atol=1e-3)


def mixture():
    random = np.random.default_rng(2)
    labels = np.repeat([0, 1, 2], [20, 60, 40])
    answers = (np.array([-6, 0, 6])[labels] + random.normal(size=120))[:, None]

    def terms(theta, z, label):
        membership = np.r_[theta[3:], 0]
        return membership[label] - np.log(np.exp(membership).sum()) - (answers - theta[label]) ** 2 / 2

    items = [parameter(f"mean[{k}]", in_class=k, stem="mean") for k in range(3)]
    items += [parameter(f"membership[{k}]", in_class=k, stem="membership", role=Role.MEMBERSHIP) for k in range(2)]
    return StandIn(terms, items, 120, n_classes=3)


@pytest.mark.parametrize("seed", range(1, 7))
def test_classes_are_found_and_come_largest_first(seed):
    fit = estimate(mixture(), Settings(seed=seed))
    np.testing.assert_allclose(fit.values[:3], [0, 6, -6], atol=0.5)
    np.testing.assert_allclose(fit.class_shares, [3 / 6, 2 / 6, 1 / 6], atol=0.01)
    assert fit.converged and fit.entropy > 0.97 and not fit.empty_classes
    assert fit.starts_at_best > 1 and not fit.search_doubt


def test_starts_may_run_at_once_and_a_warm_start_skips_them():
    fit = estimate(mixture(), Settings(starts=4))
    with ThreadPoolExecutor(2) as pool, np.errstate(all="ignore"):

        def at_once(explorer, starts):
            return pool.map(lambda start: next(explorer(mixture(), [start])), starts)

        np.testing.assert_array_equal(estimate(mixture(), Settings(starts=4), map_starts=at_once).values, fit.values)
    warm = estimate(mixture(), Settings(), start=fit.values + 0.1)
    assert warm.loglik == pytest.approx(fit.loglik) and warm.evaluations < fit.evaluations / 2


def test_a_plain_logit_takes_few_evaluations():
    assert estimate(logit(), Settings()).evaluations <= 18
