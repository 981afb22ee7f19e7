"""The exact Hessian against finite differences of the gradient, which a different sweep finds."""

from dataclasses import replace

import forms
import numpy as np
import polars as pl
import pytest
import rule_cases
from hypothesis import given, settings
from hypothesis import strategies as st
from random_terms import TERMS
from simulated import central_differences, points_of, wide_panel

import choicelang
from choicelang.compiler.graph.outline import Precedents
from choicelang.compiler.passes import second_order
from choicelang.compiler.passes.second_order.hoisting import tracks
from choicelang.runtime.execution import hessian_plans, posterior_sums
from choicelang.runtime.hessian import Hessian, MovingHessian, differences_are_cheaper
from choicelang.runtime.problem import prepare

WIDE = wide_panel(people=37, tasks=4, ragged=True)
TASKS = rule_cases.Tasks()
BLOCK = "choice picked {{\nalternatives a, b, c\navailable = av_{{alt}}\nutility = {}\n}}"


def problem_of(declarations, utility, frame=WIDE):
    return prepare(choicelang.Model(f"person id\n{declarations}\n{BLOCK.format(utility)}").checked, frame, 1)


def hessian_of(problem, threads=1):
    return Hessian(problem.program, threads)


def near_start(problem):
    values = np.array([item.value for item in problem.program.parameters.items])
    return values + np.linspace(0.05, 0.3, len(values))


def form(name):
    case = forms.CASES[name]
    problem = prepare(choicelang.Model(case.text).checked, case.frame.filter(pl.col("id") < 70), 1)
    return problem, np.array([case.truth[name] for name in problem.program.parameters.names])


def kernel_input(kernel, theta):
    factoring = kernel.signature.factoring
    return ("factored", factoring(theta)) if factoring else ("theta", theta)


