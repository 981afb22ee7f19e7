"""Taking out of the loop over draws all of a tape that need not be in it.

Every result is a sum over a person's draws. Where one factor of a product is the same at all of them, as a covariate
or a threshold is, the other can be added up first, and the product is then taken just once.
"""

import numpy as np
from numpy.typing import NDArray

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import DRAW
from choicelang.compiler.passes.second_order.entries import entry_count
from choicelang.compiler.passes.second_order.tape import ProductSums, Tape
from choicelang.frozen import frozen

Mask = NDArray[np.bool_]

FEW_BLOCKS = 6  # of draws for each person
HANDING_ON = 3  # the work to pass one sum from the first track to the second, in products


@frozen
class Track:
    """What is played at each block of points. The rows of `stored` are slots.

    Those of `entries` are added up over all blocks, and those of `by_unit` over each unit's. `by_point` lists slots to
    write out.
    """

    stored: ProductSums
    entries: ProductSums
    by_unit: ProductSums
    by_point: Integers

    @property
    def n_products(self) -> int:
        return len(self.stored.rows) + len(self.entries.rows) + len(self.by_unit.rows)


def tracks(tape: Tape, entries: ProductSums, by_unit: Integers, by_point: Integers, draws: bool) -> list[Track]:
    """The whole tape as one track, or as two if that is less work even for people with few draws."""
    copies = ProductSums.copying(np.arange(len(by_unit)), by_unit)
    whole = Track(ProductSums.joined(tape.stages), entries, copies, by_point)
    if draws:
        first, second = _hoisted(tape, entries, by_unit, by_point)
        if FEW_BLOCKS * (whole.n_products - first.n_products) > second.n_products + HANDING_ON * first.by_unit.n_rows:
            return [first, second]
    return [whole]


def _hoisted(tape: Tape, entries: ProductSums, by_unit: Integers, by_point: Integers) -> tuple[Track, Track]:
    """A track to play at every block, and one to play once for each unit, which gives the slots `by_unit`.

    The first one's sums by unit reach the second in the slots that follow the tape's own. Their `entries` add up.
    """
    varies = _varying(tape)
    early, summed = _needed(tape, varies, entries, by_unit, by_point)
    stored = ProductSums.joined(tape.stages)
    carried = np.flatnonzero(summed & early & varies)
    late = stored.only((summed & ~(early & varies))[stored.rows])
    of_draws, entries_of_draws = _both(varies, late.factors), _both(varies, entries.factors)

    # Each slot with products of two varying factors has their sum in a new one.
    partial = ProductSums.joined([ProductSums.copying(carried, carried), late.only(of_draws)])
    passed, numbers = np.unique(partial.rows, return_inverse=True)
    rest = late.only(~of_draws)
    unfinished = np.isin(passed, rest.rows)
    arrivals = tape.size + np.arange(len(passed))
    renamed = np.arange(tape.size)
    renamed[passed[~unfinished]] = arrivals[~unfinished]

    first = Track(
        stored.only(early[stored.rows]), entries.only(entries_of_draws), ProductSums(numbers, partial.factors), by_point
    )
    second = Track(
        ProductSums.joined([ProductSums.copying(passed[unfinished], arrivals[unfinished]), rest.reading(renamed)]),
        entries.only(~entries_of_draws).reading(renamed),
        ProductSums.copying(np.arange(len(by_unit)), renamed[by_unit]),
        by_point[:0],
    )
    return first, second


def _both(varies: Mask, factors: Integers) -> Mask:
    return varies[factors[:, 0]] & varies[factors[:, 1]]


def _varying(tape: Tape) -> Mask:
    """Which slots differ between a person's draws."""
    varies = np.zeros(tape.size, bool)
    for source, slot in tape.sources.items():
        varies[slot : slot + entry_count(source.axes)] = DRAW in source.axes
    for stage in tape.stages:
        varies[stage.rows[varies[stage.factors].any(axis=1)]] = True
    return varies


def _needed(tape: Tape, varies: Mask, entries: ProductSums, by_unit: Integers, by_point: Integers) -> tuple[Mask, Mask]:
    """Which slots are needed at each point, and which after the draws: as their sum, if they vary."""
    early, summed = np.zeros((2, tape.size), bool)
    early[by_point] = summed[by_unit] = True

    def add_up(factors: Integers) -> None:
        of_draws = _both(varies, factors)
        early[factors[of_draws]] = summed[factors[~of_draws]] = True

    add_up(entries.factors)
    is_source = np.ones(tape.size, bool)
    for stage in reversed(tape.stages):
        rows = stage.rows
        add_up(stage.factors[summed[rows] & ~(early[rows] & varies[rows])])
        early[stage.factors[early[rows]]] = True
        is_source[rows] = False
    return early | is_source & summed & varies, summed
