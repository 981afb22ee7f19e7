"""Running one kernel on other data, against NumPy."""

import numpy as np
import pytest

from choicelang.compiler.graph.algebra import element, exp, log, total
from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.node import PERSON, TASK, Axis, array, leaf
from choicelang.compiler.passes.signature import Output, Signature
from choicelang.runtime.execution import kernel as launcher
from choicelang.runtime.execution.blocks import blocks_for, capacity, packed, packed_shape, pooled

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
    monkeypatch.delattr(Signature, "structure")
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
