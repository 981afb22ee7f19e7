"""The information at the end of a search, split into directions, and those in which it has been lost."""

from dataclasses import dataclass

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.ascent import Ascent
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.covariance import outer_product_along
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.spectra import NIL, spectrum
from choicelang.runtime.estimation.valleys import RIPPLED
from choicelang.runtime.integration.sequences import Floats
from choicelang.runtime.integration.transport import MovingPoints

LEVEL_WITH_DRAWS = 0.1  # a change of the log-likelihood that counts as none on moving points
UNSCORED = 0.02  # the scores' information over the Hessian's, which is near 1 at an ordinary maximum
FAR = 4.0  # times a spread, where ripples no longer matter
PROBE = 0.3  # in standard errors
QUADRATIC = 3.0  # the factor within which a probe must find the curvature that the Hessian gave
PROBED_TOGETHER = 16
WEAK = 1e-3  # an eigenvalue of the Hessian, scaled to a unit diagonal
DWARFED = 100.0  # lost directions leave a parameter undetermined if they multiply its variance by this
COLLAPSED = 1e-3  # the share of its usual size that is left of a coordinate on its way to zero, or to a bound
FOLDED = 1e-3  # the change of correlations in a unit step that only turns their factor about


@dataclass(frozen=True)
class Directions:
    """Each column of `steps` is one standard error long, and the estimates along them are uncorrelated."""

    steps: Floats  # coordinate, direction
    scored: Floats  # direction: the scores' information over the Hessian's, in rising order
    inert: np.ndarray  # coordinate: a change of it has no effect on anyone, and it is in no step
    shrunk: np.ndarray  # coordinate: it went to zero along with a scale, and only their ratio has any meaning

    def undetermined(self, lost: np.ndarray, jacobian: Floats | None = None) -> np.ndarray:
        """The coordinates, or with a `jacobian` the values, whose variance is nearly all from `lost` directions."""
        jacobian = np.eye(len(self.inert)) if jacobian is None else jacobian
        variances = (jacobian @ self.steps) ** 2
        dwarfed = variances[:, lost].sum(axis=1) > DWARFED * variances[:, ~lost].sum(axis=1)
        return np.asarray(dwarfed | (np.abs(jacobian[:, self.inert | self.shrunk]) > FOLDED).any(axis=1))


def directions_at(ascent: Ascent) -> Directions:
    """Diagonalise the Hessian and the outer product of the scores together.

    Towards a limit, scores fall as fast as the curvature does, so their squares fall faster. Along a flat direction
    they vanish, while the Hessian keeps some rounding. Their ratio shows both, in any units.
    """
    objective, position = ascent.objective, ascent.position
    interior = objective.coordinates.is_interior(position.x)
    on_floor = interior & objective.coordinates.vanishing
    on_floor &= position.x <= objective.coordinates.floor * (1 + COLLAPSED)
    inert = interior & (_is_inert(ascent) | _is_swamping(ascent)) | on_floor
    shrunk = interior & _is_shrunk(ascent) if on_floor.any() else on_floor
    basis = _unfolded(objective.coordinates, position.x, interior & ~inert)
    scale, values, vectors = spectrum(basis.T @ (ascent.hessian + _pull_of_bounds(ascent)) @ basis)
    steps = basis @ (vectors / np.sqrt(np.abs(values).clip(NIL)) / scale[:, None])
    scored = _scores_information(ascent, steps)
    if isinstance(objective.points, MovingPoints):  # noise can turn a weak curvature upward, and scores cannot be so
        steps = steps / np.sqrt(np.where(values < 0, scored.diagonal().clip(1), 1))
        scored = _scores_information(ascent, steps)
    if not objective.has_enough_people:
        # Their scores miss many directions by chance, so they judge single coordinates, and the Hessian the rest.
        alone = _scores_information(ascent, basis / scale).diagonal() @ vectors**2
        ratios = np.minimum(alone, np.abs(values))
        return Directions(steps[:, ratios.argsort()], np.sort(ratios), inert, shrunk)
    ratios, turn = np.linalg.eigh(scored)
    return Directions(steps @ turn, ratios, inert, shrunk)


def lost_directions(ascent: Ascent, directions: Directions) -> np.ndarray:
    """Those that the scores miss, and in which the log-likelihood is not the parabola that the Hessian describes.

    The scores also miss a spread near zero, and a parameter of one person alone. Those do have their parabola.
    """

    def is_parabola(chosen: np.ndarray) -> bool:
        step = PROBE * np.sqrt(ascent.objective.mean_importance) * directions.steps[:, chosen].sum(axis=1)
        return 1 / QUADRATIC < _probed_curvature(ascent, step) / (len(chosen) * PROBE**2) < QUADRATIC

    # A steep wall shows in a probe of several directions at once, but a flat floor does not. That needs a weak Hessian.
    unscored = directions.scored < UNSCORED
    weak = np.abs(ascent.hessian.diagonal()) @ directions.steps**2 > 1 / WEAK
    strong = np.flatnonzero(unscored & ~weak)
    doubtful = np.flatnonzero(unscored & weak).tolist()
    for first in range(0, len(strong), PROBED_TOGETHER):
        batch = strong[first : first + PROBED_TOGETHER]
        if len(strong) <= PROBED_TOGETHER or not is_parabola(batch):
            doubtful += batch.tolist()
    lost = np.zeros_like(unscored)
    lost[doubtful] = [not is_parabola(np.array([at])) for at in doubtful]
    return lost


