"""Probabilities and shares, on the data of a fit or on others."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population import expectation
from choicelang.analysis.prediction.forecasts import Forecast, forecasts
from choicelang.analysis.prediction.recall import recalled
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.program import lower
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.weights import importance

Shares = dict[str, dict[str, float]]


class Prediction:
    """A fit applied to a sample: over the population's tastes, or over each person's given their answers.

    Those are the answers in the sample, or if it has none, the ones that were fitted.
    """

    def __init__(self, fitted: Fitted, data: object = None, given_answers: bool = False) -> None:
        self.fitted, self.sample = fitted, fitted.sample(data)
        if not given_answers:
            self.over = expectation.before_answers(fitted.model, self.sample, threads=fitted.threads)
        elif data is not None and "person" in fitted.model.roles and _lacks_answers(fitted, self.sample):
            self.over = recalled(fitted, self.sample)
        else:
            problem = fitted.problem if data is None else fitted.on(data)
            points = fitted.points if data is None else fitted.points_for(problem)
            self.sample, self.over = problem.sample, expectation.given_answers(problem, points, fitted.threads)
        self.panel, self.forecasts = self.sample.panel, forecasts(self.over.program)

    def mean(self, node: Node, axes: tuple[Axis, ...], context: Context = PLAIN) -> Array:
        """A node's mean over draws and classes at the estimates, along `axes`."""
        (values,) = self.over.of([node], context=context)(self.fitted.result.values)
        first = TASK if TASK in node.axes else PERSON
        return self.panel.spread(values, (first, *(axis for axis in axes[1:] if axis in node.axes)), axes)

    @cached_property
    def values(self) -> list[Array]:
        return [self.mean(forecast.node, (forecast.level, forecast.axis)) for forecast in self.forecasts]

    def weights(self, forecast: Forecast) -> Array:
        """How much each task or person counts in a share."""
        return importance(self.over.program, forecast.level) * evaluate(forecast.asked, self.panel, (forecast.level,))

    def averaged(self, forecast: Forecast, values: Array, weights: Array) -> Array:
        """The weighted mean of [task, slot] for each label."""
        terms = np.where(weights[:, None] > 0, weights[:, None] * values, 0)
        with np.errstate(invalid="ignore"):
            return np.bincount(forecast.places(self.panel).ravel(), terms.ravel(), len(forecast.keys)) / weights.sum()

    def shares(self) -> Shares:
        found: Shares = {}
        for forecast, values in zip(self.forecasts, self.values, strict=True):
            weights = self.weights(forecast)
            if not weights.any():
                continue
            columns = {"predicted": self.averaged(forecast, values, weights)}
            if (observed := forecast.observed()) is not None:
                seen = forecast.known(observed, self.panel)
                if (weights := weights * ~np.isnan(seen[:, 0])).any():
                    columns["observed"] = self.averaged(forecast, seen, weights)
            for at, key in enumerate(forecast.keys):
                found[key] = {name: float(column[at]) for name, column in columns.items()}
        return found

    def frame(self) -> pl.DataFrame:
        parts = [self._rows(forecast, values) for forecast, values in zip(self.forecasts, self.values, strict=True)]
        frame = pl.concat(parts, how="diagonal")
        order = ("person", "task", "row", "answer", "alternative", "probability", "mean", "observed")
        return frame.select(name for name in order if name in frame.columns)

    def _rows(self, forecast: Forecast, values: Array) -> pl.DataFrame:
        sample, panel = self.sample, self.panel
        cells = units, slots = np.nonzero(forecast.known(forecast.offered, panel))
        if forecast.level is PERSON:
            people, rows = units, sample.first_rows[units]
        else:
            by_slot = sample.slots and isinstance(forecast.part, Block)
            people, rows = panel.owners[units], sample.arrangement.rows[units, slots if by_slot else 0]
        columns = {"person": sample.person_column.gather(people), "row": pl.Series(sample.table.sources[rows] + 1)}
        if forecast.level is TASK and (role := sample.roles.get("task")):
            labels = sample.table.labels(role.text)
            columns["task"] = _texts(labels.texts, labels.codes[rows])
        elif forecast.level is TASK:
            columns["task"] = pl.Series(units - panel.starts[people] + 1).cast(pl.String)
        columns["answer"] = _texts([forecast.name], np.zeros_like(units))
        if forecast.labels:
            columns["alternative"] = _texts(forecast.labels, forecast.places(panel)[cells])
        columns["probability" if forecast.labels else "mean"] = pl.Series(values[cells])
        if (observed := forecast.observed()) is not None:
            columns["observed"] = pl.Series(forecast.known(observed, panel)[cells], nan_to_null=True)
        return pl.DataFrame(columns)


def predict(fitted: Fitted, data: object = None, given_answers: bool = False) -> pl.DataFrame:
    """A row for each alternative of each task, each level of each other answer, and each amount."""
    return Prediction(fitted, data, given_answers).frame()


def shares(fitted: Fitted, data: object = None, given_answers: bool = False) -> Shares:
    """For each alternative, its `predicted` share, and its `observed` one if the data hold answers.

    The levels of other answers are keyed `NAME.LEVEL`, and the mean of an amount `NAME`.
    """
    return Prediction(fitted, data, given_answers).shares()


def _lacks_answers(fitted: Fitted, sample: Sample) -> bool:
    found = forecasts(lower(fitted.model, sample))
    return not any(forecast.is_answered for forecast in found if forecast.level is TASK)


def _texts(labels: Sequence[str], codes: np.ndarray) -> pl.Series:
    return pl.Series(list(labels), dtype=pl.String).gather(codes)
