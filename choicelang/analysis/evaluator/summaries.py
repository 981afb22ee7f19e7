"""Summaries of weighted values. Most take [parameters, case, class], and give the whole and then each class."""

from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.node import Array

MIDDLE = 0.05  # a median is smoothed over this share of the cases on either side of it
EQUAL_MASSES = 1e-12


def group_means(values: Array, masses: Array, size: int) -> tuple[Array, Array]:
    """The mean of each run of `size` cases."""
    if size == 1:
        return values, masses
    values, masses = (x.reshape(len(x), -1, size, x.shape[2]) for x in (values, masses))
    if not masses.all():
        values = np.where(masses > 0, values, 0)
    sums = masses.sum(axis=2)
    with np.errstate(all="ignore"):
        return np.einsum("...kc,...kc->...c", values, masses) / sums, sums


def quantiles(values: Array, masses: Array, shares: Sequence[float] | Array) -> Array:
    defined = ~np.isnan(values)
    order = np.argsort(values[defined])
    below = np.cumsum(masses[defined][order])
    if not len(below):
        return np.full(len(shares), np.nan)
    return values[defined][order[np.searchsorted(below, np.asarray(shares) * below[-1])]]


def mean_ratios(sums: Array, masses: Array) -> Array:
    """From [parameters, class], the overall ratio, and then each class's if there are several."""
    with np.errstate(all="ignore"):
        whole = sums.sum(axis=1, keepdims=True) / masses.sum(axis=1, keepdims=True)
        return np.hstack([whole, sums / masses]) if sums.shape[1] > 1 else whole


def means(values: Array, masses: Array) -> Array:
    with np.errstate(all="ignore"):
        return mean_ratios((values * masses).sum(axis=1), masses.sum(axis=1))


def medians(values: Array, masses: Array) -> Array:
    groups = [(values.reshape(len(values), -1), masses.reshape(len(masses), -1))]
    groups += [(values[..., at], masses[..., at]) for at in range(values.shape[2]) if values.shape[2] > 1]
    with np.errstate(all="ignore"):
        return np.stack([_middle(*group) for group in groups], axis=1)


def _middle(values: Array, masses: Array) -> Array:
    """The mean of the middle values of each row, which moves with the median but more smoothly."""
    if len(masses) == 1 and np.ptp(masses) < EQUAL_MASSES:
        count = values.shape[1]
        ordered = values.astype(np.float32)  # which sorts twice as fast
        ordered.sort(axis=1)
        return ordered[:, int(count * (0.5 - MIDDLE)) : int(count * (0.5 + MIDDLE)) + 1].mean(axis=1, dtype=float)
    order = np.argsort(values, axis=1)
    below = np.cumsum(np.take_along_axis(masses, order, 1), axis=1)
    inside = np.diff((below / below[:, -1:]).clip(0.5 - MIDDLE, 0.5 + MIDDLE), axis=1, prepend=0.5 - MIDDLE)
    return np.where(inside > 0, inside * np.take_along_axis(values, order, 1), 0).sum(axis=1) / (2 * MIDDLE)
