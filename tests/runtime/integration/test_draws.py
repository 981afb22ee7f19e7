import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, ndtr
from scipy.stats import qmc
from stand_in import StandIn, log_logistic, unpacked

from choicelang.dsl.diagnostics import ChoiceError
from choicelang.dsl.settings import Settings
from choicelang.runtime.integration import (
    adapted_points,
    gauss_hermite,
    integration_for,
    prior,
    prior_points,
    sequences,
)
from choicelang.runtime.integration.pool import mean_count
from choicelang.runtime.integration.rules import randomised_rule

NO_PARAMETERS = np.zeros(0)
quick = settings(max_examples=25, deadline=None, derandomize=True)


def people(count, dimensions, centred=False):
    return StandIn(None, [], count, dimensions=dimensions, centred=centred)


def test_unscrambled_sobol_points_are_scipys():
    digits = sequences._reversed_sobol(40, 256)
    ours = np.vectorize(lambda number: int(f"{number:032b}"[::-1], 2) / 2**32)(digits).T
    assert sorted(map(tuple, ours)) == sorted(map(tuple, qmc.Sobol(40, scramble=False).random(256)))


@quick
@given(seed=st.integers(0, 2**70), power=st.integers(1, 4))
def test_scrambled_sobol_points_keep_one_to_a_cell(seed, power):
    side = 2**power
    for first, second in sequences.sobol(sequences.numbered_keys(3, seed), 2, side**2):
        assert len(set(zip((first * side).astype(int), (second * side).astype(int), strict=True))) == side**2


def test_halton_hands_out_the_classic_sequence_in_order_of_appearance():
    population = people(4, 3)
    population.appearance = np.array([2, 0, 3, 1])
    z, _ = unpacked(prior_points(population, "halton", 37, seed=1))
    sequence = qmc.Halton(3, scramble=False).random(100 + 4 * 37)[100:].reshape(4, 37, 3)
    np.testing.assert_allclose(ndtr(z[..., :37]), sequence[population.appearance].mT, atol=1e-12)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize(
    ("scheme", "count", "tolerance"),
    [
        ("sobol", 1001, 0.01),
        ("halton", 1001, 0.02),
        ("mlhs", 1001, 0.02),
        ("random", 9001, 0.05),
        ("quadrature", 7, 1e-9),
    ],
)
def test_prior_points_integrate_a_normal(scheme, count, tolerance, centred):
    points = prior_points(people(2, 2, centred), scheme, count, seed=3)
    z, log_weights = unpacked(points)
    np.testing.assert_allclose(logsumexp(log_weights, axis=1), 0, atol=1e-12)
    np.testing.assert_allclose((np.exp(log_weights) * (z[:, 0] ** 2 + z[:, 1])).sum(axis=1), 1, atol=tolerance)
    assert mean_count(points) == (49 if scheme == "quadrature" else count)


@pytest.mark.parametrize("scheme", ["sobol", "mlhs", "random"])
@pytest.mark.parametrize("pool_bytes", [prior.POOL_BYTES, 20_000])
def test_draws_follow_a_persons_label(scheme, pool_bytes, monkeypatch):
    monkeypatch.setattr(prior, "POOL_BYTES", pool_bytes)
    population = people(100, 2)
    points = prior_points(population, scheme, 20, seed=1)
    population.person_keys = population.person_keys[::-1]
    np.testing.assert_array_equal(unpacked(points)[0], unpacked(prior_points(population, scheme, 20, 1))[0][::-1])
    assert not np.array_equal(points.pool, prior_points(population, scheme, 20, seed=2).pool)
    assert points.pool.nbytes <= pool_bytes
    assert len(np.unique(unpacked(points)[0][:, 0, 0])) >= (100 if pool_bytes > 20_000 else 20)


@pytest.mark.parametrize(("scheme", "count"), [("halton", 1_000_000), ("quadrature", 30)])
def test_too_many_draws_are_refused(scheme, count):
    with pytest.raises(ChoiceError, match="too-many-draws"):
        integration_for(people(1000, 6), Settings(count, scheme))


def test_gauss_hermite_is_exact_for_polynomials():
    points, weights = gauss_hermite(4, 2)
    assert weights @ (points[:, 0] ** 6 * points[:, 1] ** 2) == pytest.approx(15)


