"""The columns of tables that are joined by `{alt}`, as graph nodes along a choice block's alternatives."""

from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.interpreter import PIECE, Integers, evaluate
from choicelang.compiler.graph.node import GROUP_RANK, ONE, PERSON, TASK, Array, Axis, Node, array, make
from choicelang.compiler.lowering.dataset import Position
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl.diagnostics import Span, error, listed
from choicelang.runtime.data.arrangement import MOST_CELLS, Arrangement
from choicelang.runtime.data.tables.lookup import Lookup, MatrixRows

MOSTLY_USED = 0.75  # of a table's groups


class AlternativeColumns:
    """One table of alternatives, as one block sees it.

    Among few alternatives a column is copied to every task. Along a large axis it stays a table, with a row for each
    of the `groups` that the tasks need.
    """

    def __init__(self, lookup: Lookup, arrangement: Arrangement, alternatives: Alternatives) -> None:
        self.lookup = lookup
        self.arrangement = arrangement
        self.axis = alternatives.axis
        self.keys = _keys_of(lookup, alternatives)
        self._slot_keys = self.keys[evaluate(alternatives.index, arrangement.panel).astype(np.int64)]
        self.nodes: dict[tuple[str, bool], Node] = {}
        if self.axis.large:
            self.groups, places = _groups_needed(lookup.groups[arrangement.rows[:, 0]], lookup.n_groups)
            self._group_axis = Axis("group", len(self.groups), rank=GROUP_RANK)
            self._group_of_task = array(places, (TASK,))
            if len(self.groups) * self.axis.size > MOST_CELLS:
                sizes = f"{len(self.groups):,} values of the other keys times {self.axis.size:,} alternatives"
                message = f"in {lookup.table.name}, {sizes} are past the limit of {MOST_CELLS:,}"
                raise error("too-many-cells", lookup.span, message, "if each task has few of them, use the long layout")

    def column(self, name: str, span: Span, as_label: bool) -> Node:
        """A column, which is missing for an alternative with no row."""
        if (name, as_label) not in self.nodes:
            values = self.lookup.table.values(name, span, as_label)
            if self._is_whole_matrix():
                self.nodes[name, as_label] = self._looked_up(values.reshape(-1, self.axis.size), name)
            else:
                self.nodes[name, as_label] = self._node(lambda rows: np.where(rows < 0, np.nan, values[rows]), name)
        return self.nodes[name, as_label]

    def has_row(self, asked: np.ndarray, labels: tuple[str, ...]) -> Node:
        """1 for the alternatives that have a row. It is an error if an `asked` task matches no row at all."""
        lookup, main_rows = self.lookup, self.arrangement.rows
        if (self.keys < 0).all():
            message = f"{lookup.table.name} has rows for {listed(lookup.alternatives.texts)}, not for {listed(labels)}"
            fix = "spell the alternatives as the file does, or give their codes, as in `alternatives bus = 1, car = 2`"
            raise error("unmatched-key", lookup.span, message, fix)
        if (lost := asked & lookup.unmatched.rows[main_rows].all(axis=1)).any():
            raise lookup.unmatched.explain(int(main_rows[lost.argmax(), 0]))
        if self.axis.large and self.groups[0] >= 0 and lookup.is_complete:
            return ONE if (self.keys >= 0).all() else array(self.keys >= 0, (self.axis,))
        return self._node(lambda rows: rows >= 0)

    def row(self, position: Position) -> int:
        """The table's row at a position, or -1 if it has none there or the position is not of this block."""
        if self.axis not in position:
            return -1
        task, slot = position.get(TASK, self.arrangement.panel.starts[position.get(PERSON, 0)]), position[self.axis]
        shape = self.arrangement.panel.shape((TASK, self.axis))
        main_row, key = (np.broadcast_to(one, shape)[task, slot] for one in (self.arrangement.rows, self._slot_keys))
        return int(self.lookup.find(self.lookup.groups[main_row], key))

    def _node(self, at_rows: Callable[[Integers], np.ndarray], name: str | None = None) -> Node:
        """The node of something that follows from each cell's row in the table."""
        lookup = self.lookup
        if not self.axis.large:
            rows = lookup.find(lookup.groups[self.arrangement.rows], self._slot_keys)
            return array(at_rows(rows), (TASK, self.axis), name)
        table = np.empty((len(self.groups), self.axis.size))
        step = max(1, PIECE // self.axis.size)
        for first in range(0, len(table), step):
            table[first : first + step] = at_rows(lookup.find(self.groups[first : first + step, None], self.keys))
        return self._looked_up(table, name)

    def _looked_up(self, table: Array, name: str | None) -> Node:
        if len(table) == 1:
            return array(table[0], (self.axis,), name)
        rows = self._group_axis
        return make("element", (array(table, (rows, self.axis), name), self._group_of_task), rows)

    def _is_whole_matrix(self) -> bool:
        """Whether the cells of a column already lie as the table needs them, and so need no copy."""
        rows = self.lookup.rows
        if not self.axis.large or not isinstance(rows, MatrixRows) or self.groups[0] < 0:
            return False
        return (
            len(self.groups) * self.axis.size == self.lookup.table.height
            and np.array_equal(rows.by_group[self.groups], np.arange(len(self.groups)) * self.axis.size)
            and np.array_equal(np.append(rows.by_alternative, -1)[self.keys], np.arange(self.axis.size))
        )


def _groups_needed(of_task: Integers, count: int) -> tuple[Integers, Integers]:
    """Groups in rising order, from -1 if some task has none, and each task's place among them.

    A few that no task needs are kept, since leaving them out would mean copying a matrix.
    """
    used = np.bincount(of_task + 1, minlength=count + 1) > 0
    if used.mean() > MOSTLY_USED:
        used[1:] = True
    return np.flatnonzero(used) - 1, (np.cumsum(used) - 1)[of_task + 1]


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
