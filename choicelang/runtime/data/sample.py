"""The data that a model is fitted to or predicts for: a table, arranged, with its columns as graph nodes."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import ONE, PERSON, TASK, Array, Axis, Node, array
from choicelang.compiler.lowering.dataset import Kept, Position, Purpose, TaskRule
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.labels import label_order, label_value
from choicelang.runtime.data.arrangement import Arrangement
from choicelang.runtime.data.key_columns import with_key_columns
from choicelang.runtime.data.tables import Table
from choicelang.runtime.data.tables.labels import NumberTexts, two_spellings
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
        self.slots = Axis("alternative", arrangement.rows.shape[1]) if "alternative" in roles else None
        self.present = (
            array(arrangement.present, (TASK, self.slots)) if self.slots and arrangement.present is not None else ONE
        )
        self._columns: dict[tuple[str, bool], Node] = {}

    @property
    def fitting(self) -> bool:
        return self.purpose is Purpose.FIT

    @property
    def names(self) -> Sequence[str]:
        return self.table.names

    def has(self, name: str) -> bool:
        return self.table.find(name) is not None

    def labels(self, name: str, span: Span) -> Sequence[str]:
        return self.table.labels(name, span).texts

    def labels_across(self, names: Sequence[str], span: Span) -> list[str]:
        found = {label: name for name in reversed(names) for label in self.labels(name, span)}
        texts = list({label_value(label): label for label in found}.values())  # `YES` and `yes` are one answer
        if len(names) == 1:
            return texts
        if not any(self.table.column(name).case_matters for name in names) and (pair := two_spellings(texts)):
            first, second = (f"`{texts[at]}` in `{found[texts[at]]}`" for at in pair)
            message = f"{first} and {second} differ only in letter case or spacing"
            raise error("two-spellings", span, message, 'spell them alike, or give `data` the option `case = "lower"`')
        return sorted(texts, key=label_order)

    def codes(self, name: str) -> Mapping[str, float]:
        return self.table.labels(name).aliases if self.has(name) else {}

    def remember(self, key: str, find: Callable[[], Kept]) -> Kept:
        if key not in self.coding:
            self.coding[key] = find()
        return self.coding[key]

    def record(self, key: str, value: object) -> None:
        self.coding[key] = value

    def recall(self, key: str) -> Any:
        return self.coding.get(key)

    def column(self, name: str, span: Span, as_label: bool = False) -> Node:
        if (name, as_label) not in self._columns:
            if as_label:
                labels = self.table.labels(name, span)
                values = np.append(labels.values, np.nan)[labels.codes]
            else:
                values = self.table.numbers(name, span)
            self._columns[name, as_label] = self._node(values, name)
        return self._columns[name, as_label]

    def columns_read(self) -> dict[Node, tuple[str, bool]]:
        """For the node of each column that has been read, its name and whether it was read as a label."""
        return {node: key for key, node in self._columns.items()}

    def _node(self, values: Array, name: str) -> Node:
        rows, starts = self.arrangement.rows, self.panel.starts
        values = values.reshape(rows.shape) if self.arrangement.in_order else values[rows]
        if self.slots and not (_same(values[:GLANCE], values[:GLANCE, :1]) and _same(values, values[:, :1])):
            return array(values, (TASK, self.slots), name)
        values = values[:, 0]
        firsts, owners = values[starts[:-1]], self.panel.owners
        if _same(values[:GLANCE], firsts[owners[:GLANCE]]) and _same(values, firsts[owners]):
            return array(firsts, (PERSON,), name)
        return array(values, (TASK,), name)

    def by_row(self, node: Node) -> Array:
        """A known node's value in each row of the table."""
        layout = self.arrangement
        values = evaluate(node, self.panel, (TASK, *filter(None, [self.slots]))).reshape(layout.rows.shape)
        present = slice(None) if layout.present is None else layout.present
        column = np.empty(self.table.height)
        column[layout.rows[present]] = values[present]
        return column

    def row(self, position: Position) -> int:
        task = position.get(TASK, self.panel.starts[position.get(PERSON, 0)])
        return int(self.arrangement.rows[task, position.get(self.slots, 0) if self.slots else 0])

    def place(self, position: Position, column: str | None = None) -> str:
        return self.table.place(self.row(position), column)

    def cell(self, position: Position, column: str) -> str:
        labels = self.table.labels(column)
        code = labels.codes[self.row(position)]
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

    def _task_rule(self, dimensions: int) -> TaskRule | None:
        return TaskRule(*task_rule(dimensions, self.coding.get(FINENESS, 1))) if dimensions else None

    def with_finer_task_points(self) -> "Sample":
        finer = copy(self)
        finer.coding = self.coding | {FINENESS: 2 * self.coding.get(FINENESS, 1)}
        finer.task_rule = self.task_rule and finer._task_rule(self.task_rule.points.shape[1])
        return finer


def _same(values: Array, reference: Array) -> bool:
    return bool(((values == reference) | (np.isnan(values) & np.isnan(reference))).all())
