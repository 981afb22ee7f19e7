"""Laying arrays out so that each lane holds a different person, for kernels without draws."""

import numpy as np

from choicelang.compiler.graph.interpreter import Panel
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
        self._panel, self._unsorted = panel, bool(panel.lengths.min() < panel.lengths.max())

    def packed(self, values: Array, axes: tuple[Axis, ...]) -> Array:
        if axes[0] not in self._sources:
            return np.repeat(values[..., None], LANES, -1)
        source = self._sources[axes[0]]
        result = np.empty((len(source), *values.shape[1:], LANES))
        step = max(1, 2**16 // result[0].size)  # a piece at a time stays in the processor's cache
        for first in range(0, len(source), step):
            result[first : first + step] = np.moveaxis(values[source[first : first + step]], 1, -1)
        return result

    def unpacked(self, values: Array, axes: tuple[Axis, ...]) -> Array:
        flat = np.moveaxis(values, -1, 1).reshape(len(values) * LANES, *values.shape[1:-1])
        count = self._panel.shape(axes)[0]
        if axes[0] is PERSON and not self._unsorted:
            return flat[:count]
        real = np.flatnonzero(self.is_task) if axes[0] is TASK else np.arange(count)
        result = np.empty((count, *flat.shape[1:]))
        result[self._sources[axes[0]].ravel()[real]] = flat[real]
        return result
