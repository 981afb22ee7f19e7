"""The first start, found from roles and scores alone, so that it works for any model in any units."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from choicelang.compiler.models.parameters import Parameters, Role
from choicelang.dsl.diagnostics import error, listed
from choicelang.runtime.estimation.idle import nudged, released, rescaled, with_effect
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import maximise
from choicelang.runtime.estimation.profiles import at_best_places, breakpoints
from choicelang.runtime.estimation.thinning import head_start
from choicelang.runtime.execution.blocks import packed
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.pool import uncentred
from choicelang.runtime.integration.sequences import Floats, mixed, numbered_keys, pseudo_random

SIMPLE_TOLERANCE = 0.1  # a scaled gradient, and the least gain in log-likelihood that counts
SIMPLE_ITERATIONS = 60
PROBES = 64  # different points, dealt out among people


def first_start(objective: Objective, seed: int) -> Floats:
    """Fit the simpler model, in which draws are zero and classes alike, and then bring in what it left out."""
    coordinates = objective.coordinates
    initial = coordinates.of(coordinates.initial)
    spreads = coordinates.roles == Role.SPREAD
    unset = coordinates.free & (~given_starts(objective) | spreads & (initial == 0))
    if not unset.any():
        return initial

    probe = partial(_probe, objective, seed)
    full = probe(1.0)
    fitted = unset & np.isin(coordinates.roles, [Role.COEFFICIENT, Role.THRESHOLD])
    alike = ([at for at in members.values() if fitted[at]] for members in counterparts(coordinates.parameters))
    simple = replace(probe(0.0), tied=tuple(filter(None, alike)))
    absent = coordinates.scaled_by(*np.flatnonzero(unset & spreads))
    position = simple.at(np.where(absent, coordinates.low.clip(0), initial))
    if not np.isfinite(position.value):  # the model may exist only with its draws
        return initial
    if objective.likelihood.dimensions:  # what acts through the draws alone has no place in the simpler model
        waiting = fitted & ~with_effect(simple, position, fitted)
        if waiting.any():
            fitted &= ~with_effect(full, full.at(position.x), waiting)
    position = _simple_fit(simple, rescaled(simple, position, fitted), fitted)
    position = at_best_places(simple, position, fitted)

    coefficients = unset & (coordinates.roles == Role.COEFFICIENT)
    coefficients &= ~(fitted & breakpoints(coordinates.parameters))  # on a kink, one would seem to have no effect
    idle = unset & spreads | coefficients & ~with_effect(simple, position, coefficients)
    if not idle.any():
        return position.x
    x = np.where(idle & coefficients, initial, position.x)
    position = rescaled(full, full.at(x), idle & ~spreads)
    x = nudged(full, full.at(released(probe, position.x, idle)), idle).x.copy()
    directions = coordinates.of(np.where(spreads, 1, coordinates.initial))
    for row in (row for row in coordinates.rows if unset[row.spread]):  # keep any starts of its correlations
        x[row.members] = directions[row.members] * x[row.spread]
    return x


def off_saddles(objective: Objective, x: Floats, seed: int) -> Floats:
    """A whole start, with any spread or loading moved off zero. There it has no slope, whatever the data say."""
    coordinates = objective.coordinates
    idle = coordinates.free & (x == 0) & np.isin(coordinates.roles, [Role.SPREAD, Role.COEFFICIENT])
    return released(partial(_probe, objective, seed), x, idle) if idle.any() else x


def _probe(objective: Objective, seed: int, size: float) -> Objective:
    return objective.over(single_points(objective, size, seed))


def _simple_fit(objective: Objective, start: Position, moving: np.ndarray) -> Position:
    """Fit the parameters that have an effect, and then those that have one only once others have left their starts.

    In `a * (x + b * w)` or `a * x ^ b`, the way from one sign of `a` to the other leads through infinity. So the second
    fit is made twice: as things stand, and with every change so far reversed.
    """
    waiting = moving & ~with_effect(objective, start, moving)
    best = maximise(objective, head_start(objective, start, moving & ~waiting), SIMPLE_TOLERANCE, moving & ~waiting)
    if not waiting.any():
        return best
    coordinates, woken = objective.coordinates, nudged(objective, best, waiting)
    if not with_effect(objective, woken, waiting).any():
        return best
    reverse = np.clip(2 * start.x - woken.x, coordinates.low, coordinates.high)
    turned = (
        moving & (coordinates.roles == Role.COEFFICIENT) & (coordinates.low < reverse) & (reverse < coordinates.high)
    )
    for position in woken, objective.at(np.where(turned, reverse, woken.x)):
        end = maximise(objective, position, SIMPLE_TOLERANCE, moving, iterations=SIMPLE_ITERATIONS)
        if end.value > best.value + SIMPLE_TOLERANCE * objective.mean_importance:
            best = end
    return best


def require_defined(objective: Objective, position: Position) -> None:
    if np.isfinite(position.value):
        return
    items = objective.coordinates.parameters.items
    people = np.count_nonzero(~np.isfinite(position.loglik))
    suspects = [item for item, slope in zip(items, position.gradient, strict=True) if not np.isfinite(slope)]
    if not len(position.loglik):
        cause = "thresholds are out of order, shares sum to more than 1, or correlations contradict each other"
    elif people:
        cause = f"the answers of {people:,} of {len(position.loglik):,} people are impossible or undefined"
    else:
        cause = f"it has no derivative by {listed(item.name for item in suspects)}"
    raise error(
        "undefined-at-start",
        next((item.span for item in suspects or items), None),
        f"the log-likelihood cannot be computed at the start values: {cause}",
        "give starts at which the model is defined, as in `param b = 1`",
    )


def single_points(objective: Objective, size: float, seed: int) -> Points | None:
    """One point for each person, of mean 0 and standard deviation `size`."""
    likelihood = objective.likelihood
    if not likelihood.dimensions:
        return None
    points = size * np.sqrt(12) * (pseudo_random(numbered_keys(PROBES, seed), likelihood.dimensions, 1) - 0.5)
    return uncentred(likelihood, packed(points, 0.0), mixed(likelihood.person_keys, seed) % np.uint64(PROBES))


def counterparts(parameters: Parameters) -> list[dict[int, int]]:
    """For each parameter that is `per class`, its index in each class."""
    stems: dict[str, dict[int, int]] = defaultdict(dict)
    for index, item in enumerate(parameters.items):
        if item.in_class is not None:
            stems[item.stem][item.in_class] = index
    return list(stems.values())


def given_starts(objective: Objective) -> np.ndarray:
    return np.array([item.start is not None for item in objective.coordinates.parameters.items], bool)
