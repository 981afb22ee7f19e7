"""The shares that a change to the data brings, beside those without it."""

from functools import partial

import numpy as np

from choicelang.analysis.evaluator import is_costly
from choicelang.analysis.evaluator.vocabulary import PLAIN, TASK, Array, Context
from choicelang.analysis.prediction.forecasts import forecasts
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.sampling_error import SubsampledShares
from choicelang.analysis.uncertainty import drawn_figures, interval, movement
from choicelang.analysis.welfare.changes import Changes
from choicelang.dsl import syntax
from choicelang.runtime.results.welfare import Interval, ScenarioFigures


def share_changes(prediction: Prediction, statement: syntax.Scenario, draws: Array | None) -> ScenarioFigures:
    """The shares are those of a prediction. Few cases measure how they move with the `draws` of the parameters."""
    found = ScenarioFigures({}, {}, {}, {})
    evaluator, result = prediction.evaluator, prediction.fitted.result
    context = Context(change=Changes(evaluator.program, evaluator.sample, statement))
    evaluator.program.check_defined(result.values, context)
    for number, changed in enumerate(forecasts(evaluator.program, context)):
        base = prediction.forecasts[number]
        if changed.level is not TASK or not (weights := prediction.weights(base)).any():
            continue
        values = prediction.mean(changed.node, (TASK, changed.axis), context), prediction.values[number]
        new, old = precise = np.array([prediction.averaged(changed, one, weights) for one in values])
        found.shares.update(zip(changed.keys, new, strict=True))
        found.base_shares.update(zip(changed.keys, old, strict=True))
        if draws is None:
            continue
        sizes = np.abs(np.subtract(*values)).sum(axis=1)
        shares = SubsampledShares(evaluator, base, weights, sizes, [changed.node, base.node], [context, PLAIN])
        moved = partial(movement, shares, result, costly=is_costly(base.node))
        new, old = (precise + drawn_figures(moved, result, draws)).swapaxes(0, 1)
        new = new.clip(0, 1) if changed.labels else new
        for key, share, change in zip(changed.keys, new.T, (new - old).T, strict=True):
            found.share_intervals[key] = Interval(**interval(share))
            found.change_intervals[key] = Interval(**interval(change))
    return found
