"""Probabilities and shares, on the data of a fit or on others."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import polars as pl

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.posterior import posterior_on
from choicelang.analysis.evaluator.vocabulary import PERSON, PLAIN, TASK, Array, Axis, Block, Context, Node, where
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.forecasts import Forecast, forecasts
from choicelang.analysis.prediction.sampling_error import SubsampledShares
from choicelang.analysis.uncertainty import delta_method, is_uncertain
from choicelang.analysis.uncertainty.shares import share_interval
from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.key_columns import written_columns
from choicelang.runtime.results.welfare import Share

CELLS_BEHIND_ERRORS = 2**26  # tasks times alternatives times draws


class Prediction:
    """A fit applied to a sample: over the population's tastes, or over each person's given their answers.

    Those are the answers in the sample, or if it has none, the ones that were fitted. Shares cover every task of new
    data, and the answered tasks of the fit's own. `people` marks those who count in them; by default, all do.
    """

    def __init__(
        self, fitted: Fitted, data: object = None, given_answers: bool = False, people: np.ndarray | None = None
    ) -> None:
        self.fitted = fitted
        self.evaluator = _evaluator(fitted, data, given_answers)
        self.sample = self.evaluator.sample
        self.panel = self.sample.panel
        self.forecasts = forecasts(self.evaluator.program, given_answers=given_answers)
        self.is_new = data is not None
        self._people = people
        self.evaluator.program.check_defined(fitted.result.values)

    def mean(self, node: Node, axes: tuple[Axis, ...], context: Context = PLAIN) -> Array:
        """A node's mean over draws and classes at the estimates, along `axes`."""
        return self.evaluator.mean(node, self.fitted.result.values, axes, context)

    @cached_property
    def values(self) -> list[Array]:
        """For each forecast, as [task or person, slot]."""
        return [self.mean(forecast.node, (forecast.level, forecast.axis)) for forecast in self.forecasts]

    def weights(self, forecast: Forecast) -> Array:
        """How much each task or person counts in a share."""
        part, level = forecast.part, forecast.level
        counted = forecast.asked if self.is_new or isinstance(part, Block) else part.answered
        weights = self.evaluator.importance(level) * self.evaluator.known(counted * forecast.choices_made(), level)
        return weights if self._people is None else weights * self.panel.spread(self._people, (PERSON,), (level,))

    def averaged(self, forecast: Forecast, values: Array, weights: Array) -> Array:
        """The weighted mean of [task, slot] for each label."""
        terms = np.where(weights[:, None] > 0, weights[:, None] * values, 0)
        with np.errstate(invalid="ignore"):
            return np.bincount(forecast.places(self.panel).ravel(), terms.ravel(), len(forecast.keys)) / weights.sum()

    def shares(self, with_errors: bool = False) -> dict[str, Share]:
        """By alternative. The levels of other answers are keyed `NAME.LEVEL`, and the mean of an amount `NAME`.

        Shares given people's answers have no errors, since the same answers are behind the estimates.
        """
        found: dict[str, Share] = {}
        with_errors = with_errors and self.evaluator.posterior is None and is_uncertain(self.fitted.result)
        for forecast in self.forecasts:
            if not (weights := self.weights(forecast)).any():
                continue
            if forecast.axis.large:
                found |= zip(forecast.keys, self._shares_of_many(forecast, weights, with_errors), strict=True)
                continue
            values = self.mean(forecast.node, (forecast.level, forecast.axis))
            shares = list(map(Share, self.averaged(forecast, values, weights).tolist(), self._observed(forecast)))
            found |= zip(
                forecast.keys, self._with_errors(forecast, values, shares) if with_errors else shares, strict=True
            )
        return found

    def _shares_of_many(self, forecast: Forecast, weights: Array, with_errors: bool) -> Iterator[Share]:
        """Shares among so many alternatives that their probabilities cannot be held for every task."""
        result, parts = self.fitted.result, weights[None] / weights.sum()
        totals = partial(self.evaluator.totals, forecast.node, forecast.axis, parts)
        predicted = totals(result.values[None])[0, 0]
        observed, errors = [None] * len(predicted), np.full(len(predicted), np.nan)
        if (seen := forecast.observed()) is not None:
            seen = where(forecast.asked, seen, 0)
            observed = self.evaluator.known_totals(seen, forecast.axis, parts)[0].tolist()
        if with_errors:
            errors = delta_method(lambda thetas: totals(thetas, most_cells=CELLS_BEHIND_ERRORS)[:, 0], result)
        for share, answered, se in zip(predicted.tolist(), observed, errors.tolist(), strict=True):
            yield Share(share, answered, se, *share_interval(result, share, se)) if se >= 0 else Share(share, answered)

    def _observed(self, forecast: Forecast) -> list[float | None]:
        if (observed := forecast.observed()) is not None:
            seen = forecast.known(observed, self.panel)
            if (weights := self.weights(forecast) * ~np.isnan(seen[:, 0])).any():
                return self.averaged(forecast, seen, weights).tolist()
        return [None] * len(forecast.keys)

    def _with_errors(self, forecast: Forecast, values: Array, shares: list[Share]) -> Iterator[Share]:
        result = self.fitted.result
        totals = np.array([abs(share.predicted) or np.inf for share in shares])
        with np.errstate(invalid="ignore"):  # an amount's mean may be infinite
            sizes = (np.abs(values) / totals[forecast.places(self.panel)]).sum(axis=1)
        means = SubsampledShares(self.evaluator, forecast, self.weights(forecast), sizes, [forecast.node])
        interval = partial(share_interval, result) if forecast.labels else result.interval
        for share, se in zip(shares, means.errors(result, lambda found: found[:, 0]).tolist(), strict=True):
            yield Share(share.predicted, share.observed, se, *interval(share.predicted, se)) if se >= 0 else share

    def frame(self) -> pl.DataFrame:
        """A row for each alternative of each task, each level of each other answer, and each amount."""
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
        if sample.slots and isinstance(forecast.part, Block) and forecast.part.statement.outside:
            columns["row"] = columns["row"].scatter(np.flatnonzero(slots == sample.slots.size - 1), None)
        if forecast.level is TASK and (role := sample.roles.get("task")):
            parts = [sample.table.labels(column.text) for column in written_columns(role)]
            cells_of = [pl.lit(_texts(labels.texts, labels.codes[rows])) for labels in parts]
            columns["task"] = pl.select(pl.concat_str(cells_of, separator=", ")).to_series()
        elif forecast.level is TASK:
            columns["task"] = pl.Series(units - panel.starts[people] + 1).cast(pl.String)
        columns["answer"] = _texts([forecast.name], np.zeros_like(units))
        if forecast.labels:
            columns["alternative"] = _texts(forecast.labels, forecast.places(panel)[cells])
        columns["probability" if forecast.labels else "mean"] = pl.Series(values[cells])
        if (observed := forecast.observed()) is not None:
            columns["observed"] = pl.Series(forecast.known(observed, panel)[cells], nan_to_null=True)
        return pl.DataFrame(columns)


