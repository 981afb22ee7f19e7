"""A kernel whose passes were spared must give the same bits as one that went through them."""

import forms
import numpy as np
import polars as pl
import pytest
from simulated import points_of, wide_panel

import choicelang
from choicelang.compiler import pipeline
from choicelang.compiler.graph.node import array, leaf
from choicelang.compiler.graph.outline import Outline, Precedents
from choicelang.fitting.checks.subsample import Subsample
from choicelang.runtime.problem import prepare


@pytest.fixture
def forget(monkeypatch):
    def forget():
        monkeypatch.setattr(pipeline, "_signatures", Precedents())

    forget()
    return forget


def evaluated(text, frame):
    problem = prepare(choicelang.Model(text).checked, frame, 1)
    likelihood = problem.likelihood
    theta = np.array([item.value for item in likelihood.parameters.items])
    theta += np.linspace(0.05, 0.1, len(theta))
    some = Subsample(problem, people=np.array([2, 5]))
    found = *likelihood.evaluate(theta, points_of(likelihood)), *some.evaluate(theta, some.single_draws(1))
    return likelihood.kernel.signature.nodes, found


@pytest.mark.parametrize("name", forms.CASES)
def test_other_people_get_the_same_bits_as_from_passes_of_their_own(name, forget):
    case = forms.CASES[name]
    first, second = (case.frame.filter(pl.col("id") % 3 != left_out) for left_out in (0, 1))
    graph, _ = evaluated(case.text, first)
    reused, found = evaluated(case.text, second)
    assert reused is graph
    forget()
    own, expected = evaluated(case.text, second)
    assert own is not graph
    for part, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(part, wanted)


def test_numbers_that_are_not_peoples_data_tell_models_apart(forget):
    text = 'param b, c\nchoice picked {{\nalternatives a, b, c\nutility = b * x_{{alt}} + c * ({{alt}} == "{}")\n}}'
    frame = wide_panel(people=20)
    logliks = [evaluated(text.format(label), frame)[1][0] for label in "ab"]
    forget()
    np.testing.assert_array_equal(logliks[1], evaluated(text.format("b"), frame)[1][0])
    assert not np.array_equal(*logliks)


def test_the_order_of_outputs_is_part_of_an_outline():
    part = leaf("input", "theta") * array(2.0, ())
    whole = part + 1
    assert Outline(whole, part).key != Outline(part, whole).key
