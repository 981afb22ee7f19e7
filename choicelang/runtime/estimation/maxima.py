"""The maxima that a search has seen: which to try next to improve on, and whether to go on at all."""

from dataclasses import dataclass

import numpy as np

from choicelang.runtime.estimation.explorer import End
from choicelang.runtime.estimation.objective import Objective

# Log-likelihoods are in units of a person's mean weight.
SAME, SAME_WITH_DRAWS = 0.05, 1.0  # totals that differ by less count as equal
ALIKE = 0.1  # two ends are one maximum if people's own log-likelihoods differ by less on average
RENEWED = 0.5  # a maximum that rises by more counts as untried
WEAR = 0.3  # what each try takes off a maximum's claim to the next
RIVAL = 5.0  # how far below the best a rival may lie
KEPT = 30

# The work of an evaluation is counted as tasks times classes times draws.
ROUGH_DRAWS = 64
OVERHEAD = 5e3  # the work that a step costs however small the model
RUN_WORK = 5e5  # divided by the work, the length of a run of starts that must find nothing better
RUN_LENGTHS = (1, 4)
RUN_LENGTHS_WITH_CLASSES = (6, 14)
SEARCH_WORK = 4e6  # divided by the work, the most starts
LEAST_RUNS = 4  # that there is room for, whatever the work


@dataclass(eq=False)
class Maximum:
    """The highest end on one hill, and how many starts have been made from it."""

    end: End
    tries: int = 0


class Maxima:
    """`distinct` holds the highest hills, best first, and `values` the end of every start in order."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.values: list[float] = []
        self.distinct: list[Maximum] = []
        self._unit = objective.mean_importance
        self._fruitless = 0  # starts since the best last rose

        likelihood = objective.likelihood
        work = max(likelihood.n_tasks, likelihood.n_persons) * likelihood.n_classes
        work = OVERHEAD + work * (ROUGH_DRAWS if likelihood.dimensions else 1)
        lengths = RUN_LENGTHS_WITH_CLASSES if likelihood.n_classes > 1 else RUN_LENGTHS
        self.patience = int(np.clip(RUN_WORK / work, *lengths))
        self.most_starts = max(int(SEARCH_WORK / work), LEAST_RUNS * self.patience)

    def add(self, end: End) -> None:
        rose = not self.values or end.value > max(self.values) + _same(self.objective)
        self._fruitless = 0 if rose else self._fruitless + 1
        self.values.append(end.value)
        if not np.isfinite(end.value):
            return
        alike = [known for known in self.distinct if self._are_alike(known.end, end)]
        if alike and end.value <= alike[0].end.value:
            return
        tries = alike[0].tries if alike and end.value < alike[0].end.value + RENEWED * self._unit else 0
        others = [known for known in self.distinct if known not in alike]
        self.distinct = sorted([*others, Maximum(end, tries)], key=lambda known: -known.end.value)[:KEPT]

    def next_to_try(self) -> Maximum:
        """The best, until it has been tried so often that a lower one promises more."""
        return max(self.distinct, key=lambda known: known.end.value - WEAR * self._unit * known.tries)

    def bar(self, parent: End) -> float:
        """What a start made from `parent` must reach: its parent, or the second best."""
        return min(parent.value, self.distinct[:2][-1].end.value) - _same(self.objective)

    @property
    def settled(self) -> bool:
        """Whether the best was reached again, and has outlasted a run of starts for each hill that rivals it.

        Where many hills are nearly as high as the best, another is likely to be higher.
        """
        rivals = sum(known.end.value > max(self.values) - RIVAL * self._unit for known in self.distinct)
        return times_at_best(self.objective, self.values) > 1 and self._fruitless >= self.patience * rivals

    def _are_alike(self, one: End, other: End) -> bool:
        """People's log-likelihoods do not depend on the order of classes or on signs, as parameters do."""
        importance = self.objective.importance
        return bool(importance @ np.abs(one.loglik - other.loglik) < ALIKE * importance.sum())


def times_at_best(objective: Objective, values: list[float]) -> int:
    lowest = max(values) - _same(objective)
    return sum(value > lowest for value in values)


def _same(objective: Objective) -> float:
    return (SAME_WITH_DRAWS if objective.likelihood.dimensions else SAME) * objective.mean_importance
