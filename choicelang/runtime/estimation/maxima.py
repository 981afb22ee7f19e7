"""The maxima that a search has seen: which to try next to improve on, and whether to go on at all."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from choicelang.runtime.estimation.effort import effort_for
from choicelang.runtime.estimation.explorer import End
from choicelang.runtime.estimation.objective import Objective

# Log-likelihoods are in units of a person's mean weight.
SAME = 0.05  # totals that differ by less count as equal
SAME_WITH_DRAWS = 1.0
SAME_WITH_CURVED_DRAWS = 5.0  # at most: the cheap draws of a search are poor for skewed posteriors
TASKS_PER_UNIT = 350  # of that, since their error grows with the sample
# Two ends are on one hill if people's own log-likelihoods differ by less than this for each task, up to so many tasks.
ALIKE, ALIKE_TASKS = 0.03, 4
PROGRESS = 0.5  # a rise that makes a hill worth trying afresh
WEAR = 0.3  # what each try takes off a hill's claim to the next
RIVAL, RIVAL_PER_CLASS = 8.0, 3.0  # how far below the best a rival may lie: the greater of these
KEPT = 30
STALE = 150  # starts without progress, after which the search begins anew elsewhere
PATIENCE_PER_RIVAL = 30
MOST_RIVALS = 3  # that count


@dataclass(eq=False)
class Hill:
    """The highest end on one hill, and how many starts have been made from it."""

    end: End
    tries: int = 0
    exhausted: bool = False


class Maxima:
    """`hills` are the highest ones, best first, and `values` the ends of all starts in order."""

    def __init__(self, objective: Objective) -> None:
        self.values: list[float] = []
        self.hills: list[Hill] = []
        self.collapsed: list[End] = []
        likelihood = objective.likelihood
        self._importance = objective.importance
        self._unit = objective.mean_importance
        self._likeness = ALIKE * self._importance @ np.clip(likelihood.tasks_per_person, 1, ALIKE_TASKS)
        is_skewed = likelihood.curved and not likelihood.estimates_shares
        with_draws = max(min(likelihood.n_tasks / TASKS_PER_UNIT, SAME_WITH_CURVED_DRAWS) * is_skewed, SAME_WITH_DRAWS)
        self.same = self._unit * (with_draws if likelihood.dimensions else SAME)
        rivalry = self._unit * max(RIVAL, RIVAL_PER_CLASS * likelihood.n_classes)
        self._rivalry = 0 if likelihood.dimensions else rivalry  # noise makes one hill look like many
        self._fruitless = 0  # starts since the best last rose
        self._stale = 0  # starts since the best of the open hills made progress

        self.effort = effort_for(likelihood)

    def add(self, end: End) -> None:
        self.values.append(end.value)
        self._fruitless += 1
        self._stale += 1
        if end.collapsed:
            self.collapsed.append(end)
        elif np.isfinite(end.value):
            self._enter(end)
        if self._stale == STALE:
            self._stale = 0
            self.hills = self.hills[:KEPT]
            for hill in self.hills:
                hill.exhausted = True

    def next_to_try(self) -> Hill | None:
        """The best open hill, until it has been tried so often that a lower one promises more."""
        return max(self._open(), key=lambda hill: hill.end.value - WEAR * self._unit * hill.tries, default=None)

    def bar(self, parent: Hill) -> float:
        """What a start made from `parent` must reach: its parent, or the second best open hill."""
        return min(parent.end.value, self._open()[:2][-1].end.value) - self.same

    @property
    def best(self) -> End | None:
        """An end at which a scale has collapsed counts only if there is no other."""
        return self.hills[0].end if self.hills else max(self.collapsed, key=lambda end: end.value, default=None)

    @property
    def times_at_best(self) -> int:
        best = self.best
        return sum(abs(value - best.value) < self.same for value in self.values) if best else 1

    @property
    def higher_collapse(self) -> End | None:
        """The highest end that beats the best, but only as a scale shrinks to zero."""
        best = self.best
        higher = (end for end in self.collapsed if best and end.value > best.value + self.same)
        return max(higher, key=lambda end: end.value, default=None)

    @property
    def confirmed(self) -> bool:
        return self.times_at_best >= self.effort.sightings

    @property
    def rivals(self) -> list[End]:
        """The tops of the other hills that are nearly as high as the best."""
        return [hill.end for hill in self.hills[1:] if hill.end.value > self.hills[0].end.value - self._rivalry]

    @property
    def settled(self) -> bool:
        """Whether the best was reached again, and has outlasted a run of starts that grows with its rivals.

        Where many hills are nearly as high as the best, another is likely to be higher.
        """
        rivals = len(self.rivals)
        patience = self.effort.contested if rivals else self.effort.patience
        patience += min(rivals, MOST_RIVALS) * min(patience, PATIENCE_PER_RIVAL)
        return self.confirmed and self._fruitless >= patience

    def _enter(self, end: End) -> None:
        if not self.hills or end.value > self.hills[0].end.value + self.same:
            self._fruitless = 0
        hill, progress = Hill(end), PROGRESS * self._unit
        if alike := self._alike(end):
            if end.value <= alike[0].end.value:
                return
            if end.value < alike[0].end.value + progress:
                hill = Hill(end, alike[0].tries, alike[0].exhausted)
        if not hill.exhausted and all(end.value > known.end.value + progress for known in self._open()[:1]):
            self._stale = 0
        self.hills = sorted([hill, *(known for known in self.hills if known not in alike)], key=_depth)[: 2 * KEPT]

    def _open(self) -> list[Hill]:
        return [hill for hill in self.hills if not hill.exhausted]

    def _alike(self, end: End) -> list[Hill]:
        """People's log-likelihoods do not depend on the order of classes or on signs, as parameters do."""
        gaps = np.array([hill.end.loglik for hill in self.hills]).reshape(-1, len(end.loglik))
        gaps -= end.loglik
        return list(compress(self.hills, np.abs(gaps, out=gaps) @ self._importance < self._likeness))


def _depth(hill: Hill) -> float:
    return -hill.end.value
