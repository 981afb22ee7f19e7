"""The climb from each start with cheap draws, and the choice of the best."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.runtime.draws import Integration
from choicelang.runtime.draws.sequences import Floats
from choicelang.runtime.estimation.classes import class_probabilities
from choicelang.runtime.estimation.objective import Objective, Tally, silent
from choicelang.runtime.estimation.optimiser import Memory, climb
from choicelang.runtime.estimation.scatter import scattered_starts
from choicelang.runtime.estimation.starts import first_start, single_points
from choicelang.runtime.estimation.symmetry import conventional

CLASS_STARTS = 24
CLASS_STARTS_WITH_DRAWS = 8


@dataclass(frozen=True)
class End:
    """Where a start led."""

    x: Floats
    value: float
    memory: Memory
    tally: Tally


def search(
    objective: Objective, integration: Integration, settings: Settings, progress: Callable, map_starts: Callable
) -> tuple[End, list[float]]:
    """The best end, in its conventional form, and the values at all of them."""
    likelihood, coordinates = objective.likelihood, objective.coordinates
    x = first_start(objective, settings.seed)
    starts, damping = [x], np.zeros_like(x)
    default = 1 if likelihood.n_classes == 1 else CLASS_STARTS_WITH_DRAWS if likelihood.dimensions else CLASS_STARTS
    if coordinates.free.any() and (settings.starts or default) * likelihood.n_classes > 1:
        pooled = objective.over(single_points(objective, 0.5, settings.seed)).at(x)
        if np.isfinite(pooled.value):
            information = objective.outer_product(pooled)
            # A class that loses its people loses its scores, and its steps would be wild. This lends it one person.
            damping = information.diagonal() * min(likelihood.n_classes**2 / likelihood.n_persons, 0.1)
            starts = list(scattered_starts(objective, x, information, settings.starts or default, settings.seed))
    several, ends = len(starts) > 1, []
    each = replace(objective, report=silent) if several else objective
    for end in map_starts(partial(_afresh if several else explore, each, integration, damping), starts):
        ends.append(end)
        objective.tally.add(end.tally)
        if several:
            progress(f"start {len(ends)} of {len(starts)}, log-likelihood {end.value:.3f}")
    best = max(ends, key=lambda end: end.value)
    if np.isfinite(best.value):
        theta = coordinates.values(best.x)
        points = integration.rough(theta) if likelihood.n_classes > 1 else None
        shares = objective.importance @ class_probabilities(likelihood, theta, points)
        if (reported := conventional(objective, theta, shares, settings.seed)) is not theta:
            best = replace(best, x=coordinates.of(reported), memory=Memory())
            integration.restart()
    return best, [end.value for end in ends]


def explore(objective: Objective, integration: Integration, damping: Floats | float, x: Floats) -> End:
    """Climb from one start with cheap points, which follow the parameters if they are adaptive."""
    points = integration.rough if integration.moves else integration.rough(objective.coordinates.values(x))
    objective, memory = replace(objective.over(points), tally=Tally()), Memory(damping=damping)
    tolerance = 0.3 if integration.moves else 0.03 if objective.likelihood.dimensions else 1e-3
    position = climb(objective, objective.at(x), tolerance, memory=memory, iterations=200)
    return End(position.x, position.value, replace(memory, damping=0.0), objective.tally)


@np.errstate(all="ignore")  # another thread does not inherit the caller's
def _afresh(objective: Objective, integration: Integration, damping: Floats, x: Floats) -> End:
    """With centres of its own, so that starts may run in any order, or at once."""
    integration = copy(integration)
    integration.restart()
    return explore(objective, integration, damping, x)
