"""The shares that a change to the data brings, beside those without it."""

from typing import Any

import numpy as np

from choicelang.analysis.cases import WEIGHT, Batch, Cases, cases_for
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.forecasts import Forecast, forecasts
from choicelang.analysis.uncertainty import interval
from choicelang.compiler.algebra import exp, less, take, where
from choicelang.compiler.graph import TASK, Array, Axis, Node, array
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.program import Program

SHARE_CASES = 1024  # behind each Krinsky-Robb draw


def share_changes(fitted: Fitted, program: Program, context: Context, draws: Array | None) -> dict[str, Any]:
    found: dict[str, dict[str, Any]] = {"shares": {}, "base_shares": {}, "share_intervals": {}, "change_intervals": {}}
    for pair in zip(forecasts(program, context), forecasts(program), strict=True):
        if pair[0].level is not TASK:
            continue
        labels = Axis("label", len(pair[0].keys))
        masses = [WEIGHT * exp(program.log_membership(used)) for used in (context, PLAIN)]
        roots = [mass * _by_label(program, forecast, labels) for mass, forecast in zip(masses, pair, strict=True)]
        if not len(cases := cases_for(program, roots, [pair[0].asked])):
            continue
        theta = fitted.result.values[None]
        new, old = precise = _summed(fitted, cases.fine(), roots, theta)[:, 0]
        found["shares"] |= zip(pair[0].keys, new, strict=True)
        found["base_shares"] |= zip(pair[0].keys, old, strict=True)
        if draws is not None:
            rough = _summed(fitted, cases.about(SHARE_CASES), roots, np.concatenate([theta, draws]))
            new, old = rough[:, 1:] - rough[:, :1] + precise[:, None]
            new = new.clip(0, 1) if pair[0].labels else new
            found["share_intervals"] |= zip(pair[0].keys, map(interval, new.T), strict=True)
            found["change_intervals"] |= zip(pair[0].keys, map(interval, (new - old).T), strict=True)
    return found


def _by_label(program: Program, forecast: Forecast, labels: Axis) -> Node:
    """The forecast along an axis of labels, whichever slots hold them."""
    panel = program.data.panel
    tasks, slots = np.nonzero(forecast.known(forecast.offered, panel))
    places = np.full((panel.n_tasks, labels.size), -1)
    places[tasks, forecast.places(panel)[tasks, slots]] = slots
    if labels.size == forecast.axis.size and ((places < 0) | (places == np.arange(labels.size))).all():
        return forecast.node
    slot = array(places[0], (labels,)) if (places == places[0]).all() else array(places, (TASK, labels))
    return where(less(slot, 0), 0, take(forecast.node, forecast.axis, where(less(slot, 0), 0, slot)))


def _summed(fitted: Fitted, cases: Cases, roots: list[Node], thetas: Array) -> Array:
    """Each root over cases and classes, as [root, parameters, label]."""
    batch = Batch(cases, roots, len(thetas), summed=True, threads=fitted.threads)
    return np.concatenate([np.sum(batch(run), axis=2) for run in batch.runs(thetas)], axis=1)
