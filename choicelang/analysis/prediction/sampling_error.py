"""How predicted shares move with the parameters, which a subsample of tasks and tastes is enough to measure."""

from collections.abc import Callable, Sequence

import numpy as np

from choicelang.analysis.evaluator import Average, Evaluator, is_costly
from choicelang.analysis.evaluator.vocabulary import PLAIN, TASK, Array, Axis, Context, Node, array, less, take, where
from choicelang.analysis.prediction.forecasts import Forecast
from choicelang.analysis.uncertainty import delta_method
from choicelang.runtime.results.result import Result

MOST_CASES, FEWEST_CASES = 4096, 256  # behind a standard error
BUDGET = 2**23  # cases times figures times parameters, beyond which there are fewer cases


class SubsampledShares:
    """The means by label of quantities that run along a forecast's slots, and perhaps `along` a further axis.

    `weights` are those of the forecast's tasks or people. Tasks in which the effect has large `sizes` are favoured.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        forecast: Forecast,
        weights: Array,
        quantities: Sequence[Node],
        contexts: Sequence[Context] = (),
        along: Sequence[Axis] = (),
        sizes: Array | None = None,
    ) -> None:
        panel = evaluator.panel
        labels, slots = _slots_by_label(evaluator, forecast)
        self._quantities = [_by_label(quantity, forecast.axis, slots) for quantity in quantities]
        self._contexts = contexts or [PLAIN] * len(quantities)
        self._along = [labels, *along]
        by_task = weights if forecast.level is TASK else (weights / panel.lengths)[panel.owners]
        read = [*self._quantities, *map(evaluator.program.log_membership, self._contexts)]
        self._cases = evaluator.cases(read, weights=by_task)
        self._sizes = None if sizes is None else sizes[self._cases.tasks]

    def __call__(self, count: int, thetas: Array) -> Array:
        """On about `count` cases, as [parameters, quantity, label, *along]."""
        cases = self._cases.about(count, self._sizes)
        averages = (
            Average(cases, [quantity], len(thetas), self._along, [context])
            for quantity, context in zip(self._quantities, self._contexts, strict=True)
        )
        return np.stack([average(thetas)[0].sum(axis=1) for average in averages], axis=1)

    def errors(self, result: Result, figure: Callable[[Array], Array]) -> Array:
        """The standard errors, by the delta method, of a `figure` that is made from the means."""
        numbers = len(result.values) * len(self._quantities) * np.prod([axis.size for axis in self._along])
        count = (
            FEWEST_CASES if is_costly(*self._quantities) else int(np.clip(BUDGET // numbers, FEWEST_CASES, MOST_CASES))
        )
        with np.errstate(all="ignore"):
            return delta_method(lambda thetas: figure(self(count, thetas)), result)


def _slots_by_label(evaluator: Evaluator, forecast: Forecast) -> tuple[Axis, Node | None]:
    """An axis of labels, and the slot that holds each, or -1. None where every label has a slot of its own."""
    panel, labels = evaluator.panel, Axis("label", len(forecast.keys))
    if forecast.index.axes == (forecast.axis,) and np.array_equal(forecast.places(panel)[0], np.arange(labels.size)):
        return forecast.axis, None
    tasks, slots = np.nonzero(forecast.known(forecast.offered, panel))
    places = np.full((panel.n_tasks, labels.size), -1)
    places[tasks, forecast.places(panel)[tasks, slots]] = slots
    if labels.size == forecast.axis.size and ((places < 0) | (places == np.arange(labels.size))).all():
        return forecast.axis, None
    return labels, array(places[0], (labels,)) if (places == places[0]).all() else array(places, (TASK, labels))


def _by_label(quantity: Node, axis: Axis, slots: Node | None) -> Node:
    if slots is None:
        return quantity
    absent = less(slots, 0)
    return where(absent, 0, take(quantity, axis, where(absent, 0, slots)))
