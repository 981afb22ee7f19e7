"""How predicted shares move with the parameters, which a subsample of tasks and tastes is enough to measure."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from choicelang.analysis.evaluator import Average, Evaluator, is_costly
from choicelang.analysis.evaluator.vocabulary import (
    PLAIN,
    TASK,
    Array,
    Axis,
    Context,
    Integers,
    Node,
    array,
    less,
    take,
    where,
)
from choicelang.analysis.prediction.forecasts import Forecast
from choicelang.analysis.uncertainty.ranges import Uncertainty, uncertainty
from choicelang.runtime.results.result import Result

MOST_CASES, FEWEST_CASES = 4096, 256  # behind a standard error
BUDGET = 2**23  # cases times figures times parameters, beyond which there are fewer cases


class SubsampledShares:
    """The means by label of quantities that run along a forecast's slots, and perhaps `along` a further axis.

    `weights` and the `sizes` of the effects are those of the forecast's tasks or people. Large ones are favoured, so
    that an alternative or a column that matters in few tasks is not missed.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        forecast: Forecast,
        weights: Array,
        sizes: Array,
        quantities: Sequence[Node],
        contexts: Sequence[Context] = (),
        along: Sequence[Axis] = (),
    ) -> None:
        panel = evaluator.panel
        self._evaluator = evaluator
        self._forecast = forecast
        self._quantities = quantities
        self._contexts = contexts or [PLAIN] * len(quantities)
        self._along = along
        by_task = weights if forecast.level is TASK else (weights / panel.lengths)[panel.owners]
        read = [*self._quantities, *map(evaluator.program.log_membership, self._contexts)]
        self._cases = evaluator.cases(read, weights=by_task)
        self._sizes = panel.spread(sizes, (forecast.level,), (TASK,))[self._cases.tasks]

    def __call__(self, count: int, thetas: Array) -> Array:
        """On about `count` cases, as [parameters, quantity, label, *along]."""
        cases = self._cases.about(count, self._sizes)
        labels, slots = _slots_by_label(self._evaluator, self._forecast, np.unique(cases.tasks))
        averages = (
            Average(cases, [_by_label(one, self._forecast.axis, slots)], len(thetas), [labels, *self._along], [context])
            for one, context in zip(self._quantities, self._contexts, strict=True)
        )
        return np.stack([average(thetas)[0].sum(axis=1) for average in averages], axis=1)

    def uncertainty(self, result: Result, figure: Callable[[Array], Array]) -> Uncertainty:
        """That of a `figure` that is made from the means of a prediction."""
        figures = len(self._quantities) * len(self._forecast.keys) * math.prod(axis.size for axis in self._along)
        numbers = figures * len(result.values)
        count = (
            FEWEST_CASES if is_costly(*self._quantities) else int(np.clip(BUDGET // numbers, FEWEST_CASES, MOST_CASES))
        )
        with np.errstate(all="ignore"):
            return uncertainty(lambda thetas: figure(self(count, thetas)), result, averaged=True)


def relative_sizes(effects: Array) -> Array:
    """From [task, slot, figure], how much each task holds of all the figures, each of which counts alike."""
    sizes = sum(np.abs(effects[:, slot]) for slot in range(effects.shape[1]))  # numpy is slow along a short axis
    totals = np.ones(len(effects)) @ sizes
    return sizes @ (1 / np.where(totals > 0, totals, np.inf))


def _slots_by_label(evaluator: Evaluator, forecast: Forecast, tasks: Integers) -> tuple[Axis, Node | None]:
    """An axis of labels, and in these tasks the slot that holds each, or -1. None if each has a slot of its own."""
    labels = Axis("label", len(forecast.keys))
    rows, slots = np.nonzero(evaluator.known(forecast.offered, TASK, forecast.axis)[tasks])
    held = evaluator.known(forecast.index, TASK, forecast.axis)[tasks[rows], slots].astype(np.int64)
    if labels.size == forecast.axis.size and (held == slots).all():
        return forecast.axis, None
    # The table has rows for these tasks alone, since all the tasks times all the labels could be very many.
    table = np.full((len(tasks), labels.size), -1)
    table[rows, held] = slots
    row_of_task = np.zeros(evaluator.panel.n_tasks)
    row_of_task[tasks] = np.arange(len(tasks))
    along = Axis("row", len(tasks))
    return labels, take(array(table, (along, labels)), along, array(row_of_task, (TASK,)))


def _by_label(quantity: Node, axis: Axis, slots: Node | None) -> Node:
    if slots is None:
        return quantity
    absent = less(slots, 0)
    return where(absent, 0, take(quantity, axis, where(absent, 0, slots)))
