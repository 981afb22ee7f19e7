"""What lowering needs to know about the data, and the checks that it makes on them."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from choicelang.compiler.graph.algebra import equal, missing, negation, where
from choicelang.compiler.graph.bounds import TRUE, bounds, taken_branch
from choicelang.compiler.graph.distinct import first_true, in_task
from choicelang.compiler.graph.interpreter import Panel, evaluate, unrepeated
from choicelang.compiler.graph.lookups import by_people, is_crossed
from choicelang.compiler.graph.node import (
    CLASS_RANK,
    DRAW,
    ONE,
    PERSON,
    TASK,
    Array,
    Axis,
    Node,
    array,
    in_order,
    nodes,
    rewrite,
    spans_tasks,
)
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.model import CheckedModel

Position = dict[Axis, int]
Kept = TypeVar("Kept")


class Purpose(Enum):
    """What the data are for. That says whether they must hold answers, and where their coding comes from."""

    FIT = auto()  # they hold answers, and the coding is learnt from them
    SCORE = auto()  # they hold answers, and are coded as a fit's were
    FORECAST = auto()  # they need no answers, and are coded as a fit's were
    SIMULATE = auto()  # their answers are still to be drawn


class TaskRule(NamedTuple):
    """Standard normal points [point, dimension] for the variables drawn in each task, and their log weights."""

    points: Array
    log_weights: Array


class Replacements(NamedTuple):
    """Where a saved fit's log-sum is wanted, and the columns to replace for it."""

    columns: Mapping[str, Node]  # read as labels
    texts: Mapping[float, str]  # for the values that stand for text
    cells: Node  # 1 in the slots that need it
    axis: Axis | None  # of the current alternatives


class Dataset(Protocol):
    panel: Panel
    name: str
    purpose: Purpose
    task_rule: TaskRule | None
    slots: Axis | None  # in long layout, along the rows of a task
    present: Node  # 1 in the slots that have a row

    @property
    def fitting(self) -> bool: ...

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def fineness(self) -> int:
        """By how much a fit has multiplied the points of the integrals within a task."""

    def task_uniforms(self, count: int, seed: int) -> Array:
        """Random numbers [task, count] between 0 and 1, which follow each task's person and its place among theirs."""

    def has(self, name: str) -> bool: ...

    def column(self, name: str, span: Span, as_label: bool = False, alternatives: Alternatives | None = None) -> Node:
        """A column, along only those axes on which it varies. One that is joined by `{alt}` needs `alternatives`."""

    @property
    def alternative_joins(self) -> Mapping[Span, Sequence[str]]:
        """Where the model joins a table by `{alt}`, and the values of that key."""

    def join_of(self, name: str) -> Span | None:
        """The join by `{alt}` that supplies a column, if one does."""

    def has_row(self, join: Span, alternatives: Alternatives, asked: Node) -> Node:
        """1 for the alternatives that have a row in a join's table."""

    def saved_logsum(self, model: CheckedModel, call: syntax.Call, wanted: Replacements) -> Node:
        """The log-sum of the saved fit that a call names."""

    def read_by_saved_fit(self, model: CheckedModel, call: syntax.Call) -> list[str]:
        """The columns here that such a fit reads."""

    def columns_read(self) -> dict[Node, tuple[str, bool]]: ...

    def labels(self, name: str, span: Span) -> Sequence[str]: ...

    def labels_across(self, names: Sequence[str], span: Span) -> list[str]:
        """The labels of several columns that hold one attribute, or an error if they spell one in two ways."""

    def codes(self, name: str) -> Mapping[str, float]:
        """The numbers behind a column's labels, where a Stata or SPSS file gives both."""

    def remember(self, key: str, find: Callable[[], Kept]) -> Kept:
        """Something learnt from the data at fitting time and saved with the fit, such as a column's levels."""

    def record(self, key: str, value: object) -> None:
        """Remember something about the model that is being fitted."""

    def recall(self, key: str) -> Any:
        """What is remembered under a key, or None."""

    def place(self, position: Position, column: str | None = None) -> str: ...

    def cell(self, position: Position, column: str) -> str: ...

    def person(self, position: Position) -> str: ...


