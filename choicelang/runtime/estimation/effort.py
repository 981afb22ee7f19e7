"""How long a search goes on by default. Cheap models get more starts, by a count and never by a clock."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

# The work of an evaluation is counted as tasks times classes times draws.
ROUGH_DRAWS = 64
TASK_DRAWS = 16
USUAL_ALTERNATIVES = 16  # a task with more counts as several
ALONE = 7  # how much more a start costs with draws, which keep it from climbing in step with others
OVERHEAD = 2e4  # the work that a step costs however small the model

# Each of these, divided by the work, is a number of starts.
PATIENCE_WORK, PATIENCE_WORK_WITH_DRAWS = 2e6, 6e6
SEARCH_WORK, SEARCH_WORK_WITH_DRAWS = 8e7, 4e7
SECOND_START_WORK = 2.65e5

MOST_STARTS = 2200
PATIENCE_WITHOUT_CLASSES = 4
PATIENCE_IF_RUGGED = 48  # with kinks, or estimated nest shares
LEAST_PATIENCE = 6  # with classes
PATIENCE_PER_CLASS = 30
FEW_CLASSES = 3  # more have many more maxima, and are worth more work where those show
ROOM = 3  # the starts allowed are at least this multiple of the patience


class Effort(NamedTuple):
    """The search ends when the best has enough `sightings`, and `patience` starts in a row found nothing better.

    Where other maxima are nearly as high as the best, it takes at least `contested` starts.
    """

    most_starts: int
    patience: int = 0
    contested: int = 0
    sightings: int = 1


def effort_for(likelihood: Likelihood) -> Effort:
    classes = likelihood.n_classes
    draws = (ROUGH_DRAWS if likelihood.dimensions else 1) * (TASK_DRAWS if likelihood.points_in_task else 1)
    breadth = max(1, likelihood.most_alternatives / USUAL_ALTERNATIVES)
    work = OVERHEAD + max(likelihood.n_tasks, likelihood.n_persons) * classes * draws * breadth
    if classes > 1:
        work *= ALONE if likelihood.dimensions else 1
        patience, contested = (
            max(min(int(PATIENCE_WORK * worth / work), PATIENCE_PER_CLASS * classes), LEAST_PATIENCE, 2 * classes)
            for worth in (1, max(classes / FEW_CLASSES, 1) ** 2)
        )
        allowed = SEARCH_WORK_WITH_DRAWS if likelihood.dimensions else SEARCH_WORK
        most = max(ROOM * contested, min(int(allowed / work), MOST_STARTS))
        return Effort(most, patience, contested, sightings=2)
    if not likelihood.curved:
        return Effort(1)
    if likelihood.dimensions and not likelihood.estimates_shares:
        # The first start is seldom beaten, and another costs a good part of the whole fit.
        patience = min(int(SECOND_START_WORK / work), PATIENCE_WITHOUT_CLASSES)
        return Effort(max(ROOM * patience, 1), patience, patience)
    is_rugged = likelihood.estimates_shares or not likelihood.differentiable
    affordable = (PATIENCE_WORK_WITH_DRAWS if likelihood.dimensions else PATIENCE_WORK) / work
    patience = max(min(int(affordable), PATIENCE_IF_RUGGED if is_rugged else PATIENCE_WITHOUT_CLASSES), 1)
    return Effort(1 + ROOM * patience, patience, patience, sightings=2)
