"""Two fits to one sample, and the people that they have in common."""

from functools import cached_property

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array, Integers
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.frozen import frozen
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.fingerprints import task_keys
from choicelang.runtime.results.sample import Fingerprint


@frozen
class NamedFit:
    """A fit under the name that it has in a comparison."""

    name: str
    fitted: Fitted

    def __str__(self) -> str:
        return f"`{self.name}`"

    @property
    def fingerprint(self) -> Fingerprint:
        return self.fitted.result.sample.fingerprint

    @property
    def problem(self) -> Problem:
        if self.fitted.without_data:
            raise refusal(f"this needs the data of {self}, but {self.fitted.without_data}", "give them with `--data`")
        return self.fitted.problem

    @cached_property
    def logliks(self) -> Array:
        """Each person's log-likelihood, unweighted."""
        return self.problem.likelihood.logliks(self.fitted.result.values, self.fitted.points)


def refusal(reason: str, fix: str = "") -> ChoiceError:
    return error("invalid-comparison", None, reason, fix)


def coarsest(entries: list[NamedFit]) -> NamedFit:
    """The one that groups the tasks into the fewest people. Its people are the units that all are compared by."""
    return min(entries, key=lambda entry: (entry.problem.likelihood.n_persons, entry.fitted.result.sample.clusters))


def units(entry: NamedFit, leader: NamedFit) -> Integers:
    """For each of a model's people, the `leader`'s person that they are, or are one task of."""
    own, leading = entry.problem, leader.problem
    if entry is leader or entry.fingerprint.people and entry.fingerprint.people == leader.fingerprint.people:
        return np.arange(own.likelihood.n_persons)
    mine, theirs = (np.argsort(problem.sample.arrangement.rows.min(axis=1)) for problem in (own, leading))
    if not np.array_equal(task_keys(own.program)[mine], task_keys(leading.program)[theirs]):
        reason = f"the rows of {entry} and {leader} are in different orders, so their tasks cannot be matched"
        raise refusal(reason, "give both models a `person` line")
    found = np.empty(own.likelihood.n_persons, np.int64)
    found[own.sample.panel.owners[mine]] = leading.sample.panel.owners[theirs]
    return found


def gathered(values: Array, owners: Integers) -> Array:
    """The sum of the rows of each owner."""
    totals = np.zeros((owners.max() + 1, *values.shape[1:]))
    np.add.at(totals, owners, values)
    return totals
