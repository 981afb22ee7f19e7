"""Points that move with the parameters, on a compiled model with sharp edges. The data are simulated."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.integration import integration_for
from choicelang.runtime.integration.transport import MovingPoints
from choicelang.runtime.problem import prepare

PEOPLE, TASKS = 60, 10
WTP_SPACE = """
person id
random s ~ lognormal
random wx, wy ~ normal{each}
correlate wx, wy
{classes}
choice picked {{
  alternatives a, b
  utility = s * (wx * x_{{alt}} + wy * y_{{alt}} - p_{{alt}})
}}
"""
TRUTH = {"s.mu": 1.0, "s.sigma": 1.3, "wx.mean": 1.0, "wx.sd": 0.8, "wy.mean": -0.5, "wy.sd": 0.6, "corr": 0.3}


def sharp_model(classes):
    random = np.random.default_rng(4)
    x = random.normal(size=(PEOPLE, TASKS, 2, 3))
    z = random.normal(size=(3, PEOPLE, 1, 1))
    worth = (1 + 0.8 * z[1]) * x[..., 0] + (0.6 * z[2] - 0.5) * x[..., 1] - x[..., 2]
    picked = (np.exp(1 + 1.3 * z[0]) * worth + random.gumbel(size=worth.shape)).argmax(axis=2).ravel()
    columns = {f"{name}_{alt}": x[..., j, k].ravel() for k, name in enumerate("xyp") for j, alt in enumerate("ab")}
    frame = pl.DataFrame(columns | {"id": np.arange(PEOPLE).repeat(TASKS), "picked": np.array(["a", "b"])[picked]})
    text = WTP_SPACE.format(each=" per class" * classes, classes="classes 2" * classes)
    likelihood = prepare(choicelang.Model(text).checked, frame, threads=1).likelihood
    coordinates = Coordinates(likelihood.parameters)
    values = [TRUTH.get(name.split("[")[0], 0.0) for name in likelihood.parameters.names]
    x = coordinates.of(np.array(values) + 0.05 * random.normal(size=len(values)))
    return Objective(likelihood, coordinates), x


def fine_points(objective, x, seed, draws=None):
    with np.errstate(all="ignore"):
        return integration_for(objective.likelihood, Settings(draws, seed=seed)).fine(objective.coordinates.inputs(x))


@pytest.mark.parametrize("classes", [False, True])
def test_derivatives_are_those_of_the_values_as_the_points_move(classes):
    objective, x = sharp_model(classes)
    objective = objective.over(fine_points(objective, x, seed=1, draws=96))
    x = x + 0.02  # away from where the points were chosen
    position, steps = objective.at(x), 1e-6 * np.eye(len(x))
    pairs = [(objective.at(x + step), objective.at(x - step)) for step in steps]
    np.testing.assert_allclose(position.gradient, [(a.value - b.value) / 2e-6 for a, b in pairs], rtol=1e-5, atol=1e-5)
    free = objective.coordinates.free
    expected = [(b.gradient - a.gradient) / 2e-6 for a, b in pairs] * np.outer(free, free)
    np.testing.assert_allclose(objective.hessian(position), expected, rtol=1e-4, atol=1e-3)


def test_moving_points_integrate_the_likelihood_where_they_have_gone():
    objective, x = sharp_model(classes=False)
    carried = objective.over(fine_points(objective, x, seed=1, draws=8192)).at(x + 0.1)
    there = objective.over(fine_points(objective, x + 0.1, seed=2, draws=8192)).at(x + 0.1)
    assert carried.value == pytest.approx(there.value, abs=0.3)


def test_moving_points_leave_far_less_noise_in_the_gradient_than_still_ones():
    objective, x = sharp_model(classes=False)
    drawn = [fine_points(objective, x, seed, draws=256) for seed in range(8)]
    moving = [objective.over(points).at(x).gradient for points in drawn]
    still = [objective.over(points.points).at(x).gradient for points in drawn]
    ratios = np.var(moving, axis=0) / np.var(still, axis=0)
    assert np.median(ratios) < 0.2


def test_points_are_not_trusted_beyond_their_reach():
    objective, x = sharp_model(classes=False)
    points = fine_points(objective, x, seed=1, draws=96)
    far = np.where(objective.coordinates.roles == "spread", 3 * x, x)
    assert objective.over(points).at(far).value == -np.inf
    assert np.isfinite(objective.over(MovingPoints(points.points, points.transport)).at(far).value)
