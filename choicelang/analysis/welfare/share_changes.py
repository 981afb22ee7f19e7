"""The shares that a change to the data brings, beside those without it."""

from functools import partial

import numpy as np

from choicelang.analysis.evaluator import is_costly
from choicelang.analysis.evaluator.vocabulary import PLAIN, TASK, Array, Context
from choicelang.analysis.prediction.forecasts import Forecast, forecasts
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.sampling_error import SubsampledShares
from choicelang.analysis.uncertainty import delta_method, drawn_figures, interval, is_uncertain, movement
from choicelang.analysis.uncertainty.shares import share_interval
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
        if base.is_among_many:
            _add_among_many(found, prediction, base, changed, context)
            continue
        values = prediction.mean(changed.node, (TASK, changed.axis), context), prediction.of(base)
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


def _add_among_many(
    found: ScenarioFigures, prediction: Prediction, base: Forecast, changed: Forecast, context: Context
) -> None:
    """Among so many alternatives, draws would cost too much, so the intervals come from the delta method."""
    result = prediction.fitted.result
    new, old = prediction.share_of(changed, context).tolist(), prediction.share_of(base).tolist()
    found.shares.update(zip(changed.keys, new, strict=True))
    found.base_shares.update(zip(changed.keys, old, strict=True))
    if not is_uncertain(result):
        return

    def shares_and_changes(thetas: Array) -> Array:
        shares = prediction.rough_shares(changed, thetas, context)
        return np.stack([shares, shares - prediction.rough_shares(base, thetas)], axis=2)

    errors = delta_method(shares_and_changes, result).tolist()
    for key, share, before, (of_share, of_change) in zip(changed.keys, new, old, errors, strict=True):
        if of_share >= 0 and of_change >= 0:
            found.share_intervals[key] = Interval(*share_interval(result, share, of_share))
            found.change_intervals[key] = Interval(*result.interval(share - before, of_change))
