"""The Fisher information of tasks: the expected outer product of one respondent's scores."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.dsl.diagnostics import error
from choicelang.experiments.design.experiment import Experiment, Sloped
from choicelang.experiments.design.priors import balanced_normals
from choicelang.experiments.design.respondents import representative

PIECE = 2**20  # numbers in one array of slopes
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

    def of_each(self, tasks: Integers) -> Array:
        """The information of each task when it is a person's only one, as [task, theta, parameter, parameter]."""
        return np.concatenate([factor @ factor.mT for factor in self.factors(tasks)])

    def of_all(self, tasks: Integers) -> Array:
        """The sum of that over the tasks."""
        return sum((factor @ factor.mT).sum(axis=0) for factor in self.factors(tasks))  # type: ignore[return-value]

    def factors(self, tasks: Integers) -> Iterator[Array]:
        """Of some tasks at a time, matrices F [task, theta, parameter, answer] whose information is F F'."""
        weights = np.exp(self.log_weights.values)[..., None]  # [respondent, theta, point, 1]
        weight_slopes = self.log_weights.slopes.mT * weights
        for values, slopes in self.probabilities(tasks):
            if values.shape[-1] == 1:
                chances, rates = values, slopes[..., 0]
            else:
                chances = values @ weights
                rates = (slopes @ weights[:, :, None])[..., 0] + values @ weight_slopes
            factors = rates / np.sqrt(np.maximum(chances, TINY) * len(weights))
            yield factors.transpose(0, 2, 4, 1, 3).reshape(len(values), len(self.thetas), rates.shape[-1], -1)

    def shares(self, tasks: Integers) -> Array:
        """The expected probability of each answer, as [task, answer]."""
        weights = np.exp(self.log_weights.values)[..., None]
        return np.concatenate([(one.values @ weights)[..., 0].mean(axis=(1, 2)) for one in self.probabilities(tasks)])

    def of_design(self, tasks: Integers, blocks: Sequence[Integers], people: int, seed: int) -> Array:
        """That of one respondent to each block, added up, as [theta, parameter, parameter].

        Where a person's tasks are linked, it is the mean over this many simulated people in all.
        """
        if not self.experiment.tasks_are_linked:
            return self.of_all(tasks)
        from choicelang.experiments.design.panel import simulated_information

        random = np.random.default_rng(seed)
        people = max(people // len(blocks), LEAST_PEOPLE)
        return sum(simulated_information(self, tasks[block], people, random) for block in blocks)  # type: ignore[return-value]
