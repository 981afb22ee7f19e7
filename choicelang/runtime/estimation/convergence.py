"""Whether the place where a search ended is a maximum, and if not, what is wrong with it."""

from dataclasses import dataclass, replace

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.dsl.diagnostics import listed
from choicelang.runtime.estimation.ascent import Ascent, is_interior
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.integration.sequences import Floats

SINGULAR = 1e-9  # an eigenvalue of the Hessian, scaled to a unit diagonal
WEAK = 0.02  # one that may be nothing but noise
SHRUNK = 1e-5  # of its start
INVOLVED = 0.02  # a parameter's part in a flat direction


@dataclass(frozen=True)
class Verdict:
    position: Position
    hessian: Floats  # negative, by x
    interior: np.ndarray  # free, and not at a bound
    scaled_gradient: float
    reason: str = ""  # why it is no maximum
    flat: tuple[tuple[str, ...], ...] = ()
    diverging: tuple[str, ...] = ()


def judge(ascent: Ascent) -> Verdict:
    objective, position = ascent.objective, ascent.position
    return _judged(
        objective,
        Verdict(position, ascent.hessian, is_interior(objective, position.x), ascent.scaled_gradient),
        ascent.tolerance,
    )


def _judged(objective: Objective, found: Verdict, tolerance: float) -> Verdict:
    names = np.array(objective.coordinates.parameters.names, object)
    if not objective.likelihood.differentiable and (jumping := list(names[_jumping(objective, found)])):
        reason = f"the log-likelihood changes with {listed(jumping)} in jumps, as draws or data cross a condition"
        return replace(found, reason=reason)
    coordinates = objective.coordinates
    scales = found.interior & (coordinates.roles == Role.SCALE)
    shrunk = list(names[scales & (found.position.x < SHRUNK * coordinates.initial)])
    towards_zero = shrunk and f"the log-likelihood keeps rising as {listed(shrunk)} shrinks towards 0"
    if found.scaled_gradient < 1000 * tolerance:
        least = spectrum(found.hessian[np.ix_(found.interior, found.interior)])[1].min(initial=1)
        groups = _flat_groups(objective, found)
        diverging = tuple(names[_diverging(objective, found, groups)])
        flat = tuple(tuple(names[group]) for group in groups if not set(names[group]) & set(diverging))
        if diverging:
            reason = f"the log-likelihood keeps rising towards an infinite value of {listed(diverging)}"
            return replace(found, reason=reason, flat=(diverging, *flat), diverging=diverging)
        if not flat and least < SINGULAR:
            return replace(
                found, reason=towards_zero or "the search stopped where the Hessian is not that of a maximum"
            )
        if flat:
            return replace(found, reason=f"the log-likelihood is flat along {'; '.join(map(listed, flat))}", flat=flat)
    if not found.scaled_gradient < tolerance:
        slope = f"the search stopped on a slope (scaled gradient {found.scaled_gradient:.2g})"
        return replace(found, reason=towards_zero or slope)
    return found


def _flat_groups(objective: Objective, found: Verdict) -> list[list[int]]:
    """Parameters along which the Hessian is singular."""
    index = np.flatnonzero(found.interior)
    hessian = found.hessian[np.ix_(index, index)]
    scale, values, vectors = spectrum(hessian)
    flat = vectors[:, (values > -WEAK) & (values < SINGULAR)]
    if objective.has_enough_people and objective.penalty is None:
        unseen = _unseen(objective, found.position, index, hessian, scale)
        flat = unseen if unseen.shape[1] >= flat.shape[1] else flat
    linked = np.abs(flat @ flat.T) > INVOLVED**2
    groups: list[set[int]] = []
    for row in linked[linked.diagonal()]:
        members = set(index[row & linked.diagonal()].tolist())
        groups = [group for group in groups if not group & members] + [
            members.union(*(group for group in groups if group & members))
        ]
    return sorted(map(sorted, groups))


def _unseen(objective: Objective, position: Position, index: np.ndarray, hessian: Floats, scale: Floats) -> Floats:
    """Rounding and simulation leave a flat direction a little curvature, but no person's score has any part in it."""
    units = np.outer(scale, scale)
    values, vectors = np.linalg.eigh(objective.outer_product(position)[np.ix_(index, index)] / units)
    bends = np.abs(np.einsum("ij,ij->j", vectors, hessian / units @ vectors))
    unseen = (bends < WEAK) & (values < np.maximum(bends / 100, SINGULAR / 1000))
    for column in np.flatnonzero(unseen):  # a parameter of one person alone has no score either, but only at the top
        step = np.zeros_like(position.x)
        step[index] = vectors[:, column] / scale * np.sqrt(objective.mean_importance / max(bends[column], 1e-4))
        if np.isfinite((aside := objective.moved(position, step)).value):
            least = spectrum(objective.outer_product(aside)[np.ix_(index, index)])[1][0]
            unseen[column] = least < max(bends[column] / 100, SINGULAR)
    return vectors[:, unseen]


def _jumping(objective: Objective, found: Verdict) -> np.ndarray:
    """Parameters along which the values rise though the gradient, which cannot see a jump, says that they do not."""
    position, size = found.position, objective.mean_importance
    jumping = np.zeros_like(found.interior)
    for index in np.flatnonzero(found.interior):
        bend = found.hessian[index, index]
        length = 0.5 * np.sqrt(size / bend) if bend > 0 else 0.1 * max(abs(position.x[index]), 1)
        step = length * np.eye(len(jumping))[index]
        highest = max(objective.moved(position, sign * step).value for sign in (1, -1))
        jumping[index] = highest - position.value > abs(position.gradient @ step) + 0.1 * size
    return jumping


def _diverging(objective: Objective, found: Verdict, flat: list[list[int]]) -> np.ndarray:
    """Parameters on their way to infinity, where the log-likelihood has levelled off and is far from quadratic.

    Their standard errors dwarf them. Yet three of those on, nothing has changed, or back at zero, much has.
    """
    position, size, coordinates = found.position, objective.mean_importance, objective.coordinates
    diverging, regular = np.zeros_like(found.interior), found.interior.copy()

    def loss(step: Floats) -> float:
        within = (coordinates.low <= position.x + step) & (position.x + step <= coordinates.high)
        return (position.value - objective.at(position.x + step).value) / size if within[step != 0].all() else np.nan

    for group in flat:
        regular[group] = False
        outward = np.where(np.isin(np.arange(len(regular)), group), position.x, 0)
        diverging[group] = abs(loss(outward)) < 1e-6 and 0.25 < loss(-outward) < np.inf and loss(-outward / 2) < 0.25
    index = np.flatnonzero(regular)
    scale, values, vectors = spectrum(found.hessian[np.ix_(index, index)] / size)
    for at, row in zip(
        index, (vectors / np.abs(values).clip(SINGULAR)) @ vectors.T / scale / scale[:, None], strict=True
    ):
        profile = np.zeros_like(position.x)  # one standard error, the others following
        profile[index] = row / np.sqrt(row[index == at])
        alone = (np.arange(len(profile)) == at) / scale[index == at]
        if abs(z := position.x[at] / profile[at]) < 0.1:
            level = any(abs(loss(3 * step)) < 0.01 for step in (profile, -profile, np.copysign(alone, z)))
            diverging[at] = level or abs(z) < 0.005 and 0.25 < loss(-z * profile) < np.inf
        if coordinates.roles[at] == Role.SPREAD and z < 2:  # simulation noise lends a plateau more curvature
            diverging[at] |= abs(loss(3 * alone)) < 0.1
    return diverging
