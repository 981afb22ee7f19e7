"""Starting a fit from values that are known by name: an earlier fit's estimates, or a study's true values."""

from collections.abc import Mapping

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Parameters, Role
from choicelang.dsl.diagnostics import error, listed
from choicelang.runtime.estimation.interruption import INTERRUPTED
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.result import Result

NEED_A_SEARCH = (Role.SPREAD, Role.SCREEN)  # their defaults are no start from which to climb
NAMES_SHOWN = 5


def matched(earlier: Result, parameters: Parameters) -> dict[str, float]:
    """An earlier fit's estimates, by the names of these parameters. `b` and `b.mean` stand for each other."""
    known = {name: found.estimate for name, found in earlier.parameters.items()}
    known = {_without_mean(name): value for name, value in known.items()} | known
    values = {}
    for name in parameters.names:
        if (value := known.get(name, known.get(_without_mean(name)))) is not None:
            values[name] = value
    if not values:
        message = "the result to start from has no parameter of this model"
        fix = f"parameters are matched by name, and it has {listed(list(earlier.parameters)[:NAMES_SHOWN]) or 'none'}"
        raise error("bad-start", None, message, fix)
    return values


def started_at(problem: Problem, values: Mapping[str, float]) -> tuple[Problem, Array | None]:
    """Start the free parameters at those of `values` that are within their bounds.

    Also return the whole start, if it can take the place of the search; it then keeps its signs and order of classes.
    """
    free = [item for item in problem.program.parameters.items if not item.fixed]
    given = {item.name: values[item.name] for item in free if item.low <= values.get(item.name, np.nan) <= item.high}
    if _has_twin_classes(problem.program.parameters, given):  # no step would ever tell them apart
        given = {item.name: given[item.name] for item in free if item.name in given and item.in_class is None}
    if not given:
        return problem, None
    parameters = problem.program.parameters.starting(given)
    lacking = [item for item in free if item.name not in given]
    needs_search = any(item.in_class is not None or item.role in NEED_A_SEARCH for item in lacking)
    start = None if needs_search else np.array([item.value for item in parameters.items])
    return problem.with_parameters(parameters), start


def was_searching(earlier: Result) -> bool:
    """Whether a fit was interrupted before it had tried all its starts."""
    return earlier.reason == INTERRUPTED and not earlier.search.start_logliks


def _has_twin_classes(parameters: Parameters, given: Mapping[str, float]) -> bool:
    tastes: dict[int, list[tuple[str, float | None]]] = {}
    for item in parameters.items:
        if item.in_class is not None and item.role is not Role.MEMBERSHIP:
            tastes.setdefault(item.in_class, []).append((item.stem, item.value if item.fixed else given.get(item.name)))
    return len(set(map(tuple, tastes.values()))) < len(tastes)


def _without_mean(name: str) -> str:
    stem, bracket, index = name.partition("[")
    return stem.removesuffix(".mean") + bracket + index
