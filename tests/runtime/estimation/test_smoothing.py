"""Penalties on a simulated yes/no curve, against penalised Newton steps and SciPy's line search."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from stand_in import StandIn, log_logistic

from choicelang.compiler.models.parameters import Penalty
from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation import estimate

LEVELS, N = 9, 900
LEVEL = np.arange(N) % LEVELS
DESIGN = np.eye(LEVELS)[LEVEL]
ROUGHNESS = np.diff(np.eye(LEVELS), 2) @ np.diff(np.eye(LEVELS), 2).T
NOISE = np.random.default_rng(5).logistic(size=N)
CURVED = 1.5 * np.sin(0.7 * LEVEL) + NOISE > 0


def fitted(yes, smoothing, units=1.0):
    def terms(theta, z, label):
        return log_logistic(np.where(yes, 1, -1) * theta[LEVEL])[:, None]

    penalty = Penalty("curve", tuple(range(LEVELS)), ROUGHNESS * units, smoothing)
    return estimate(StandIn(terms, [f"b{k}" for k in range(LEVELS)], N, penalties=[penalty]), Settings())


def reference(smoothing):
    values = np.zeros(LEVELS)
    for _ in range(12):
        chance = 1 / (1 + np.exp(-values[LEVEL]))
        information = DESIGN.T @ (DESIGN * (chance * (1 - chance))[:, None])
        covariance = np.linalg.inv(information + smoothing * ROUGHNESS)
        values += covariance @ (DESIGN.T @ (CURVED - chance) - smoothing * ROUGHNESS @ values)
    deviance, edf = -2 * np.log(np.where(CURVED, chance, 1 - chance)).sum(), np.trace(covariance @ information)
    laplace = (
        smoothing * values @ ROUGHNESS @ values - np.linalg.slogdet(covariance)[1] - (LEVELS - 2) * np.log(smoothing)
    )
    criteria = {"reml": deviance + laplace, "gcv": deviance / (N - edf) ** 2, "ubre": deviance + 2 * edf}
    return {"values": values, "covariance": covariance, "loglik": -deviance / 2, "edf": edf} | criteria


def test_a_given_smoothing():
    fit, expected = fitted(CURVED, 3.0), reference(3.0)
    np.testing.assert_allclose(fit.values, expected["values"], atol=1e-4)
    np.testing.assert_allclose(fit.covariance, expected["covariance"], atol=1e-6)
    assert (fit.loglik, fit.smooths["curve"].edf) == pytest.approx((expected["loglik"], expected["edf"]), abs=1e-3)


@pytest.mark.parametrize(("criterion", "units"), [("reml", 1.0), ("reml", 1e-12), ("gcv", 1.0), ("ubre", 1e6)])
def test_a_chosen_smoothing(criterion, units):
    best = np.exp(minimize_scalar(lambda log: reference(np.exp(log))[criterion], bounds=(-4, 8)).x)
    fit = fitted(CURVED, criterion, units)
    assert fit.converged and fit.smooths["curve"].smoothing * units == pytest.approx(best, rel=0.02)


def test_a_straight_line_is_left_straight():
    fit = fitted(np.arange(N) // LEVELS % 2 == 0, "reml")
    assert fit.converged and fit.smooths["curve"].edf == pytest.approx(2, abs=0.01)
