"""The data that a model is fitted to or predicts for: a table, arranged, with its columns as graph nodes."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import ONE, PERSON, TASK, Array, Axis, Node, array
from choicelang.compiler.lowering.dataset import Kept, Position, Purpose, Replacements, TaskRule
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.labels import label_order, label_value
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.alternative_columns import AlternativeColumns
from choicelang.runtime.data.arrangement import Arrangement
from choicelang.runtime.data.key_columns import with_key_columns
from choicelang.runtime.data.saved_fits import columns_behind, saved_fit
from choicelang.runtime.data.tables import Table, Wanted
from choicelang.runtime.data.tables.labels import Labels, NumberTexts, two_spellings
from choicelang.runtime.integration.sequences import mixed, pseudo_random
from choicelang.runtime.integration.task_rule import task_rule

FINENESS = "fineness of task draws"
GLANCE = 256  # tasks that are enough to see that most columns vary


class Sample:
    """`coding` is what a fit learnt from its data. With it, the data are for a forecast unless `purpose` says not."""

    def __init__(
        self,
        table: Table,
        arrangement: Arrangement,
        roles: dict[str, syntax.Name],
        coding: dict[str, Any] | None = None,
        purpose: Purpose | None = None,
        task_dimensions: int = 0,
    ) -> None:
        self.table = with_key_columns(table, roles)
        self.arrangement, self.roles = arrangement, roles
        self.name, self.panel = table.name, arrangement.panel
        self.purpose = purpose or (Purpose.FIT if coding is None else Purpose.FORECAST)
        self.coding = dict(coding or {})
        self.task_rule = self._task_rule(task_dimensions)
        self.slots = Axis("alternative", arrangement.n_slots) if "alternative" in roles else None
        self.present = (
            array(arrangement.present, (TASK, self.slots)) if self.slots and arrangement.present is not None else ONE
        )
        self._columns: dict[tuple[str, bool], Node] = {}
        self._lookups = {lookup.span: lookup for lookup in self.table.lookups}
        self._looked_up = WeakKeyDictionary[Alternatives, dict[Span, AlternativeColumns]]()

    @property
    def fitting(self) -> bool:
        return self.purpose is Purpose.FIT

    @property
    def names(self) -> Sequence[str]:
        return [*self.table.names, *(name for lookup in self.table.lookups for name in lookup.table.names)]

    @property
    def alternative_joins(self) -> Mapping[Span, Sequence[str]]:
        return {join: lookup.alternatives.texts for join, lookup in self._lookups.items()}

    def join_of(self, name: str) -> Span | None:
        return lookup.span if (lookup := self.table.lookup_of(name)) else None

    def has_row(self, join: Span, alternatives: Alternatives, asked: Node) -> Node:
        columns = AlternativeColumns(self._lookups[join], self.arrangement, alternatives)
        return columns.has_row(evaluate(asked, self.panel, (TASK,)) == 1, alternatives.labels)

    def find(self, name: str) -> str | None:
        """The header that a name means, in the main table or in a table of alternatives."""
        return self.table.holder(name).find(name)

    def has(self, name: str) -> bool:
        return self.find(name) is not None

    def all_labels(self, name: str, span: Span | None = None) -> Labels:
        """A column's labels. Their codes are for the rows of whichever table holds it."""
        return self.table.holder(name, span).labels(name, span)

    def labels(self, name: str, span: Span) -> Sequence[str]:
        return self.all_labels(name, span).texts

    def labels_across(self, names: Sequence[str], span: Span) -> list[str]:
        found = {label: name for name in reversed(names) for label in self.labels(name, span)}
        texts = list({label_value(label): label for label in found}.values())  # `YES` and `yes` are one answer
        if len(names) == 1:
            return texts
        case_matters = any(self.table.holder(name).column(name).case_matters for name in names)
        if not case_matters and (pair := two_spellings(texts)):
            first, second = (f"`{texts[at]}` in `{found[texts[at]]}`" for at in pair)
            message = f"{first} and {second} differ only in letter case or spacing"
            raise error("two-spellings", span, message, 'spell them alike, or give `data` the option `case = "lower"`')
        return sorted(texts, key=label_order)

    def codes(self, name: str) -> Mapping[str, float]:
        return self.all_labels(name).aliases if self.has(name) else {}

    def remember(self, key: str, find: Callable[[], Kept]) -> Kept:
        if key not in self.coding:
            self.coding[key] = find()
        return self.coding[key]

    def record(self, key: str, value: object) -> None:
        self.coding[key] = value

    def recall(self, key: str) -> Any:
        return self.coding.get(key)

    def column(self, name: str, span: Span, as_label: bool = False, alternatives: Alternatives | None = None) -> Node:
        if alternatives and (lookup := self.table.lookup_of(name, span)):
            tables = self._looked_up.setdefault(alternatives, {})
            if lookup.span not in tables:
                tables[lookup.span] = AlternativeColumns(lookup, self.arrangement, alternatives)
            return tables[lookup.span].column(name, span, as_label)
        if (name, as_label) not in self._columns:
            self._columns[name, as_label] = self._node(name, span, as_label)
        return self._columns[name, as_label]

    def saved_logsum(self, model: CheckedModel, call: syntax.Call, wanted: Replacements) -> Node:
        from choicelang.runtime.saved_logsum import saved_logsum

        return saved_logsum(self, model, call, wanted)

    def read_by_saved_fit(self, model: CheckedModel, call: syntax.Call) -> list[str]:
        wanted = Wanted(columns_behind(saved_fit(model, call).model))
        return [name for name in self.names if wanted.matches(name) and self.has(name)]

    def columns_read(self) -> dict[Node, tuple[str, bool]]:
        """For the node of each column that has been read, its name and whether it was read as a label."""
        read = [self._columns, *(one.nodes for tables in self._looked_up.values() for one in tables.values())]
        return {node: key for columns in read for key, node in columns.items()}

    def _node(self, name: str, span: Span, as_label: bool) -> Node:
        if as_label:  # their codes take fewer bytes to compare
            labels = self.table.labels(name, span)
            codes, axes = self._without_repeats(labels.codes)
            values = labels.values_of(codes)
        else:
            values, axes = self._without_repeats(self.table.narrow_numbers(name, span))
        shape = self.panel.shape(axes)
        return array(values if values.shape == shape else np.broadcast_to(values.astype(float), shape), axes, name)

    def _without_repeats(self, column: np.ndarray) -> tuple[np.ndarray, tuple[Axis, ...]]:
        """A column along only the axes on which it varies. If all tasks have the same slots, one task's are given."""
        values = self.arrangement.arranged(column)
        if self.slots and not (_same(values[:GLANCE], values[:GLANCE, :1]) and _same(values, values[:, :1])):
            is_repeated = _same(values[:GLANCE], values[0]) and _same(values[1:], values[:-1])  # as labels often are
            return values[0].copy() if is_repeated else values, (TASK, self.slots)
        values = values[:, 0]
        firsts, owners = values[self.panel.starts[:-1]], self.panel.owners
        if _same(values[:GLANCE], firsts[owners[:GLANCE]]) and _same(values, firsts[owners]):
            return firsts, (PERSON,)
        return values, (TASK,)

    def by_row(self, node: Node) -> Array:
        """A known node's value in each row of the table."""
        layout = self.arrangement
        values = evaluate(node, self.panel, (TASK, *filter(None, [self.slots]))).reshape(layout.shape)
        present = slice(None) if layout.present is None else layout.present
        column = np.empty(self.table.height)
        column[layout.rows[present]] = values[present]
        return column

    def row(self, position: Position) -> int:
        task = position.get(TASK, self.panel.starts[position.get(PERSON, 0)])
        return int(self.arrangement.rows[task, position.get(self.slots, 0) if self.slots else 0])

    def place(self, position: Position, column: str | None = None) -> str:
        table, row = self._written(position, column)
        return table.place(row, column)

    def _written(self, position: Position, column: str | None) -> tuple[Table, int]:
        """The table and row that hold a column's cell at a position."""
        join = self.join_of(column) if column else None
        for tables in self._looked_up.values():
            if join in tables and (row := tables[join].row(position)) >= 0:
                return tables[join].lookup.table, row
        return self.table, self.row(position)

    def cell(self, position: Position, column: str) -> str:
        table, row = self._written(position, column)
        labels = table.labels(column)
        code = labels.codes[row]
        return labels.texts[code] if code >= 0 else ""

    def person(self, position: Position) -> str:
        role = self.roles.get("person") or self.roles.get("task")
        return f"`{role.text}` {self.cell(position, role.text)}" if role else "one row"

    @cached_property
    def first_rows(self) -> Integers:
        """Each person's first row in the table."""
        return np.minimum.reduceat(self.arrangement.rows.min(axis=1), self.panel.starts[:-1])

    @cached_property
    def person_labels(self) -> Sequence[str]:
        role = self.roles.get("person") or self.roles.get("task")
        return self.table.labels(role.text).texts if role else NumberTexts(np.arange(1, self.panel.n_persons + 1))

    @cached_property
    def person_column(self) -> pl.Series:
        """The labels for a frame. Whole numbers stay numbers, so that it joins with the data."""
        labels = pl.Series(list(self.person_labels), dtype=pl.String)
        numbers = labels.cast(pl.Int64, strict=False)
        return numbers if numbers.cast(pl.String).equals(labels) else labels

    @cached_property
    def person_keys(self) -> np.ndarray:
        """What a person's draws follow."""
        if isinstance(labels := self.person_labels, NumberTexts):
            whole = labels.numbers.astype(np.int64)
            return (whole if (whole == labels.numbers).all() else labels.numbers.astype(float)).view(np.uint64)
        return np.array([int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) for text in labels], np.uint64)

    @property
    def fineness(self) -> int:
        return self.coding.get(FINENESS, 1)

    def task_uniforms(self, count: int, seed: int) -> Array:
        owners = self.panel.owners
        keys = mixed(mixed(self.person_keys, seed)[owners], np.arange(len(owners)) - self.panel.starts[owners])
        return pseudo_random(keys, count, 1)[..., 0]

    def _task_rule(self, dimensions: int) -> TaskRule | None:
        return TaskRule(*task_rule(dimensions, self.fineness)) if dimensions else None

    def with_finer_task_points(self) -> "Sample":
        finer = copy(self)
        finer.coding = self.coding | {FINENESS: 2 * self.fineness}
        finer.task_rule = self.task_rule and finer._task_rule(self.task_rule.points.shape[1])
        return finer


def _same(values: Array, reference: Array) -> bool:
    equal = values == reference
    return bool(equal.all() or (equal | (np.isnan(values) & np.isnan(reference))).all())
