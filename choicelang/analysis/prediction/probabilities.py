"""Probabilities, and their means by alternative, on one sample."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import PERSON, PLAIN, TASK, Array, Axis, Block, Context, Node
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.forecasts import Forecast, amount_forecasts, forecasts, task_without_alternatives
from choicelang.analysis.uncertainty.ranges import Uncertainty, posterior_mean, uncertainty
from choicelang.analysis.welfare.changes import Changes
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.key_columns import written_columns
from choicelang.runtime.data.tables.labels import NumberTexts
from choicelang.runtime.execution.blocks import capacity

if TYPE_CHECKING:
    from choicelang.analysis.prediction.amounts import AmountSimulation

CELLS_BEHIND_ERRORS = 2**26  # tasks times alternatives times draws
# Draws of a posterior. A large prediction takes fewer, and its figures are the nearer to linear in the parameters.
FEWEST_DRAWS, MOST_DRAWS = 16, 1_000
WORK = 2**24  # draws times tasks times points
DRAWS_AMONG_MANY = 100  # behind intervals


class Prediction:
    """A fit applied to the sample of an evaluator: by default its own, over the population's tastes.

    Shares cover every task of data that are new, and the answered tasks of the fit's own.
    """

    def __init__(self, fitted: Fitted, evaluator: Evaluator | None = None, is_new: bool = False) -> None:
        self.fitted = fitted
        self.evaluator = evaluator or fitted.population
        self.sample = self.evaluator.sample
        self.panel = self.sample.panel
        self.forecasts = forecasts(self.evaluator.program, given_answers=self.evaluator.posterior is not None)
        self.amounts = amount_forecasts(self.evaluator.program)
        self.simulations: dict[tuple[str, Context | None], AmountSimulation] = {}  # of those, shared by all segments
        self.is_new = is_new
        self._means: dict[tuple[Node, Context], Array] = {}
        self._scenarios: dict[syntax.Scenario, tuple[Context, list[Forecast]]] = {}
        self._counts: dict[object, Array] = {}
        self.evaluator.program.check_defined(fitted.result.values)
        if place := task_without_alternatives(self.evaluator.program):
            fix = "check what `available` reads and the keys of joins by `{alt}`, or leave such tasks out of the data"
            raise error("nothing-available", None, f"no alternative is available at {place}", fix)

    def among(self, tasks: np.ndarray) -> "Prediction":
        """The same prediction, in whose shares only the marked tasks count."""
        other = copy(self)
        other.evaluator = self.evaluator.weighted(self.evaluator.importance(TASK) * tasks)
        return other

    def for_totals(self, forecast: Forecast) -> "Prediction":
        """The same on fewer draws, if the people are so many that their errors cancel in a forecast's mean."""
        other = copy(self)
        other.evaluator = self.evaluator.for_totals(self.weights(forecast), forecast.level)
        other._means = {}
        return other

    def mean(self, node: Node, axes: tuple[Axis, ...], context: Context = PLAIN) -> Array:
        """A node's mean over draws and classes, along `axes`: at the estimates, or over the parameters' posterior."""
        evaluator, result = self.evaluator, self.fitted.result
        mean = evaluator.mean_function(node, axes, context)
        if not result.posterior or evaluator.posterior is not None:  # people's tastes were found at the estimates
            return mean(result.values)
        points = evaluator.points()
        work = self.panel.n_tasks * (capacity(int(points.blocks.max())) if points else 1)
        return posterior_mean(mean, result, min(max(WORK // work, FEWEST_DRAWS), MOST_DRAWS))

    def of(self, forecast: Forecast, context: Context = PLAIN) -> Array:
        """A forecast's values, as [task or person, slot]. They are computed once, for all segments."""
        if (key := (forecast.node, context)) not in self._means:
            self._means[key] = self.mean(forecast.node, (forecast.level, forecast.axis), context)
        return self._means[key]

    def take_means_from(self, whole: "Prediction", tasks: slice) -> None:
        """Keep the values that a `whole` prediction has computed for these of its tasks, where the slots are alike."""
        for own, other in zip(self.forecasts, whole.forecasts, strict=True):
            values = whole._means.get((other.node, PLAIN))
            if values is not None and own.level is TASK and own.axis.size == other.axis.size:
                self._means[own.node, PLAIN] = values[tasks]

    def changed_by(self, statement: syntax.Scenario) -> tuple[Context, list[Forecast]]:
        """The context of a scenario, and the forecasts in it. They too are built once."""
        if statement not in self._scenarios:
            program = self.evaluator.program
            context = Context(change=Changes(program, self.sample, statement))
            program.check_defined(self.fitted.result.values, context)
            self._scenarios[statement] = context, forecasts(program, context)
        return self._scenarios[statement]

    def weights(self, forecast: Forecast) -> Array:
        """How much each task or person counts in a share."""
        part, level = forecast.part, forecast.level
        if part not in self._counts:
            counted = forecast.asked if self.is_new or isinstance(part, Block) else part.answered
            self._counts[part] = self.evaluator.known(counted * forecast.choices_made(), level)
        return self.evaluator.importance(level) * self._counts[part]

    def averaged(self, forecast: Forecast, values: Array, weights: Array, factors: Array | None = None) -> Array:
        """The weighted mean of [task, slot] for each label, or of [task, slot, figure] as in `Forecast.summed`."""
        sums = forecast.summed(self.panel, np.atleast_3d(values), weights, factors)
        with np.errstate(invalid="ignore"):
            return sums.reshape(-1, *values.shape[2:]) / weights.sum()

    def share_of(self, forecast: Forecast, context: Context = PLAIN) -> Array:
        """The weighted mean for each label, of a forecast that was built in this context."""
        weights = self.weights(forecast)
        if forecast.is_among_many:
            totals = partial(self.evaluator.totals, forecast.node, forecast.axis, weights[None] / weights.sum())
            return posterior_mean(lambda theta: totals(theta[None], context)[0, 0], self.fitted.result, FEWEST_DRAWS)
        return self.averaged(forecast, self.of(forecast, context), weights)

    def rough_shares(self, forecast: Forecast, thetas: Array, context: Context = PLAIN) -> Array:
        """The same among many alternatives, as [parameters, label], on as many tasks as a standard error needs."""
        assert isinstance(forecast.part, Block)
        weights = self.weights(forecast)
        cells = CELLS_BEHIND_ERRORS * forecast.axis.size / forecast.part.alternatives.axis.size
        parts = weights[None] / weights.sum()
        return self.evaluator.totals(forecast.node, forecast.axis, parts, thetas, context, cells)[:, 0]

    def rough_uncertainty(self, figures: Callable[[Array], Array]) -> Uncertainty:
        """That of figures which are made from `rough_shares`."""
        return uncertainty(figures, self.fitted.result, averaged=True, count=DRAWS_AMONG_MANY)

    def rows(self, forecast: Forecast, further: Mapping[str, Array]) -> pl.DataFrame:
        """A row for each alternative of each task, or each level of an answer, or each amount.

        `further` columns broadcast over [task or person, slot]. Amounts bring their own `probability`.
        """
        sample, panel = self.sample, self.panel
        values = further["probability"] if "probability" in further else self.of(forecast)
        cells = units, slots = np.nonzero(forecast.known(forecast.offered, panel))
        if forecast.level is PERSON:
            people, rows = units, sample.first_rows[units]
        else:
            by_slot = sample.slots and isinstance(forecast.part, Block)
            people, rows = panel.owners[units], sample.arrangement.rows[units, slots if by_slot else 0]
        columns = {"person": sample.person_column.gather(people), "row": pl.Series(sample.table.sources[rows] + 1)}
        if sample.slots and isinstance(forecast.part, Block) and forecast.part.statement.outside:
            columns["row"] = columns["row"].scatter(np.flatnonzero(slots == sample.slots.size - 1), None)
        if forecast.level is TASK and (role := sample.roles.get("task")):
            parts = [sample.table.labels(column.text) for column in written_columns(role)]
            cells_of = [pl.lit(_texts(labels.texts, labels.codes[rows])) for labels in parts]
            columns["task"] = pl.select(pl.concat_str(cells_of, separator=", ")).to_series()
        elif forecast.level is TASK:
            columns["task"] = _texts(NumberTexts(np.arange(panel.lengths.max()) + 1), units - panel.starts[people])
        columns["answer"] = _texts([forecast.name], np.zeros_like(units))
        if forecast.labels:
            columns["alternative"] = _texts(forecast.labels, forecast.places(panel)[cells])
        columns["probability" if forecast.labels else "mean"] = pl.Series(values[cells])
        for name, numbers in further.items():
            columns[name] = pl.Series(np.broadcast_to(numbers, values.shape)[cells], nan_to_null=True)
        return pl.DataFrame(columns)


def _texts(labels: Sequence[str], codes: np.ndarray) -> pl.Series:
    return pl.Series(list(labels), dtype=pl.String).gather(codes)
