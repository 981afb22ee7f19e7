"""Intervals for shares."""

from collections.abc import Callable
from functools import partial

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.uncertainty.ranges import Ranged, uncertainty_of_one
from choicelang.runtime.results.result import Result


def ranged_shares(shares: Callable[[Array], Array], result: Result, used: list[int]) -> list[Ranged]:
    """Each of the `shares` that a vector of parameters gives, of which they read those that are `used`."""
    found, rule = uncertainty_of_one(shares, result, used), partial(share_interval, result)
    return [found[at].around(share, rule, is_share=True) for at, share in enumerate(shares(result.values).tolist())]


def share_interval(result: Result, share: float, error: float) -> tuple[float, float]:
    """The 95% interval of a share. It is symmetric in the log-odds, so that it stays between 0 and 1."""
    if not 0 < share < 1:
        return result.interval(share, error, low=0, high=1)
    with np.errstate(over="ignore"):
        ends = result.interval(np.log(share / (1 - share)), error / (share * (1 - share)))
        low, high = 1 / (1 + np.exp(-np.array(ends)))
    return float(low), float(high)
