"""The information of a person's tasks where they share tastes or a class, from simulated answers.

The population is a mixture over points. A person's score is the mean, over their posterior, of the score at each point.
All arrays begin with the axes [respondent, theta], and are in single precision, since products of them take the time.
"""

from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.experiments.design.experiment import Sloped

TINY = 1e-20  # stands in for a probability of zero
LOWEST_LOG = -40.0  # keeps posterior weights clear of denormal numbers, which are slow
POSTERIOR_PIECE = 2**21  # people times points


class Answers(NamedTuple):
    """One task's probabilities [..., answer, point], with their slopes [..., answer, parameter, point]."""

    chances: np.ndarray
    slopes: np.ndarray

    @property
    def logs(self) -> np.ndarray:
        return np.log(self.chances)

    @property
    def scores(self) -> np.ndarray:
        return self.slopes / self.chances[..., None, :]


def answers_of(probabilities: Sloped) -> Answers:
    """Those of some tasks, along a first axis."""
    chances, slopes = (part.astype(np.float32) for part in probabilities)
    return Answers(np.maximum(chances, TINY), np.where(np.abs(slopes) > TINY, slopes, 0))


def true_points(log_weights: Sloped, people: int, random: np.random.Generator) -> Integers:
    """The point of each simulated person, spread evenly over the population."""
    below = np.exp(log_weights.values).cumsum(axis=-1)
    places = (np.arange(people) + random.random()) / people
    found = [np.searchsorted(row, places * row[-1]) for row in below.reshape(-1, below.shape[-1])]
    return np.reshape(found, (*below.shape[:-1], people))


def drawn_answers(chances: np.ndarray, truth: Integers, uniforms: Array) -> Integers:
    """Each person's answer to one task, from its probabilities at their point."""
    below = np.take_along_axis(chances, truth[..., None, :], axis=-1).cumsum(axis=-2)
    return (below < uniforms[..., None, :] * below[..., -1:, :]).sum(axis=-2)


def posterior(logs: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), LOWEST_LOG))
    return weights / weights.sum(axis=-1, keepdims=True)


def simulated_information(log_weights: Sloped, answers: Answers, people: int, random: np.random.Generator) -> Array:
    """The information of one person who answers these tasks, as [theta, parameter, parameter]."""
    n_respondents, n_thetas, n_parameters, n_points = log_weights.slopes.shape
    people = -(-people // n_respondents)
    truth = true_points(log_weights, people, random)
    picks = np.stack([drawn_answers(one, truth, random.random(truth.shape)) for one in answers.chances], axis=-1)
    found = np.zeros((n_thetas, n_parameters, n_parameters))
    step = max(1, POSTERIOR_PIECE // n_points)
    for who, theta in np.ndindex(n_respondents, n_thetas):
        own = Answers(answers.chances[:, who, theta], answers.slopes[:, who, theta])
        logs, scores = own.logs.reshape(-1, n_points), own.scores
        for first in range(0, people, step):
            chosen = picks[who, theta, first : first + step, :, None] == np.arange(scores.shape[1])
            marks = np.float32(chosen.reshape(len(chosen), -1))
            weights = posterior(marks @ logs + np.float32(log_weights.values[who, theta]))
            total = weights @ np.float32(log_weights.slopes[who, theta]).T
            for task in range(len(scores)):
                each = (weights @ scores[task].reshape(-1, n_points).T).reshape(len(chosen), -1, n_parameters)
                total += each[chosen[:, task]]
            found[theta] += np.float64(total).T @ total
    return found / (people * n_respondents)


class SimulatedBlock:
    """People who answer one block's tasks, kept so that one task can be exchanged for others.

    The exchanged task's answers are averaged over, not drawn, so candidates are compared without noise of their own.
    """

    def __init__(self, log_weights: Sloped, answers: Answers, people: int, random: np.random.Generator) -> None:
        self._answers = [Answers(*task) for task in zip(*answers, strict=True)]
        self._truth = true_points(log_weights, people, random)
        self._uniforms = random.random((len(self._answers), *self._truth.shape))
        self._logs = np.repeat(log_weights.values.astype(np.float32)[:, :, None], people, axis=2)
        self._scores = np.repeat(log_weights.slopes.astype(np.float32)[:, :, None], people, axis=2)
        for place in range(len(self._answers)):
            self._count(place, np.add)

    def _count(self, place: int, combine: np.ufunc) -> None:
        """Add or subtract the answers to one task."""
        answers = self._answers[place]
        picks = drawn_answers(answers.chances, self._truth, self._uniforms[place])
        who, theta = np.arange(picks.shape[0])[:, None, None], np.arange(picks.shape[1])[:, None]
        combine(self._logs, answers.logs[who, theta, picks], out=self._logs)
        combine(self._scores, answers.scores[who, theta, picks], out=self._scores)

    def remove(self, place: int) -> None:
        self._count(place, np.subtract)

    def put(self, place: int, answers: Answers) -> None:
        self._answers[place] = answers
        self._count(place, np.add)

    def information(self) -> Array:
        """As [theta, parameter, parameter]."""
        scores = (self._scores @ posterior(self._logs)[..., None])[..., 0].astype(float)
        return (scores.mT @ scores).mean(axis=0) / scores.shape[2]

    def information_with(self, candidates: Answers) -> Array:
        """With each candidate in place of the task that was removed, as [candidate, theta, parameter, parameter]."""
        count, n_respondents, n_thetas, n_answers, n_parameters, n_points = candidates.slopes.shape
        people = self._logs.shape[2]
        found = np.zeros((count, n_thetas, n_parameters, n_parameters))
        for who, theta in np.ndindex(n_respondents, n_thetas):
            weights = posterior(self._logs[who, theta])
            chances = candidates.chances[:, who, theta].reshape(-1, n_points)
            weighted = (self._scores[who, theta] * weights[:, None]).reshape(-1, n_points)
            earlier = (chances @ weighted.T).reshape(count, n_answers, people, n_parameters)
            own = candidates.slopes[:, who, theta].reshape(-1, n_points) @ weights.T
            rates = earlier + own.reshape(count, n_answers, n_parameters, people).mT
            rates /= np.sqrt(chances @ weights.T).reshape(count, n_answers, people, 1)
            factors = rates.reshape(count, -1, n_parameters)
            found[:, theta] += factors.mT @ factors
        return found / (people * n_respondents)
