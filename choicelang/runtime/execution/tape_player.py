"""Playing a tape of second derivatives over the values that a kernel wrote out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, Array
from choicelang.compiler.passes.second_order import SecondOrder
from choicelang.compiler.passes.second_order.entries import entry_count
from choicelang.compiler.targets.tape_routine import ARRAYS, COUNTS, GROUP, tape_routine
from choicelang.runtime.execution.addresses import address, aligned
from choicelang.runtime.execution.blocks import capacity


class Played(NamedTuple):
    """The parts of a `SecondOrder`, added up over some blocks. Without draws, the first two end in lanes."""

    scores: Array  # unit, entry
    own_rows: Array  # unit, entry
    entries: Array
    outer_products: list[Array]  # of each class's scores


class TapePlayer:
    """`class_parameters` lists the parameters that are in each of the outer products."""

    def __init__(self, plan: SecondOrder) -> None:
        self._plan = plan
        self._routine = tape_routine()
        by_class = np.argsort(plan.class_scores.columns, kind="stable")
        self._class_starts = np.unique(plan.class_scores.columns[by_class], return_index=True)[1]
        self.class_parameters = np.split(plan.class_scores.rows[by_class], self._class_starts)[1:]
        tape, draws = plan.tape, DRAW in plan.mixture
        self._tables = {
            "targets": np.concatenate(tape.targets),
            "ends": np.cumsum(np.concatenate([[0], *tape.lengths, plan.lengths])),
            "factors": np.concatenate([*tape.factors, plan.factors]),
            "unit_slots": np.concatenate([plan.score.slots, plan.own_rows.slots]),
            "point_slots": plan.class_scores.slots[by_class],
        }
        self._counts = {
            "n_sources": len(tape.sources),
            "n_sums": len(self._tables["targets"]),
            "n_entries": len(plan.lengths),
            "n_by_unit": len(self._tables["unit_slots"]),
            "n_by_point": len(by_class),
            "draws": int(draws),
        }
        # For each: its address, its first slot, its entries, whether it has a row for each block, and if it has lanes.
        self._sources = np.array(
            [
                (0, slot, entry_count(source.axes), DRAW in source.axes, DRAW in source.axes or not draws)
                for source, slot in tape.sources.items()
            ],
            np.int64,
        )
        self._spare_slots: list[Array] = []

    def play(self, sources: Sequence[Array], blocks: Integers) -> Played:
        """Play some of the blocks of the sources, whose first is [unit, block, class, lane]."""
        counts = self._counts | {"n_blocks": len(blocks)}
        units, blocks_each = sources[0].shape[:2]
        by_unit = np.zeros((units, counts["n_by_unit"], *[capacity(1)] * (not counts["draws"])))
        arrays: dict[str, np.ndarray] = self._tables | {
            "blocks": blocks,
            "units": blocks // blocks_each,
            "sources": self._sources.copy(),
            "slots": self._slots(),
            "entries": np.zeros(counts["n_entries"]),
            "by_unit": by_unit,
            "by_lane": by_unit,
            "by_point": np.empty((counts["n_by_point"], capacity(len(blocks)))),
        }
        arrays["sources"][:, 0] = [address(source) for source in sources]
        arguments = np.array(
            [*(counts[name] for name in COUNTS), *(address(arrays[name]) for name in ARRAYS)], np.int64
        )
        self._routine.run(address(arguments), 0, 0)
        self._spare_slots.append(arrays["slots"])
        by_class = np.split(arrays["by_point"], self._class_starts)[1:]
        n_scores = len(self._plan.score.slots)
        return Played(
            by_unit[:, :n_scores], by_unit[:, n_scores:], arrays["entries"], [scores @ scores.T for scores in by_class]
        )

    def _slots(self) -> Array:
        """Memory for one thread, with the constants in place."""
        try:
            return self._spare_slots.pop()
        except IndexError:
            tape = self._plan.tape
            slots = aligned(capacity(tape.size * GROUP)).reshape(tape.size, -1)
            slots[list(tape.constants.values())] = np.array(list(tape.constants))[:, None]
            return slots
