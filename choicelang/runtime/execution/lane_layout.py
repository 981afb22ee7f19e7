"""Laying arrays out so that each lane holds a different person, for kernels without draws."""

import numpy as np

from choicelang.compiler.graph.interpreter import PIECE, Integers, Panel
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis
from choicelang.compiler.targets.width import LANES


class LaneLayout:
    """People with a like number of tasks share a block. Spare lanes and tasks repeat real ones, and are masked."""

    def __init__(self, panel: Panel) -> None:
        order = np.argsort(-panel.lengths, kind="stable")
        people = np.pad(order, (0, -len(order) % LANES), mode="edge").reshape(-1, LANES)
        lengths = panel.lengths[people]
        self.blocks = Panel(np.concatenate([[0], np.cumsum(lengths[:, 0])]))
        step = (np.arange(self.blocks.n_tasks) - self.blocks.starts[self.blocks.owners])[:, None]
        lengths = lengths[self.blocks.owners]
        tasks = panel.starts[people][self.blocks.owners] + np.minimum(step, lengths - 1)
        self.is_task = (step < lengths).astype(float)
        self._sources = {PERSON: people, TASK: tasks}
        self._panel = panel
        self._unsorted = bool(panel.lengths.min() < panel.lengths.max())
        self._known_places: dict[Axis, Integers] = {}

    def packed(self, values: Array, axes: tuple[Axis, ...]) -> Array:
        if axes[0] not in self._sources:
            return np.repeat(values[..., None], LANES, -1)
        source = self._sources[axes[0]]
        result = np.empty((len(source), *values.shape[1:], LANES))
        step = max(1, PIECE // result[0].size)  # a piece at a time stays in the processor's cache
        for first in range(0, len(source), step):
            result[first : first + step] = np.moveaxis(values[source[first : first + step]], 1, -1)
        return result

    def empty(self, axes: tuple[Axis, ...]) -> Array:
        """Room for packed values that vary by person or task. `put` them all there, and then `fill_spare`."""
        return np.empty((len(self._sources[axes[0]]), *self._panel.shape(axes[1:]), LANES))

    def put(self, packed: Array, level: Axis, rows: slice, values: Array) -> None:
        row, lane = np.divmod(self._places(level)[rows], LANES)
        packed[row, ..., lane] = values

    def fill_spare(self, packed: Array, level: Axis) -> None:
        places = self._places(level)[self._sources[level]]
        row, lane = np.nonzero(places != np.arange(places.size).reshape(places.shape))
        real_row, real_lane = np.divmod(places[row, lane], LANES)
        packed[row, ..., lane] = packed[real_row, ..., real_lane]

    def _places(self, level: Axis) -> Integers:
        """For each person or task, its row times the number of lanes, plus its lane."""
        if level not in self._known_places:
            places = np.empty(self._panel.shape((level,)), np.int64)
            real = np.flatnonzero(self.is_task) if level is TASK else np.arange(len(places))
            places[self._sources[level].ravel()[real]] = real
            self._known_places[level] = places
        return self._known_places[level]

    def unpacked(self, values: Array, axes: tuple[Axis, ...], in_place: bool = False) -> Array:
        """Packed values by person or task. If they are not needed again, `in_place` spares a large copy."""
        by_lane = np.moveaxis(values, -1, 1)
        if in_place and values.ndim > 2 and values.size > PIECE:
            by_lane, source = values.reshape(by_lane.shape), by_lane
            step = max(1, PIECE // values[0].size)
            for first in range(0, len(values), step):
                by_lane[first : first + step] = source[first : first + step].copy()
        flat = by_lane.reshape(len(values) * LANES, *values.shape[1:-1])
        count = self._panel.shape(axes)[0]
        if axes[0] is PERSON and not self._unsorted:
            return flat[:count]
        return flat[self._places(axes[0])]
