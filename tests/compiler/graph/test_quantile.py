import numpy as np
from scipy.special import ndtri

from choicelang.compiler.graph.quantile import normal_quantile


def test_agrees_with_scipy_from_the_middle_to_the_far_tails():
    lower = np.concatenate([np.geomspace(1e-300, 0.5, 2000), np.linspace(0.001, 0.5, 2000)])
    p = np.concatenate([lower, 1 - lower[lower > 1e-16]])
    np.testing.assert_allclose(normal_quantile(p), ndtri(p), rtol=3e-15, atol=1e-15)
