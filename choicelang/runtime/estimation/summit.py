"""The last steps to the maximum."""

from dataclasses import replace

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.curvature import curvature, over_ripples, positive, spectrum
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import Memory, climb, distance, moved, newton_step
from choicelang.runtime.estimation.verdict import SINGULAR, Summit, judged
from choicelang.runtime.integration.integration import Source
from choicelang.runtime.integration.sequences import Floats

CONVERGED = 1e-6  # the scaled gradient: a thousandth of a standard error, squared
CONVERGED_OVER_KINKS = 1e-2
MOST_ATTEMPTS = 5
MOST_BLENDS = 40


def hessian_reach(objective: Objective) -> float:
    """The step, in squared standard errors, over which a Hessian changes by a few tenths of a percent."""
    return min(max(1e-5 * objective.likelihood.n_persons, 3e-4), 0.02)


def summit(objective: Objective, position: Position, cheaper: Source = None, rugged: bool = False) -> Summit:
    """Take Newton steps until the Hessian confirms a maximum, leaving any saddle on the way."""
    coordinates, size = objective.coordinates, objective.importance.mean()
    tolerance = CONVERGED if objective.likelihood.differentiable else CONVERGED_OVER_KINKS
    for _ in range(MOST_ATTEMPTS):
        hessian = curvature(objective, position, coordinates.free, cheaper)
        before, upward = position, positive(hessian)
        position = climb(objective, position, tolerance / 100, memory=Memory(hessian=upward), iterations=50)
        step = position.x - before.x
        if max(distance(before, position), step @ upward @ step) > max(hessian_reach(objective), 10 * tolerance) * size:
            continue
        if step @ upward @ step > 2 * distance(before, position) + 10 * tolerance * size:  # the curvature is fading
            continue
        if (higher := _off_saddle(objective, position, hessian)) is None:
            break
        position = climb(objective, higher, tolerance)
    else:
        hessian = curvature(objective, position, coordinates.free, cheaper)
        upward = positive(hessian)
    if not objective.likelihood.differentiable:
        position, slope = _along_crease(objective, position, upward, tolerance)
    else:
        slope = float(position.gradient @ newton_step(objective, position, upward, coordinates.free)[0] / size)
    interior = _interior(objective, position)
    hessian = over_ripples(objective, position, hessian, interior) if rugged else hessian
    found = Summit(position, hessian, interior, slope)
    return judged(objective, found, tolerance)


def _along_crease(objective: Objective, position: Position, upward: Floats, tolerance: float) -> tuple[Position, float]:
    """At a top that is a kink no gradient vanishes, but a blend of those on its sides does. Returns that slope too."""
    free, size, blend = objective.coordinates.free, objective.importance.mean(), position.gradient
    for tries_left in reversed(range(MOST_BLENDS)):
        step = newton_step(objective, replace(position, gradient=blend), upward, free)[0]
        if (slope := float(blend @ step / size)) < tolerance or not tries_left:
            break
        aside = moved(objective, position, step * min(1.0, np.sqrt(tolerance / slope) / 2))
        if not np.isfinite(aside.value):
            break
        if aside.value > position.value:
            position, blend = aside, aside.gradient
            continue
        other = newton_step(objective, replace(position, gradient=aside.gradient), upward, free)[0]
        change = aside.gradient - blend
        blend = blend + np.clip(np.nan_to_num(-change @ step / (change @ (other - step))), 0, 1) * change
    return position, slope


def _interior(objective: Objective, position: Position) -> np.ndarray:
    coordinates = objective.coordinates
    return coordinates.free & (coordinates.low < position.x) & (position.x < coordinates.high)


def _off_saddle(objective: Objective, position: Position, hessian: Floats) -> Position | None:
    """A higher position along a direction that curves upward. A spread at zero may be at such a saddle."""
    coordinates = objective.coordinates
    index = np.flatnonzero(_interior(objective, position) | coordinates.free & (coordinates.roles == Role.SPREAD))
    if not len(index):
        return None
    scale, values, vectors = spectrum(hessian[np.ix_(index, index)])
    if values[0] > -SINGULAR:
        return None
    step = np.zeros_like(position.x)
    step[index] = vectors[:, 0] / scale * np.sqrt(objective.importance.mean() / max(-values[0], 1e-3))
    for length in (1, -1, 0.2, -0.2, 0.03, -0.03):
        trial = moved(objective, position, length * step)
        if trial.value > position.value + 1e-5 * objective.importance.mean():
            return trial
    return None
