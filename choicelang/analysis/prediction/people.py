"""What each person's own answers say about their coefficients, latent variables and class."""

import numpy as np
import polars as pl

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.coefficients import class_coefficients, random_coefficients
from choicelang.analysis.population.expectation import given_answers
from choicelang.compiler.graph.node import TASK, Array
from choicelang.runtime.estimation.classes import class_probabilities
from choicelang.runtime.execution.points import Points
from choicelang.runtime.problem import Problem


def people(fitted: Fitted) -> pl.DataFrame:
    """A row for each person, in the order in which the data first show them."""
    problem, points, theta, model = fitted.problem, fitted.points, fitted.result.values, fitted.model
    likelihood, sample = problem.likelihood, problem.sample
    columns: dict[str, object] = {
        "tasks": likelihood.tasks_per_person,
        "loglik": likelihood.evaluate(theta, points)[0],
    }
    if model.classes:
        probabilities = class_probabilities(likelihood, theta, points)
        columns["class"] = np.array(model.classes)[probabilities.argmax(axis=1)]
        columns |= {f"probability[{label}]": probabilities[:, at] for at, label in enumerate(model.classes)}
    columns |= _moments(problem, points, theta, fitted.threads)
    role = model.roles.get("person") or model.roles.get("task")
    name = role.text if role and role.text not in columns else "person"
    return pl.DataFrame({name: sample.person_column} | columns)[np.argsort(sample.first_rows)]


def _moments(problem: Problem, points: Points | None, theta: Array, threads: int | None) -> dict[str, Array]:
    program, panel = problem.program, problem.sample.panel
    coefficients = random_coefficients(program) | class_coefficients(program)
    # A variable drawn anew in each task has no one value that belongs to the person.
    coefficients = {name: node for name, node in coefficients.items() if program.variables.task.axis not in node.axes}
    if not coefficients:
        return {}
    powers = [power for node in coefficients.values() for power in (node, node * node)]
    means = [
        np.add.reduceat(mean, panel.starts[:-1]) / panel.lengths if TASK in node.axes else mean
        for node, mean in zip(powers, given_answers(problem, points, threads).of(powers)(theta), strict=True)
    ]
    columns: dict[str, Array] = {}
    for name, first, second in zip(coefficients, means[::2], means[1::2], strict=True):
        columns |= {f"{name}.mean": first, f"{name}.sd": np.sqrt((second - first * first).clip(0))}
    return columns
