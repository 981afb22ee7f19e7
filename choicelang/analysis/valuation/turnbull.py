"""Turnbull's nonparametric estimate of the acceptance curve, and the lower bound of mean WTP that follows."""

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array, Integers
from choicelang.frozen import frozen

MOST_ROUNDS = 50_000
MOST_STEPS = 2_000  # of the curve, for a standard error
SETTLED = 1e-10  # the total change of the masses in one step
NO_MASS = 1e-7


@frozen
class Turnbull:
    bids: Array
    shares: Array  # who would pay each bid
    bound: float
    influence: Array | None  # how far a unit of weight on each answer moves the bound


def turnbull(low: Array, high: Array, weights: Array) -> Turnbull:
    """Each answer says that WTP is at least `low`, and below `high` unless that is the same."""
    ends = np.unique(np.r_[-np.inf, low, high, np.inf])
    first = np.searchsorted(ends, low)
    beyond = np.maximum(np.searchsorted(ends, high), first + 1)
    if ((first == 0) != (beyond == len(ends) - 1)).all():
        bid, count = np.where(first == 0, beyond, first) - 1, len(ends) - 2
        pooled = _pooled(np.bincount(bid, weights * (first > 0), count), np.bincount(bid, weights, count))
        masses = -np.diff(np.r_[1, pooled, 0])
    else:
        masses = _self_consistent(first, beyond, weights, len(ends) - 1)
    worth = ends[:-1].clip(0)  # the least that WTP can be in each cell, counting none as negative
    shares = np.cumsum(masses[::-1])[::-1][1:]
    return Turnbull(ends[1:-1], shares, float(masses @ worth), _influence(first, beyond, weights, masses, worth))


def _pooled(yes: np.ndarray, asked: np.ndarray) -> Array:
    """The shares of yes, with neighbouring bids pooled until they never rise."""
    pools: list[Array] = []
    for pool in np.column_stack([yes, asked, np.ones(len(yes))]):
        while pools and pools[-1][0] * pool[1] < pool[0] * pools[-1][1]:
            pool = pool + pools.pop()
        pools.append(pool)
    yes, asked, sizes = np.reshape(pools, (-1, 3)).T
    return np.repeat(yes / np.where(asked > 0, asked, 1), sizes.astype(int))


def _self_consistent(first: Integers, beyond: Integers, weights: Array, cells: int) -> Array:
    """The most likely mass of each cell, by EM. Only a cell that one interval opens and one closes can have any."""
    (first, beyond), groups = np.unique([first, beyond], axis=1, return_inverse=True)
    shares = np.bincount(groups, weights) / weights.sum()
    masses = np.isin(np.arange(cells), np.intersect1d(first, beyond - 1)).astype(float)
    for _ in range(MOST_ROUNDS):
        below = np.r_[0, np.cumsum(masses)]
        pulls = shares / (below[beyond] - below[first])
        growth = np.cumsum(np.bincount(first, pulls, cells + 1) - np.bincount(beyond, pulls, cells + 1))[:-1]
        masses, before = masses * growth, masses
        if np.abs(masses - before).sum() < SETTLED:
            break
    return masses


def _influence(first: Integers, beyond: Integers, weights: Array, masses: Array, worth: Array) -> Array | None:
    """The cells that hold mass are taken as given, and the parameters are the cumulative masses between them."""
    held = np.flatnonzero(masses > NO_MASS)
    if len(held) > MOST_STEPS:
        return None
    start, stop = np.searchsorted(held, first), np.searchsorted(held, beyond)
    below = np.r_[0, np.cumsum(masses[held])]
    chances = np.where(stop > start, below[stop] - below[start], np.inf)
    information = np.zeros((len(below), len(below)))
    for rows, columns, sign in ((start, start, 1), (stop, stop, 1), (start, stop, -1), (stop, start, -1)):
        np.add.at(information, (rows, columns), sign * weights / chances**2)
    effects = np.r_[0, np.linalg.lstsq(information[1:-1, 1:-1], -np.diff(worth[held]))[0], 0]
    return (effects[stop] - effects[start]) / chances
