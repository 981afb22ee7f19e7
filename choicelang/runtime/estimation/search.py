"""The ascent from each start with cheap draws, and the choice of the best."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation.ascent import explore
from choicelang.runtime.estimation.classes import class_probabilities
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective, Tally
from choicelang.runtime.estimation.optimiser import LocalModel
from choicelang.runtime.estimation.scatter import scattered_starts
from choicelang.runtime.estimation.starts import first_start, single_points
from choicelang.runtime.estimation.symmetry import conventional
from choicelang.runtime.integration import Integration, integration_for
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

CLASS_STARTS = 24
CLASS_STARTS_WITH_DRAWS = 8


@dataclass(frozen=True)
class End:
    """Where a start led."""

    x: Floats
    value: float
    shares: Floats  # class
    model: LocalModel
    tally: Tally


@dataclass(frozen=True)
class Search:
    """The best end, with what was learnt on the way to it, and the log-likelihoods at all of them."""

    x: Floats
    model: LocalModel
    integration: Integration
    logliks: list[float]


@dataclass(frozen=True)
class Explorer:
    """Goes from a start to its end. It is plain data, so that it can be sent to wherever a likelihood is."""

    settings: Settings
    penalty: Floats | None
    scale: Floats

    @np.errstate(all="ignore")  # another thread does not inherit the caller's
    def __call__(self, likelihood: Likelihood, x: Floats) -> End:
        objective = Objective(likelihood, Coordinates(likelihood.parameters), penalty=self.penalty)
        return _end(objective, integration_for(likelihood, self.settings), x, LocalModel(self.scale))


MapStarts = Callable[[Explorer, Iterable[Floats]], Iterable[End]]  # gives the ends in order


def from_start(objective: Objective, integration: Integration, x: Floats) -> Search:
    model = LocalModel()
    return Search(explore(objective, integration, x, model).x, model, integration, [])


def search(
    objective: Objective,
    integration: Integration,
    settings: Settings,
    progress: Callable[[str], None],
    map_starts: MapStarts | None = None,
) -> Search:
    """Explore from one start or several. The best end comes in its conventional form."""
    likelihood, coordinates = objective.likelihood, objective.coordinates
    x = first_start(objective, settings.seed)
    count = settings.starts or (
        1 if likelihood.n_classes == 1 else CLASS_STARTS_WITH_DRAWS if likelihood.dimensions else CLASS_STARTS
    )
    pooled = None
    if coordinates.free.any() and count * likelihood.n_classes > 1:
        pooled = objective.over(single_points(objective, 0.5, settings.seed)).at(x)
    if pooled is None or not np.isfinite(pooled.value):
        ends = [_end(objective, integration, x, LocalModel())]
    else:
        information = objective.outer_product(pooled)
        starts = list(scattered_starts(objective, x, information, settings.starts or 2 * count, settings.seed))
        explorer, ends = Explorer(settings, objective.penalty, np.sqrt(information.diagonal())), []
        for batch in starts[:count], starts[count:]:  # a best that was seen only once may well have a better
            if times_at_best(objective, [end.value for end in ends]) > 1:
                break
            for end in map_starts(explorer, batch) if map_starts else (explorer(likelihood, x) for x in batch):
                ends.append(end)
                objective.tally.add(end.tally)
                progress(f"start {len(ends)}, log-likelihood {end.value:.3f}")
    best = max(ends, key=lambda end: end.value)
    found = Search(best.x, best.model, integration, [end.value for end in ends])
    if np.isfinite(best.value):
        values = coordinates.values(best.x)
        if (reported := conventional(objective, values, best.shares, settings.seed)) is not values:
            return replace(found, x=coordinates.of(reported), model=LocalModel(), integration=integration.restarted())
    return found


def times_at_best(objective: Objective, values: list[float]) -> int:
    same = (1.0 if objective.likelihood.dimensions else 0.05) * objective.mean_importance
    return sum(value > max(values) - same for value in values)


def _end(objective: Objective, integration: Integration, x: Floats, model: LocalModel) -> End:
    position, shares = explore(objective, integration, x, model), np.ones(1)
    if np.isfinite(position.value):
        shares = objective.importance @ class_probabilities(objective.likelihood, position.inputs, position.points)
    return End(position.x, position.value, shares, model, objective.tally)
