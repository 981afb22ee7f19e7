"""What a window of warm-up learns about people: the metric of their moves, and how they move with the parameters."""

from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.centring import Centring
from choicelang.runtime.bayes.density import JointDensity, in_lanes
from choicelang.runtime.bayes.own_motion import ShiftRegression, StretchRegression
from choicelang.runtime.bayes.parameter_moves import ParameterMoves
from choicelang.runtime.bayes.pooled_motion import PeopleMoments, PooledRegression
from choicelang.runtime.bayes.space import Space

OWN_DIMENSIONS = 24  # beyond which a metric and shifts for each person cost more than they save
ALL_SHIFTS = 2**21  # numbers: beyond this, correlations have only the motion that everyone shares
MOST_SHIFTS = 2**25  # and beyond this, so have all parameters
STRETCH_CASES = 60  # people times draws, for each entry of the stretch
STRETCH_SWEEPS = (2, 25)


def has_own_metrics(density: JointDensity) -> bool:
    return density.dimensions <= OWN_DIMENSIONS


class PeopleWindow:
    """People have their own motion for as many inputs as is worth its cost, and share one for the others."""

    def __init__(self, density: JointDensity, space: Space) -> None:
        self._density = density
        self._shifted = _with_own_shifts(density, space)
        self._pooled = np.setdiff1d(space.moving, self._shifted)
        self._shifts = ShiftRegression(density, self._shifted) if has_own_metrics(density) else None
        self._moments = PeopleMoments(density) if len(self._pooled) else None

    def add(self) -> None:
        """Take in the chains as they stand."""
        if self._shifts:
            self._shifts.add()
        if self._moments:
            self._moments.add()

    def roots(self) -> Array:
        """For the metric of the people's moves."""
        if self._shifts:
            return self._shifts.roots()
        assert self._moments
        return self._moments.root()

    def centring(self, parameters: ParameterMoves, move: Callable[[], None], wanted: int = 0) -> Centring:
        """Watch a few more moves, or up to twice as many if more are `wanted`, and fit the centring to them."""
        density, dimensions = self._density, self._density.dimensions
        pooled = PooledRegression(self._moments, self._pooled) if self._moments else None
        own = StretchRegression(self._shifts) if self._shifts and len(self._shifted) else None
        sweeps = int(np.clip(STRETCH_CASES * dimensions**2 / (density.n_persons * density.chains), *STRETCH_SWEEPS))
        for _ in range(max(sweeps, min(wanted, 2 * sweeps))):
            move()
            if pooled:
                pooled.add()
            if own:
                own.add()
        origin = parameters.place.inputs.mean(axis=0)
        shared = pooled.motion(origin) if pooled else np.zeros((len(origin), dimensions, dimensions), np.float32)
        centres = pooled.centres if pooled else np.empty((density.n_persons, 0))
        centres = np.pad(centres, ((0, density.counts.size - len(centres)), (0, 0)))
        centring = Centring(origin, shared, in_lanes(centres, len(density.counts)).copy(), self._shifted, np.empty(0))
        return own.added_to(centring) if own else centring


def _with_own_shifts(density: JointDensity, space: Space) -> np.ndarray:
    """The inputs for which it is worth keeping a shift for each person."""
    numbers = density.n_persons * density.dimensions
    read = np.intersect1d(space.moving, density.inputs.read)
    if not has_own_metrics(density) or len(read) * numbers > MOST_SHIFTS:
        return read[:0]
    return space.moving if len(space.moving) * numbers <= ALL_SHIFTS else read
