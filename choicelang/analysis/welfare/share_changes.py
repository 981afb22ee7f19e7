"""The shares that a change to the data brings, beside those without it."""

from dataclasses import replace
from functools import partial

import numpy as np

from choicelang.analysis.evaluator import is_costly
from choicelang.analysis.evaluator.vocabulary import PLAIN, TASK, Array, Context
from choicelang.analysis.prediction.forecasts import Forecast, keys_of_means
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.sampling_error import SubsampledShares
from choicelang.analysis.uncertainty import drawn_figures, interval, movement
from choicelang.analysis.uncertainty.ranges import Uncertainty
from choicelang.analysis.uncertainty.shares import share_interval
from choicelang.dsl import syntax
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import Interval, ScenarioFigures


def share_changes(prediction: Prediction, statement: syntax.Scenario, draws: Array | None) -> ScenarioFigures:
    """The shares are those of a prediction. Few cases measure how they move with the `draws` of the parameters."""
    found = ScenarioFigures({}, {}, {}, {})
    evaluator, result = prediction.evaluator, prediction.fitted.result
    context, in_scenario = prediction.changed_by(statement)
    for number, changed in enumerate(in_scenario):
        base = prediction.forecasts[number]
        if changed.level is not TASK or not (weights := prediction.weights(base)).any():
            continue
        new, old = prediction.share_of(changed, context), prediction.share_of(base)
        found.shares.update(zip(changed.keys, new.tolist(), strict=True))
        found.base_shares.update(zip(changed.keys, old.tolist(), strict=True))
        if draws is None:
            continue
        if base.is_among_many:  # where draws would cost too much
            errors = prediction.rough_uncertainty(partial(_among_many, prediction, base, changed, context))
            _add_intervals(found, result, changed, errors)
            continue
        sizes = np.abs(prediction.of(changed, context) - prediction.of(base)).sum(axis=1)
        shares = SubsampledShares(evaluator, base, weights, sizes, [changed.node, base.node], [context, PLAIN])
        if result.posterior or result.calibration:  # whose constants keep to their targets only near the estimates
            _add_intervals(found, result, changed, shares.uncertainty(result, _share_and_change))
            continue
        moved = partial(movement, shares, result, costly=is_costly(base.node))
        new, old = (np.array([new, old]) + drawn_figures(moved, result, draws)).swapaxes(0, 1)
        new = new.clip(0, 1) if changed.labels else new
        for key, share, change in zip(changed.keys, new.T, (new - old).T, strict=True):
            found.share_intervals[key] = Interval(**interval(share))
            found.change_intervals[key] = Interval(**interval(change))
    return replace(found, means=keys_of_means(prediction.forecasts, found.shares))


def _among_many(prediction: Prediction, base: Forecast, changed: Forecast, context: Context, thetas: Array) -> Array:
    both = prediction.rough_shares(changed, thetas, context), prediction.rough_shares(base, thetas)
    return _share_and_change(np.stack(both, axis=1))


def _share_and_change(shares: Array) -> Array:
    """From [parameters, new or old, label]."""
    return np.stack([shares[:, 0], shares[:, 0] - shares[:, 1]], axis=1)


def _add_intervals(found: ScenarioFigures, result: Result, forecast: Forecast, errors: Uncertainty) -> None:
    """From the uncertainty of [share or change, label]."""
    of_share = partial(share_interval, result) if forecast.labels else result.interval
    for at, key in enumerate(forecast.keys):
        share = errors[0, at].around(found.shares[key], of_share, bool(forecast.labels))
        change = errors[1, at].around(found.shares[key] - found.base_shares[key], result.interval)
        if share.se >= 0 and change.se >= 0:
            found.share_intervals[key] = Interval(share.low, share.high)
            found.change_intervals[key] = Interval(change.low, change.high)
