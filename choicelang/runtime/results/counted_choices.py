"""The scores of the single choices behind `counts`, where each is another person's and so a cluster of its own."""

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import Array, array
from choicelang.runtime.estimation.covariance import SamplingDesign
from choicelang.runtime.problem import Problem


def counts_separate_people(problem: Problem) -> bool:
    """Whether the model explains nothing but `counts`, and neither `person` nor `cluster` groups their choices."""
    model = problem.program.model
    only_counts = len(model.choices) == 1 and model.choices[0].has_counts and not model.answers
    return only_counts and not model.roles.keys() & {"person", "cluster"}


class CountedChoices:
    """A record for each alternative that someone chose in a task, with its count as a frequency."""

    def __init__(self, problem: Problem) -> None:
        self._likelihood = likelihood = problem.likelihood
        self._counts = problem.program.blocks[0].chosen
        counts = evaluate(self._counts, problem.sample.panel)
        self._shape = counts.shape
        self._tasks, self._slots = np.nonzero(counts)
        self._turns = np.arange(len(self._tasks)) - np.searchsorted(self._tasks, self._tasks)  # within their task
        frequencies = likelihood.frequencies[self._tasks] * counts[self._tasks, self._slots]
        self.design = SamplingDesign(likelihood.weights[self._tasks], frequencies)

    def scores(self, theta: Array) -> Array:
        """As [record, parameter]. Each run of the kernel takes one record from every task."""
        scores = np.empty((len(self._tasks), len(theta)))
        for turn in range(self._turns.max(initial=-1) + 1):
            records = self._turns == turn
            marks = np.zeros(self._shape)
            marks[self._tasks[records], self._slots[records]] = 1
            kernel = self._likelihood.kernel.rebound({self._counts: array(marks, self._counts.axes)}.get)
            scores[records] = kernel.run({"theta": theta}, None)[1][self._tasks[records]]
        return scores
