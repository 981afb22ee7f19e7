"""Where to start, found from roles and scores alone, so that it works for any model in any units."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from choicelang.compiler.models.parameters import Parameters, Role
from choicelang.dsl.diagnostics import error, listed
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import maximise
from choicelang.runtime.execution.blocks import packed
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.pool import uncentred
from choicelang.runtime.integration.sequences import Floats, mixed, numbered_keys, pseudo_random

SIMPLE_TOLERANCE = 0.1
PROBES = 64
NOTICEABLE = 1e-4  # in the log-likelihood of a task
EXTREME = 4.0  # the log of how much too large or small a score is
MOST_LOSS = 3.0  # of log-likelihood per task, at one draw, from releasing spreads


def first_start(objective: Objective, seed: int) -> Floats:
    """Fit the simpler model, in which draws are zero and classes alike, and then release what it left out."""
    coordinates, likelihood = objective.coordinates, objective.likelihood
    x = coordinates.of(coordinates.initial)
    spreads = coordinates.free & (coordinates.roles == Role.SPREAD)
    given = given_starts(objective) & ~(spreads & (x == 0))
    if (given | ~coordinates.free).all():
        return x
    x = np.where(spreads & ~given, coordinates.low.clip(0), x)
    moving = coordinates.free & ~np.isin(coordinates.roles, [Role.SPREAD, Role.CORRELATION, Role.MEMBERSHIP])
    groups = (
        [at for at in members.values() if moving[at] and not given[at]]
        for members in counterparts(likelihood.parameters)
    )
    simple = replace(objective.over(single_points(objective, 0.0, seed)), tied=tuple(filter(None, groups)))
    position = simple.at(x)
    if not np.isfinite(position.value):  # the model may exist only with its draws
        return coordinates.of(coordinates.initial)
    scales = moving & np.isin(coordinates.roles, [Role.SCALE, Role.SCREEN])
    start = _rescaled(simple, position, moving & ~given)
    position = _simple_fit(simple, start, moving & ~scales & ~given)
    if likelihood.dimensions and (adrift := _adrift(start, position, moving & ~given)).any():
        moving &= ~adrift
        position = _simple_fit(simple, start, moving & ~scales & ~given)
    if likelihood.task_dimensions:
        position = _spread_within_tasks(simple, position, spreads & ~given)
        given = given | spreads & (position.x != x)
    if not likelihood.dimensions:
        return _either_way(simple, position, moving & ~given, moving & ~given).x
    probe = objective.over(single_points(objective, 1.0, seed))
    if (stuck := moving & ~given & ~position.scores.any(axis=0)).sum() > 1:
        stuck &= ~probe.at(position.x).scores.any(axis=0)
        if (freed := _either_way(simple, position, stuck, moving & ~scales & ~given)).value > position.value:
            position = freed
    if (moving & (scales | given)).any():
        position = maximise(simple, position, SIMPLE_TOLERANCE, moving)
    idle = coordinates.free & ~given & (spreads | moving & ~position.scores.any(axis=0))
    x = _released(objective, position.x, idle, seed)
    idle &= moving
    return _nudged(probe, _rescaled(probe, probe.at(x), idle), idle).x if idle.any() else x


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


def _simple_fit(objective: Objective, start: Position, moving: np.ndarray) -> Position:
    """In `a * (x + b * w)`, `b` has no effect until `a` leaves zero, and then bars its way back. So try both signs."""
    fitted = maximise(objective, start, SIMPLE_TOLERANCE, moving)
    woken = moving & ~start.scores.any(axis=0) & fitted.scores.any(axis=0)
    if not woken.any():
        return fitted
    turned = woken.copy()
    for index in np.flatnonzero(moving & ~woken & (start.x == 0)):
        without = objective.at(np.where(np.arange(len(moving)) == index, 0.0, fitted.x))
        turned[index] = np.isfinite(without.value) and not without.scores[:, woken].any(axis=0).all()
    coordinates = objective.coordinates
    x = np.where(turned, np.clip(2 * start.x - fitted.x, coordinates.low, coordinates.high), fitted.x)
    other = maximise(objective, objective.at(x), SIMPLE_TOLERANCE, moving)
    return other if other.value > fitted.value + SIMPLE_TOLERANCE else fitted


def _adrift(start: Position, fitted: Position, moving: np.ndarray) -> np.ndarray:
    """Without draws, a loading on a variable with a mean is just another constant, and wanders with the thresholds."""
    awake = start.scores.any(axis=0)
    woken = moving & ~awake & fitted.scores.any(axis=0)
    if woken.any():
        others, own = fitted.scores[:, moving & awake], fitted.scores[:, woken]
        rest = own - others @ np.linalg.lstsq(others, own)[0]
        woken[woken] = np.linalg.norm(rest, axis=0) < 1e-6 * np.linalg.norm(own, axis=0)
    return woken


def _released(objective: Objective, x: Floats, idle: np.ndarray, seed: int) -> Floats:
    """Move spreads and loadings off their saddle, by as much as changes a task's utility by about one.

    They are the parameters whose scores change sign with the draws. Releasing some may show others.
    """
    coordinates, likelihood = objective.coordinates, objective.likelihood
    tasks = float(objective.importance @ np.maximum(likelihood.tasks_per_person, 1))
    spreads = coordinates.roles == Role.SPREAD
    x, idle = x.copy(), idle.copy()
    # Tiny draws keep everyone at the simpler model, even if another spread is already far too large.
    for size in (1e-7, 1e-7, 1.0):
        if not idle.any():
            break
        ahead, behind = (objective.over(single_points(objective, sign * size, seed)).at(x) for sign in (1, -1))
        if not np.isfinite(ahead.value + behind.value):
            continue
        odd, even = (ahead.scores - behind.scores) / (2 * size), (ahead.scores + behind.scores) / (2 * size)
        information = odd.T @ (odd * objective.importance[:, None])
        saddled = idle & (information.diagonal() > 1e4 * (objective.importance @ even**2) * ~spreads)
        saddled &= spreads | (x == 0) & ~_is_multiplier(objective, x, saddled & ~spreads, seed)
        signs = np.zeros_like(x)
        units = np.sqrt(tasks / information.diagonal())
        for index in np.flatnonzero(saddled):  # loadings whose scores agree get the same sign
            agrees = information[index] @ np.where((signs != 0) & ~spreads, signs * units, 0) >= 0
            downward = coordinates.high[index] <= 0 or not (agrees or coordinates.low[index] >= 0)
            signs[index] = -1 if downward else 1
        steps = signs * units * np.where(spreads, 1.0, 0.5 * np.sqrt(objective.importance.sum() / tasks))
        steps = np.where(saddled, np.clip(steps, (coordinates.low - x) / 2, (coordinates.high - x) / 2), 0)
        x += _tamed(objective.over(single_points(objective, 1.0, seed)), x, steps, MOST_LOSS * tasks)
        idle &= ~saddled
    return np.where(idle & spreads, np.minimum(x + 1, (x + coordinates.high) / 2), x)


def _spread_within_tasks(objective: Objective, position: Position, candidates: np.ndarray) -> Position:
    """Draws in each task are averaged out of every score, so their spreads are sized by what they do to the value."""
    noticeable = NOTICEABLE * float(objective.importance @ objective.likelihood.tasks_per_person)
    x, high = position.x.copy(), objective.coordinates.high
    for index in np.flatnonzero(candidates):
        for size in 8.0 ** np.arange(-10, 11):
            trial = position.x.copy()
            trial[index] = min(trial[index] + size, (trial[index] + high[index]) / 2)
            if not abs(objective.at(trial).value - position.value) < noticeable:
                x[index] = trial[index]
                break
    return objective.at(x)


def _tamed(probe: Objective, x: Floats, steps: Floats, loss: float) -> Floats:
    """Shorten any step that does far more than its score foretold, as one inside `exp` may."""
    if not steps.any() or probe.at(x + steps).value >= (floor := probe.at(x).value - loss):
        return steps
    for index in np.flatnonzero(steps):
        for _ in range(40):
            if probe.at(x + steps * (np.arange(len(x)) == index)).value >= floor:
                break
            steps[index] /= 4
    return steps


def _is_multiplier(objective: Objective, x: Floats, candidates: np.ndarray, seed: int) -> np.ndarray:
    """Which `candidates` already have an effect at full-sized draws, as `a` has in `exp(a) * z`."""
    if not candidates.any():
        return candidates
    first, second = (objective.over(single_points(objective, sign, seed)).at(x) for sign in (1.0, -1.0))
    return candidates & (np.abs(first.scores + second.scores).sum(axis=0) > 1e-6 * np.abs(first.scores).sum(axis=0))


def _rescaled(objective: Objective, position: Position, candidates: np.ndarray) -> Position:
    """Shift a parameter inside `exp` whose column is in extreme units, until its effect is of a natural size."""
    coordinates, tasks = objective.coordinates, max(objective.likelihood.n_tasks, 1)
    for index in np.flatnonzero(candidates & np.isinf(coordinates.low) & np.isinf(coordinates.high)):
        excess = np.log(position.effects[index] / tasks) / 2
        if EXTREME < abs(excess) < np.inf:
            trial = objective.at(position.x - (excess + 1) * (np.arange(len(candidates)) == index))
            natural = np.isfinite(trial.value) and abs(np.log(trial.effects[index] / tasks) / 2 + 1) < 1.5
            if natural and (excess < 0 or trial.value > position.value):
                position = trial
    return position


def _either_way(objective: Objective, position: Position, candidates: np.ndarray, moving: np.ndarray) -> Position:
    """In `a * exp(b * x)` or `a * x ^ b`, the way from one sign of `a` to the other leads through infinity."""
    up, down = (_nudged(objective, position, candidates, step) for step in (1, -1))
    if not (candidates & up.scores.any(axis=0) & ~position.scores.any(axis=0)).any():
        return up
    up, down = (maximise(objective, start, SIMPLE_TOLERANCE, moving, iterations=60) for start in (up, down))
    return down if down.value > up.value + SIMPLE_TOLERANCE else up


def _nudged(objective: Objective, position: Position, candidates: np.ndarray, step: float = 1) -> Position:
    """Give a value to parameters that have no effect while another is zero, as in `a * b * x`."""
    coordinates = objective.coordinates
    for index in np.flatnonzero(candidates):
        if not position.scores[:, index].any():
            x = position.x.copy()
            x[index] = np.clip(x[index] + step, coordinates.low[index], coordinates.high[index])
            trial = objective.at(x)
            position = trial if np.isfinite(trial.value) else position
    return position