def first_where(data: Dataset, condition: Node) -> Position | None:
    """The first place where a known condition is 1."""
    return None if bounds(condition).exclude(1) else first_true(condition, data.panel)


def value_at(data: Dataset, node: Node, position: Position) -> float:
    """A known node's value at one place."""
    if is_crossed(node):
        return float(in_task(node, data.panel, position)[tuple(position.get(axis, 0) for axis in node.axes[1:])])
    if TASK in position:
        position = position | {PERSON: int(data.panel.owners[position[TASK]])}
    return float(evaluate(node, data.panel)[tuple(position.get(axis, 0) for axis in node.axes)])


def first_column(node: Node) -> str | None:
    """The first column that a node reads, for messages."""
    return next((part.detail.column for part in nodes(node) if part.op == "array" and part.detail.column), None)


def settled(data: Dataset, node: Node, ones: bool = False) -> Node:
    """A known node as plain numbers, computed once. With `ones`, a mask that always holds becomes the constant."""
    if node.op == "constant":
        return node
    if ones and bounds(node) == TRUE:
        return ONE
    if ones and is_crossed(node):  # it is too large to keep
        return node if first_where(data, where(missing(node), 1, negation(equal(node, 1)))) else ONE
    values = _once_if_repeated(taken_branch(node), data.panel)
    return ONE if ones and (values == 1).all() else array(values, node.axes, first_column(node))


def _once_if_repeated(node: Node, panel: Panel) -> Array:
    """A node's values. If it reads the same data in every task, one task's are computed, and take no more memory."""
    if node.op == "array":
        return node.detail.numbers
    columns = [part.detail.numbers for part in nodes(node) if part.op == "array" and by_people(part)]
    if TASK not in node.axes or spans_tasks(node) or any(len(unrepeated(column)) > 1 for column in columns):
        return evaluate(node, panel)
    return np.broadcast_to(in_task(node, panel, {TASK: 0}), panel.shape(node.axes))


def at_level(
    data: Dataset, root: Node, level: Axis, span: Span, what: str, also: Sequence[Axis] = (), fix: str = ""
) -> Node:
    """`root` with one value for each person or task, or an error where it has several. Blanks do not count."""

    def deeper(node: Node) -> list[Axis]:
        return [a for a in node.axes if a not in (level, PERSON, DRAW, *also) and a.rank != CLASS_RANK]

    def collapse(node: Node) -> Node | None:
        if not deeper(node):
            return node
        return _collapsed(data, node, level, deeper(node), span, what, fix) if node.known else None

    result = rewrite(root, collapse)
    if deeper(result):
        message = f"{what} must have one value for each {level.name}, but uses a variable drawn `each task`"
        raise error("varies-within", span, message)
    return result


def _collapsed(data: Dataset, node: Node, level: Axis, deeper: list[Axis], span: Span, what: str, fix: str) -> Node:
    values = evaluate(node, data.panel)
    others = tuple(at for at, axis in enumerate(node.axes) if axis in deeper and axis is not TASK)
    low, high = np.fmin.reduce(values, others), np.fmax.reduce(values, others)
    if TASK in deeper:
        low, high = np.fmin.reduceat(low, data.panel.starts[:-1]), np.fmax.reduceat(high, data.panel.starts[:-1])
    axes = in_order({*node.axes} - {*deeper} | ({PERSON} if TASK in deeper else set()))
    lowest, column = array(low, axes, first_column(node)), first_column(node)
    if not (low < high).any():
        return lowest
    differs = values > data.panel.align(low, axes, node.axes)
    position = first_where(data, array(differs, node.axes))
    assert position is not None
    inside = data.person(position) if level is PERSON else "one task"
    subject = f"`{column}`" if column else "it"
    message = f"{what} must have one value for each {level.name}, but {subject} varies within {inside}"
    raise error("varies-within", span, f"{message}: see {data.place(position, column)}", fix)
