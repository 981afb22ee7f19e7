"""Playing a tape of second derivatives over the values that a kernel wrote out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, Array
from choicelang.compiler.passes.second_order import SecondOrder
from choicelang.compiler.passes.second_order.entries import entry_count
from choicelang.compiler.passes.second_order.hoisting import Track, tracks
from choicelang.compiler.passes.second_order.tape import Tape
from choicelang.compiler.targets.tape_routine import ARRAYS, COUNTS, GROUP, tape_routine
from choicelang.runtime.execution.addresses import address, aligned
from choicelang.runtime.execution.blocks import capacity


class Played(NamedTuple):
    """The parts of a `SecondOrder`, added up over some blocks. Without draws, the first two end in lanes."""

    scores: Array  # unit, entry
    own_rows: Array  # unit, entry
    entries: Array
    outer_products: list[Array]  # of each class's scores


class SlotSource(NamedTuple):
    """An array whose entries fill some slots."""

    first_slot: int
    n_slots: int
    by_block: bool  # or else by unit
    in_lanes: bool


class TapePlayer:
    """`class_parameters` lists the parameters that are in each of the outer products."""

    def __init__(self, plan: SecondOrder) -> None:
        by_class = np.argsort(plan.class_scores.columns, kind="stable")
        self._class_starts = np.unique(plan.class_scores.columns[by_class], return_index=True)[1]
        self.class_parameters = np.split(plan.class_scores.rows[by_class], self._class_starts)[1:]
        self._n_scores, self._n_entries = len(plan.score.slots), plan.places.shape[1]
        tape, draws = plan.tape, DRAW in plan.mixture
        sources = [
            SlotSource(slot, entry_count(source.axes), DRAW in source.axes, DRAW in source.axes or not draws)
            for source, slot in tape.sources.items()
        ]
        by_unit, by_point = np.concatenate([plan.score.slots, plan.own_rows.slots]), plan.class_scores.slots[by_class]
        first, *later = tracks(tape, plan.entries, by_unit, by_point, draws)
        sums = SlotSource(tape.size, first.by_unit.n_rows, by_block=False, in_lanes=True)
        self._draws, self._at_blocks = draws, _TrackPlayer(first, sources, tape)
        self._after_draws = _TrackPlayer(later[0], [*sources, sums], tape) if later else None

    def play(self, sources: Sequence[Array], blocks: Integers) -> Played:
        """Play some of the blocks of the sources, whose first is [unit, block, class, lane]."""
        n_units, blocks_each = sources[0].shape[:2]
        entries, units = np.zeros(self._n_entries), blocks // blocks_each
        by_unit, by_point = self._at_blocks.play(sources, blocks, units, n_units, entries)
        if self._after_draws:
            units = np.unique(units)
            by_unit, _ = self._after_draws.play([*sources, by_unit], units, units, n_units, entries)
        if self._draws:
            by_unit = np.einsum("uel->ue", by_unit)
        outer_products = [scores @ scores.T for scores in np.split(by_point, self._class_starts)[1:]]
        return Played(by_unit[:, : self._n_scores], by_unit[:, self._n_scores :], entries, outer_products)


class _TrackPlayer:
    """Holds a track as the tables that the routine reads."""

    def __init__(self, track: Track, sources: Sequence[SlotSource], tape: Tape) -> None:
        self._routine, self._constants = tape_routine(), tape.constants
        parts = [part.by_row() for part in (track.stored, track.entries, track.by_unit)]
        targets, lengths, factors = map(np.concatenate, zip(*parts, strict=True))
        self._size = max(tape.size, *(source.first_slot + source.n_slots for source in sources))
        is_read = np.bincount(np.concatenate([factors.ravel(), track.by_point]), minlength=self._size)
        self._read = [at for at, (slot, count, *_) in enumerate(sources) if is_read[slot : slot + count].any()]
        self._sources = np.array([(0, *sources[at]) for at in self._read], np.int64).reshape(-1, 5)
        self._tables = {
            "targets": targets,
            "ends": np.cumsum(np.append(0, lengths)),
            "factors": factors,
            "point_slots": track.by_point,
        }
        self._counts = {
            "n_sources": len(self._read),
            "n_stored": len(parts[0][0]),
            "n_entries": len(parts[1][0]),
            "n_by_unit": len(parts[2][0]),
            "n_by_point": len(track.by_point),
        }
        self._spare_slots: list[Array] = []

    def play(
        self, sources: Sequence[Array], blocks: Integers, units: Integers, n_units: int, entries: Array
    ) -> tuple[Array, Array]:
        """Add to `entries`, and give the rest: [unit, row, lane] and [slot, point]."""
        counts = self._counts | {"n_blocks": len(blocks)}
        arrays: dict[str, np.ndarray] = self._tables | {
            "blocks": blocks,
            "units": units,
            "sources": self._sources.copy(),
            "slots": self._slots(),
            "entries": entries,
            "by_unit": aligned(n_units, counts["n_by_unit"], capacity(1)),
            "by_point": np.empty((counts["n_by_point"], capacity(len(blocks)))),
        }
        arrays["by_unit"].fill(0)
        arrays["sources"][:, 0] = [address(sources[at]) for at in self._read]
        arguments = np.array(
            [*(counts[name] for name in COUNTS), *(address(arrays[name]) for name in ARRAYS)], np.int64
        )
        self._routine.run(address(arguments), 0, 0)
        self._spare_slots.append(arrays["slots"])
        return arrays["by_unit"], arrays["by_point"]

    def _slots(self) -> Array:
        """Memory for one thread, with the constants in place."""
        try:
            return self._spare_slots.pop()
        except IndexError:
            slots = aligned(self._size, capacity(GROUP))
            slots[list(self._constants.values())] = np.array(list(self._constants))[:, None]
            return slots
