"""Handing sets of points to people, in the form that a kernel reads."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from choicelang.runtime.execution.blocks import capacity, pooled
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.sequences import Floats, Integers, Keys


class Respondents(Protocol):
    """What drawing from the prior needs to know of a likelihood."""

    n_persons: int
    n_classes: int
    dimensions: int
    centred: bool

    @property
    def person_keys(self) -> Keys: ...

    @property
    def appearance(self) -> Integers: ...


def uncentred(people: Respondents, sets: Floats, chosen: np.ndarray) -> Points:
    """Points with z = u, in the form that the kernel takes. Each person has the `chosen` one of the packed `sets`."""
    shape, dimensions, blocks = (people.n_persons, people.n_classes), people.dimensions, sets.shape[1]
    pool = pooled(sets)
    points = Points(pool, chosen.astype(np.int64) * blocks, np.full(people.n_persons, blocks), np.zeros(shape))
    if not people.centred:
        return points
    pool = pool.copy()
    pool[:, -1] += np.einsum("bdl,bdl->bl", pool[:, :-1], pool[:, :-1]) / 2  # the kernel takes this off again
    return replace(
        points, pool=pool, centre=np.zeros((*shape, dimensions)), factor=np.tile(np.eye(dimensions), (*shape, 1, 1))
    )


def reflected(points: Points, dimensions: list[int]) -> Points:
    """The same points with the other sign in some dimensions."""
    if not dimensions:
        return points
    signs = np.where(np.isin(np.arange(points.pool.shape[1]), dimensions), -1.0, 1.0)
    if points.centre is None or points.factor is None:
        return replace(points, pool=points.pool * signs[:, None])
    return replace(points, centre=points.centre * signs[:-1], factor=points.factor * signs[:-1, None])


def mean_count(points: Points) -> float:
    """Points per person, without the padding."""
    padded = np.flatnonzero(~np.isfinite(points.pool[:, -1, -1]))  # padding comes last in its block
    at, lanes = np.nonzero(~np.isfinite(points.pool[padded, -1]))
    padding = capacity(1) * padded[at] + lanes
    starts, stops = capacity(1) * np.array([points.first, points.first + points.blocks])
    return float(np.mean(stops - starts - (padding.searchsorted(stops) - padding.searchsorted(starts))))
