"""The way from each start to its end."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.frozen import frozen
from choicelang.runtime.estimation.ascent import explore
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.lockstep import Lockstep
from choicelang.runtime.estimation.objective import Objective, Position, Tally, silent
from choicelang.runtime.estimation.optimiser import LocalModel
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration import Integration, integration_for
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

EMPHASIS_TRIALS = 12  # under other weights, before the true ones take over
COLLAPSED = 1e-3  # of a scale's default


@frozen
class Start:
    """A point to go uphill from, and the log-likelihood that its end must reach to be of use.

    With an `emphasis` for each person, the first steps count people by that much more or less. This is bootstrap
    restarting (Wood 2001): other weights wash out shallow maxima, and leave the large features in place.
    """

    x: Floats
    bar: float = -np.inf
    emphasis: Floats | None = None


@frozen
class End:
    """Where a start led. As a lambda or sigma shrinks to zero, the likelihood may rise with no maximum there."""

    x: Floats
    value: float
    loglik: Floats  # person
    points: Points | None
    model: LocalModel
    tally: Tally  # of the work since the end before
    collapsed: tuple[str, ...]  # the scales that are on their way to zero


@frozen
class Explorer:
    """Goes from starts to their ends. It is plain data, so that it can be sent to wherever a likelihood is."""

    settings: Settings
    penalty: Floats | None
    scale: Floats

    def __call__(
        self, likelihood: Likelihood, starts: Sequence[Start], report: Callable[[Position], None] = silent
    ) -> Iterator[End]:
        coordinates = Coordinates(likelihood.parameters, likelihood.row_spreads)
        objective = Objective(likelihood, coordinates, penalty=self.penalty, report=report)
        ends = self._in_step(objective, starts) if climbs_in_step(objective) else None
        for at, start in enumerate(starts):
            model = LocalModel(self.scale)
            with np.errstate(all="ignore"):  # another thread does not inherit the caller's
                position = self._alone(objective, start.x, model) if ends is None else objective.at(ends[at])
            report(position)
            yield _end(objective, position, model)
            objective = replace(objective, tally=Tally())

    @np.errstate(all="ignore")
    def _in_step(self, objective: Objective, starts: Sequence[Start]) -> Floats:
        lockstep, x = Lockstep(objective, self.scale), np.array([start.x for start in starts])
        if emphasised := [at for at, start in enumerate(starts) if start.emphasis is not None]:
            emphases = np.array([starts[at].emphasis for at in emphasised])
            x[emphasised] = lockstep.climb(x[emphasised], np.full(len(emphases), -np.inf), emphases, EMPHASIS_TRIALS)
        return lockstep.climb(x, np.array([start.bar for start in starts]))

    def _alone(self, objective: Objective, x: Floats, model: LocalModel) -> Position:
        """A wild start may end where its points flatter it, so the end is measured on points placed afresh."""
        integration = integration_for(objective.likelihood, self.settings)
        position = explore(objective, integration, x, model)
        if not integration.moves or not np.isfinite(position.value):
            return position
        return objective.over(integration.rough(position.inputs)).at(position.x)


def climbs_in_step(objective: Objective) -> bool:
    """Draws are placed anew for each start, and the scores of a few people are no guide."""
    return not objective.likelihood.dimensions and objective.has_enough_people


def whole_way(objective: Objective, integration: Integration, x: Floats) -> End:
    """Explore from `x` in this process, so that `integration` keeps what it learns."""
    model = LocalModel()
    return _end(objective, explore(objective, integration, x, model), model)


def _end(objective: Objective, position: Position, model: LocalModel) -> End:
    collapsed = _collapsed(objective, position.x)
    return End(position.x, position.value, position.loglik, position.points, model, objective.tally, collapsed)


def _collapsed(objective: Objective, x: Floats) -> tuple[str, ...]:
    coordinates = objective.coordinates
    scales = coordinates.free & coordinates.vanishing
    items = coordinates.parameters.items
    return tuple(items[at].name for at in np.flatnonzero(scales) if x[at] < COLLAPSED * items[at].default)
