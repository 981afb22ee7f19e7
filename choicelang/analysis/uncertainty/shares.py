"""Intervals for shares."""

import numpy as np

from choicelang.runtime.results.result import Result


def share_interval(result: Result, share: float, error: float) -> tuple[float, float]:
    """The 95% interval of a share. It is symmetric in the log-odds, so that it stays between 0 and 1."""
    if not 0 < share < 1:
        return result.interval(share, error, low=0, high=1)
    with np.errstate(over="ignore"):
        ends = result.interval(np.log(share / (1 - share)), error / (share * (1 - share)))
        low, high = 1 / (1 + np.exp(-np.array(ends)))
    return float(low), float(high)