def _evaluator(fitted: Fitted, data: object, given_answers: bool) -> Evaluator:
    if data is None:
        return fitted.posterior if given_answers else fitted.population
    population = Evaluator.of_population(fitted.model, fitted.sample(data), fitted.threads)
    if not given_answers:
        return population
    answered = any(forecast.is_answered for forecast in forecasts(population.program) if forecast.level is TASK)
    if "person" in fitted.model.roles and not answered:
        return posterior_on(population.sample, fitted.problem, fitted.points, fitted.result.values, fitted.threads)
    problem = fitted.on(data)
    points = fitted.points_for(problem)
    if problem.sample.table.height == population.sample.table.height:
        return Evaluator.of_posterior(problem, points, fitted.threads)
    # A `keep` left the unanswered tasks out of the likelihood, but they too are to be forecast.
    if "person" not in fitted.model.roles:
        message = (
            f"some tasks of {problem.sample.name} have no answer, and without `person` no other task speaks for them"
        )
        raise error("no-answers", None, message, "give the answers, or predict without them")
    return posterior_on(population.sample, problem, points, fitted.result.values, fitted.threads)


def _texts(labels: Sequence[str], codes: np.ndarray) -> pl.Series:
    return pl.Series(list(labels), dtype=pl.String).gather(codes)
