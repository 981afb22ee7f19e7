"""Finding the motion of the points that leaves the least noise in the scores.

Moving a point by v adds v times the log posterior's slope there to its score, up to a constant. So the best motion is
a regression of scores on slopes. Each person has a shift of their own, and all share the stretch.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.points import Points
from choicelang.runtime.execution.threads import share_out
from choicelang.runtime.integration.sequences import Floats, Integers
from choicelang.runtime.integration.transport import DENSE_DIMENSIONS, Transport

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

NUMBERS_AT_ONCE = 2**19
POOLED_WORK = 3e9  # multiplications: the stretch is found from as many people as this allows
STEEP = 1e5  # times the usual squared slope of a log posterior: a point that is steeper counts no more
LEAST_SHARE = 1e-250  # of a person's likelihood, below which a point's scores have lost their precision
RIDGE = 1e-3
ROUNDING = 1e-10
# A rotation within a round posterior changes no score, so motion has a cost: in the posterior's units, and the prior's.
COST_IN_POSTERIOR, COST_IN_PRIOR = 0.002, 0.2


class _Pilot(NamedTuple):
    """The log posterior's `slopes` in z and `scores` in the inputs, at some points of some people in one class."""

    weights: Floats  # person, point; they sum to 1
    z: Floats  # person, point, dimension
    slopes: Floats  # person, point, dimension
    scores: Floats  # person, point, input


def least_noise_transport(likelihood: Likelihood, inputs: Floats, points: Points) -> Transport:
    """The transport that starts at `inputs`. All people have the same number of `points`."""
    dimensions, classes = likelihood.dimensions, likelihood.n_classes
    rows, columns = _stretched_entries(likelihood)
    shift = np.zeros((likelihood.n_persons, classes, dimensions, len(inputs)))
    stretch = np.zeros((classes, dimensions, dimensions, len(inputs)))
    for label in range(classes if len(inputs) else 0):
        shift[:, label], stretch[label, rows, columns] = _regress(likelihood, inputs, points, label, rows, columns)
    return Transport(inputs, shift, stretch)


def _stretched_entries(likelihood: Likelihood) -> tuple[Integers, Integers]:
    """All entries, or among many dimensions those of each one's own spread and of correlations."""
    used = np.eye(likelihood.dimensions, dtype=bool) | (likelihood.dimensions <= DENSE_DIMENSIONS)
    for tie in likelihood.parameters.correlations:
        for members in (np.add(tie.dimensions, offset) for offset in tie.offsets):
            used[np.ix_(members, members)] = True
    rows, columns = np.nonzero(used)
    return rows, columns


def _regress(
    likelihood: Likelihood, inputs: Floats, points: Points, label: int, rows: Integers, columns: Integers
) -> tuple[Floats, Floats]:
    """One class's shifts, and the entries of its stretch."""
    assert points.factor is not None
    people, dimensions, factor = likelihood.n_persons, likelihood.dimensions, points.factor[:, label]
    count, width = capacity(int(points.blocks[0])), len(rows) + len(inputs)
    step = max(1, min(NUMBERS_AT_ONCE // (count * width), -(-people // 2)))
    stride = step * int(np.ceil(people * count * len(rows) * width / max(POOLED_WORK, 20 * len(rows) ** 2 * width)))
    alone = replace(points, log_scale=np.where(np.arange(likelihood.n_classes) == label, points.log_scale, -np.inf))
    own = np.empty((people, dimensions, width))  # each person's regression of products and scores on slopes
    pooled: dict[int, Floats] = {}

    @np.errstate(all="ignore")  # another thread does not inherit the caller's
    def regress(_: int, first: int, last: int) -> None:
        weights, z, slopes, scores = _pilot(likelihood, inputs, alone, label, first, last)
        both = np.concatenate([slopes[..., rows] * z[..., columns], scores], axis=2)
        centred = slopes - weights[:, None] @ slopes
        weighted = (centred * weights[..., None]).mT
        precision = _regular(weighted @ centred + RIDGE * np.eye(dimensions))
        own[first:last] = _finite(np.linalg.inv(precision) @ weighted @ both)
        if first % stride == 0:
            both -= weights[:, None] @ both + centred @ own[first:last]
            rest = (both * np.sqrt(weights)[..., None]).reshape(-1, width)
            pooled[first] = rest[:, : len(rows)].T @ rest
            cost = COST_IN_POSTERIOR * precision + COST_IN_PRIOR * np.eye(dimensions)
            motion = np.tensordot(cost, factor[first:last] @ factor[first:last].mT, (0, 0))
            pooled[first][:, : len(rows)] += motion[rows[:, None], rows, columns[:, None], columns]

    batches = [(first, min(first + step, people)) for first in range(0, people, step)]
    share_out(regress, batches, likelihood.threads)
    gram, moments = np.split(np.sum([pooled[first] for first in sorted(pooled)], axis=0), [len(rows)], axis=1)
    stretch = np.asarray(-np.linalg.solve(_regular(gram), _finite(moments)), float)
    shift = np.empty((people, dimensions, len(inputs)))

    @np.errstate(all="ignore")
    def find_shifts(_: int, first: int, last: int) -> None:
        on_products, on_scores = np.split(own[first:last].reshape(-1, width), [len(rows)], axis=1)
        shift[first:last] = -(on_scores + on_products @ stretch).reshape(last - first, dimensions, -1)

    share_out(find_shifts, batches, likelihood.threads)
    return shift, stretch


def _pilot(likelihood: Likelihood, inputs: Floats, points: Points, label: int, first: int, last: int) -> _Pilot:
    """The weights are the proposal's, so points beyond an edge count too. They show how sharp it is."""
    assert points.centre is not None and points.factor is not None
    blocks, factor = np.arange(points.blocks[0]), points.factor[first:last, label]
    one = np.ones_like(points.blocks)
    found = [
        likelihood.slopes(inputs, replace(points, first=points.first + block, blocks=one), slice(first, last))
        for block in blocks
    ]
    shares = np.concatenate([part.shares[:, label] for part in found], axis=1)
    per_share = np.where(shares > LEAST_SHARE, 1 / shares, 0)[..., None]
    slopes = _finite(np.concatenate([part.by_centre[:, label].mT for part in found], axis=1) * per_share)
    scores = _finite(np.concatenate([part.scores.mT for part in found], axis=1) * per_share)
    packed = points.pool[points.first[first:last, None] + blocks].mT.reshape(*shares.shape, -1)
    standard, log_weights = packed[..., :-1], packed[..., -1]
    weights = np.exp(log_weights - (standard**2).sum(axis=2) / 2) * (shares > LEAST_SHARE)
    weights = _finite(weights / (1 + ((slopes @ factor) ** 2).mean(axis=2) / STEEP))
    weights /= weights.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    return _Pilot(weights, points.centre[first:last, label, None] + standard @ factor.mT, slopes, scores)


def _regular(gram: Floats) -> Floats:
    """A matrix that can be inverted, however far apart its entries are in size, and whatever overflowed."""
    gram = _finite(gram)
    return gram + np.eye(gram.shape[-1]) * (ROUNDING * np.abs(gram) + np.finfo(float).tiny ** 0.25)


def _finite(values: Floats) -> Floats:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0)
