"""Trying a breakpoint all along its data. The likelihood has so many small peaks that steps go astray."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.models.parameters import Parameters
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import maximise

TOLERANCE = 0.01  # a scaled gradient
ITERATIONS = 12  # at each place, since the one before it was near
MOST_SWEEPS = 3
GAIN = 0.05  # of log-likelihood, for which the other breakpoints are tried again


def breakpoints(parameters: Parameters) -> np.ndarray:
    return np.array([bool(item.places) for item in parameters.items], bool)


def at_best_places(objective: Objective, position: Position, moving: np.ndarray) -> Position:
    """Put each breakpoint that is `moving` at the best of its `places`, with the other parameters fitted to each."""
    tried = moving & breakpoints(objective.coordinates.parameters)
    groups = [group for group in objective.tied if tried[group].any()]
    groups += [[at] for at in np.flatnonzero(tried).tolist() if not any(at in group for group in groups)]
    for _ in range(MOST_SWEEPS if len(groups) > 1 else 1):
        before = position.value
        for group in groups:
            position = max(_profile(objective, position, group, moving & ~tried), key=lambda each: each.value)
        if position.value < before + GAIN * objective.mean_importance:
            break
    return position


def _profile(objective: Objective, start: Position, group: list[int], others: np.ndarray) -> Iterator[Position]:
    """The start, and the highest point with the breakpoint at each of its places in turn."""
    yield start
    coordinates, latest = objective.coordinates, start
    for place in sorted({place for at in group for place in coordinates.parameters.items[at].places}):
        x = np.array([latest.x, start.x])
        x[:, group] = np.clip(place, coordinates.low[group], coordinates.high[group])
        # Near the end of the data a slope may run off, and is then no guide for the next place.
        nearer = max(map(objective.at, x), key=lambda each: each.value)
        yield (latest := maximise(objective, nearer, TOLERANCE, others, iterations=ITERATIONS))