@pytest.mark.parametrize(("dimensions", "count"), [(1, 16), (2, 64), (3, 64), (3, 256), (6, 256), (20, 256)])
def test_centred_rules_give_a_normals_mean_and_variance(dimensions, count):
    rule = randomised_rule(sequences.numbered_keys(5, 1), dimensions, count)
    weighted = rule.points * np.exp(rule.log_weights)[:, None]
    np.testing.assert_allclose(weighted.sum(axis=2), 0, atol=1e-3)
    np.testing.assert_allclose(weighted @ rule.points.mT - np.eye(dimensions), 0, atol=1e-3)


CENTRES = np.linspace(-2, 2, 30)[:, None]
POSTERIORS = {
    "sharp": lambda z: -((z - CENTRES) ** 2) / (2 * 0.003**2),
    "skewed": lambda z: 20 * log_logistic(4 * (z - CENTRES)),
    "bimodal": lambda z: -((z**2 - np.abs(CENTRES) - 0.5) ** 2) / (2 * 0.4**2),
    "cut off": lambda z: 10 * log_logistic(CENTRES + 3 - np.exp(2 * z)),
}


@pytest.mark.parametrize("dimensions", [1, 2, 4])
@pytest.mark.parametrize("shape", POSTERIORS)
def test_adaptive_points_match_a_fine_grid_within_the_error_they_report(shape, dimensions):
    terms = POSTERIORS[shape]
    likelihood = StandIn(lambda _, z, __: terms(z.sum(axis=0) / dimensions**0.5), [], 30, dimensions=dimensions)
    grid, spacing = np.linspace(-9, 9, 20_001, retstep=True)
    exact = logsumexp(terms(grid) - grid**2 / 2, axis=1) + np.log(spacing / np.sqrt(2 * np.pi))
    integration = integration_for(likelihood, Settings())
    with np.errstate(all="ignore"):
        loglik = likelihood.evaluate(NO_PARAMETERS, integration.accurate(NO_PARAMETERS))[0]
    reported = integration.error(NO_PARAMETERS, loglik)
    assert reported < (0.15 if dimensions > 2 else 0.01)
    assert abs(loglik.sum() - exact.sum()) < 4 * reported + 0.002


def test_a_class_that_cannot_give_the_answers_does_not_disturb_the_other():
    def terms(_, z, label):
        return -((z[0] - 1) ** 2) / 2 if label else np.full(z[0].shape, -np.inf)

    likelihood = StandIn(terms, [], 3, dimensions=1, n_classes=2)
    loglik = likelihood.evaluate(NO_PARAMETERS, adapted_points(likelihood, NO_PARAMETERS, seed=1))[0]
    np.testing.assert_allclose(loglik, -1 / 4 - np.log(2) / 2, atol=1e-5)


def test_the_error_of_plain_draws_is_the_one_seen_over_seeds():
    likelihood = StandIn(lambda _, z, __: -((z[0] - CENTRES) ** 2), [], 30, dimensions=1, centred=False)
    exact = (-(CENTRES**2) / 3 - np.log(3) / 2).sum()
    seen, reported = [], []
    for seed in range(60):
        integration = integration_for(likelihood, Settings(50, "random", seed))
        loglik = likelihood.evaluate(NO_PARAMETERS, integration.accurate(NO_PARAMETERS))[0]
        seen.append(loglik.sum() - exact)
        reported.append(integration.error(NO_PARAMETERS, loglik))
    assert np.linalg.norm(reported) == pytest.approx(np.linalg.norm(seen), rel=0.25)


@pytest.mark.parametrize(("dimensions", "count"), [(1, 16), (2, 64)])
def test_a_lattice_has_no_bias_that_its_shifts_would_hide(dimensions, count):
    rule = randomised_rule(sequences.numbered_keys(2000, 1), dimensions, count)
    fourth_moments = (np.exp(rule.log_weights) * rule.points[:, 0] ** 4).sum(axis=1)
    assert fourth_moments.mean() == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize(("dimensions", "count"), [(3, 128), (4, 256), (6, 512)])
def test_rules_for_nearly_normal_posteriors_have_no_bias_that_many_people_would_add_up(dimensions, count):
    rule = randomised_rule(sequences.numbered_keys(4000, 1), dimensions, count, nearly_normal=True)
    skewed = stats.gamma(30, loc=-np.sqrt(30), scale=1 / np.sqrt(30))  # with mean 0 and variance 1
    ratios = np.exp((skewed.logpdf(rule.points) - stats.norm.logpdf(rule.points)).sum(axis=1))
    assert (rule.weights * ratios).sum(axis=1).mean() == pytest.approx(1, abs=2e-4)
