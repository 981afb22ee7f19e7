"""Laying arrays out so that each lane holds a different person, for kernels without draws."""

from functools import cached_property

import numpy as np

from choicelang.compiler.graph.interpreter import PIECE, Integers, Panel
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis
from choicelang.compiler.targets.width import LANES
from choicelang.runtime.execution.addresses import aligned


class LaneLayout:
    """People with a like number of tasks share a block. Spare lanes and tasks repeat real ones, and are masked."""

    def __init__(self, panel: Panel) -> None:
        order = np.argsort(-panel.lengths, kind="stable")
        self._panel = panel
        self._people = np.pad(order, (0, -len(order) % LANES), mode="edge").reshape(-1, LANES)
        self._ranks = np.empty_like(order)
        self._ranks[order] = np.arange(len(order))
        self._lengths = panel.lengths[self._people]
        self.blocks = Panel(np.concatenate([[0], np.cumsum(self._lengths[:, 0])]))
        self._steps = np.arange(self.blocks.n_tasks) - self.blocks.starts[self.blocks.owners]
        self.is_task = np.take(self._lengths.astype(float), self.blocks.owners, 0, self.empty((TASK,)), "clip")
        np.less(self._steps[:, None], self.is_task, out=self.is_task)
        self._unsorted = bool(panel.lengths.min() < panel.lengths.max())

    def packed(self, values: Array, axes: tuple[Axis, ...]) -> Array:
        if axes[0] not in (PERSON, TASK):
            result = aligned(*values.shape, LANES)
            result[:] = values[..., None]
            return result
        source = self._people if axes[0] is PERSON else self._tasks
        result = aligned(len(source), *values.shape[1:], LANES)
        step = max(1, PIECE // result[0].size)  # a piece at a time stays in the processor's cache
        for first in range(0, len(source), step):
            result[first : first + step] = np.moveaxis(values[source[first : first + step]], 1, -1)
        return result

    def empty(self, axes: tuple[Axis, ...]) -> Array:
        """Room for packed values that vary by person or task. `put` them all there, and then `fill_spare`."""
        return aligned(*self.blocks.shape(axes), LANES)

    def put(self, packed: Array, level: Axis, rows: slice, values: Array) -> None:
        """Where all people have equally many tasks, whole blocks need only be transposed, which is much quicker."""
        each = int(self._lengths[0, 0]) if level is TASK else 1
        first, last = -(-rows.start // (each * LANES)), rows.stop // (each * LANES)
        if self._unsorted or first >= last:
            self._scatter(packed, level, rows, values)
            return
        start, stop = first * each * LANES, last * each * LANES
        head, blocks, tail = np.split(values, [start - rows.start, stop - rows.start])
        by_lane = np.moveaxis(blocks.reshape(last - first, LANES, each, *values.shape[1:]), 1, -1)
        packed[first * each : last * each].reshape(by_lane.shape)[:] = by_lane
        self._scatter(packed, level, slice(rows.start, start), head)
        self._scatter(packed, level, slice(stop, rows.stop), tail)

    def _scatter(self, packed: Array, level: Axis, rows: slice, values: Array) -> None:
        row, lane = self._places(level, np.arange(rows.start, rows.stop))
        packed.reshape(len(packed), -1, LANES)[row, :, lane] = values.reshape(len(row), packed[0].size // LANES)

    def fill_spare(self, packed: Array, level: Axis) -> None:
        """Repeat each person's last task to the end of their block, and the last person in the lanes left over."""
        if level is TASK:
            row, lane = np.nonzero(self.is_task == 0)
            real_row = row - self._steps[row] + self._lengths[self.blocks.owners[row], lane] - 1
            packed[row, ..., lane] = packed[real_row, ..., lane]
        last_block = packed[-1:] if level is PERSON else packed[self.blocks.starts[-2] :]
        last_lane = (self._panel.n_persons - 1) % LANES
        last_block[..., last_lane + 1 :] = last_block[..., last_lane, None]

    @cached_property
    def _tasks(self) -> Integers:
        """The task in each row and lane."""
        owners = self.blocks.owners
        return self._panel.starts[self._people][owners] + np.minimum(self._steps[:, None], self._lengths[owners] - 1)

    def _places(self, level: Axis, wanted: Integers) -> tuple[Integers, Integers]:
        """The row and the lane of some people or tasks."""
        people = wanted if level is PERSON else self._panel.owners[wanted]
        block = (rank := self._ranks[people]) // LANES
        row = block if level is PERSON else self.blocks.starts[block] + wanted - self._panel.starts[people]
        return row, rank - block * LANES

    @cached_property
    def _flat_tasks(self) -> Integers:
        """For each task, its row times the number of lanes, plus its lane."""
        row, lane = self._places(TASK, np.arange(self._panel.n_tasks))
        return row * LANES + lane

    def unpacked(self, values: Array, axes: tuple[Axis, ...], in_place: bool = False) -> Array:
        """Packed values by person or task. If they are not needed again, `in_place` spares a large copy."""
        by_lane = np.moveaxis(values, -1, 1)
        if in_place and values.ndim > 2 and values.size > PIECE:
            by_lane, source = values.reshape(by_lane.shape), by_lane
            step = max(1, PIECE // values[0].size)
            for first in range(0, len(values), step):
                by_lane[first : first + step] = source[first : first + step].copy()
        flat = by_lane.reshape(len(values) * LANES, *values.shape[1:-1])
        if axes[0] is TASK:
            return flat[self._flat_tasks]
        return flat[self._ranks] if self._unsorted else flat[: self._panel.n_persons]
