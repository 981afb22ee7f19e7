"""Running a kernel on other data, and its scores, against NumPy and differences."""

from dataclasses import replace

import numpy as np
import pytest
from simulated import central_differences, wide_panel

import choicelang
from choicelang.compiler.graph.algebra import element, exp, log, stop_gradient, total
from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.node import PERSON, TASK, Axis, array, leaf, rewrite
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.execution import kernel as launcher
from choicelang.runtime.execution.blocks import blocks_for, capacity, packed, packed_shape, pooled
from choicelang.runtime.execution.points import Points
from choicelang.runtime.problem import prepare

PARAMETERS = Axis("parameter", 2)
THETA = np.array([0.3, -0.2])


def sample(people, seed):
    rng = np.random.default_rng(seed)
    panel = Panel(np.append(0, np.cumsum(rng.integers(1, 6, people))))
    return panel, array(rng.uniform(1, 2, panel.n_tasks), (TASK,)), array(rng.normal(size=people), (PERSON,))


def kernel_of(panel, x, age):
    a, b = (element(leaf("input", "theta", (PARAMETERS,), active=True), PARAMETERS, at) for at in (0, 1))
    return launcher.Kernel([Output(total(TASK, exp(a * log(x))) + b * age)], panel, gradient=True)


def assert_computes(kernel, panel, x, age):
    x, age = x.detail.numbers, age.detail.numbers
    values, scores = kernel.run({"theta": THETA})
    np.testing.assert_allclose(values, np.bincount(panel.owners, x ** THETA[0]) + THETA[1] * age)
    np.testing.assert_allclose(scores.T, [np.bincount(panel.owners, x ** THETA[0] * np.log(x)), age])


@pytest.mark.parametrize("people", [1, 50])
def test_a_kernel_takes_other_people_without_any_pass(people, monkeypatch):
    (panel, x, age), (other_panel, other_x, other_age) = sample(20, 0), sample(people, 1)
    kernel = kernel_of(panel, x, age)
    monkeypatch.delattr(launcher, "compile_kernel")
    other = kernel.rebound({x: other_x, age: other_age}.get, other_panel)
    assert_computes(other, other_panel, other_x, other_age)
    assert_computes(kernel, panel, x, age)
    assert_computes(other.rebound({other_x: x, other_age: age}.get, panel), panel, x, age)


def test_only_the_terms_that_changed_are_computed_again(monkeypatch):
    panel, x, age = sample(20, 0)
    kernel, older = kernel_of(panel, x, age), array(age.detail.numbers + 1, (PERSON,))
    computed, evaluate = [], launcher.evaluate
    monkeypatch.setattr(launcher, "evaluate", lambda node, panel: computed.append(node) or evaluate(node, panel))
    assert_computes(kernel.rebound({age: older}.get), panel, x, older)
    assert computed == [older]


@pytest.mark.parametrize("count", [1, 16, 17, 100])
def test_packing_keeps_each_point_and_gives_padding_no_weight(count):
    points = np.random.default_rng(0).normal(size=(2, 3, count))
    sets = packed(points, -1.0)
    assert sets.shape == (2, *packed_shape(3, count))
    rows = pooled(sets).swapaxes(0, 1).reshape(4, 2, capacity(blocks_for(count)))
    np.testing.assert_array_equal(rows[:-1, :, :count], points.swapaxes(0, 1))
    assert (rows[-1, :, :count] == -1).all() and np.isneginf(rows[-1, :, count:]).all()


MIXED = """
    person id
    classes 2
    random bx, by ~ normal per class
    correlate bx, by
    choice picked {
      alternatives a, b, c
      utility = bx * x_{alt} + by * y_{alt}
    }"""


@pytest.fixture(scope="module")
def mixture():
    """A kernel with gradients by the parameters and by where the points are, and values for all of those."""
    problem = prepare(choicelang.Model(MIXED).checked, wide_panel(people=7, ragged=True))
    rng, likelihood = np.random.default_rng(0), problem.likelihood

    def activated(node):
        return leaf("input", node.detail, node.axes, True) if node.detail in ("centre", "factor") else None

    kernel = launcher.Kernel([Output(rewrite(problem.program.loglik, activated))], problem.sample.panel, gradient=True)
    pool = pooled(packed(rng.normal(size=(1, 2, capacity(1))), 0.0))
    where = {"centre": rng.normal(size=(7, 2, 2)), "factor": rng.normal(size=(7, 2, 2, 2))}
    points = Points(pool, np.zeros(7, np.int64), np.ones(7, np.int64), np.zeros((7, 2)), **where)
    return kernel, {"theta": rng.uniform(0.1, 0.6, len(likelihood.parameters.names))}, points


def test_scores_by_several_inputs_match_differences(mixture):
    kernel, inputs, points = mixture
    _, by_theta, *others = kernel.run(inputs, points)
    expected = central_differences(lambda theta: kernel.run({"theta": theta}, points)[0], inputs["theta"])
    np.testing.assert_allclose(by_theta, expected, atol=1e-7)
    for name, scores in zip(("centre", "factor"), others, strict=True):
        here = getattr(points, name)

        def moved(step, name=name, here=here):
            return kernel.run(inputs, replace(points, **{name: here + step.reshape(here.shape[1:])}))[0]

        np.testing.assert_allclose(scores.reshape(7, -1), central_differences(moved, np.zeros(here[0].size)), atol=1e-7)


def test_scores_by_lane_are_each_draws_own_times_its_share(mixture):
    kernel, inputs, points = mixture
    loglik, *by_lane = kernel.run(inputs, points, by_lane=slice(None))
    for lane in (0, capacity(1) - 1):
        pool = points.pool.copy()
        pool[:, -1, np.arange(capacity(1)) != lane] = -np.inf
        alone, *scores = kernel.run(inputs, replace(points, pool=pool))
        for found, own in zip(by_lane, scores, strict=True):
            np.testing.assert_allclose(found[..., lane].T, np.exp(alone - loglik) * own.T, atol=1e-12)


@pytest.mark.parametrize("people", [3, 40])
def test_inputs_of_each_person_and_inputs_without_effect_get_their_scores(people):
    panel, x, _ = sample(people, 0)
    own, idle = leaf("input", "own", (PERSON,), active=True), leaf("input", "idle", (PARAMETERS,), active=True)
    root = total(TASK, exp(own * x)) + stop_gradient(total(PARAMETERS, idle))
    values = np.linspace(-1, 1, people)
    _, by_idle, by_own = launcher.Kernel([Output(root)], panel, gradient=True).run({"own": values, "idle": THETA})
    x = x.detail.numbers
    np.testing.assert_allclose(by_own, np.bincount(panel.owners, x * np.exp(values[panel.owners] * x)))
    np.testing.assert_array_equal(by_idle, np.zeros((people, 2)))
