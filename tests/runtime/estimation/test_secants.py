from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from choicelang.runtime.estimation.secants import by_secants, is_borne_out

SIZE = 4
QUIET = np.zeros((SIZE, SIZE))
ALL = np.ones(SIZE, bool)


class Parabola:
    """A log-likelihood whose information is known, with its maximum at zero."""

    mean_importance, importance, has_enough_people = 1.0, np.ones(1), True

    def __init__(self, seed, low=-np.inf):
        random = np.random.default_rng(seed)
        self.units = 10.0 ** random.uniform(-3, 3, SIZE)
        root = random.normal(size=(SIZE, 3 * SIZE))
        self.information = root @ root.T * np.outer(self.units, self.units)
        self.coordinates = SimpleNamespace(low=low / self.units, high=np.full(SIZE, np.inf))
        self.top = self.at(np.zeros(SIZE))

    def at(self, x):
        assert (x > self.coordinates.low).all()
        gradient = -self.information @ x
        return SimpleNamespace(x=x, value=x @ gradient / 2, gradient=gradient, scores=gradient[None])

    def outer_product(self, position):
        return self.information

    def moved(self, position, step):
        return self.at(position.x + step)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_a_hessian_that_is_nearly_right_is_kept(seed):
    parabola = Parabola(seed)
    hessian = 1.05 * parabola.information
    assert is_borne_out(parabola, parabola.top, hessian, ALL)
    assert not is_borne_out(parabola, parabola.top, 1.3 * hessian, ALL)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([-np.inf, -0.01]))
def test_a_hessian_that_one_draw_spoiled_is_mended_within_the_bounds(seed, low):
    parabola = Parabola(seed, low)
    spike = np.random.default_rng(seed).normal(size=SIZE) * parabola.units
    spoiled = 2 * parabola.information + 20 * np.outer(spike, spike)
    scale = np.outer(parabola.units, parabola.units)
    mended = by_secants([(parabola, parabola.top)], QUIET, spoiled, ALL)
    np.testing.assert_allclose(mended / scale, parabola.information / scale, atol=1e-6)


def test_a_leap_in_one_persons_score_does_not_pass_for_curvature():
    parabola = Parabola(0)
    parabola.importance, smooth, steps = np.ones(2), parabola.at, iter(range(100))
    parabola.top.scores = np.zeros((2, SIZE))

    def with_an_edge(x):
        position = smooth(x)
        leap = 10 * parabola.units * (next(steps) == 2)
        position.scores, position.gradient = np.array([position.gradient, leap]), position.gradient + leap
        return position

    parabola.at = with_an_edge
    scale = np.outer(parabola.units, parabola.units)
    mended = by_secants([(parabola, parabola.top)], QUIET, 2 * parabola.information, ALL)
    np.testing.assert_allclose(mended / scale, parabola.information / scale, atol=1e-6)
