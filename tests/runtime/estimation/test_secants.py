from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from choicelang.runtime.estimation.secants import borne_out

SIZE = 4
ALL = np.ones(SIZE, bool)


class Parabola:
    """A log-likelihood whose information is known, with its maximum at zero."""

    mean_importance = 1.0

    def __init__(self, seed, low=-np.inf):
        random = np.random.default_rng(seed)
        self.units = 10.0 ** random.uniform(-3, 3, SIZE)
        root = random.normal(size=(SIZE, 3 * SIZE))
        self.information = root @ root.T * np.outer(self.units, self.units)
        self.coordinates = SimpleNamespace(low=low / self.units, high=np.full(SIZE, np.inf))
        self.top = self.at(np.zeros(SIZE))

    def at(self, x):
        assert (x > self.coordinates.low).all()
        return SimpleNamespace(x=x, value=-x @ self.information @ x / 2, gradient=-self.information @ x)

    def moved(self, position, step):
        return self.at(position.x + step)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_a_hessian_that_is_nearly_right_is_kept(seed):
    parabola = Parabola(seed)
    hessian = 1.05 * parabola.information
    assert borne_out(parabola, parabola.top, hessian, ALL) is hessian


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([-np.inf, -0.01]))
def test_a_hessian_that_one_draw_spoiled_is_mended_within_the_bounds(seed, low):
    parabola = Parabola(seed, low)
    spike = np.random.default_rng(seed).normal(size=SIZE) * parabola.units
    spoiled = 2 * parabola.information + 20 * np.outer(spike, spike)
    scale = np.outer(parabola.units, parabola.units)
    mended = borne_out(parabola, parabola.top, spoiled, ALL)
    np.testing.assert_allclose(mended / scale, parabola.information / scale, atol=1e-6)
