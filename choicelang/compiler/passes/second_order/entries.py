"""A node's entries: its numbers for one person and one draw, counted in C order along its other axes."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, PERSON, TASK, Axis

Coordinates = Mapping[Axis, Integers]  # some points, as their positions along each axis


def entry_axes(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    return tuple(axis for axis in axes if axis not in (PERSON, TASK, DRAW))


def entry_count(axes: Iterable[Axis]) -> int:
    return math.prod(axis.size for axis in entry_axes(axes))


def grid(axes: Iterable[Axis]) -> dict[Axis, Integers]:
    """Every combination of positions."""
    axes = entry_axes(axes)
    return dict(zip(axes, np.indices([axis.size for axis in axes]).reshape(len(axes), entry_count(axes)), strict=True))


def entries_at(coordinates: Coordinates, axes: Iterable[Axis]) -> Integers:
    """For each point, the entry there of a node with these axes."""
    entries = np.zeros(max(map(len, coordinates.values()), default=1), np.int64)
    for axis in entry_axes(axes):
        entries = entries * axis.size + coordinates[axis]
    return entries
