"""The Fisher information of tasks: the expected outer product of one respondent's scores."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.dsl.diagnostics import error
from choicelang.experiments.design.experiment import Experiment, Sloped
from choicelang.experiments.design.panel import answers_of, simulated_information
from choicelang.experiments.design.priors import balanced_normals
from choicelang.experiments.design.respondents import representative

PIECE = 2**20  # numbers in one array of slopes
MOST_SHARED_DIMENSIONS = 4
MOST_CENTRED_PEOPLE = 8_192
LEAST_PEOPLE = 64  # simulated for one block
TINY = 1e-30  # stands in for a probability of zero


class Information:
    """Works out information at each of `thetas`, averaged over some respondents and over tastes at some points."""

    def __init__(self, experiment: Experiment, thetas: Array, points: int, respondents: int, seed: int) -> None:
        self.experiment = experiment
        self.thetas = thetas
        self.respondents: pl.DataFrame = representative(experiment.respondents, respondents)
        self.points = balanced_normals(points, experiment.dimensions, seed) if experiment.dimensions else None
        first = experiment.lower(experiment.space.first_task[None], self.points, self.respondents)
        self.log_weights = first.log_weights(thetas)
        self.size = self.log_weights.slopes.size * experiment.n_answers  # of one task's slopes

    def probabilities(self, tasks: Integers) -> Iterator[Sloped]:
        """Of some tasks at a time, as [task, respondent, theta, answer, (parameter), point]."""
        step = max(1, PIECE // self.size)
        for first in range(0, len(tasks), step):
            lowered = self.experiment.lower(tasks[first : first + step], self.points, self.respondents)
            found = lowered.probabilities(self.thetas)
            if not (np.isfinite(found.values).all() and np.isfinite(found.slopes).all()):
                message = "at the assumed values of the parameters, some tasks have no probabilities"
                fix = "give scales and divisors values or priors above zero, as in `param scale = 1`"
                raise error("cannot-design", lowered.block.statement.span, message, fix)
            yield found

    def in_groups(self, groups: Sequence[Integers]) -> Iterator[Sloped]:
        """The probabilities of each group of tasks. Lowering has a fixed cost, so small groups share one."""
        together = max(1, PIECE // (self.size * max(map(len, groups))))
        for first in range(0, len(groups), together):
            own = groups[first : first + together]
            ends = np.cumsum([len(group) for group in own[:-1]], dtype=int)
            parts = zip(*self.probabilities(np.concatenate(own)), strict=True)
            yield from map(Sloped, *(np.split(np.concatenate(part), ends) for part in parts))

    def factors(self, probabilities: Sloped) -> Array:
        """Matrices F [task, theta, parameter, answer], where F F' is the information of a person's only task."""
        values, slopes = probabilities
        weights = np.exp(self.log_weights.values)[..., None]  # [respondent, theta, point, 1]
        if values.shape[-1] == 1:
            chances, rates = values, slopes[..., 0]
        else:
            chances = values @ weights
            rates = (slopes @ weights[:, :, None])[..., 0] + values @ (self.log_weights.slopes.mT * weights)
        factors = rates / np.sqrt(np.maximum(chances, TINY) * len(weights))
        return factors.transpose(0, 2, 4, 1, 3).reshape(len(values), len(self.thetas), rates.shape[-1], -1)

    def summed(self, designs: Sequence[Integers]) -> Array:
        """For each design, the sum of its tasks' own information, as [design, theta, parameter, parameter]."""
        count = len(self.experiment.names)
        totals = np.zeros((len(designs), len(self.thetas), count, count))
        owners = np.repeat(np.arange(len(designs)), [len(design) for design in designs])
        for probabilities in self.probabilities(np.concatenate(designs)):
            factors = self.factors(probabilities)
            own, owners = owners[: len(factors)], owners[len(factors) :]
            for design in np.unique(own):
                side_by_side = np.concatenate(factors[own == design], axis=-1)
                totals[design] += side_by_side @ side_by_side.mT
        return totals

    def shares(self, tasks: Integers) -> Array:
        """The expected probability of each answer, as [task, answer]."""
        weights = np.exp(self.log_weights.values)[..., None]
        return np.concatenate([(one.values @ weights)[..., 0].mean(axis=(1, 2)) for one in self.probabilities(tasks)])

    def of_designs(self, designs: Sequence[Integers], blocks: Sequence[Integers], people: int, seed: int) -> Array:
        """As `at_shared_points`, but from the model's own likelihood where a panel has too many tastes for those."""
        if not (self.experiment.is_panel and self.experiment.dimensions > MOST_SHARED_DIMENSIONS):
            return self.at_shared_points(designs, blocks, people, seed)
        from choicelang.experiments.design.many_tastes import likelihood_information

        each = max(min(people, MOST_CENTRED_PEOPLE) // len(blocks), LEAST_PEOPLE)
        return np.array(
            [likelihood_information(self.experiment, one, blocks, self.thetas, each, seed) for one in designs]
        )

    def at_shared_points(
        self, designs: Sequence[Integers], blocks: Sequence[Integers], people: int, seed: int
    ) -> Array:
        """That of one respondent to each block, added up, as [design, theta, parameter, parameter].

        Where a person's tasks are linked, it is the mean over this many simulated people in all.
        """
        if not self.experiment.tasks_are_linked:
            return self.summed(designs)
        people = max(people // len(blocks), LEAST_PEOPLE)
        found = []
        for tasks in designs:
            random = np.random.default_rng(seed)
            each = self.in_groups([tasks[block] for block in blocks])
            found.append(sum(simulated_information(self.log_weights, answers_of(one), people, random) for one in each))
        return np.array(found)
