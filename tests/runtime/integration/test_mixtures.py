"""Mixture proposals, on a likelihood whose integral is known: a wide bump, and a narrow one far from it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_in import StandIn

from choicelang.runtime.integration import mixtures
from choicelang.runtime.integration.accuracy import MOST_SHARPENED, counts_for_less_noise
from choicelang.runtime.integration.tracking import Tracker

PEOPLE, COUNT, NO_PARAMETERS = 30, 2048, np.zeros(0)
CENTRES, WIDTHS, MASSES = np.array([[-1, 0, 0], [1.2, 0.8, -0.8]]), np.array([0.6, 0.2]), np.array([0.8, 0.2])


def two_bumps(curved):
    """Each bump is scaled so that its integral under the prior is its mass, and so each log-likelihood is 0."""
    variances = WIDTHS**2
    areas = (variances / (1 + variances)) ** 1.5 * np.exp(-(CENTRES**2).sum(axis=1) / (1 + variances) / 2)

    def terms(theta, z, label):
        distances = ((z - CENTRES[:, :, None, None]) ** 2).sum(axis=1) / variances[:, None, None]
        return np.log(np.tensordot(MASSES / areas, np.exp(-distances / 2), 1) + 1e-300)

    likelihood = StandIn(terms, [], PEOPLE, dimensions=3)
    likelihood.curved = curved
    return likelihood


@np.errstate(all="ignore")
def logliks(curved, counts=COUNT):
    likelihood = two_bumps(curved)
    tracker = Tracker(likelihood, 1, {})
    tracker.follow(NO_PARAMETERS, 256)
    for _ in range(3):
        tracker.match(NO_PARAMETERS, counts)
    traces = [likelihood.trace(NO_PARAMETERS, tracker.fresh_points(counts), 0, PEOPLE) for _ in range(4)]
    return np.logaddexp.reduce(traces, axis=3)[..., 0]


def test_a_mixture_finds_the_integral_more_closely_than_one_normal():
    mixed, single = logliks(curved=True), logliks(curved=False)
    assert np.exp(mixed).mean() == pytest.approx(1, abs=0.003)
    assert np.sqrt(np.mean(mixed**2)) < np.sqrt(np.mean(single**2)) / 3


def test_people_without_room_for_a_mixture_keep_their_one_normal(monkeypatch):
    monkeypatch.setattr(mixtures, "MOST_NUMBERS", 4 * 2 * COUNT * PEOPLE // 3)
    counts = np.tile([256, COUNT, 2 * COUNT], PEOPLE // 3)
    found, single = logliks(True, counts), logliks(False, counts)
    np.testing.assert_array_equal(found[:, counts <= COUNT], single[:, counts <= COUNT])
    assert np.abs(found[:, counts > COUNT]).max() < 0.03


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(1.5, 20))
def test_draws_go_where_the_noise_is(seed, factor):
    random = np.random.default_rng(seed)
    before, variances, costs = np.full(200, 64), random.lognormal(0, 2, 200), random.integers(1, 9, 200)
    counts = counts_for_less_noise(before, variances, variances.sum() / factor, costs, np.inf)
    assert counts.max() < MOST_SHARPENED and variances @ (before / counts) <= variances.sum() / factor
    assert costs @ counts < factor * costs @ before  # which raising everyone alike would cost
