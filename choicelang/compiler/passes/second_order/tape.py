"""A tape: a straight list of sums of products, over numbered slots that each hold a value for every point."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from choicelang.compiler.graph.interpreter import Integers, Panel, evaluate
from choicelang.compiler.graph.node import Array, Node
from choicelang.compiler.passes.second_order.entries import entry_axes, entry_count
from choicelang.compiler.passes.signature import Output
from choicelang.frozen import frozen

UNIT = 0  # the slot that holds 1
NOTHING = -1  # in place of a slot, for a value known to be 0


@frozen
class ProductSums:
    """The product of the two slots `factors[i]` is added to `rows[i]`. It is zero where its first factor is."""

    rows: Integers
    factors: Integers

    @staticmethod
    def copying(rows: Integers, slots: Integers) -> "ProductSums":
        return ProductSums(rows, np.column_stack([slots, np.full_like(slots, UNIT)]))

    @staticmethod
    def joined(parts: Sequence["ProductSums"]) -> "ProductSums":
        none = np.empty((0, 2), np.int64)
        return ProductSums(
            np.concatenate([none[:, 0], *(part.rows for part in parts)]),
            np.concatenate([none, *(part.factors for part in parts)]),
        )

    @property
    def n_rows(self) -> int:
        return int(self.rows.max(initial=-1)) + 1

    def only(self, wanted: NDArray[np.bool_]) -> "ProductSums":
        return ProductSums(self.rows[wanted], self.factors[wanted])

    def reading(self, slots: Integers) -> "ProductSums":
        """The same with `slots[s]` in place of each factor s."""
        return ProductSums(self.rows, slots[self.factors])

    def by_row(self) -> tuple[Integers, Integers, Integers]:
        """The distinct rows in order, how many products each has, and the factors in that order."""
        return *np.unique(self.rows, return_counts=True), self.factors[np.argsort(self.rows, kind="stable")]


class Tape:
    """Slots are filled first with `constants`, then with the entries of `sources`, then by the `stages` in their order.

    The rows of a stage are new slots, and its factors are earlier ones.
    """

    def __init__(self, panel: Panel) -> None:
        self.size = 1
        self.constants = {1.0: UNIT}
        self.sources: dict[Output, int] = {}  # the slot of each one's first entry
        self.stages: list[ProductSums] = []
        self._panel = panel

    def read(self, source: Output, entries: Integers) -> Integers:
        """The slots of some entries of a node."""
        if _is_constant(source.node):
            return self.holding(evaluate(source.node, self._panel).ravel())[entries]
        if source not in self.sources:
            self.sources[source] = self._reserve(entry_count(source.axes))
        return self.sources[source] + entries

    def holding(self, values: Array) -> Integers:
        """The slots of constants."""
        distinct, places = np.unique(np.nan_to_num(values), return_inverse=True)
        for value in distinct.tolist():
            if value and value not in self.constants:
                self.constants[value] = self._reserve(1)
        return np.array([self.constants.get(value, NOTHING) for value in distinct.tolist()], np.int64)[places]

    def halved(self, slots: Integers) -> Integers:
        distinct, places = np.unique(slots, return_inverse=True)
        return self.sums(distinct, distinct, self.holding(np.full(len(distinct), 0.5)))[1][places]

    def sums(self, keys: Integers, left: Integers, right: Integers) -> tuple[Integers, Integers]:
        """The distinct keys in order, and for each the slot of the sum of the products that have that key."""
        distinct, lengths, factors = grouped(keys, left, right)
        leading = factors[np.cumsum(lengths) - lengths]
        slots = leading.max(axis=1, initial=UNIT)
        needed = (lengths > 1) | (leading != UNIT).all(axis=1)
        count = int(needed.sum())
        slots[needed] = self._reserve(count) + np.arange(count)
        if count:
            self.stages.append(ProductSums(np.repeat(slots, lengths), factors).only(np.repeat(needed, lengths)))
        order = np.argsort(distinct)
        return distinct[order], slots[order]

    def _reserve(self, count: int) -> int:
        self.size += count
        return self.size - count


def grouped(keys: Integers, left: Integers, right: Integers) -> tuple[Integers, Integers, Integers]:
    """The distinct keys in the order to play them, how many products have each, and the products' two slots."""
    distinct, leading, sums, lengths = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    # Sums of one length that start with the same slot are put side by side, for the sake of the processor's cache.
    playing = np.lexsort((left[leading], lengths))
    order = np.argsort(np.argsort(playing)[sums], kind="stable")
    return distinct[playing], lengths[playing], np.column_stack([left[order], right[order]])


def _is_constant(node: Node) -> bool:
    return node.known and entry_axes(node.axes) == node.axes
