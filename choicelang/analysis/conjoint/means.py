"""The mean of a quantity over people and their tastes, with its sampling error."""

from collections.abc import Callable
from functools import partial

import numpy as np

from choicelang.analysis.evaluator import Average, is_costly
from choicelang.analysis.evaluator.vocabulary import PLAIN, TASK, Array, Axis, Context, Node, array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.sampling_error import FEWEST_CASES, MOST_CASES
from choicelang.analysis.uncertainty import is_uncertain
from choicelang.analysis.uncertainty.ranges import uncertainty
from choicelang.runtime.results.conjoint import Proportion
from choicelang.runtime.results.result import Result


def mean_proportions(
    fitted: Fitted,
    quantity: Node,
    along: Axis,
    cells: np.ndarray,
    slots: Axis | None,
    interval: Callable[[Result, float, float], tuple[float, float]],
    context: Context = PLAIN,
    rescaled: bool = False,
) -> list[Proportion]:
    """The mean at each place `along` an axis, over these `cells` of [task, slot], or of [task, 1] without `slots`.

    A person counts once, by their weight. If `rescaled`, the means are made to sum to 1.
    """
    evaluator, result = fitted.population, fitted.result
    quantity = evaluator.program.attendance.mean(quantity, context)
    sizes = cells.sum(axis=1, keepdims=True)
    shares = cells / sizes.clip(1)
    mask = array(shares, (TASK, slots)) if slots else array(shares[:, 0], (TASK,))
    read = [quantity, evaluator.program.log_membership(context)]
    weights = evaluator.shared_among_tasks(sizes[:, 0] > 0)
    cases = evaluator.cases(read, [mask], [slots] if slots else (), weights, distinct=bool(slots))

    def means(count: int | None, thetas: Array) -> Array:
        some = cases.about(count) if count else cases.fine()
        found = Average(some, [quantity], len(thetas), [along], [context])(thetas)[0].sum(axis=1)
        return found / found.sum(axis=1, keepdims=True) if rescaled else found

    with np.errstate(all="ignore"):
        estimates = means(None, result.values[None])[0].tolist()
        if not is_uncertain(result):
            return [Proportion(estimate) for estimate in estimates]
        count = FEWEST_CASES if is_costly(quantity) else MOST_CASES
        found = uncertainty(partial(means, count), result)
    each = (found[at].around(one, partial(interval, result), is_share=True) for at, one in enumerate(estimates))
    return [Proportion(*one) if one.se >= 0 else Proportion(one.estimate) for one in each]
