"""The climb from each start with cheap draws, and the choice of the best."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation.classes import class_probabilities
from choicelang.runtime.estimation.objective import Objective, Tally, silent
from choicelang.runtime.estimation.optimiser import Memory, climb
from choicelang.runtime.estimation.scatter import scattered_starts
from choicelang.runtime.estimation.starts import first_start, single_points
from choicelang.runtime.estimation.symmetry import conventional
from choicelang.runtime.integration import Integration
from choicelang.runtime.integration.sequences import Floats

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
    count = settings.starts or (
        1 if likelihood.n_classes == 1 else CLASS_STARTS_WITH_DRAWS if likelihood.dimensions else CLASS_STARTS
    )
    if coordinates.free.any() and count * likelihood.n_classes > 1:
        pooled = objective.over(single_points(objective, 0.5, settings.seed)).at(x)
        if np.isfinite(pooled.value):
            information = objective.outer_product(pooled)
            # A class that loses its people loses its scores, and its steps would be wild. This lends it one person.
            damping = information.diagonal() * min(likelihood.n_classes**2 / likelihood.n_persons, 0.1)
            starts = list(scattered_starts(objective, x, information, settings.starts or 2 * count, settings.seed))
    several = len(starts) > 1
    each = replace(objective, report=silent) if several else objective
    run = Afresh(each, integration, damping) if several else partial(explore, each, integration, damping)
    ends: list[End] = []
    for batch in starts[:count], starts[count:]:  # a best that was seen only once may well have a better
        if times_at_best(objective, [end.value for end in ends]) > 1:
            break
        for end in map_starts(run, batch):
            ends.append(end)
            objective.tally.add(end.tally)
            if several:
                progress(f"start {len(ends)}, log-likelihood {end.value:.3f}")
    best = max(ends, key=lambda end: end.value)
    if np.isfinite(best.value):
        theta = coordinates.values(best.x)
        points = integration.rough(theta) if likelihood.n_classes > 1 else None
        shares = objective.importance @ class_probabilities(likelihood, theta, points)
        if (reported := conventional(objective, theta, shares, settings.seed)) is not theta:
            best = replace(best, x=coordinates.of(reported), memory=Memory())
            integration.restart()
    return best, [end.value for end in ends]


def times_at_best(objective: Objective, values: list[float]) -> int:
    same = (1.0 if objective.likelihood.dimensions else 0.05) * float(objective.importance.mean())
    return sum(value > max(values) - same for value in values)


def explore(objective: Objective, integration: Integration, damping: Floats | float, x: Floats) -> End:
    """Climb from one start with cheap points, which follow the parameters if they are adaptive."""
    points = integration.rough if integration.moves else integration.rough(objective.coordinates.values(x))
    objective, memory = replace(objective.over(points), tally=Tally()), Memory(damping=damping)
    tolerance = 0.3 if integration.moves else 0.03 if objective.likelihood.dimensions else 1e-3
    position = climb(objective, objective.at(x), tolerance, memory=memory, iterations=200)
    return End(position.x, position.value, replace(memory, damping=0.0), objective.tally)


@dataclass(frozen=True)
class Afresh:
    """`explore` with centres of its own for each start, so that starts may run in any order, or at once."""

    objective: Objective
    integration: Integration
    damping: Floats

    @np.errstate(all="ignore")  # another thread does not inherit the caller's
    def __call__(self, x: Floats) -> End:
        integration = copy(self.integration)
        integration.restart()
        return explore(self.objective, integration, self.damping, x)
