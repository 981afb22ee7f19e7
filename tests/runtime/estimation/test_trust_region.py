from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from choicelang.runtime.estimation.optimiser import _updated_excess, newton_step
from choicelang.runtime.estimation.trust_region import RADIUS_SLACK, bounded_step, predicted_gain

OPEN = np.full(4, np.inf)


def quadratic(seed, concave):
    random = np.random.default_rng(seed)
    root, units = random.normal(size=(4, 4)), 10.0 ** random.uniform(-4, 4, 4)
    information = root @ root.T if concave else root + root.T
    return random, random.normal(size=4) * units, information * np.outer(units, units), units


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.booleans(), st.floats(0.01, 10))
def test_no_step_within_the_region_gains_more(seed, concave, radius):
    random, gradient, information, units = quadratic(seed, concave)
    step = bounded_step(gradient, information, units, radius, -OPEN, OPEN)
    rivals = random.normal(size=(300, 4))
    rivals *= radius * random.uniform(size=(300, 1)) ** 0.25 / np.linalg.norm(rivals, axis=1, keepdims=True)
    assert np.linalg.norm(units * step) <= RADIUS_SLACK * radius * (1 + 1e-9)
    best = max(predicted_gain(gradient, information, rival / units) for rival in rivals)
    assert predicted_gain(gradient, information, step) >= best - 1e-9


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.booleans())
def test_a_step_keeps_to_its_bounds_and_does_not_lose(seed, concave):
    random, gradient, information, units = quadratic(seed, concave)
    down, up = random.choice([0, 0.1, np.inf], (2, 4)) / units * [[-1], [1]]
    step = bounded_step(gradient, information, units, 1.0, down, up)
    assert (down <= step).all() and (step <= up).all()
    assert predicted_gain(gradient, information, step) >= 0


def test_a_slope_whose_curvature_was_lost_to_rounding_gives_no_step():
    coordinates = SimpleNamespace(free=np.ones(2, bool), low=-OPEN[:2], high=OPEN[:2])
    position = SimpleNamespace(x=np.zeros(2), gradient=np.array([2.0, 1e-9]), effects=np.array([4.0, 1e-18]))
    step = newton_step(SimpleNamespace(coordinates=coordinates), position, np.diag([4.0, 1e-70]))
    np.testing.assert_allclose(step, [0.5, 0])


def test_a_step_fills_the_region_where_the_curvature_is_very_slight():
    step = bounded_step(np.array([0, 1e-9]), np.diag([1, 1e-16]), np.ones(2), 1e5, -OPEN[:2], OPEN[:2])
    np.testing.assert_allclose(step, [0, 1e5])


def test_a_saddle_is_left_even_on_a_bound():
    step = bounded_step(np.zeros(2), np.diag([1.0, -1.0]), np.ones(2), 1.0, np.array([-np.inf, 0]), OPEN[:2])
    np.testing.assert_allclose(step, [0, 1])


@pytest.mark.parametrize("seed", range(5))
def test_the_excess_over_bhhh_explains_the_latest_step_and_stays_symmetric(seed):
    random, _, excess, _ = quadratic(seed, concave=False)
    step, change, weights = random.normal(size=(3, 4))
    for before in (None, excess):
        after = _updated_excess(before, step, change, weights)
        np.testing.assert_allclose(after @ step, change, atol=1e-6)
        np.testing.assert_allclose(after, after.T, atol=1e-9)
