"""What a prediction reports for all its tasks, and for each segment."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Block
from choicelang.analysis.prediction.application import Application
from choicelang.analysis.prediction.forecasts import keys_of_means, logsum_of
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.request import Request
from choicelang.analysis.prediction.shares import means, shares
from choicelang.analysis.uncertainty import draws_in_fit
from choicelang.dsl import syntax
from choicelang.runtime.data.saved_fits import saved_logsums
from choicelang.runtime.results.prediction import Predicted
from choicelang.runtime.results.welfare import ScenarioFigures

LOGSUM_HELD = "Slopes hold a saved fit's log-sum fixed, as data. A step or a scenario changes it too."


def predicted_figures(application: Application, progress: Callable[[str], None]) -> Predicted:
    """The figures that the request asks for."""
    prediction, request = application.prediction, application.request
    progress("predicting for all the tasks")
    found, by = _figures(prediction, request), {}
    for code, label in enumerate(application.segments):
        progress(f"predicting for segment {code + 1} of {len(application.segments)}")
        inside = prediction.among(application.codes == code)
        is_counted = any(inside.weights(forecast).any() for forecast in (*inside.forecasts, *inside.amounts))
        by[label] = _figures(inside, request) if is_counted else Predicted({})
    holds_logsum = request.wants_elasticities and saved_logsums(prediction.evaluator.model)
    return replace(found, by=by or None, notes=application.notes + [LOGSUM_HELD] * bool(holds_logsum) or None)


def _figures(prediction: Prediction, request: Request) -> Predicted:
    found = Predicted(shares(prediction, with_totals=request.wants_totals))
    found = replace(found, means=keys_of_means(prediction.forecasts, found.shares))
    if prediction.amounts:
        from choicelang.analysis.prediction.amounts import mean_amounts

        found = replace(found, amounts=mean_amounts(prediction, request.wants_totals))
    if request.utilities:
        found = _with_logsums(found, prediction)
    if request.wants_elasticities:
        from choicelang.analysis.prediction.elasticities import elasticities

        columns = [request.columns] if isinstance(request.columns, str) else request.columns
        found = replace(found, elasticities=elasticities(prediction, columns, request.own).to_dicts())
    model = prediction.evaluator.model
    with np.errstate(all="ignore"):  # what has no finite value is reported as null
        if request.changes:
            found = replace(found, scenario=_scenario(prediction, request.changes, request.wants_totals))
        if request.by is not None and "price" in model.roles and model.choices and not request.given_answers:
            from choicelang.analysis.welfare.wtp import wtp_values

            found = replace(found, wtp=wtp_values(prediction.fitted.over(prediction.evaluator)))
    return found


def _with_logsums(found: Predicted, prediction: Prediction) -> Predicted:
    choices = [forecast for forecast in prediction.forecasts if isinstance(forecast.part, Block)]
    logsums = {
        choice.name: means(prediction, logsum_of(choice, prediction.evaluator.program))[0]
        for choice in choices
        if prediction.weights(choice).any()
    }
    by_block = {name: logsum.predicted for name, logsum in logsums.items()}
    return replace(found, logsum=by_block if choices[1:] else by_block.get(choices[0].name), logsums=logsums)


def _scenario(prediction: Prediction, statement: syntax.Scenario, with_totals: bool) -> ScenarioFigures:
    from choicelang.analysis.welfare.scenarios import DRAWS, surplus_of
    from choicelang.analysis.welfare.share_changes import share_changes

    draws = draws_in_fit(prediction.fitted.result, DRAWS)
    surplus = surplus_of(prediction.fitted.over(prediction.evaluator), statement, draws)
    found = replace(share_changes(prediction, statement, draws), surplus=surplus)
    if prediction.amounts:
        from choicelang.analysis.welfare.amount_changes import with_amounts

        found = with_amounts(found, prediction, prediction.changed_by(statement)[0], with_totals)
    weights: dict[str, float] = {}
    for forecast in prediction.forecasts:
        weights |= dict.fromkeys(forecast.keys, float(prediction.weights(forecast).sum()))
    totals = {key: share * weights[key] for key, share in found.shares.items()}
    return replace(found, totals=totals) if with_totals else found
