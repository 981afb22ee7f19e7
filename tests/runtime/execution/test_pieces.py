"""Large data are checked and laid out some people at a time. That must change no number, and no place in a message."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.compiler.graph import interpreter
from choicelang.runtime.execution import lane_layout
from choicelang.runtime.population import population_points
from choicelang.runtime.problem import prepare

RANDOM = np.random.default_rng(4)
PERSON = np.repeat(np.arange(37), 3 * RANDOM.integers(1, 6, 37))
ROW = np.arange(len(PERSON))
DATA = pl.DataFrame(
    {"id": PERSON, "task": ROW // 3, "alt": ROW % 3, "x": RANDOM.normal(size=len(ROW)), "age": PERSON % 7}
).with_columns(chosen=(pl.col("alt") == pl.col("task") % 3).cast(int))
MODEL = """
person id
task task
alternative alt
param b, c
choice chosen { utility = b * x * log(age + 1) + c * (if missing(previous(x)) then 0 else previous(x)) + taste * x }
"""
CLASSES = "classes 2\nparam taste per class\nparam g per class base 2\nmembership g * sqrt(age)"


@pytest.mark.parametrize("tastes", ["param taste", "random taste ~ normal", CLASSES])
def test_the_likelihood_has_the_same_bits(tastes, monkeypatch):
    def evaluated():
        problem = prepare(choicelang.Model(MODEL + tastes + "\ndraws 16 sobol").checked, DATA, threads=3)
        theta = np.linspace(0.1, 0.6, len(problem.program.parameters.items))
        points = population_points(problem.program, problem.sample.person_keys)
        return np.column_stack(problem.likelihood.evaluate(theta, points))

    whole = evaluated()
    monkeypatch.setattr(interpreter, "PIECE", 8)
    monkeypatch.setattr(lane_layout, "PIECE", 8)
    assert np.isfinite(whole).all() and np.array_equal(evaluated(), whole)


def test_a_mistake_in_a_later_piece_keeps_its_place(monkeypatch):
    monkeypatch.setattr(interpreter, "PIECE", 8)
    data = DATA.with_columns(chosen=pl.when(pl.int_range(pl.len()) == 200).then(2).otherwise("chosen"))
    with pytest.raises(choicelang.ChoiceError, match="row 200,"):
        choicelang.Model(MODEL + "param taste").check(data)
