import numpy as np
import pytest
from scipy.signal import lfilter

from choicelang.runtime.bayes.mixing import mixing


def autoregressive(persistence, length, seed=0):
    noise = np.random.default_rng(seed).normal(size=(4, length + 200, 1))
    return lfilter([1], [1, -persistence], noise, axis=1)[:, 200:]


@pytest.mark.parametrize("persistence", [-0.3, 0, 0.8])
def test_the_effective_size_of_an_autoregression_is_known(persistence):
    found = mixing(autoregressive(persistence, 10_000))
    assert found.ess[0] == pytest.approx(40_000 * (1 - persistence) / (1 + persistence), rel=0.1)
    assert found.rhat[0] < 1.005


@pytest.mark.parametrize(("shift", "scale"), [(1, 1), (0, 3)])
def test_a_chain_that_differs_in_place_or_in_spread_is_seen(shift, scale):
    draws = autoregressive(0, 500)
    draws[0] = draws[0] * scale + shift
    assert mixing(draws).rhat[0] > 1.05


def test_chains_that_never_moved_do_not_pass():
    found = mixing(np.stack([np.ones((4, 100)), np.arange(4.0)[:, None].repeat(100, 1)], axis=2))
    assert (found.rhat > 10).all() and (found.ess < 20).all()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("persistence", "length"), [(-0.5, 301), (0.3, 400), (0.9, 1000)])
def test_arviz_agrees(persistence, length):
    arviz = pytest.importorskip("arviz")
    draws = np.exp(autoregressive(persistence, length).round(1))  # skewed, and with ties
    found = mixing(draws)
    assert found.rhat[0] == pytest.approx(arviz.rhat(draws[..., 0]), abs=1e-6)
    assert found.ess[0] == pytest.approx(arviz.ess(draws[..., 0], method="bulk"), rel=0.01)
    assert found.ess_tail[0] == pytest.approx(arviz.ess(draws[..., 0], method="tail"), rel=0.01)
