"""Playing a tape of second derivatives over the values that a kernel writes out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW, Array
from choicelang.compiler.passes.second_order import SecondOrder
from choicelang.compiler.passes.second_order.entries import entry_count
from choicelang.compiler.passes.second_order.hoisting import Track, tracks
from choicelang.compiler.passes.second_order.tape import Tape
from choicelang.compiler.passes.signature import Output
from choicelang.compiler.targets.width import GROUP, LANES
from choicelang.runtime.execution.addresses import address, aligned
from choicelang.runtime.execution.kernel import UnitCall
from choicelang.runtime.execution.routines import Routine

ROUTINE = Path(__file__).with_name("tape_routine.py")


class Played(NamedTuple):
    """The parts of a `SecondOrder`, added up over a batch's blocks. Without draws, the first three end in lanes."""

    loglik: Array  # unit
    scores: Array  # unit, entry
    own_rows: Array  # unit, entry
    entries: Array
    outer_products: list[Array]  # of each class's scores


class SlotSource(NamedTuple):
    """An array whose entries fill some slots.

    One `by_block` holds the current unit's. Any other holds all units', or only the batch's if it is `in_lanes`.
    """

    first_slot: int
    n_entries: int
    by_block: bool
    in_lanes: bool


class TapeTables:
    """A plan as the routine reads it. `class_parameters` lists the parameters in each of the outer products."""

    def __init__(self, plan: SecondOrder) -> None:
        by_class = np.argsort(plan.class_scores.columns, kind="stable")
        self.class_starts = np.unique(plan.class_scores.columns[by_class], return_index=True)[1]
        self.class_parameters = np.split(plan.class_scores.rows[by_class], self.class_starts)[1:]
        self.plan, self.draws, tape = plan, DRAW in plan.mixture, plan.tape

        def source(output: Output, slot: int) -> SlotSource:
            in_lanes = DRAW in output.axes or not self.draws
            return SlotSource(slot, entry_count(output.axes), by_block=in_lanes, in_lanes=in_lanes)

        terms = [source(term, 0) for term in plan.terms]
        sources = [source(output, slot) for output, slot in tape.sources.items()]
        by_unit, by_point = np.concatenate([plan.score.slots, plan.own_rows.slots]), plan.class_scores.slots[by_class]
        first, *later = tracks(tape, plan.entries, by_unit, by_point, self.draws)
        sums = SlotSource(tape.size, first.by_unit.n_rows, by_block=False, in_lanes=True)
        self.at_blocks = _TrackTables(first, terms, sources, tape)
        self.after_draws = _TrackTables(later[0], [], [*sources, sums], tape) if later else None


class TapePlayer:
    """One thread's means to run a kernel and play its tape, for batches of up to so many units and blocks.

    `blocks` counts each unit's, and `weights` are [unit, lane].
    """

    def __init__(
        self, tables: TapeTables, call: UnitCall, blocks: Integers, weights: Array, most_units: int, most_blocks: int
    ) -> None:
        assert blocks.min() > 0  # the routine counts on it
        plan, first, later = tables.plan, tables.at_blocks, tables.after_draws
        self._tables, self._call = tables, call
        classes = entry_count(plan.mixture)
        weighted, scale = aligned(2, int(blocks.max()), classes, LANES)
        terms, sources = call.outputs[: len(plan.terms)], [weighted, scale, *call.outputs[len(plan.terms) :]]
        self._loglik, self._entries = aligned(len(blocks), LANES), np.empty(plan.places.shape[1])
        self._n_played = np.zeros(1, np.int64)
        self._by_unit = aligned(most_units, first.n_by_unit, LANES)
        self._by_point = aligned(len(plan.class_scores.slots), most_blocks, LANES)
        arguments: dict[str, int | np.ndarray] = {
            "blocks": blocks,
            "code": call.code,
            "words": call.words,
            "words_address": address(call.words),
            "n_reused": len(call.reused),
            "reused": call.reused,
            "draws": tables.draws,
            "n_classes": classes,
            "weights": weights,
            "loglik": self._loglik,
            "weighted": weighted,
            "scale": scale,
            "played": np.zeros(len(blocks), np.int64),
            "n_played": self._n_played,
            "entries": self._entries,
            "by_unit": self._by_unit,
            "by_point": self._by_point,
        }
        self._at_blocks, self._after_draws = first.routine([*terms, *sources], arguments), None
        if later:
            sources.append(self._by_unit)
            self._by_unit = aligned(most_units, later.n_by_unit, LANES)
            arguments |= {"blocks": np.ones_like(blocks), "code": 0, "n_classes": 0, "by_unit": self._by_unit}
            self._after_draws = later.routine(sources, arguments)

    def play(self, first: int, last: int) -> Played:
        """The next batch overwrites the first three of its results."""
        tables = self._tables
        self._entries.fill(0)
        self._at_blocks(first, last)
        by_point = self._by_point[:, : (count := int(self._n_played[0]))].reshape(len(self._by_point), count * LANES)
        outer_products = [scores @ scores.T for scores in np.split(by_point, tables.class_starts)[1:]]
        if self._after_draws:
            self._after_draws(first, last)
        loglik, by_unit, n_scores = (
            self._loglik[first:last],
            self._by_unit[: last - first],
            len(tables.plan.score.slots),
        )
        if tables.draws:
            loglik, by_unit = loglik[:, 0], np.einsum("uel->ue", by_unit)
        return Played(loglik, by_unit[:, :n_scores], by_unit[:, n_scores:], self._entries.copy(), outer_products)


class _TrackTables:
    """One track, with the terms of the log integrand and those of the sources that it reads."""

    def __init__(self, track: Track, terms: Sequence[SlotSource], sources: Sequence[SlotSource], tape: Tape) -> None:
        parts = [part.by_row() for part in (track.stored, track.entries, track.by_unit)]
        targets, lengths, factors = map(np.concatenate, zip(*parts, strict=True))
        self.n_by_unit = len(parts[2][0])
        self._constants = tape.constants
        self._size = max(tape.size, *(source.first_slot + source.n_entries for source in sources))
        is_read = np.bincount(np.concatenate([factors.ravel(), track.by_point]), minlength=self._size)
        read = [at for at, (slot, count, *_) in enumerate(sources, len(terms)) if is_read[slot : slot + count].any()]
        self._read = [*range(len(terms)), *read]
        self._sources = np.array([*terms, *sources], np.int64)[self._read]
        self._arguments: dict[str, int | np.ndarray] = {
            "n_terms": len(terms),
            "n_sources": len(self._read),
            "n_stored": len(parts[0][0]),
            "n_entries": len(parts[1][0]),
            "n_by_unit": self.n_by_unit,
            "n_by_point": len(track.by_point),
            "targets": targets,
            "ends": np.cumsum(np.append(0, lengths)),
            "lefts": factors[:, 0].copy(),
            "rights": factors[:, 1].copy(),
            "point_slots": track.by_point,
        }

    def routine(self, arrays: Sequence[Array], arguments: Mapping[str, int | np.ndarray]) -> Routine:
        """The routine with slots of its own. `arrays` hold the terms and sources, and must outlive it."""
        slots = aligned(self._size, GROUP, LANES)
        slots[list(self._constants.values())] = np.array(list(self._constants))[:, None, None]
        addresses = np.array([address(arrays[at]) for at in self._read], np.int64)
        own: dict[str, int | np.ndarray] = {
            "slots": slots,
            "slots_address": address(slots),
            "owners": np.empty(GROUP, np.int64),
            "sources": np.column_stack([addresses, self._sources]),
        }
        return Routine(ROUTINE, "play", {**arguments, **self._arguments, **own})
