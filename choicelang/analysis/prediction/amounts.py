"""Forecasts of how much is consumed: in each task, and on average with its sampling error."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from choicelang.analysis.evaluator.consumers import Consumers, Purchases
from choicelang.analysis.evaluator.summaries import mean_ratios
from choicelang.analysis.evaluator.vocabulary import PLAIN, TASK, AmountBlock, Array, Context, Integers
from choicelang.analysis.prediction.forecasts import Forecast
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.shares import with_total
from choicelang.analysis.uncertainty import is_uncertain
from choicelang.analysis.uncertainty.ranges import IntervalRule, Uncertainty, uncertainty
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import MeanAmount

EXTREME = 10  # budgets
KEPT_DRAWS = 2**17  # of the surplus over all tasks, for its quantiles
DRAWS_IN_CASE = 16
MOST_CASES, FEWEST_CASES = 4096, 256  # behind a standard error
BUDGET = 2**21  # cases times goods times sets of parameters, beyond which there are fewer cases
CELLS_AT_ONCE = 2**18  # of which a run holds some dozens of arrays


class TaskAmounts(NamedTuple):
    """The mean `amounts` and the probabilities of `consuming`, as [state, task, slot], with zeros where not asked.

    With two states, `surplus` and `masses` [task, class] are each class's part of the mean, and its probability.
    `draws` and `draw_masses` [task, draw] trace the surplus of single consumers, and `extreme` [task] is the part
    of the mean loss that comes from losses of more than EXTREME budgets.
    """

    amounts: Array
    consuming: Array
    surplus: Array
    masses: Array
    draws: Array
    draw_masses: Array
    extreme: Array


class AmountSimulation:
    """The consumers of one forecast of amounts, as the data are, and if a `context` is given, in that too."""

    def __init__(self, prediction: Prediction, forecast: Forecast, context: Context | None) -> None:
        assert isinstance(forecast.part, AmountBlock)
        self.block, self.forecast = forecast.part, forecast
        self.evaluator, self.result = prediction.evaluator, prediction.fitted.result
        self.contexts = [PLAIN, context] if context else [PLAIN]
        self.consumers = Consumers(self.evaluator, self.block, self.contexts, self.result.values)

    @classmethod
    def of(cls, prediction: Prediction, forecast: Forecast, context: Context | None = None) -> "AmountSimulation":
        """The one that all the segments of a prediction share."""
        if (forecast.name, context) not in prediction.simulations:
            prediction.simulations[forecast.name, context] = cls(prediction, forecast, context)
        return prediction.simulations[forecast.name, context]

    @property
    def has_errors(self) -> bool:
        """Whether figures have standard errors. Tastes given people's answers are known only at the estimates."""
        is_revealed = self.evaluator.posterior is not None and self.consumers.has_tastes
        return is_uncertain(self.result) and not is_revealed

    @cached_property
    def by_task(self) -> TaskAmounts:
        """At the estimates."""
        consumers, n_tasks = self.consumers, self.evaluator.panel.n_tasks
        kept = min(max(1, KEPT_DRAWS // (n_tasks * consumers.n_kinds)), consumers.draws)
        by_slot = (len(self.contexts), n_tasks, self.forecast.axis.size)
        by_class, by_draw = (n_tasks, consumers.n_classes), (n_tasks, consumers.n_kinds * kept)
        found = TaskAmounts(
            *(np.zeros(shape) for shape in (*[by_slot] * 2, *[by_class] * 2, *[by_draw] * 2, (n_tasks,)))
        )
        budgets = self.evaluator.known(self.block.budget(), TASK)
        for tasks in consumers.in_chunks(np.flatnonzero(self.evaluator.known(self.forecast.asked, TASK))):
            simulated = consumers.simulate(tasks, consumers.draws, self.result.values[None])
            self._require_defined(simulated.amounts[0], tasks)
            found.amounts[:, tasks], found.consuming[:, tasks] = simulated.amounts[0], simulated.consuming[0]
            if self.contexts[1:]:
                surplus, masses = simulated.surplus[0], simulated.masses[0]
                found.surplus[tasks], found.masses[tasks] = (values[0] for values in self._by_class(simulated))
                found.draws[tasks] = surplus[..., :kept].reshape(len(tasks), -1)
                found.draw_masses[tasks] = masses[..., :kept].reshape(len(tasks), -1)
                beyond = (surplus < -EXTREME * budgets[tasks, None, None]) & (masses > 0)
                found.extreme[tasks] = (np.where(beyond, -surplus, 0) * masses).sum(axis=(1, 2))
        return found

    def _by_class(self, simulated: Purchases) -> tuple[Array, Array]:
        """Each class's part of the mean surplus, and its probability, as [parameters, task, class]."""
        parts = np.where(simulated.masses > 0, simulated.surplus, 0) * simulated.masses
        shape = (*parts.shape[:2], self.consumers.n_classes, -1)
        return parts.reshape(shape).sum(axis=3), simulated.masses.reshape(shape).sum(axis=3)

    def _require_defined(self, amounts: Array, tasks: Integers) -> None:
        if (undefined := np.isnan(amounts).any(axis=(0, 2))).any():
            place = self.evaluator.sample.place({TASK: int(tasks[undefined.argmax()])})
            message = f"some tastes leave no best way to spend the budget at {place}"
            fix = "make `gamma` and `sigma` positive for everyone, as `lognormal` does, and `alpha` less than 1"
            raise error("undefined-probability", self.block.statement.span, message, fix)

    def rough_means(self, weights: Array, sizes: Array, thetas: Array, count: int = 0) -> tuple[Array, Array]:
        """The mean amounts [parameters, state, label] and surplus [parameters, 1 + class], on a sample of the tasks.

        That is enough to tell how they move with the parameters. Tasks with large `sizes` are favoured. Without a
        `count`, there are as many cases as BUDGET allows.
        """
        consumers, slots = self.consumers, self.forecast.axis.size
        count = count or int(np.clip(BUDGET // (len(thetas) * slots * consumers.n_kinds), FEWEST_CASES, MOST_CASES))
        cases = self.evaluator.cases([], weights=weights)
        cases = cases.about(count, sizes[cases.tasks])
        rows = np.repeat(np.argsort(cases.tasks), count // len(cases))
        tasks, shares = cases.tasks[rows], cases.weights[rows] / (count // len(cases))
        places = self.forecast.places(self.evaluator.panel)[tasks].ravel()
        amounts, surplus = [], []
        step = max(1, CELLS_AT_ONCE // (len(tasks) * consumers.cells(DRAWS_IN_CASE)))
        for first in range(0, len(thetas), step):
            simulated = consumers.simulate(tasks, DRAWS_IN_CASE, thetas[first : first + step])
            terms = (simulated.amounts * shares[:, None]).reshape(-1, len(places))
            amounts += [np.bincount(places, row, len(self.forecast.keys)) for row in terms]
            surplus.append(mean_ratios(*(shares @ values for values in self._by_class(simulated))))
        return np.reshape(amounts, (len(thetas), len(self.contexts), -1)), np.concatenate(surplus)


def mean_amounts(prediction: Prediction, with_totals: bool = False) -> dict[str, MeanAmount]:
    """By good, for every block of amounts."""
    found: dict[str, MeanAmount] = {}
    for forecast in prediction.amounts:
        if whole := float(prediction.weights(forecast).sum()):
            for key, mean in zip(forecast.keys, _means(prediction, forecast), strict=True):
                found[key] = with_total(mean, whole) if with_totals else mean
    return found


def _means(prediction: Prediction, forecast: Forecast) -> list[MeanAmount]:
    simulation, weights = AmountSimulation.of(prediction, forecast), prediction.weights(forecast)
    amounts, consuming = simulation.by_task.amounts[0], simulation.by_task.consuming[0]
    predicted, shares = (prediction.averaged(forecast, values, weights) for values in (amounts, consuming))
    spread = Uncertainty.unknown(len(predicted))
    if simulation.has_errors and not simulation.consumers.knows_amounts:
        sizes = (amounts / np.where(predicted > 0, predicted, np.inf)[forecast.places(prediction.panel)]).sum(axis=1)
        spread = uncertainty(lambda thetas: simulation.rough_means(weights, sizes, thetas)[0][:, 0], simulation.result)
    found = []
    for at, share in enumerate(shares.tolist()):
        mean, se, low, high = described(spread[at], float(predicted[at]), partial(amount_interval, simulation.result))
        found.append(MeanAmount(mean, share, se=se, low=low, high=high))
    if (seen := observed_amounts(prediction, forecast)) is None:
        return found
    means, shares_seen = (prediction.averaged(forecast, values, weights).tolist() for values in (seen, np.sign(seen)))
    return [
        replace(one, observed=mean, observed_share_consuming=share)
        for one, mean, share in zip(found, means, shares_seen, strict=True)
    ]


def described(
    spread: Uncertainty, figure: float, rule: IntervalRule
) -> tuple[float, float | None, float | None, float | None]:
    """A figure with its standard error and the ends of its interval, which are None if it has none."""
    found = spread.around(figure, rule)
    return found if found.se >= 0 else (figure, None, None, None)


def amount_interval(result: Result, amount: float, se: float) -> tuple[float, float]:
    """The 95% interval of a mean amount. It is symmetric in the log, since no amount is negative."""
    if amount <= 0:
        return 0.0, 0.0
    with np.errstate(over="ignore"):
        low, high = np.exp(result.interval(math.log(amount), se / amount))
    return float(low), float(high)


def observed_amounts(prediction: Prediction, forecast: Forecast) -> Array | None:
    """As [task, slot], if the data hold amounts."""
    assert isinstance(forecast.part, AmountBlock)
    try:
        return forecast.known(forecast.part.amounts, prediction.panel) if forecast.part.is_answered else None
    except ChoiceError:  # edited data may keep amounts that no longer fit them, and are still fit to predict for
        return None
