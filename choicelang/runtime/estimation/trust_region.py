"""The step that maximises a quadratic model within a trust region and the parameters' bounds."""

from functools import partial

import numpy as np

from choicelang.runtime.integration.sequences import Floats

RIDGE = 1e-12  # of each diagonal entry, so that a flat direction gets no step
# On a bound the model is often undefined, or at a saddle that it could not leave, so a step goes only part of the way.
APPROACH = 0.8
NEAR_BOUND = 1e-4  # in squared standard errors: close enough to step onto it
RADIUS_SLACK = 1.1


def bounded_step(
    gradient: Floats, information: Floats, scale: Floats, radius: float, down: Floats, up: Floats
) -> Floats:
    """Maximise `gradient @ step - step @ information @ step / 2` with `|scale * step| <= radius`.

    Each entry stays between `down` and `up`, and one whose `scale` is zero stays still.
    """
    if (np.minimum(up, -down) > 0).all(where=scale > 0):  # with nothing on a bound, the plain step mostly serves
        step = _unbounded_step(gradient, information, scale, radius)
        if not ((step < APPROACH * down) | (step > APPROACH * up)).any():
            return step
    diagonal = information.diagonal()
    down, up = (np.where(gap**2 * np.abs(diagonal) > NEAR_BOUND, APPROACH * gap, gap) for gap in (down, up))
    down, up = np.where(np.isnan(down), -np.inf, down), np.where(np.isnan(up), np.inf, up)
    free = (scale > 0) & ~((down >= 0) & (gradient <= 0)) & ~((up <= 0) & (gradient >= 0))
    candidates = [_within_bounds(gradient, information, scale, radius, down, up, free)]
    # A spread of zero has no slope, but the likelihood may curve upward from there.
    for index in np.flatnonzero((scale > 0) & ~free & (diagonal < 0)):
        step = np.zeros_like(gradient)
        step[index] = np.clip(radius / scale[index] * (1 if down[index] >= 0 else -1), down[index], up[index])
        candidates.append(step)
    return max(candidates, key=partial(predicted_gain, gradient, information)) if candidates[1:] else candidates[0]


def predicted_gain(gradient: Floats, information: Floats, step: Floats) -> float:
    return float(step @ (gradient - information @ step / 2))


def _unbounded_step(gradient: Floats, information: Floats, scale: Floats, radius: float) -> Floats:
    step, index = np.zeros(len(gradient)), scale.nonzero()[0]
    if len(index):
        units = scale[index]
        scaled = information.take(index, axis=0).take(index, axis=1) / units / units[:, None]
        step[index] = _within_ball(gradient[index] / units, scaled, radius) / units
    return step


def _within_bounds(
    gradient: Floats, information: Floats, scale: Floats, radius: float, down: Floats, up: Floats, free: np.ndarray
) -> Floats:
    """Follow the step to the first bound, hold that entry there, and solve again for the others."""
    step, free = np.zeros_like(gradient), free.copy()
    while len(index := np.flatnonzero(free)):
        units = scale[index]
        held = np.where(free, 0, step)
        slope = (gradient - information @ held)[index] / units
        further = _within_ball(slope, information[index][:, index] / units / units[:, None], radius) / units
        further -= step[index]
        room = np.where(further > 0, up[index], down[index]) - step[index]
        fractions = np.where(further != 0, room / further, np.inf)
        first = fractions.argmin()
        step[index] += min(fractions[first], 1.0) * further
        if not fractions[first] < 1:
            break
        step[index[first]] = (up if further[first] > 0 else down)[index[first]]
        free[index[first]] = False
    return step


def _within_ball(gradient: Floats, information: Floats, radius: float) -> Floats:
    """Newton's step if that is uphill and short enough, and else the best step of length `radius`."""
    information.flat[:: len(gradient) + 1] += RIDGE * np.abs(information.diagonal())
    try:
        np.linalg.cholesky(information)
        if np.linalg.norm(newton := np.linalg.solve(information, gradient)) <= RADIUS_SLACK * radius:
            return np.asarray(newton, float)
    except np.linalg.LinAlgError:
        newton = None
    values, vectors = np.linalg.eigh(information)
    slopes = gradient @ vectors
    shifted = values + max(-values[0], 0.0) + RIDGE * np.abs(values).max() + np.finfo(float).tiny
    # The inverse of the length is nearly linear in the damping, so Newton's method needs few rounds.
    for _ in range(30):
        step = slopes / shifted
        if not RADIUS_SLACK * radius < (length := np.linalg.norm(step)):
            break
        shifted += (length / radius - 1) / ((step / length) ** 2 / shifted).sum()
    if values[0] < -np.sqrt(RIDGE) and length < radius:  # on a saddle: leave along the upward curve
        step[0] += np.copysign(np.sqrt(radius**2 - length**2), step[0])
    elif newton is not None and length < radius / 2:  # a curvature is too slight for eigenvalues to show it
        shortened = newton * radius / np.linalg.norm(newton)
        return max(shortened, vectors @ step, key=partial(predicted_gain, gradient, information))
    return vectors @ step
