"""The table of a prediction, some people at a time, so that memory never holds tasks times alternatives."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from choicelang.analysis.evaluator.vocabulary import TASK, Array, Block, Integers
from choicelang.analysis.prediction.amounts import AmountSimulation, observed_amounts
from choicelang.analysis.prediction.application import Application
from choicelang.analysis.prediction.forecasts import Forecast, logsum_of, utility_of
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.runtime.data.selection import forecast_sample

PART_ROWS = 2**20  # tasks times alternatives
KEYS = ("person", "task", "row", "segment", "weight", "answer", "alternative")
COLUMNS = (*KEYS, "probability", "mean", "observed", "scenario", "utility", "logsum")


def table_parts(
    application: Application, progress: Callable[[str], None] = lambda text: None
) -> Iterator[pl.DataFrame]:
    """Frames with the same columns, which have a row for each alternative, level or amount of each task."""
    whole = application.prediction
    is_observed = [forecast.observed() is not None for forecast in whole.forecasts]
    has_amounts = [observed_amounts(whole, forecast) is not None for forecast in whole.amounts]
    if application.request.changes:
        from choicelang.analysis.welfare.scenarios import check_scenario

        check_scenario(whole.evaluator, application.request.changes)
    for prediction, tasks in _parts(whole):
        progress(f"writing the table: {tasks.start:,} of {whole.panel.n_tasks:,} tasks")
        changed, frames = _in_scenario(application, prediction), []
        for number, forecast in enumerate(prediction.forecasts):
            further = {"scenario": changed[number]} if number in changed else {}
            if is_observed[number]:
                seen = forecast.observed()
                further["observed"] = np.array(np.nan) if seen is None else forecast.known(seen, prediction.panel)
            frames.append(_rows(application, prediction, forecast, application.codes[tasks], further))
        for forecast, is_seen in zip(prediction.amounts, has_amounts, strict=True):
            further = _simulated(application, prediction, forecast, is_seen)
            frames.append(_rows(application, prediction, forecast, application.codes[tasks], further))
        frame = pl.concat(frames, how="diagonal")
        yield frame.select(name for name in COLUMNS if name in frame.columns)


def _parts(whole: Prediction) -> Iterator[tuple[Prediction, slice]]:
    """The prediction for each run of people, and the places of its tasks. One given people's answers stays whole."""
    sample, panel, layout = whole.sample, whole.panel, whole.sample.arrangement
    most_tasks = max(1, PART_ROWS // sum(forecast.axis.size for forecast in (*whole.forecasts, *whole.amounts)))
    if panel.n_tasks <= most_tasks or whole.evaluator.posterior is not None:
        yield whole, slice(0, panel.n_tasks)
        return
    weights = whole.evaluator.importance(TASK)
    for first, last in pairwise([*np.unique(panel.owners[::most_tasks]).tolist(), panel.n_persons]):
        tasks = slice(panel.starts[first], panel.starts[last])
        rows = layout.rows[tasks].ravel() if layout.present is None else layout.rows[tasks][layout.present[tasks]]
        part = forecast_sample(whole.evaluator.model, sample.table.take(rows), sample.coding)
        # Without a column for them, people go by their place in the whole sample, and their draws follow that.
        part.person_keys = sample.person_keys[first:last]
        part.person_column = sample.person_column[first:last]
        evaluator = whole.evaluator.of_people(part, slice(first, last)).weighted(weights[tasks])
        prediction = Prediction(whole.fitted, evaluator, whole.is_new)
        prediction.take_means_from(whole, tasks)
        yield prediction, tasks


def _in_scenario(application: Application, prediction: Prediction) -> dict[int, Array]:
    """The values of each forecast of a task, by its number."""
    if not (statement := application.request.changes):
        return {}
    context, changed = prediction.changed_by(statement)
    return {number: prediction.of(one, context) for number, one in enumerate(changed) if one.level is TASK}


def _simulated(application: Application, prediction: Prediction, forecast: Forecast, is_seen: bool) -> dict[str, Array]:
    """The columns of a forecast of amounts. Its `probability` is that of consuming any."""
    statement = application.request.changes
    context = prediction.changed_by(statement)[0] if statement else None
    found = AmountSimulation.of(prediction, forecast, context).by_task
    columns = {"probability": found.consuming[0], "mean": found.amounts[0]}
    if is_seen:
        seen = observed_amounts(prediction, forecast)
        columns["observed"] = np.array(np.nan) if seen is None else seen
    return columns | ({"scenario": found.amounts[1]} if statement else {})


def _rows(
    application: Application, prediction: Prediction, forecast: Forecast, codes: Integers, further: dict[str, Array]
) -> pl.DataFrame:
    request, program = application.request, prediction.evaluator.program
    if request.utilities and isinstance(forecast.part, Block) and forecast not in prediction.amounts:
        utility, available = utility_of(forecast, program)
        values = prediction.mean(utility, (TASK, forecast.axis))
        further["utility"] = np.where(forecast.known(available, prediction.panel) == 1, values, np.nan)
        further["logsum"] = prediction.of(logsum_of(forecast, program))
    if request.weight is not None:
        further["weight"] = prediction.evaluator.importance(forecast.level)[:, None]
    if not application.segments or forecast.level is not TASK:
        return prediction.rows(forecast, further)
    frame = prediction.rows(forecast, further | {"segment": codes[:, None].astype(float)})
    labels = pl.Series(application.segments, dtype=pl.String)
    return frame.with_columns(segment=labels.gather(frame["segment"].cast(pl.Int64)))
