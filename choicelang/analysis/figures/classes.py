"""The latent classes: how large each is, how well the answers tell them apart, and what is particular to each."""

from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.coefficients import task_weights
from choicelang.analysis.population.points import ROUGH, drawn
from choicelang.analysis.population.rows import at_parameters, at_tasks, chunks, distinct_tasks, tabulated
from choicelang.analysis.uncertainty import delta_errors
from choicelang.compiler.graph.algebra import exp
from choicelang.compiler.graph.node import Array, Axis, substitute
from choicelang.runtime.results.result import Z_95


def figures(fitted: Fitted) -> dict[str, Any]:
    program, estimates, labels = fitted.problem.program, fitted.estimates, fitted.model.classes
    assert estimates
    shares, errors = _shares(fitted)
    own: dict[str, dict[str, str]] = {}
    estimated = {item.stem for item in program.parameters.items if not item.fixed}
    for item in program.parameters.items:
        if item.in_class is not None and item.stem in estimated:
            own.setdefault(item.stem, {})[labels[item.in_class]] = item.name
    classes = {
        "shares": {label: _share(shares[at], errors[at]) for at, label in enumerate(labels)},
        "entropy": estimates.entropy,
        "empty": [labels[at] for at in estimates.empty_classes],
        "parameters": own,
    }
    return {"classes": classes}


def _share(share: float, error: float) -> dict[str, float]:
    """The interval is symmetric in the log-odds, so that it stays between 0 and 1."""
    with np.errstate(all="ignore"):
        ends = np.log(share / (1 - share)) + np.array([-Z_95, Z_95]) * error / (share * (1 - share))
        low, high = 1 / (1 + np.exp(-ends))
    return {"estimate": share, "se": error, "low": low, "high": high}


def _shares(fitted: Fitted) -> tuple[Array, Array]:
    """The mean probabilities of membership before any answer is seen, with errors by the delta method."""
    program, result = fitted.problem.program, fitted.result
    membership = exp(program.log_membership())
    points = drawn(program, [membership], ROUGH)
    tasks, weights = distinct_tasks(program, points.nodes, task_weights(fitted.problem))

    def shares(theta: Array) -> Array:
        assert program.classes
        known, found = (
            substitute(points.nodes[0], at_parameters(program, theta)),
            np.zeros(program.classes.size),
        )
        for part in chunks(len(tasks), points.axis.size * program.classes.size):
            rows = Axis("row", len(tasks[part]))
            some = at_tasks(program, known, tasks[part], rows)
            found += tabulated(program, some, program.classes, rows, points.axis) @ points.weights @ weights[part]
        return found

    used = program.registry.used(membership, program.data.panel)
    return shares(result.values), delta_errors(shares, result, used)
