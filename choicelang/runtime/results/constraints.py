"""The bounds and ties of a model's parameters, as plain data that a result keeps for drawing valid ones later."""

import math
from typing import Any

from choicelang.compiler.models.parameters import Correlation, Parameter, Parameters, Role
from choicelang.dsl.diagnostics import Source, Span
from choicelang.runtime.results.result import Result


def constraints(parameters: Parameters) -> dict[str, Any]:
    """Ties are lists of positions among the parameters. An open end of a bound is None."""
    return {
        "bounds": {item.name: ends for item in parameters.items if (ends := _ends(item)) != [None, None]},
        "increasing": [list(group) for group in parameters.increasing],
        "shares": [list(group) for group in parameters.shares],
        "correlations": [list(group.entries) for group in parameters.correlations],
    }


def constrained(result: Result) -> Parameters:
    """A result's parameters, starting at their estimates."""
    found, span, items = result.constraints, Span(Source(""), 0, 0), []
    for name, estimate in result.parameters.items():
        low, high = found["bounds"].get(name, (None, None))
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        items.append(Parameter(name, span, estimate.estimate, low=low, high=high, fixed=estimate.fixed))
    correlations = [Correlation((), tuple(entries)) for entries in found["correlations"]]
    increasing, shares = (tuple(map(tuple, found[tie])) for tie in ("increasing", "shares"))
    return Parameters(tuple(items), tuple(correlations), increasing, shares)


def _ends(item: Parameter) -> list[float | None]:
    low = max(item.low, 0) if item.role in (Role.SPREAD, Role.SCALE) and item.value > 0 else item.low
    return [end if math.isfinite(end) else None for end in (low, item.high)]