def neutral_point(coordinates: Coordinates) -> Floats:
    """Each free parameter at its default. The user's start will not do, since it may come from a fit at a limit."""
    defaults = np.clip([item.default for item in coordinates.parameters.items], coordinates.lowest, coordinates.highest)
    return coordinates.of(np.where(coordinates.free, defaults, coordinates.initial))


def room_within_bounds(coordinates: Coordinates, x: Floats) -> Floats:
    return np.minimum(x - coordinates.low, coordinates.high - x)


def held_still(ascent: Ascent) -> Objective:
    """The objective on the points where they ended. Moving ones follow only short steps."""
    return ascent.objective.over(ascent.position.points)


def _is_inert(ascent: Ascent) -> np.ndarray:
    """Whether a coordinate's information is nil, both for a step of its own size and beside what it has at defaults."""
    objective, position = ascent.objective, ascent.position
    information = np.abs(ascent.hessian.diagonal()) + position.effects
    on_bound = objective.coordinates.free & ~objective.coordinates.is_interior(position.x)
    if on_bound.any() and isinstance(objective.points, MovingPoints):  # motion lends a score to what has no effect
        information = information * (held_still(ascent).at(position.x).effects > 0)
    inert = objective.coordinates.is_interior(position.x) & (
        information * position.x**2 < NIL * objective.mean_importance
    )
    if (inert & (information > 0)).any():
        usual = np.nan_to_num(held_still(ascent).at(neutral_point(objective.coordinates)).effects)
        inert &= (information <= NIL * usual) | (information < NIL**2)
    return np.asarray(inert)


def _is_shrunk(ascent: Ascent) -> np.ndarray:
    """Whether a coordinate has an effect here, although a value so small would have none with scales at defaults."""
    objective, position = held_still(ascent), ascent.position
    coordinates = objective.coordinates
    usual = objective.at(np.where(coordinates.vanishing, neutral_point(coordinates), position.x)).effects
    return np.asarray((position.x**2 * usual < COLLAPSED) & (usual < COLLAPSED**2 * position.effects))


def _is_swamping(ascent: Ascent) -> np.ndarray:
    """Whether a spread has grown until its draws alone decide, so that more of it changes nothing.

    Each draw then gives an edge. Their ripples pass for curvature nearby, so only distant values can tell.
    """
    objective, position = held_still(ascent), ascent.position
    coordinates, unit = objective.coordinates, objective.mean_importance
    swamping = np.zeros_like(coordinates.free)
    if not isinstance(ascent.objective.points, MovingPoints):
        return swamping
    rippled = objective.importance @ position.scores**2 < RIPPLED * np.abs(ascent.hessian.diagonal())
    for at in np.flatnonzero(rippled & (coordinates.roles == Role.SPREAD) & np.isinf(coordinates.high)).tolist():
        own = position.x * coordinates.scaled_by(at)
        if objective.at(position.x + (FAR - 1) * own).value > position.value - LEVEL_WITH_DRAWS * unit:
            swamping[at] = objective.at(position.x - own).value < position.value - unit
    return swamping


def _unfolded(coordinates: Coordinates, x: Floats, moving: np.ndarray) -> Floats:
    """A basis for the `moving` coordinates, without the directions that change no correlation of a singular matrix."""
    basis = np.diag(moving.astype(float))
    jacobian = coordinates.jacobian(x) if coordinates.factors else basis
    units = 1 + x**2  # the chart of a sphere stretches away from its origin
    for row in coordinates.rows:  # a spread counts by the share that it changes
        units[row.members] = np.linalg.norm(x[row.members]) or 1
        jacobian[row.spread] /= units[row.spread]
    for table in coordinates.factors:
        rows = [row for row in coordinates.rows if row.outputs[-1] in table]
        entries = np.array([*table[np.tril_indices(len(table), -1)], *(row.spread for row in rows)])
        for at in (len(row.members) - 1 for row in rows if not x[row.members].any()):
            jacobian[[*table[at, :at], *table[at + 1 :, at]]] = 0  # correlations with what does not vary
        members = entries[moving[entries]]
        _, changes, axes = np.linalg.svd(jacobian[np.ix_(entries, members)] * units[members], full_matrices=False)
        if (changes < FOLDED).any():
            basis[np.ix_(members, members)] = units[members, None] * axes.T * (changes >= FOLDED)
    return basis[:, basis.any(axis=0)]


def _pull_of_bounds(ascent: Ascent) -> Floats:
    """The curvature that a slope very near a bound has in the log of the distance to it.

    A lambda never reaches 0, where the model is not defined. In its log, that is a limit like any other.
    """
    coordinates, position = ascent.objective.coordinates, ascent.position
    room, usual = (room_within_bounds(coordinates, x) for x in (position.x, neutral_point(coordinates)))
    return np.diag(np.where((room > 0) & (room < COLLAPSED * usual), np.abs(position.gradient) / room, 0))


def _scores_information(ascent: Ascent, steps: Floats) -> Floats:
    objective = ascent.objective
    information = outer_product_along(steps, ascent.position.scores, objective.importance)
    return information if objective.penalty is None else information + steps.T @ objective.penalty @ steps


def _probed_curvature(ascent: Ascent, step: Floats) -> float:
    """Twice the mean loss beyond the slope, on whichever sides of the estimates are within the bounds."""
    objective, position = ascent.objective, ascent.position
    low, high = objective.coordinates.low, objective.coordinates.high
    losses = [
        position.value + position.gradient @ side - objective.at(position.x + side).value
        for side in (step, -step)
        if ((low <= position.x + side) & (position.x + side <= high) | (side == 0)).all()
    ]
    return 2 * float(np.mean(losses)) / objective.mean_importance if losses else np.inf
