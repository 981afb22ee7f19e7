"""How many adaptive draws a model begins with, and how closely its search must agree with fresh ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

from choicelang.frozen import frozen
from choicelang.runtime.integration.rules import LATTICE_DIMENSIONS, MANY_DIMENSIONS

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

LARGE = 100_000  # people times parameters: such a model begins with fewer draws
CHEAP_WORK = 3e6  # draws times tasks: a few milliseconds
SEARCH_THRIFT = 16.0  # the price of draws for the search, over that for the report
USUAL_PEOPLE = 400  # with more, the search has about as many draws in all
PILOT_POINTS = 100_000  # over all people
MOST_PILOT = 64  # for each person
# In squared standard errors: on a lattice, and else for each parameter, within a least and a most.
LATTICE_DISAGREEMENT = 1e-3
DISAGREEMENT = 0.008
LEAST_DISAGREEMENT = 0.3
MOST_DISAGREEMENT = 2.0


@frozen
class DrawBudget:
    """Counts are of points for each person."""

    rough: int  # to explore with
    first: int  # for the fine points, before anyone's are raised
    accurate: int  # likewise for those of the report
    pilot: int  # to find how the fine points move
    precise: bool  # whether great accuracy is cheap and of use
    search_thrift: float | None  # None if the fine points are not raised
    disagreement: float  # how far fresh draws may put the maximum


def budget_for(likelihood: Likelihood) -> DrawBudget:
    dimensions, people = likelihood.dimensions, likelihood.n_persons
    parameters = len(likelihood.parameters.items)
    first = {1: 16, 2: 64}.get(dimensions, max(128, 10 * dimensions) if people * parameters > LARGE else 256)
    # A lattice converges fast, but that is wasted beside the error of an integral within each task.
    precise = dimensions <= LATTICE_DIMENSIONS and not likelihood.task_dimensions
    disagreement = min(max(DISAGREEMENT * parameters, LEAST_DISAGREEMENT), MOST_DISAGREEMENT)
    regular = likelihood.regular  # in a few dimensions, the first count then serves the search
    thrift = None if regular and dimensions < MANY_DIMENSIONS else SEARCH_THRIFT * max(1, people / USUAL_PEOPLE) ** 2
    return DrawBudget(
        rough={1: 16, 2: 32}.get(dimensions, max(96, 4 * dimensions)),
        first=first,
        accurate=2 * first if regular and not precise and 2 * first * likelihood.n_tasks < CHEAP_WORK else first,
        pilot=0 if regular and likelihood.n_classes == 1 else min(PILOT_POINTS // people, first, MOST_PILOT),
        precise=precise,
        search_thrift=1.0 if precise else thrift,
        disagreement=LATTICE_DISAGREEMENT if precise and likelihood.smooth else disagreement,
    )
