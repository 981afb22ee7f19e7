"""The way from one start to its end, which is cut short once it cannot matter."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.dsl.settings import Settings
from choicelang.frozen import frozen
from choicelang.runtime.estimation.ascent import ROUGH, explore
from choicelang.runtime.estimation.classes import class_probabilities
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective, Position, Tally, silent
from choicelang.runtime.estimation.optimiser import LocalModel, maximise
from choicelang.runtime.integration import Integration, integration_for
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

MOST_LEGS = 60
STEPS_PER_LEG = 4
LEGS_WITHOUT_HESSIAN = 2  # far from a maximum, the scores are the better guide
HORIZON = 5  # a start is dropped if this many legs like its last would leave it under the bar
LEVEL = 0.02  # of log-likelihood: a leg that gains less is the last
COLLAPSED = 1e-3  # of a scale's default


@frozen
class Start:
    """A point to go uphill from, and the log-likelihood that its end must reach to be of use."""

    x: Floats
    bar: float = -np.inf


@frozen
class End:
    """Where a start led. As a lambda or sigma shrinks to zero, the likelihood may rise with no maximum there."""

    x: Floats
    value: float
    loglik: Floats  # person
    shares: Floats  # class
    model: LocalModel
    tally: Tally
    collapsed: tuple[str, ...]  # the scales that are on their way to zero


@frozen
class Explorer:
    """Goes from a start to its end. It is plain data, so that it can be sent to wherever a likelihood is."""

    settings: Settings
    penalty: Floats | None
    scale: Floats

    @np.errstate(all="ignore")  # another thread does not inherit the caller's
    def __call__(self, likelihood: Likelihood, start: Start, report: Callable[[Position], None] = silent) -> End:
        objective = Objective(likelihood, Coordinates(likelihood.parameters), penalty=self.penalty, report=report)
        model = LocalModel(self.scale)
        if likelihood.dimensions:
            position = _with_draws(objective, integration_for(likelihood, self.settings), start.x, model)
        else:
            position = _in_legs(objective, start, model)
        return _end(objective, position, model)


def whole_way(objective: Objective, integration: Integration, x: Floats) -> End:
    """Explore from `x` in this process, so that `integration` keeps what it learns."""
    model = LocalModel()
    return _end(objective, explore(objective, integration, x, model), model)


def _with_draws(objective: Objective, integration: Integration, x: Floats, model: LocalModel) -> Position:
    """A wild start may end where its points flatter it, so the end is measured on points placed afresh."""
    position = explore(objective, integration, x, model)
    if not np.isfinite(position.value):
        return position
    return objective.over(integration.rough(position.inputs)).at(position.x) if integration.moves else position


def _in_legs(objective: Objective, start: Start, model: LocalModel) -> Position:
    """Go uphill a few steps at a time. Exact Hessians follow the narrow ridges on which secants stall."""
    position = objective.at(start.x)
    for leg in range(MOST_LEGS if np.isfinite(position.value) else 0):
        if leg >= LEGS_WITHOUT_HESSIAN and objective.likelihood.differentiable:
            model.measure(objective, position)
        before = position
        position = maximise(objective, before, ROUGH, model=model, iterations=STEPS_PER_LEG)
        gain = position.value - before.value
        is_level = gain < LEVEL * objective.mean_importance
        if is_level or position.value + HORIZON * gain < start.bar or _collapsed(objective, position.x):
            break
    return position


def _end(objective: Objective, position: Position, model: LocalModel) -> End:
    shares = np.ones(1)
    if np.isfinite(position.value):
        shares = objective.importance @ class_probabilities(objective.likelihood, position.inputs, position.points)
    return End(
        position.x, position.value, position.loglik, shares, model, objective.tally, _collapsed(objective, position.x)
    )


def _collapsed(objective: Objective, x: Floats) -> tuple[str, ...]:
    coordinates = objective.coordinates
    scales = coordinates.free & (coordinates.roles == Role.SCALE) & (coordinates.low == 0)
    items = coordinates.parameters.items
    return tuple(items[at].name for at in np.flatnonzero(scales) if x[at] < COLLAPSED * items[at].default)
