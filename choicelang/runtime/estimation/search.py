"""The search for the highest maximum: starts are made, explored with cheap draws, and made again from the best."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from choicelang.dsl.diagnostics import listed
from choicelang.dsl.settings import Settings
from choicelang.frozen import frozen
from choicelang.runtime.estimation.class_starts import ClassStarts, class_table
from choicelang.runtime.estimation.classes import class_probabilities
from choicelang.runtime.estimation.explorer import End, Explorer, Start, climbs_in_step, whole_way
from choicelang.runtime.estimation.maxima import Maxima
from choicelang.runtime.estimation.objective import Objective, Tally
from choicelang.runtime.estimation.optimiser import LocalModel
from choicelang.runtime.estimation.scatter import Scatter
from choicelang.runtime.estimation.starts import first_start, given_starts, off_saddles, single_points
from choicelang.runtime.estimation.symmetry import conventional
from choicelang.runtime.integration import Integration
from choicelang.runtime.integration.sequences import Floats

# The starts of one batch may run at once. Its size does not depend on the workers, and so neither does the result.
LEAST_BATCH, LEAST_BATCH_IN_STEP = 4, 16
BATCH_SHARE = 12  # a batch is about this many times smaller than the whole search
NO_EFFECT = 1e-4  # of the greatest that a parameter has shown
FRESH_EVERY = 8  # after the first few, one start in this many owes nothing to the maxima found

MapStarts = Callable[[Explorer, Iterable[Start]], Iterable[End]]  # gives the ends in order


@frozen
class Search:
    """The best end, with what was learnt on the way to it, and the log-likelihoods at all of them."""

    x: Floats
    model: LocalModel
    integration: Integration
    logliks: list[float]
    times_at_best: int = 1
    doubt: str = ""  # why a higher point may remain
    higher_collapse: End | None = None  # an end above this one, at which a scale had shrunk towards zero

    def doubt_at(self, loglik: float) -> str:
        """Why there may be a point above `loglik`, where the last steps ended. They may have passed a collapse."""
        if (end := self.higher_collapse) and end.value > loglik:
            return f"a start rose to {end.value:.2f} as {listed(end.collapsed)} shrank towards 0, which is no maximum"
        return self.doubt


def from_start(objective: Objective, integration: Integration, x: Floats) -> Search:
    end = whole_way(objective, integration, off_saddles(objective, x, integration.settings.seed))
    return Search(end.x, end.model, integration, [])


def search(
    objective: Objective,
    integration: Integration,
    settings: Settings,
    progress: Callable[[str], None],
    map_starts: MapStarts | None = None,
) -> Search:
    """Explore from one start or several. The best end comes in its conventional form."""
    likelihood, coordinates = objective.likelihood, objective.coordinates
    x = off_saddles(objective, first_start(objective, settings.seed), settings.seed)
    maxima = Maxima(objective)
    probe = objective.over(single_points(objective, 0.5, settings.seed))
    several = (settings.starts or maxima.effort.most_starts) > 1
    maker = _start_maker(probe, x, maxima, settings.seed) if several or likelihood.n_classes > 1 else None
    if maker and likelihood.n_classes > 1:  # classes that start alike stay alike
        x = np.where(given_starts(objective), x, maker.fresh())
    first = whole_way(replace(objective, tally=Tally()), integration, x)
    others = _more_ends(maxima, maker, first.model.scale, settings, map_starts) if maker and several else ()
    for end in chain([first], others):
        maxima.add(end)
        objective.tally.add(end.tally)
        if several:
            progress(f"start {len(maxima.values)}, best log-likelihood {max(maxima.values):.3f}")

    best = maxima.best or first
    if likelihood.dimensions and not first.collapsed and first.value > best.value - maxima.same:
        best = first  # the cheap draws cannot tell them apart, and the points are already placed for this one
    doubt = _doubt(maxima, maker, settings)
    found = Search(best.x, best.model, integration, maxima.values, maxima.times_at_best, doubt, maxima.higher_collapse)
    if np.isfinite(best.value):
        values = coordinates.values(best.x)
        shares = objective.importance @ class_probabilities(likelihood, coordinates.inputs(best.x), best.points)
        if (reported := conventional(objective, values, shares, settings.seed)) is not values:
            return replace(found, x=coordinates.of(reported), model=LocalModel(), integration=integration.restarted())
    return found


def _is_settled(maxima: Maxima, maker: ClassStarts | Scatter | None) -> bool:
    """Fixed rules have so many maxima that higher ones turn up even after hundreds of fruitless starts."""
    if not maxima.settled:
        return False
    contenders = [maxima.best, *maxima.rivals] if maxima.best else []
    return not (isinstance(maker, ClassStarts) and any(map(maker.follows_a_rule, contenders)))


def _doubt(maxima: Maxima, maker: ClassStarts | Scatter | None, settings: Settings) -> str:
    starts = len(maxima.values)
    if starts > 1 and not maxima.confirmed:
        return f"only one of {starts} starts reached this one"
    if starts > 1 and not settings.starts and not _is_settled(maxima, maker):
        return f"{starts} starts were too few to rule one out"
    return ""


def _start_maker(probe: Objective, x: Floats, maxima: Maxima, seed: int) -> ClassStarts | Scatter | None:
    """None if there is nothing to vary, or the model is not defined at `x`."""
    if not probe.coordinates.free.any() or not np.isfinite((origin := probe.at(x)).value):
        return None
    random = np.random.default_rng(seed % 2**64)
    return ClassStarts(probe, origin, random, maxima) if class_table(probe).size else Scatter(probe, origin, random)


def _more_ends(
    maxima: Maxima,
    maker: ClassStarts | Scatter,
    scale: Floats | float,
    settings: Settings,
    map_starts: MapStarts | None,
) -> Iterator[End]:
    """As many as the user asked for, or else until `maxima` is settled. The caller adds each to it."""
    objective = maker.objective
    effects = np.sqrt(objective.outer_product(maker.origin).diagonal())
    # Membership has no effect where all classes are alike, so its scale comes from the way to the first end.
    explorer = Explorer(settings, objective.penalty, np.where(effects > NO_EFFECT * scale, effects, scale))
    least = LEAST_BATCH_IN_STEP if climbs_in_step(objective) else LEAST_BATCH
    most = settings.starts or maxima.effort.most_starts

    def start(number: int) -> Start:
        if not (parent := maxima.next_to_try()):
            return Start(maker.fresh())
        if number < LEAST_BATCH or number % FRESH_EVERY == 0:
            return Start(maker.fresh(), maxima.bar(parent))
        parent.tries += 1
        return replace(maker.varied(parent.end), bar=maxima.bar(parent))

    while (done := len(maxima.values)) < most and (settings.starts or not _is_settled(maxima, maker)):
        size = max(min(least, maxima.effort.patience or least), (settings.starts or done) // BATCH_SHARE)
        batch = [start(number) for number in range(done, min(done + size, most))]
        yield from (
            map_starts(explorer, batch) if map_starts else explorer(objective.likelihood, batch, objective.report)
        )
