"""The exact Hessian against finite differences of the gradient, which a different sweep finds."""

import forms
import numpy as np
import polars as pl
import pytest
import rule_cases
from simulated import central_differences, points_of, wide_panel

import choicelang
from choicelang.runtime import hessian
from choicelang.runtime.hessian import Hessian
from choicelang.runtime.problem import prepare

WIDE = wide_panel(people=37, tasks=4, ragged=True)
TASKS = rule_cases.Tasks()
BLOCK = "choice picked {{\nalternatives a, b, c\navailable = av_{{alt}}\nutility = {}\n}}"


def problem_of(declarations, utility, frame=WIDE):
    return prepare(choicelang.Model(f"person id\n{declarations}\n{BLOCK.format(utility)}").checked, frame, 1)


def hessian_of(problem, threads=1):
    return Hessian(problem.program.log_integrand, problem.program.classes, problem.sample.panel, threads)


def near_start(problem):
    values = np.array([item.value for item in problem.program.parameters.items])
    return values + np.linspace(0.05, 0.3, len(values))


def check(problem, theta, points=None):
    kernel = problem.likelihood.kernel
    points = points or points_of(problem.likelihood)
    factoring = kernel.signature.factoring
    name, values = ("factored", factoring(theta)) if factoring else ("theta", theta)
    weights = np.random.default_rng(0).uniform(0.5, 2, problem.likelihood.n_persons)
    weights[1] = 0

    found = hessian_of(problem).evaluate(values, points, weights)
    loglik, scores = kernel.run({name: values}, points)
    expected = central_differences(lambda at: weights @ kernel.run({name: at}, points)[1], values, step=1e-5)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found.loglik, loglik, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(found.scores, scores, rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(found.hessian, expected, rtol=1e-6, atol=1e-7 * (1 + np.abs(expected).max()))


@pytest.mark.parametrize("name", forms.CASES)
def test_every_form_of_heterogeneity(name):
    case = forms.CASES[name]
    problem = prepare(choicelang.Model(case.text).checked, case.frame.filter(pl.col("id") < 70), 1)
    check(problem, np.array([case.truth[name] for name in problem.program.parameters.names]))


@pytest.mark.parametrize("name", rule_cases.CASES)
def test_every_rule(name):
    case = rule_cases.CASES[name]
    problem = TASKS.problem(case.head, case.body, f"param bx, by\n{case.before}")
    check(problem, rule_cases.theta_of(problem, {"bx": 0.8, "by": -0.6} | case.values))


@pytest.mark.parametrize("name", ["crossed", "hev", "screened", "ranks", "regret"])
def test_rules_with_draws_and_classes_in_long_layout(name):
    case = rule_cases.CASES[name]
    before = f"random bx ~ normal\nclasses 2\nparam by per class\n{case.before}"
    problem = TASKS.problem(case.head, case.body, before, long=True)
    values = {"bx.mean": 0.8, "bx.sd": 0.5, "by[1]": -0.6, "by[2]": 0.3, "membership[1]": 0.4}
    check(problem, rule_cases.theta_of(problem, values | case.values))


@pytest.mark.parametrize("taste", ["param bx", "random bx ~ normal"])
@pytest.mark.parametrize("column", ["id", "task % 30"])
def test_parameters_that_the_data_look_up(taste, column):
    frame = WIDE.with_columns(pl.sql_expr(column).alias("level"))
    problem = problem_of(f"{taste}\nparam by per level", "bx * x_{alt} + exp(by) * y_{alt}", frame)
    check(problem, near_start(problem))


def test_at_zero_where_adjoints_vanish_but_their_slopes_do_not():
    problem = problem_of("param p, q, r", "p * logistic(q * x_{alt}) + p * r * y_{alt}")
    check(problem, np.zeros(3))


def test_a_model_without_parameters():
    problem = problem_of("", "x_{alt}")
    found = hessian_of(problem).evaluate(np.zeros(0), None, np.ones(37))
    np.testing.assert_allclose(found.loglik, problem.likelihood.evaluate(np.zeros(0))[0])
    assert found.hessian.shape == (0, 0)


@pytest.mark.parametrize("taste", ["param bx", "random bx ~ normal"])
def test_any_number_of_threads_gives_the_same_bits(taste, monkeypatch):
    monkeypatch.setattr(hessian, "BATCH_VALUES", 1)
    problem = problem_of(f"{taste}\nclasses 2\nparam by per class", "bx * x_{alt} + by * y_{alt}")
    arguments = near_start(problem), points_of(problem.likelihood), np.ones(37)
    check(problem, arguments[0])
    for one, several in zip(*(hessian_of(problem, threads).evaluate(*arguments) for threads in (1, 3)), strict=True):
        np.testing.assert_array_equal(one, several)
