"""A result together with its model and, when they are needed, its data."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property

from choicelang.analysis.evaluator import Evaluator
from choicelang.dsl.checker import check
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.selection import new_sample
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration import integration_for
from choicelang.runtime.problem import Problem, prepare
from choicelang.runtime.results.fingerprints import change
from choicelang.runtime.results.result import Result


class Fitted:
    """A fresh fit brings its `problem` and `points`. A saved one finds them again, in `data` if that is given."""

    def __init__(
        self,
        result: Result,
        problem: Problem | None = None,
        points: Points | None = None,
        data: object = None,
        threads: int | None = None,
    ) -> None:
        self.result, self.threads = result, threads
        self._problem, self._points, self._data = problem, points, data
        self.estimates: Estimates | None = None  # all that the driver found, which only a fresh fit has

    @cached_property
    def model(self) -> CheckedModel:
        if self._problem:
            return self._problem.program.model
        return replace(check(self.result.model.source), settings=self.result.settings)

    @cached_property
    def problem(self) -> Problem:
        """The model on the data that it was fitted to."""
        if self._problem:
            return self._problem
        if self._data is None and self.result.model.frame:
            message = "this result was fitted to a data frame, which was not saved with it"
            raise error("no-data", None, message, "give the data again, with `--data` or `data=`")
        problem = self.on(self.result.model.data if self._data is None else self._data)
        if how := change(self.result.sample["fingerprint"], problem):
            message = f"{problem.sample.name} is not the sample that this result was fitted to: {how}"
            raise error("changed-data", None, message, "give the original data with `--data`, or fit again")
        return problem

    @cached_property
    def without_data(self) -> str:
        """Why `problem` cannot be had, or nothing if it can. Data that were given must be the right ones."""
        try:
            _ = self.problem
        except ChoiceError as absent:
            if self._data is not None:
                raise
            return absent.diagnostics[0].message
        return ""

    @cached_property
    def points(self) -> Points | None:
        """Points that integrate the likelihood of `problem` accurately at the estimates."""
        return self._points or self.points_for(self.problem)

    @cached_property
    def population(self) -> Evaluator:
        """For quantities on the data that were fitted, over the population's tastes."""
        return Evaluator.of_problem(self.problem, self.threads)

    @cached_property
    def posterior(self) -> Evaluator:
        """The same over each person's tastes given their answers."""
        return Evaluator.of_posterior(self.problem, self.points, self.threads)

    def reading(self, columns: Iterable[str]) -> "Fitted":
        """The same fit with these columns of its data too. Only those that the model names are read at first."""
        unread = {name for name in columns if name not in self.model.declared and not self.problem.sample.has(name)}
        if not unread:
            return self
        wider = Fitted(self.result, points=self._points, data=self._data, threads=self.threads)
        wider.model = replace(self.model, also_read=self.model.also_read | unread)
        return wider

    def over(self, population: Evaluator) -> "Fitted":
        """The same fit, for figures that are averaged over another population."""
        other = copy(self)
        other.population = population
        return other

    def at(self, result: Result) -> "Fitted":
        """The same model and data with other values of the parameters."""
        other = Fitted(result, vars(self).get("problem", self._problem), data=self._data, threads=self.threads)
        other.model = self.model
        return other

    def sample(self, data: object) -> Sample:
        """Other data, coded as at fitting time. Their answers may be absent."""
        return new_sample(self.model, data, self.result.coding)

    def on(self, data: object) -> Problem:
        """The likelihood of data that hold answers, coded as at fitting time."""
        return prepare(self.model, data, self.threads, self.result.coding)

    def points_for(self, problem: Problem) -> Points | None:
        return integration_for(problem.likelihood, self.result.settings).accurate(self.result.values)