def check(problem, theta, points=None):
    kernel = problem.likelihood.kernel
    points = points or points_of(problem.likelihood)
    name, values = kernel_input(kernel, theta)
    weights = np.random.default_rng(0).uniform(0.5, 2, problem.likelihood.n_persons)
    weights[1] = 0

    found = hessian_of(problem).evaluate(values, points, weights)
    loglik, scores, *_ = kernel.run({name: values}, points)
    expected = central_differences(lambda at: weights @ kernel.run({name: at}, points)[1], values, step=1e-5)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found.loglik, loglik, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(found.scores, scores * (weights > 0)[:, None], rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(found.hessian, expected, rtol=1e-6, atol=1e-7 * (1 + np.abs(expected).max()))


@pytest.mark.parametrize("name", forms.CASES)
def test_every_form_of_heterogeneity(name):
    check(*form(name))


@pytest.mark.parametrize("name", ["wtp_space", "hybrid_classes"])
@settings(max_examples=6, deadline=None, derandomize=True)
@given(share=st.floats(0, 1), seed=st.integers(0, 99))
def test_inputs_that_are_held_change_nothing_among_the_others(name, share, seed):
    problem, theta = form(name)
    values = kernel_input(problem.likelihood.kernel, theta)[1]
    arguments = values, points_of(problem.likelihood), problem.likelihood.importance
    moves = np.random.default_rng(seed).random(len(values)) > share
    whole = hessian_of(problem).evaluate(*arguments)
    found = Hessian(problem.program, 1, tuple(np.flatnonzero(~moves))).evaluate(*arguments)
    np.testing.assert_allclose(found.scores, whole.scores * moves, atol=1e-10)
    np.testing.assert_allclose(found.hessian, whole.hessian * np.outer(moves, moves), atol=1e-8)


@pytest.mark.parametrize("name", rule_cases.CASES)
def test_every_rule(name):
    case = rule_cases.CASES[name]
    problem = TASKS.problem(case.head, case.body, f"param bx, by\n{case.before}")
    check(problem, rule_cases.theta_of(problem, {"bx": 0.8, "by": -0.6} | case.values))


@pytest.mark.parametrize("name", ["nested", "hev", "regret", "ranks"])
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


def test_pairs_of_covariates_are_multiplied_once_for_each_person_and_not_at_each_draw():
    numbers = range(20)
    frame = WIDE.with_columns(**{f"z{at}": (pl.col("id") % (at + 2)) / 30 for at in numbers})
    names, mean = ", ".join(f"g{at}" for at in numbers), " + ".join(f"g{at} * z{at}" for at in numbers)
    problem = problem_of(f"param {names}\nrandom bx ~ lognormal(mu = {mean})", "bx * x_{alt}", frame)
    check(problem, near_start(problem))
    plan = hessian_of(problem).sums.plan
    track, _ = tracks(plan.tape, plan.entries, plan.score.slots, plan.class_scores.slots, draws=True)
    assert track.n_products < plan.places.shape[1] / 2


@pytest.mark.parametrize(
    "name, taste, utility",
    [
        ("hev", "param bx", "bx * x_{alt}"),
        ("hev", "param bx", "asc"),
        ("crossed", "param bx", "bx * x_{alt} + asc"),
        ("nested", "random bx ~ normal", "bx * x_{alt} + asc"),
    ],
)
def test_the_tape_stays_short_when_people_have_one_task_each(name, taste, utility):
    case = rule_cases.CASES[name]
    model = TASKS.model(
        case.head, case.body, f"{taste}\nparam asc per alternative\n{case.before}", utility=f"{utility} + bx * z"
    )
    problem = prepare(model, TASKS.wide().with_columns(id=pl.int_range(10)), 1)
    assert hessian_of(problem).sums.plan.tape.size < 5000
    check(problem, rule_cases.theta_of(problem, {"bx": 0.8} | case.values))


def test_at_zero_where_adjoints_vanish_but_their_slopes_do_not():
    problem = problem_of("param p, q, r", "p * logistic(q * x_{alt}) + p * r * y_{alt}")
    check(problem, np.zeros(3))


@settings(max_examples=8)
@given(TERMS, TERMS, st.sampled_from(["let taste = p + q * age", "random taste ~ normal(mean = p + q * age)"]))
def test_random_model(shared, extra, taste):
    declarations = f"let x = x_{{alt}}\nlet y = y_{{alt}}\nparam p, q, r\nparam asc per alternative\n{taste}"
    problem = problem_of(declarations, f"taste * y + ({shared[0]}) * x\nutility b, c += {extra[0]}")
    check(problem, near_start(problem))


def test_code_does_not_grow_with_the_parameters():
    def source(count):
        names = ", ".join(f"b{at}" for at in range(count))
        utility = " + ".join(f"b{at} * x_{{alt}}^{at + 1}" for at in range(count))
        problem = problem_of(f"random {names} ~ normal\ncorrelate {names}", utility)
        return hessian_of(problem).sums.kernel.compiled.source

    assert source(12).count("\n") == source(4).count("\n")


@pytest.mark.parametrize("fixed, cheaper", [(10, False), (150, True)])
def test_differences_are_cheaper_beside_very_many_fixed_coefficients(fixed, cheaper):
    names = [f"b{at}" for at in range(fixed)]
    utility = " + ".join(f"{name} * (y_{{alt}} > {at / 50})" for at, name in enumerate(names))
    problem = problem_of(f"random bx ~ normal\nparam {', '.join(names)}", f"bx * x_{{alt}} + {utility}")
    assert differences_are_cheaper(problem.program, fixed + 2) == cheaper


def test_differences_are_cheaper_where_each_task_looks_up_one_of_many_parameters():
    problem = problem_of("param by per task", "by * y_{alt}")
    assert differences_are_cheaper(problem.program, len(WIDE))


def test_a_model_without_parameters():
    problem = problem_of("", "x_{alt}")
    found = hessian_of(problem).evaluate(np.zeros(0), None, np.ones(37))
    np.testing.assert_allclose(found.loglik, problem.likelihood.evaluate(np.zeros(0))[0])
    assert found.hessian.shape == (0, 0)


@pytest.mark.parametrize("taste", ["param bx", "random bx ~ normal"])
def test_any_number_of_threads_gives_the_same_bits(taste, monkeypatch):
    monkeypatch.setattr(posterior_sums, "BATCH_VALUES", 1)
    monkeypatch.setattr(posterior_sums, "LEAST_BATCH", 1)
    problem = problem_of(f"{taste}\nclasses 2\nparam by per class", "bx * x_{alt} + by * y_{alt}")
    arguments = near_start(problem), points_of(problem.likelihood), np.ones(37)
    check(problem, arguments[0])
    for one, several in zip(*(hessian_of(problem, threads).evaluate(*arguments) for threads in (1, 3)), strict=True):
        np.testing.assert_array_equal(one, several)


@pytest.mark.parametrize(
    "name, stretched, dense",
    [("wtp_space", True, False), ("distributions", False, False), ("hybrid_classes", True, True)],
)
def test_along_moving_points(name, stretched, dense, monkeypatch):
    monkeypatch.setattr(second_order, "SPARE_WIDTH", -100 if dense else 100)
    monkeypatch.setattr(hessian_plans, "_plans", Precedents())
    problem, theta = form(name)
    kernel, rng = problem.likelihood.kernel, np.random.default_rng(0)
    name, values = kernel_input(kernel, theta)
    points = points_of(problem.likelihood)
    people, classes, dimensions = points.centre.shape
    weights = rng.uniform(0.5, 2, people)
    shift = rng.normal(size=(people, classes, dimensions, len(values))) / 3
    stretch = rng.normal(size=(classes, dimensions, dimensions, len(values))) * stretched / 5

    def loglik(step):
        growth = np.linalg.inv(np.eye(dimensions) - stretch @ step)
        centre = np.einsum("cij,pcj->pci", growth, points.centre + shift @ step)
        log_scale = points.log_scale + np.linalg.slogdet(growth)[1]
        moved = replace(points, centre=centre, factor=growth @ points.factor, log_scale=log_scale)
        return kernel.run({name: values + step}, moved)[0]

    def gradient(step):
        return weights @ central_differences(loglik, step, step=1e-4)

    found = MovingHessian(problem.program, stretched, 1).evaluate(values, points, weights, shift, stretch)
    np.testing.assert_allclose(found.loglik, loglik(0 * values))
    np.testing.assert_allclose(found.scores, central_differences(loglik, 0 * values), atol=1e-6)
    directions = rng.normal(size=(len(values), 2)) / 5
    expected = central_differences(lambda step: gradient(directions @ step), np.zeros(2), step=1e-4)
    np.testing.assert_allclose(found.hessian @ directions, expected, atol=1e-5 * np.abs(expected).max())
