"""Playing a tape of second derivatives over the values that a kernel wrote out."""

from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, Array
from choicelang.compiler.passes.second_order import SecondOrder
from choicelang.compiler.passes.second_order.entries import entry_count
from choicelang.compiler.targets.tape_routine import ARGUMENTS, GROUP, tape_routine
from choicelang.compiler.targets.width import LANES
from choicelang.runtime.execution.kernel import address, aligned


class TapePlayer:
    """`class_parameters` lists the parameters on which each class's term depends."""

    def __init__(self, plan: SecondOrder, draws: bool) -> None:
        self._tape = tape = plan.tape
        self._routine = tape_routine()
        by_class = np.argsort(plan.class_scores.columns, kind="stable")
        self._class_starts = np.unique(plan.class_scores.columns[by_class], return_index=True)[1]
        self.class_parameters = np.split(plan.class_scores.rows[by_class], self._class_starts)[1:]
        self._tables = {
            "targets": np.concatenate(tape.targets),
            "ends": np.cumsum(np.concatenate([[0], *tape.lengths, plan.curvature.lengths])),
            "factors": np.concatenate([*tape.factors, plan.curvature.factors]),
            "score_slots": plan.score.slots,
            "class_score_slots": plan.class_scores.slots[by_class],
        }
        self._counts = {
            "n_sources": len(tape.sources),
            "n_sums": len(self._tables["targets"]),
            "n_entries": len(plan.curvature.lengths),
            "n_scores": len(plan.score.slots),
            "n_class_scores": len(by_class),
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

    def play(self, sources: Sequence[Array], blocks: Integers, weights: Array) -> list[Array]:
        """Sums over some `blocks` of the sources, whose first is [unit, block, ...]. `weights` are [unit, lane].

        They are the scores [unit, entry, lane], the weighted entries of the half Hessian, and for each class the
        outer product of its scaled scores.
        """
        counts = self._counts | {"n_blocks": len(blocks)}
        arrays: dict[str, np.ndarray] = self._tables | {
            "blocks": blocks,
            "owners": blocks // sources[0].shape[1],
            "weights": weights,
            "sources": self._sources.copy(),
            "slots": self._slots(),
            "entries": np.zeros(counts["n_entries"]),
            "scores": np.zeros((len(weights), counts["n_scores"], LANES)),
            "class_scores": np.empty((counts["n_class_scores"], len(blocks) * LANES)),
        }
        arrays["sources"][:, 0] = [address(source) for source in sources]
        arguments = np.array(
            [counts[name] if name in counts else address(arrays[name]) for name in ARGUMENTS], np.int64
        )
        self._routine.run(address(arguments), 0, 0)
        self._spare_slots.append(arrays["slots"])
        by_class = np.split(arrays["class_scores"], self._class_starts)[1:]
        return [arrays["scores"], arrays["entries"], *(scores @ scores.T for scores in by_class)]

    def _slots(self) -> Array:
        """Memory for one thread, with the constants in place."""
        try:
            return self._spare_slots.pop()
        except IndexError:
            slots = aligned(self._tape.size * GROUP * LANES).reshape(self._tape.size, -1)
            slots[list(self._tape.constants.values())] = np.array(list(self._tape.constants))[:, None]
            return slots
