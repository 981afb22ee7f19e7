"""A plan that is used again must give what a new one gives, and only a model of the same outline may use it."""

import numpy as np
import polars as pl
import pytest
from simulated import points_of, wide_panel

import choicelang
from choicelang.compiler.graph import outline
from choicelang.compiler.graph.outline import Precedents
from choicelang.runtime.execution import hessian_plans
from choicelang.runtime.hessian import Hessian
from choicelang.runtime.problem import prepare

FIRST = wide_panel(people=20, tasks=3).with_columns(kind=pl.col("id") % 2, other=pl.col("id") % 3)
SECOND = FIRST.with_columns(pl.col("picked").reverse(), pl.col("x_a") / 2)
MIXED = "param b\nrandom r ~ normal\ndraws 32 sobol", "r * x_{alt} + b * x_{alt}^2"


@pytest.fixture(autouse=True)
def no_plans(monkeypatch):
    monkeypatch.setattr(hessian_plans, "_plans", Precedents())


def derivatives(frame, declarations, utility):
    text = f"person id\n{declarations}\nchoice picked {{\nalternatives a, b, c\nutility = {utility}\n}}"
    problem = prepare(choicelang.Model(text).checked, frame, 1)
    hessian = Hessian(problem.program, 1)
    theta = np.linspace(0.2, 0.6, len(problem.program.parameters.items))
    return hessian.sums.plan, hessian.evaluate(theta, points_of(problem.likelihood), problem.likelihood.importance)


@pytest.mark.parametrize(
    ("earlier", "later", "shared"),
    [
        (MIXED, MIXED, True),
        (("param b", "exp(b) * x_{alt}"),) * 2 + (True,),
        (MIXED, (MIXED[0], MIXED[1].replace("^2", "^4")), False),
        (("param b per kind", "b * x_{alt}"), ("param b per other", "b * x_{alt}"), False),
    ],
)
def test_another_sample_gets_the_same_bits_as_from_a_plan_of_its_own(earlier, later, shared, monkeypatch):
    first_plan, first = derivatives(FIRST, *earlier)
    plan, found = derivatives(SECOND, *later)
    assert (plan is first_plan) == shared
    assert not np.array_equal(found.hessian, first.hessian)
    monkeypatch.setattr(hessian_plans, "_plans", Precedents())
    for part, expected in zip(found, derivatives(SECOND, *later)[1], strict=True):
        np.testing.assert_array_equal(part, expected)


def test_few_plans_are_kept_and_none_of_a_large_sample(monkeypatch):
    monkeypatch.setattr(outline, "MOST_KEPT", 2)
    plans = {people: derivatives(FIRST.filter(pl.col("id") < people), *MIXED)[0] for people in (17, 18, 19)}
    for people, is_kept in (19, True), (18, True), (17, False):
        assert (derivatives(FIRST.filter(pl.col("id") < people), *MIXED)[0] is plans[people]) == is_kept
    monkeypatch.setattr(outline, "MOST_NUMBERS", FIRST.height)
    assert derivatives(FIRST, *MIXED)[0] is not derivatives(FIRST, *MIXED)[0]
