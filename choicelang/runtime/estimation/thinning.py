"""A head start in a large sample: most steps from a poor start can as well be taken on a few of its people."""

from dataclasses import replace

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Position, Tally, silent
from choicelang.runtime.estimation.optimiser import maximise
from choicelang.runtime.integration.sequences import mixed

TASKS = 20_000  # that are kept
PEOPLE_PER_PARAMETER = 100  # likewise
LEAST_THINNING = 8  # with less, laying out the data again would cost as much as it saves
FEWEST_INFORMED = 50  # people whose scores show a parameter: with fewer, it might run off to infinity
TOLERANCE = 0.1  # a scaled gradient


def head_start(objective: Objective, start: Position, moving: np.ndarray) -> Position:
    """Near the maximum of a thinned sample, if that is higher on the whole of it than `start`, and else `start`."""
    likelihood = objective.likelihood
    thinning = min(likelihood.n_tasks // TASKS, likelihood.n_persons // (PEOPLE_PER_PARAMETER * len(start.x)))
    if thinning < LEAST_THINNING or likelihood.dimensions or objective.penalty is not None:
        return start
    # By their keys, since every nth person may have had the same block of a design.
    people = np.flatnonzero((mixed(likelihood.person_keys, 0) % np.uint64(thinning) == 0) & (objective.importance > 0))
    if len(people) < PEOPLE_PER_PARAMETER * len(start.x) / 2:
        return start
    thin = replace(objective, likelihood=likelihood.of_people(people), tally=Tally(), report=silent)
    first = thin.at(start.x)
    squares = thin.importance[:, None] * first.scores**2
    is_informed = squares.sum(axis=0) ** 2 > FEWEST_INFORMED * (squares**2).sum(axis=0)
    found = objective.at(maximise(thin, first, TOLERANCE, moving & is_informed).x)
    return found if found.value > start.value else start
