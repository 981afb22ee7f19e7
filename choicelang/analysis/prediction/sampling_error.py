"""How predicted shares move with the parameters, which a subsample of tasks and tastes is enough to measure."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from choicelang.analysis.evaluator import Average, Evaluator, is_costly
from choicelang.analysis.evaluator.vocabulary import (
    PIECE,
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
GROWTH = 10  # times more cases at most, where a subsample proves noisy
ROUGHER = 4  # times fewer cases, against which the noise is measured
MOST_NOISE, AIMED_NOISE = 0.08, 0.05  # as parts of a standard error, which is then off by about half as much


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
        self._order = np.argsort(self._sizes)

    def __call__(self, count: int, thetas: Array) -> Array:
        """On about `count` cases, as [parameters, quantity, label, *along]."""
        cases = self._cases.about(count, self._sizes, self._order)
        labels, slots = _slots_by_label(self._evaluator, self._forecast, np.unique(cases.tasks))
        quantities, along = [_by_label(one, self._forecast.axis, slots) for one in self._quantities], self._along
        parts = cases.chunks(labels.size * math.prod(axis.size for axis in along))
        averages = (Average(part, quantities, len(thetas), [labels, *along], self._contexts) for part in parts)
        return np.sum([np.stack(average(thetas), axis=1).sum(axis=2) for average in averages], axis=0)

    def uncertainty(self, result: Result, figure: Callable[[Array], Array]) -> Uncertainty:
        """That of a `figure` that is made from the means of a prediction.

        Where effects nearly cancel over the tasks, a subsample's own noise would pass for sampling error. So the noise
        is measured against a smaller subsample, and if it matters there are more cases.
        """
        count, most = self._counts(result)

        def with_noise(thetas: Array) -> Array:
            found, rough = (figure(self(cases, thetas)) for cases in (count, count // ROUGHER))
            return np.stack([found, (rough - found) / math.sqrt(1 + ROUGHER)], axis=1)

        with np.errstate(all="ignore"):
            if count < most:
                found = uncertainty(with_noise, result, averaged=True)
                noise = np.nan_to_num(found.errors[1] / found.errors[0], posinf=0).max()
                if noise <= MOST_NOISE:
                    return found[0]
                count = int(min(count * (noise / AIMED_NOISE) ** 2, most))
            return uncertainty(lambda thetas: figure(self(count, thetas)), result, averaged=True)

    def _counts(self, result: Result) -> tuple[int, int]:
        """How many cases to start with, and the most that are affordable and of any use."""
        figures = len(self._quantities) * len(self._forecast.keys) * math.prod(axis.size for axis in self._along)
        affordable = 0 if is_costly(*self._quantities) else BUDGET // (figures * len(result.values))
        count = int(np.clip(affordable, FEWEST_CASES, MOST_CASES))
        most = count if result.posterior else count * GROWTH  # whose many draws leave no time for more
        return count, most if self._cases.dimensions else min(most, len(self._cases))


def relative_sizes(effects: Array) -> Array:
    """From [task, slot, figure], how much each task holds of all the figures, each of which counts alike."""
    pieces = np.array_split(effects.reshape(len(effects), -1), effects.size // PIECE + 1)
    totals = np.sum([np.ones(len(piece)) @ np.abs(piece) for piece in pieces], axis=0)
    totals = totals.reshape(effects.shape[1:]).sum(axis=0)
    scales = np.tile(1 / np.where(totals > 0, totals, np.inf), effects.shape[1])
    return np.concatenate([np.abs(piece) @ scales for piece in pieces])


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
