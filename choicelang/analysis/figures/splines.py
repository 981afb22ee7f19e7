"""Each spline's smoothing, and its curve with a confidence band."""

from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import Axis, array, substitute
from choicelang.compiler.lowering.splines import Spline
from choicelang.runtime.results.result import Z_95

GRID = 101


def figures(fitted: Fitted) -> dict[str, Any]:
    return {"splines": {spline.name: _described(fitted, spline) for spline in fitted.problem.program.splines}}


def _described(fitted: Fitted, spline: Spline) -> dict[str, Any]:
    program, result, numbers = fitted.problem.program, fitted.result, list(spline.numbers)
    registry, knots = program.registry, spline.basis.knots
    x = np.linspace(knots[0], knots[-1], GRID)
    grid, units = Axis("grid", GRID), Axis("unit", len(numbers))
    one_at_a_time = array(np.eye(registry.axis.size)[numbers], (units, registry.axis))
    basis = evaluate(substitute(spline.at(array(x, (grid,))), {registry.theta: one_at_a_time}), program.data.panel)
    curve = {"x": x, "estimate": basis @ result.values[numbers]}
    if result.covariance is not None:
        margin = Z_95 * np.sqrt(((basis @ result.covariance[np.ix_(numbers, numbers)]) * basis).sum(axis=1))
        curve |= {"low": curve["estimate"] - margin, "high": curve["estimate"] + margin}
    assert fitted.estimates
    found = fitted.estimates.smooths[spline.name]
    return {
        "edf": found.edf,
        "smoothing": found.smoothing,
        "chosen_by": spline.smoothing if isinstance(spline.smoothing, str) else None,
        "knots": len(knots),
        "parameters": spline.names,
        "curve": curve,
    }
