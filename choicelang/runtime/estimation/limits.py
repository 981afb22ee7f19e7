"""Why information was lost: the maximum may be at a limit, or the model may be flat wherever one looks."""

from functools import cached_property

import numpy as np

from choicelang.runtime.estimation.ascent import Ascent
from choicelang.runtime.estimation.directions import (
    COLLAPSED,
    LEVEL_WITH_DRAWS,
    Directions,
    held_still,
    neutral_point,
    room_within_bounds,
)
from choicelang.runtime.estimation.objective import Position
from choicelang.runtime.estimation.optimiser import maximise
from choicelang.runtime.estimation.spectra import NIL, spectrum
from choicelang.runtime.estimation.valleys import LEVEL
from choicelang.runtime.integration.sequences import Floats
from choicelang.runtime.integration.transport import MovingPoints

SHRINKING = 0.1  # the share of a coordinate that Newton's step takes off, if it is on its way to zero
SLIGHT = 1e-7  # a loss of log-likelihood that is more than rounding
CORRECTIONS = 20  # steps, to bring a point back to the floor of a curved valley
INVOLVED = 0.02  # a coordinate's part in a flat direction


class Plateau:
    """The `lost` directions at the end of an ascent, and the `members`: coordinates that they leave undetermined."""

    def __init__(self, ascent: Ascent, directions: Directions, lost: np.ndarray) -> None:
        self.objective, self.x = held_still(ascent), ascent.position.x
        self.members = directions.undetermined(lost)
        self.steps = directions.steps[:, lost] * self.members[:, None]
        self.inert = directions.inert | directions.shrunk
        self.neutral = neutral_point(self.objective.coordinates)
        self._ascent, self._shrunk = ascent, directions.shrunk
        self._noisy = isinstance(ascent.objective.points, MovingPoints)
        self._floor = (
            ascent.position.value - (LEVEL_WITH_DRAWS if self._noisy else LEVEL) * self.objective.mean_importance
        )

    def groups(self) -> list[list[int]]:
        """The members, gathered so that each group can move without the others."""
        lengths = np.linalg.norm(self.steps, axis=1, keepdims=True)
        units = self.steps / np.where(lengths > 0, lengths, 1)
        return _connected((np.abs(units @ units.T) > INVOLVED) | np.diag(self.members))

    def flat_groups(self) -> list[list[int]]:
        """The coordinates that the scores do not tell apart, even when brought back from any limit or bound."""
        flat = []
        for group in self.groups():
            found = [_dependent(position.scores, group) for position in self._retreats] or [[group]]
            flat += found[-1] if all(found) else []
        return self.groups() if flat and not self._needed.any() else flat  # nothing runs off, so all are flat

    def limits(self) -> dict[int, float] | None:
        """Where each coordinate that runs off is heading. None if the log-likelihood falls on the way there."""
        running = self._needed
        if not running.any():
            return {}
        coordinates = self.objective.coordinates
        outward, shrinking = np.where(self.x > self.neutral, coordinates.high, coordinates.low), self._shrinking()
        for ends in [np.where(shrinking, 0, outward)] * bool(shrinking.any()) + [outward]:
            wanted = np.where(np.isinf(ends), self.x - self.neutral, (ends - self.x) / 2) * self.members
            if (onward := self._onward(wanted, running)) is not None:
                followed = running & self._have_followed(onward, wanted)
                return {at: float(ends[at]) for at in np.flatnonzero(followed).tolist()} or None
        return None

    def open_steps(self) -> Floats:
        """A basis of the steps that the data do not resist, as rows. Each changes some member by its own size."""
        sizes = np.maximum(np.abs(self.x), self.inert | (self.x == 0))
        room = room_within_bounds(self.objective.coordinates, self.x)
        sizes = np.where(self.members, np.minimum(sizes, room), 1)
        axes = np.linalg.qr(self.steps / sizes[:, None])[0] * self.members[:, None]
        return np.asarray(np.vstack([axes.T, np.eye(len(sizes))[self.inert]]) * sizes)

    @cached_property
    def _retreats(self) -> list[Position]:
        """Points away from every limit and bound. The defaults may be special, as 0 is for `b * c`, so one is not."""
        objective, coordinates = self.objective, self.objective.coordinates
        brought_back = self.members | coordinates.free & ~objective.coordinates.is_interior(self.x)
        found = []
        for home in (self.neutral, coordinates.of(coordinates.initial)):
            position = objective.at(np.where(brought_back, home, self.x))
            if np.isfinite(position.value):
                unit = np.sqrt(objective.likelihood.n_persons / position.effects) / 2
                step = np.where(home == self.x, self._inward(), np.clip((self.x - home) / 2, -unit, unit))
                step = np.where(self._shrunk & (home == 0), np.copysign(unit, self.x), step)  # or it would stay at 0
                found = [position, objective.moved(position, step * np.linspace(0.5, 1, len(home)) * brought_back)]
                break
        return [position for position in found if np.isfinite(position.value)]

    def _inward(self) -> Floats:
        """A step away from the nearer bound, for a coordinate that ended on its default."""
        coordinates, bends = self.objective.coordinates, np.abs(self._ascent.hessian.diagonal())
        below, above = self.x - coordinates.low, coordinates.high - self.x
        length = np.minimum(np.where(bends > NIL, bends, 1) ** -0.5, np.maximum(below, above) / 2)
        return np.asarray(np.where(below <= above, length, -length))

    @cached_property
    def _needed(self) -> np.ndarray:
        """The members that cannot go back to their defaults without a loss. Any value would do for the others.

        Where even all of them together lose little, a slighter loss counts: the limit may be near the defaults.
        """
        needed = self._beyond(self._floor)
        if needed.any() or self._noisy:
            return needed
        return self._beyond(self._ascent.position.value - SLIGHT * self.objective.mean_importance)

    def _beyond(self, floor: float) -> np.ndarray:
        """Reset the members one by one. These are the ones that would take the log-likelihood under `floor`."""
        needed, x = self.members.copy(), self.x
        for at in np.flatnonzero(needed):
            reset = np.where(np.arange(len(x)) == at, self.neutral, x)
            if reset[at] == x[at] or self.objective.at(reset).value > floor:
                needed[at], x = False, reset
        return needed

    def _shrinking(self) -> np.ndarray:
        """The members that seem to head for zero, and not away from their defaults.

        Newton's step shrinks them, or they have shrunk so far that the least change of them tells.
        """
        coordinates = self.objective.coordinates
        newton = self.steps @ (self.steps.T @ np.where(self.members, self._ascent.position.gradient, 0))
        collapsed = self._retreats[-1].effects < COLLAPSED**2 * self._ascent.position.effects
        shrinking = collapsed | (newton * self.x < -SHRINKING * self.x**2)
        return np.asarray(shrinking & self.members & (coordinates.low <= 0) & (coordinates.high >= 0))

    def _onward(self, wanted: Floats, running: np.ndarray) -> Floats | None:
        """A point about a `wanted` step further on that fits as well, if there is one."""
        objective, start = self.objective, self._ascent.position
        scale = np.sqrt(np.abs(self._ascent.hessian.diagonal())) * ~self.inert
        amounts = np.linalg.lstsq(self.steps * scale[:, None], wanted * scale)[0]
        within_lost = np.where(self.inert, wanted, self.steps @ amounts)
        trials = [objective.moved(start, step) for step in (within_lost, self._cheap_part(wanted), wanted)]
        for trial in reversed(trials):  # in a curved valley, the part of a step that loses nothing may go nowhere
            if trial.value > self._floor and self._have_followed(trial.x, wanted)[running].any():
                return trial.x
        best = trials[-1]
        for group in self.groups():  # a sharp class runs off along its own ray, while class shares need the lost steps
            step = best.x - start.x
            step[group] = within_lost[group]
            best = max(best, objective.moved(start, step), key=lambda trial: trial.value)
        following = objective.coordinates.is_interior(self.x) & ~self.inert  # a gap between others may shrink too
        for group in self.groups():  # one of each is held, or else they would all come back
            following[max(group, key=lambda at: (running[at], abs(wanted[at]) * scale[at]))] = False
        corrected = maximise(objective, best, LEVEL**2, following, iterations=CORRECTIONS)
        return corrected.x if corrected.value > self._floor else None

    def _have_followed(self, x: Floats, wanted: Floats) -> np.ndarray:
        """The coordinates in which `x` has gone a quarter of the `wanted` step or more."""
        return np.asarray((x - self.x) * wanted > wanted**2 / 4)

    def _cheap_part(self, step: Floats) -> Floats:
        """A step without its parts along those axes of the Hessian on which it would lose.

        A class may choose without error in all tasks but a few close ones. The gaps in those must stay as they are.
        """
        moving = self.members & ~self.inert
        scale, bends, axes = spectrum(self._ascent.hessian[np.ix_(moving, moving)])
        amounts, cheap = axes.T @ (step[moving] * scale), step.copy()
        cheap[moving] = axes @ (amounts * (bends * amounts**2 < LEVEL * self.objective.mean_importance)) / scale
        return cheap


def _dependent(scores: Floats, group: list[int]) -> list[list[int]]:
    """The sets of a group's coordinates whose scores are linearly dependent."""
    columns = scores[:, group]
    for axis in (0, 1, 0):  # so that neither units nor a few people with large scores hide the rest
        lengths = np.abs(columns).max(axis=axis, keepdims=True)
        columns = columns / np.where(lengths > 0, lengths, 1)
    values, vectors = np.linalg.eigh(columns.T @ columns)
    flat = vectors[:, values <= NIL * values.max()]
    return [[group[at] for at in part] for part in _connected(np.abs(flat @ flat.T) > INVOLVED**2)]


def _connected(linked: np.ndarray) -> list[list[int]]:
    """The connected sets of a symmetric relation, among those that are linked to themselves."""
    groups: list[set[int]] = []
    for row in linked[linked.diagonal()]:
        members = set(np.flatnonzero(row & linked.diagonal()).tolist())
        joined = members.union(*(group for group in groups if group & members))
        groups = [group for group in groups if not group & members] + [joined]
    return sorted(map(sorted, groups))
