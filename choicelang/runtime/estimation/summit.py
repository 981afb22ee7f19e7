"""The last steps to the maximum, and the proof that it is one."""

from dataclasses import dataclass, replace

import numpy as np

from choicelang.compiler.parameters import Role
from choicelang.dsl.diagnostics import listed
from choicelang.runtime.draws.sequences import Floats
from choicelang.runtime.estimation.curvature import curvature, positive, spectrum
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import Memory, climb, distance, moved, newton_step

CONVERGED = 1e-6  # the scaled gradient: a thousandth of a standard error, squared
CONVERGED_OVER_KINKS = 1e-2
HESSIAN_REACH = 0.02  # a Hessian still holds after a step this long, in squared standard errors
MOST_ATTEMPTS = 5
SINGULAR = 1e-9
WEAK = 1e-3
INVOLVED = 0.02


@dataclass(frozen=True)
class Summit:
    position: Position
    hessian: Floats  # negative, by x
    interior: np.ndarray  # free, and not at a bound
    scaled_gradient: float
    reason: str = ""  # why it is no maximum
    flat: tuple[tuple[str, ...], ...] = ()
    diverging: tuple[str, ...] = ()


def summit(objective: Objective, position: Position) -> Summit:
    """Take Newton steps until the Hessian confirms a maximum, leaving any saddle on the way."""
    coordinates, size = objective.coordinates, objective.importance.mean()
    tolerance = CONVERGED if objective.likelihood.smooth else CONVERGED_OVER_KINKS
    for _ in range(MOST_ATTEMPTS):
        hessian = curvature(objective, position, coordinates.free)
        before, upward = position, positive(hessian)
        position = climb(objective, position, tolerance / 100, memory=Memory(hessian=upward), iterations=50)
        if distance(before, position) > max(HESSIAN_REACH, 10 * tolerance) * size:
            continue
        if (higher := _off_saddle(objective, position, hessian)) is None:
            break
        position = climb(objective, higher, tolerance)
    else:
        hessian = curvature(objective, position, coordinates.free)
        upward = positive(hessian)
    step = newton_step(objective, position, upward, coordinates.free)[0]
    found = Summit(position, hessian, _interior(objective, position), float(position.gradient @ step / size))
    return _judged(objective, found, upward, tolerance)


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
    step[index] = vectors[:, 0] / scale * np.sqrt(objective.importance.mean() / max(-values[0], WEAK))
    for length in (1, -1, 0.2, -0.2, 0.03, -0.03):
        trial = moved(objective, position, length * step)
        if trial.value > position.value + 1e-5 * objective.importance.mean():
            return trial
    return None


def _judged(objective: Objective, found: Summit, upward: Floats, tolerance: float) -> Summit:
    names = np.array(objective.coordinates.parameters.names, object)
    if found.scaled_gradient < 1000 * tolerance:
        flat = tuple(tuple(names[group]) for group in _flat_groups(objective, found))
        if diverging := tuple(names[_diverging(objective, found, upward)]):
            reason = f"the log-likelihood keeps rising as {listed(diverging)} move towards infinity"
            reason = reason.replace(" move ", " moves ") if len(diverging) == 1 else reason
            others = tuple(group for group in flat if not set(group) & set(diverging))
            return replace(found, reason=reason, flat=(diverging, *others), diverging=diverging)
        if flat:
            groups = "; ".join(map(listed, flat))
            return replace(found, reason=f"the log-likelihood is flat along {groups}", flat=flat)
    if not objective.likelihood.smooth and (jumping := list(names[_jumping(objective, found)])):
        return replace(found, reason=f"the log-likelihood jumps as {listed(jumping)} move draws across a condition")
    if not found.scaled_gradient < tolerance:
        return replace(found, reason=f"the search stopped on a slope (scaled gradient {found.scaled_gradient:.2g})")
    return found


def _flat_groups(objective: Objective, found: Summit) -> list[list[int]]:
    """Parameters along which the Hessian is singular.

    Rounding and simulation leave a flat direction a little curvature, but no person's score has any part in it.
    """
    index = np.flatnonzero(found.interior)
    scale, values, vectors = spectrum(found.hessian[np.ix_(index, index)])
    flat = values < SINGULAR
    if objective.has_enough_people and objective.penalty is None:
        information = objective.outer_product(found.position)[np.ix_(index, index)] / scale / scale[:, None]
        flat |= (values < WEAK) & (np.einsum("ij,ij->j", vectors, information @ vectors) < 1e-2 * values)
    linked = np.abs(vectors[:, flat] @ vectors[:, flat].T) > INVOLVED**2
    groups: list[set[int]] = []
    for row in linked[linked.diagonal()]:
        members = set(index[row & linked.diagonal()].tolist())
        groups = [group for group in groups if not group & members] + [
            members.union(*(group for group in groups if group & members))
        ]
    return sorted(map(sorted, groups))


def _jumping(objective: Objective, found: Summit) -> np.ndarray:
    """Parameters along which the values rise though the gradient, which cannot see a jump, says that they do not."""
    position, size = found.position, objective.importance.mean()
    jumping = np.zeros_like(found.interior)
    for index in np.flatnonzero(found.interior & (found.hessian.diagonal() > 0)):
        step = np.eye(len(jumping))[index] * 0.5 * np.sqrt(size / found.hessian[index, index])
        highest = max(moved(objective, position, sign * step).value for sign in (1, -1))
        jumping[index] = highest - position.value > abs(position.gradient @ step) + 0.1 * size
    return jumping


def _diverging(objective: Objective, found: Summit, upward: Floats) -> np.ndarray:
    """Past a maximum the slope turns down. If ten Newton steps on it has not, the top is at infinity."""
    position, nobody = found.position, np.zeros_like(found.interior)
    if not objective.likelihood.smooth or not found.interior.any():
        return nobody
    step = newton_step(objective, position, upward, found.interior)[0]
    settled = moved(objective, position, step)  # this leaves only what does not converge
    step, longest = newton_step(objective, settled, upward, found.interior)
    slope = settled.gradient @ step
    if not (np.isfinite(settled.value) and longest > 10 and slope > max(found.scaled_gradient / 100, 1e-16)):
        return nobody
    beyond = moved(objective, settled, 10 * step)
    if not (np.isfinite(beyond.value) and beyond.gradient @ step > -slope):
        return nobody
    sizes = np.abs(step) * np.sqrt(upward.diagonal())
    return sizes > INVOLVED * sizes.max()
