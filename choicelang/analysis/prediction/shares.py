"""The mean of each forecast over a prediction's tasks, with its sampling error and the observed mean."""

from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array, where
from choicelang.analysis.prediction.forecasts import Forecast
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.sampling_error import SubsampledShares
from choicelang.analysis.uncertainty import is_uncertain
from choicelang.analysis.uncertainty.ranges import Uncertainty
from choicelang.analysis.uncertainty.shares import share_interval
from choicelang.runtime.results.welfare import MeanAmount, Share

Mean = TypeVar("Mean", Share, MeanAmount)


def shares(prediction: Prediction, with_errors: bool = True, with_totals: bool = False) -> dict[str, Share]:
    """By alternative. The levels of other answers are keyed `NAME.LEVEL`, and the mean of an amount `NAME`."""
    found: dict[str, Share] = {}
    for forecast in prediction.forecasts:
        if whole := float(prediction.weights(forecast).sum()):
            own = zip(
                forecast.keys, means(prediction, forecast, with_errors), _observed(prediction, forecast), strict=True
            )
            for key, share, observed in own:
                found[key] = replace(with_total(share, whole) if with_totals else share, observed=observed)
    return found


def means(prediction: Prediction, forecast: Forecast, with_errors: bool = True) -> list[Share]:
    """One for each label. Given people's answers they have no errors, since those are behind the estimates too."""
    result, predicted = prediction.fitted.result, prediction.share_of(forecast)
    found = Uncertainty.unknown(len(predicted))
    if with_errors and prediction.evaluator.posterior is None and is_uncertain(result):
        found = _uncertainty(prediction, forecast, predicted)
    interval = partial(share_interval, result) if forecast.labels else result.interval
    each = (found[at].around(mean, interval, bool(forecast.labels)) for at, mean in enumerate(predicted.tolist()))
    return [Share(mean, None, se, low, high) if se >= 0 else Share(mean) for mean, se, low, high in each]


def _uncertainty(prediction: Prediction, forecast: Forecast, predicted: Array) -> Uncertainty:
    if forecast.is_among_many:
        return prediction.rough_uncertainty(partial(prediction.rough_shares, forecast))
    totals = np.where(predicted == 0, np.inf, np.abs(predicted))
    with np.errstate(invalid="ignore"):  # an amount's mean may be infinite
        sizes = (np.abs(prediction.of(forecast)) / totals[forecast.places(prediction.panel)]).sum(axis=1)
    few = SubsampledShares(prediction.evaluator, forecast, prediction.weights(forecast), sizes, [forecast.node])
    return few.uncertainty(prediction.fitted.result, lambda found: found[:, 0])


def _observed(prediction: Prediction, forecast: Forecast) -> list[float | None]:
    weights = prediction.weights(forecast)
    if (observed := forecast.observed()) is not None and forecast.is_among_many:
        seen = where(forecast.asked, observed, 0)
        return prediction.evaluator.known_totals(seen, forecast.axis, weights[None] / weights.sum())[0].tolist()
    if observed is not None:
        values = forecast.known(observed, prediction.panel)
        if (weights := weights * ~np.isnan(values[:, 0])).any():
            return prediction.averaged(forecast, values, weights).tolist()
    return [None] * len(forecast.keys)


def with_total(share: Mean, weight: float) -> Mean:
    """A mean with its total, where the weights add up to `weight`."""
    total, error, low, high = (x and x * weight for x in (share.predicted, share.se, share.low, share.high))
    return replace(share, total=total, total_se=error, total_low=low, total_high=high)
