"""A lowered program is a frozen record, whose parameters follow from the model and the fit's coding."""

from dataclasses import FrozenInstanceError

import numpy as np
import polars as pl
import pytest
from simulated import wide_panel

import choicelang
from choicelang.compiler.graph.node import constant
from choicelang.compiler.lowering.expressions import Context
from choicelang.compiler.lowering.program import lower
from choicelang.runtime.data.selection import new_sample
from choicelang.runtime.problem import prepare

WIDE = wide_panel().with_columns(grade=pl.col("task") % 3 + 1, amount=pl.col("y_a") * 10, view=pl.col("id") % 2)
ANSWERS = ["picked", "grade", "amount", "view"]


def block(*lines):
    return "choice picked {\nalternatives a, b, c\navailable = av_{alt}\n" + "\n".join(lines) + "\n}\n"


PLAIN = "utility = b * x_{alt}"
MODELS = {
    "membership": "classes 2\nparam b per class\nparam m per class base 2\nmembership m * age\n" + block(PLAIN),
    "thresholds": "param b, t1, t2\noutcome grade ~ ordered_logit(b * x_a, [t1, t2])\noutcome amount ~ lognormal",
    "shares": "param b, s\n" + block(PLAIN, "nest m = a, b share s, c", "nest n = b, c"),
    "screen": "param b, q\nthreshold t ~ normal\n" + block(PLAIN, "screen a: y_{alt} <= t", "consider b = q"),
    "breakpoint": "param b, k, s\n" + block("utility = b * max(0, y_{alt} - k) / s"),
    "mirror": "param b, l\nlatent e ~ normal(0, 1)\nmeasure view ~ probit(l * e)\n" + block(PLAIN, "utility a += e"),
}


def problem_of(name):
    return prepare(choicelang.Model("person id\n" + MODELS[name]).checked, WIDE)


@pytest.mark.parametrize("name", MODELS)
def test_new_data_without_answers_give_the_same_parameters(name):
    problem = problem_of(name)
    model = problem.program.model
    sample = new_sample(model, WIDE.drop(ANSWERS).head(7), problem.sample.coding)
    assert lower(model, sample).parameters == problem.program.parameters


@pytest.mark.parametrize("name", MODELS)
def test_building_graphs_changes_nothing(name):
    program = problem_of(name).program

    def state():
        return program.parameters, program.registry.entries(), {*program.spans}, [*program.positive], {*program.columns}

    before, changed = state(), Context(change=lambda name, node, as_label: node * constant(2))
    assert program.loglik is program.loglik
    program.log_membership(changed)
    for one in program.blocks:
        one.situation(changed)
    for answer in program.answers:
        answer.response(changed)
    assert state() == before
    with pytest.raises(FrozenInstanceError):
        program.parameters.items[0].fixed = True


def test_fixing_and_starting_give_another_program():
    program = problem_of("mirror").program
    other = program.fixing({"l": -2.0}).starting({"b": 0.5, "l": 9.0})
    assert [(item.value, item.fixed) for item in other.parameters.items] == [(0.5, False), (-2.0, True)]
    assert program.parameters.mirrors and not other.parameters.mirrors
    assert not any(item.fixed or item.start for item in program.parameters.items)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("param t1, t2, b\noutcome grade ~ ordered_logit(0, [t1, t2 + b * z])", "out of order"),
        (
            "random e ~ normal(0, 1)\nparam t1, t2, b\noutcome grade ~ ordered_logit(0, [t1 + e, t2 + e + b * z])",
            "out of order",
        ),
        ("random e ~ lognormal(0, 1)\nparam s, b\noutcome amount ~ normal(0, e * (s + b * z))", "the sd of"),
        ("param s, b\noutcome amount ~ normal(0, s + b * z)", "the sd of `amount`"),
        ("param c, s, b\n" + block("utility = c * x_{alt}", "scale = s + b * z"), "`scale`"),
        ("param c, s, b\n" + block("utility = c * x_{alt}", "nest n(lambda = s + b * z) = a, b"), "lambda"),
    ],
)
def test_a_row_without_probabilities_is_named(text, named):
    program = prepare(choicelang.Model(text).checked, WIDE.with_columns(z=(pl.col("task") == 4) * 1.0)).program
    values = np.array([0.0] * (len(program.parameters.items) - 2) + [1.0, -0.5])
    program.check_defined(values)
    values[-1] = -2
    with pytest.raises(choicelang.ChoiceError, match=f"{named}.* row 4"):
        program.check_defined(values)


def test_a_prediction_refuses_the_row_in_which_thresholds_cross():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 1, 2000), rng.logistic(size=2000)
    frame = pl.DataFrame({"x": x, "y": (noise > -2 + x) * 1 + (noise > 2 - x)})
    fit = choicelang.Model("param t1, b1, t2, b2\noutcome y ~ ordered_logit(0, [t1 + b1 * x, t2 + b2 * x])").fit(frame)
    with pytest.raises(choicelang.ChoiceError, match="out of order at the data frame, row 1"):
        fit.predict(pl.DataFrame({"x": [0.5, 20.0]}))
