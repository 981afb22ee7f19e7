"""The columns of tables that are joined by `{alt}`, as graph nodes along a choice block's alternatives."""

import numpy as np

from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import TASK, Node, array
from choicelang.compiler.lowering.dataset import Position
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl.diagnostics import Span, error, listed
from choicelang.runtime.data.arrangement import Arrangement
from choicelang.runtime.data.tables.lookup import Lookup


class AlternativeColumns:
    """One table of alternatives, as one block sees it. `rows[task, slot]` is a row of that table, or -1."""

    def __init__(self, lookup: Lookup, arrangement: Arrangement, alternatives: Alternatives) -> None:
        self.lookup = lookup
        self.axes = (TASK, alternatives.axis)
        self.main_rows = arrangement.rows
        self.keys = _keys_of(lookup, alternatives)
        index = evaluate(alternatives.index, arrangement.panel).astype(np.int64)
        self.rows = lookup.find(arrangement.rows, self.keys[index])
        self.nodes: dict[tuple[str, bool], Node] = {}

    def column(self, name: str, span: Span, as_label: bool) -> Node:
        """A column, which is missing for an alternative with no row."""
        if (name, as_label) not in self.nodes:
            values = np.append(self.lookup.table.values(name, span, as_label), np.nan)
            self.nodes[name, as_label] = array(values[self.rows], self.axes, name)
        return self.nodes[name, as_label]

    def has_row(self, asked: np.ndarray, labels: tuple[str, ...]) -> Node:
        """1 for the alternatives that have a row. It is an error if an `asked` task matches no row at all."""
        lookup = self.lookup
        if (self.keys < 0).all():
            message = f"{lookup.table.name} has rows for {listed(lookup.alternatives.texts)}, not for {listed(labels)}"
            fix = "spell the alternatives as the file does, or give their codes, as in `alternatives bus = 1, car = 2`"
            raise error("unmatched-key", lookup.span, message, fix)
        if (lost := asked & lookup.unmatched.rows[self.main_rows].all(axis=1)).any():
            raise lookup.unmatched.explain(int(self.main_rows[lost.argmax(), 0]))
        return array(self.rows >= 0, self.axes)

    def row(self, position: Position) -> int:
        """The table's row at a position, or -1 if it has none there or the position is not of this block."""
        return int(self.rows[position.get(TASK, 0), position[self.axes[1]]]) if self.axes[1] in position else -1


def _keys_of(lookup: Lookup, alternatives: Alternatives) -> Integers:
    """Each alternative's position among the table's `{alt}` keys, found by its label or its code. -1 is none."""
    keys = np.full(len(alternatives.labels), -1)
    written = lookup.alternatives
    for key, (text, value) in enumerate(zip(written.texts, written.values.tolist(), strict=True)):
        at = alternatives.codes.get(value, alternatives.codes.get(written.aliases.get(text, np.nan)))
        if at is None:
            continue
        if keys[at] >= 0:
            both = f"`{written.texts[keys[at]]}` and `{text}`"
            message = f"{both} in {lookup.table.name} both stand for the alternative `{alternatives.labels[at]}`"
            raise error("repeated-key", lookup.span, message, "write it in one way throughout the file")
        keys[at] = key
    return keys
