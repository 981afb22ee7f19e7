"""The shares that a change to the data brings, beside those without it."""

from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.batch import Batch, is_costly
from choicelang.analysis.population.cases import WEIGHT, cases_for, open_program
from choicelang.analysis.prediction.forecasts import Forecast, forecasts
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.uncertainty import interval, movement
from choicelang.analysis.welfare.changes import Changes
from choicelang.compiler.graph.algebra import exp, less, take, where
from choicelang.compiler.graph.node import TASK, Array, Axis, Node, array
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.program import Program
from choicelang.dsl import syntax


def share_changes(prediction: Prediction, scenario: syntax.Scenario, draws: Array | None) -> dict[str, Any]:
    """The shares are those of a prediction. Few cases measure how they move with the `draws` of the parameters."""
    found: dict[str, dict[str, Any]] = {"shares": {}, "base_shares": {}, "share_intervals": {}, "change_intervals": {}}
    program, sample = prediction.over.program, prediction.sample
    context = Context(change=Changes(program, sample, scenario))
    for number, changed in enumerate(forecasts(program, context)):
        if changed.level is not TASK or not (weights := prediction.weights(changed)).any():
            continue
        values = prediction.mean(changed.node, (TASK, changed.axis), context), prediction.values[number]
        new, old = precise = np.array([prediction.averaged(changed, one, weights) for one in values])
        found["shares"] |= zip(changed.keys, new, strict=True)
        found["base_shares"] |= zip(changed.keys, old, strict=True)
        if draws is not None:
            sizes = np.abs(np.subtract(*values)).sum(axis=1)
            new, old = (precise + _movement(prediction.fitted, scenario, number, draws, sizes)).swapaxes(0, 1)
            new = new.clip(0, 1) if changed.labels else new
            found["share_intervals"] |= zip(changed.keys, map(interval, new.T), strict=True)
            found["change_intervals"] |= zip(changed.keys, map(interval, (new - old).T), strict=True)
    return found


def _movement(fitted: Fitted, scenario: syntax.Scenario, number: int, thetas: Array, sizes: Array) -> Array:
    """Of one forecast's shares with the change and without, as [parameters, either, label]."""
    program, roots = open_program(fitted.model, fitted.problem.sample), []
    for context in (Context(change=Changes(program, fitted.problem.sample, scenario)), PLAIN):
        forecast = forecasts(program, context)[number]
        roots.append(WEIGHT * exp(program.log_membership(context)) * _by_label(program, forecast))
    cases = cases_for(program, roots, [forecast.asked])

    def shares(count: int, rows: Array) -> Array:
        some = cases.about(count, sizes[cases.tasks])
        batches = [Batch(some, [root], len(rows), True, fitted.threads) for root in roots]
        return np.stack([np.concatenate([one(run)[0].sum(axis=1) for run in one.runs(rows)]) for one in batches], 1)

    return movement(shares, fitted.result, thetas, is_costly(*roots))


def _by_label(program: Program, forecast: Forecast) -> Node:
    """The forecast along an axis of labels, whichever slots hold them."""
    panel, labels = program.data.panel, Axis("label", len(forecast.keys))
    tasks, slots = np.nonzero(forecast.known(forecast.offered, panel))
    places = np.full((panel.n_tasks, labels.size), -1)
    places[tasks, forecast.places(panel)[tasks, slots]] = slots
    if labels.size == forecast.axis.size and ((places < 0) | (places == np.arange(labels.size))).all():
        return forecast.node
    slot = array(places[0], (labels,)) if (places == places[0]).all() else array(places, (TASK, labels))
    return where(less(slot, 0), 0, take(forecast.node, forecast.axis, where(less(slot, 0), 0, slot)))
