"""The bounds and ties of a model's parameters, which a result keeps so that its intervals and draws stay valid."""

import math

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Parameter, Parameters, Role
from choicelang.runtime.results.result import Constraints, Result


def constraints(parameters: Parameters) -> Constraints:
    """Record the bounds and ties of `parameters` as plain data."""
    return Constraints(
        bounds={item.name: ends for item in parameters.items if (ends := _ends(item)) != [None, None]},
        increasing=[list(group) for group in parameters.increasing],
        shares=[list(group) for group in parameters.shares],
        correlations=[list(group.entries) for group in parameters.correlations],
        implied={item.name: dict(item.implied_by) for item in parameters.items if item.implied_by} or None,
    )


def ranges(result: Result) -> tuple[Array, Array]:
    """The least and the most that each parameter can be, by its own bounds and as a share or a correlation."""
    ties = result.constraints
    ends = np.array([ties.bounds.get(name, [None, None]) for name in result.parameters], float).reshape(-1, 2)
    low = np.where(np.isnan(ends[:, 0]), -np.inf, ends[:, 0])
    high = np.where(np.isnan(ends[:, 1]), np.inf, ends[:, 1])
    for groups, least in ((ties.shares, 0), (ties.correlations, -1)):
        for group in groups:
            low[group] = np.maximum(low[group], least)
            high[group] = np.minimum(high[group], 1)
    return np.minimum(low, result.values), np.maximum(high, result.values)


def _ends(item: Parameter) -> list[float | None]:
    low = max(item.low, 0) if item.role in (Role.SPREAD, Role.SCALE) and item.value > 0 else item.low
    return [end if math.isfinite(end) else None for end in (low, item.high)]
