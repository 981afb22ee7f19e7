"""Columns that move in steps, not by small amounts: categories, dummies and effects codes, and the base of each."""

from collections.abc import Sequence
from functools import cache, cached_property, partial

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.trials import nonzero
from choicelang.analysis.evaluator.vocabulary import (
    ONE,
    TASK,
    ZERO,
    Array,
    Axis,
    Block,
    Index,
    Integers,
    Node,
    absolute,
    both,
    difference,
    first_where,
    less,
    nodes,
    rewrite,
)
from choicelang.analysis.prediction.attributes import Attribute, Setting, columns_named, with_setting
from choicelang.dsl import syntax
from choicelang.frozen import frozen

MOST_LEVELS = 100
NEARLY_AS_COMMON = 0.75  # a level that is so common beside the commonest may be the base, if it comes first
GLANCE = 4096  # values that are enough to see that most amounts are no codes


@frozen
class Step:
    """A change from the `base` to a `level`. A dummy's goes from 0 to 1, and has no level to name."""

    level: str | None
    base: str
    before: Setting
    after: Setting
    together: tuple[str, ...] = ()  # the columns that change with it, if they are effects codes of one attribute


class Coding:
    """How the columns of an `index` are coded. It is the utility of a `block`, or else any quantity of a task."""

    def __init__(self, evaluator: Evaluator, index: Node, block: Block | None, columns: Sequence[Attribute]) -> None:
        self.evaluator = evaluator
        self.index = index
        self.block = block
        self.columns = columns
        self.slots = block.alternatives.axis if block else Axis("whole_task", 1)
        self._codes = cache(self._find_codes)
        self._reach = cache(partial(nonzero, evaluator.program, slots=self.slots, keep_zeros=False))

    def steps(self, column: Attribute, is_amount: bool) -> list[Step] | None:
        """None for a true amount. A category with one level, or with too many, has no steps."""
        if not is_amount:
            levels = self._levels(column)
            return [Step(level, levels[0], column.setting(levels[0]), column.setting(level)) for level in levels[1:]]
        if (codes := self._codes(column)) is None:
            return None
        if not (codes == -1).any():
            return [Step(None, "0", dict.fromkeys(column.leaves, 0.0), dict.fromkeys(column.leaves, 1.0))]
        return self._effects_steps(column, codes)

    @cached_property
    def offered(self) -> np.ndarray:
        """As [task, slot]."""
        mask = both(self.block.asked, self.block.situation().available) if self.block else ONE
        return self.evaluator.known(mask, TASK, self.slots) == 1

    def alternatives_in(self, cells: np.ndarray) -> set[int]:
        """The alternatives that some cells of [task, slot] hold."""
        return set(np.flatnonzero(self._counts(cells)).tolist())

    def entered(self, changes: Sequence[Node]) -> np.ndarray:
        """The offered cells of [task, slot] that any of these changes to the index reaches, or else all of them."""
        found = np.zeros((1, 1), bool)
        for change in changes:
            found = found | self._reach(change)
        return self.offered & found if found.any() else self.offered

    def _counts(self, cells: np.ndarray) -> Integers:
        """How many of these cells hold each alternative."""
        if not self.block:
            return np.array([cells.sum()])
        alternatives = self.block.alternatives
        if alternatives.positional:
            return np.asarray(cells.sum(axis=0))
        return np.bincount(self._held, cells.ravel(), len(alternatives.labels)).astype(np.int64)

    @cached_property
    def _held(self) -> Integers:
        """The alternative in each cell, row by row."""
        index = self.block.alternatives.index if self.block else ZERO
        return np.nan_to_num(self.evaluator.known(index, TASK, self.slots)).astype(np.int64).ravel()

    def _values(self, node: Node) -> Array:
        """A column as [task, slot]. An outcome reads it only if a task's rows agree, so then any row will do."""
        other = [axis for axis in node.axes[1:] if axis is not self.slots]
        if other:
            return np.fmax.reduce(self.evaluator.known(node, TASK, *other), axis=1, keepdims=True)
        return self.evaluator.known(node, TASK, self.slots)

    def _find_codes(self, column: Attribute) -> Array | None:
        """The column as [task, slot], NaN where it does not count, if it holds nothing but -1, 0 and 1."""
        if not column.numbers or not _is_code(next(nodes(column.numbers[0])).detail.numbers.flat[:GLANCE]).any():
            return None
        if self.block and self.slots.large:  # as a skim is, whose zeros on the diagonal pass the glance
            x = column.numbers[0]
            offered = both(self.block.asked, self.block.situation().available)
            if first_where(self.evaluator.sample, both(offered, less(0, absolute(x * (x * x - 1))))) is not None:
                return None
        values = np.where(self.entered([column.slope(self.index)]), self._values(column.numbers[0]), np.nan)
        return values if (_is_code(values) | np.isnan(values)).all() else None

    def _effects_steps(self, column: Attribute, codes: Array) -> list[Step] | None:
        """Columns that are -1 in the same rows, and never 1 together, code one attribute whose base is those rows."""
        at_base, at_level = codes == -1, codes == 1
        if not at_level.any():  # a change that never rises is an amount, but a status quo at the base has no steps
            return None if self.alternatives_in(codes == 0) & self.alternatives_in(at_base) else []
        others = [(other, self._codes(other)) for other in self.columns if other.name != column.name]
        siblings = [
            other
            for other, theirs in others
            if theirs is not None and np.array_equal(theirs == -1, at_base) and not (at_level & (theirs == 1)).any()
        ]
        beside = [node for other in siblings for node in other.leaves]
        before = dict.fromkeys([*column.leaves, *beside], -1.0)
        # Zero is no level if it stands for the siblings' levels, or only for an alternative without the attribute.
        has_zero = not siblings and self.alternatives_in(codes == 0) & self.alternatives_in(at_base | at_level)
        together = tuple(other.name for other in siblings)
        return [
            Step(str(level), "-1", before, dict.fromkeys(beside, 0.0) | dict.fromkeys(column.leaves, level), together)
            for level in ((0, 1) if has_zero else (1,))
        ]

    def _levels(self, column: Attribute) -> list[str]:
        """A category's base, then its other levels. A level that occurs only where it is not read is left out."""
        index = _index_of(column)
        held = self.evaluator.sample.all_labels(column.name).texts
        if len(held) > MOST_LEVELS:
            return []
        labels = list(dict.fromkeys([*(index.labels if index else ()), *held]))
        at = {label: with_setting(self.index, column.setting(label)) for label in labels}
        entered = self.entered([difference(at[label], at[labels[0]]) for label in labels[1:]])
        node = next(iter(column.leaves))
        values = self._values(node)
        places = {label: self._counts(entered & (values == column.setting(label)[node])) for label in held}
        labels = [
            label
            for label in labels
            if (label not in places or places[label].any()) and (not index or label in index.labels)
        ]
        if index and index.base:
            return list(dict.fromkeys([index.base, *labels]))
        return self._unnamed_first(column, {label: at[label] for label in labels}, entered, places)

    def _unnamed_first(
        self, column: Attribute, at: dict[str, Node], entered: np.ndarray, places: dict[str, Integers]
    ) -> list[str]:
        """The base is a level with no effect of its own, on the same alternatives as the levels that have one.

        `at` holds the index at each level, and `places` how often each level occurs on each alternative.
        """
        without = _without_dummies(self.index, column)

        def has_effect(label: str, keep_zeros: bool) -> bool:
            effect = nonzero(self.evaluator.program, difference(at[label], without), self.slots, keep_zeros)
            return bool((entered & effect).any())

        named = [label for label in at if has_effect(label, keep_zeros=False)]
        any_zeros = any(item.fixed and item.value == 0 for item in self.evaluator.program.parameters.items)
        fixed_at_zero = [label for label in named if any_zeros and not has_effect(label, keep_zeros=True)]
        theirs = sum(places.get(label, 0) for label in named) > 0
        unnamed = [label for label in at if label not in named]
        counts = {label: (places[label] * theirs).sum() for label in unnamed if label in places}
        # A rarer one is likely to be a code for "does not apply".
        beside = [label for label, count in counts.items() if count > NEARLY_AS_COMMON * max(counts.values())]
        # A lone dummy that is on throughout its alternatives can only be set against what the others have.
        bases = fixed_at_zero or beside or (named if named[1:] else unnamed)
        return list(dict.fromkeys([*bases[:1], *(named or unnamed)]))


def _is_code(values: Array) -> np.ndarray:
    return np.asarray((values == 0) | (np.abs(values) == 1))


def _index_of(column: Attribute) -> Index | None:
    """The `per` clause whose labels are this column's, preferring one with a base."""
    program = column.evaluator.program
    held = set(column.evaluator.sample.all_labels(column.name).texts)
    found = [
        index
        for index, span in program.indexes
        if index.name not in ("alternative", "class")
        and _stands_for(syntax.Name(span, index.name), column)
        and held & {*index.labels}
    ]
    return min(found, key=lambda index: index.base is None, default=None)


def _stands_for(name: syntax.Name, column: Attribute) -> bool:
    """Whether a name is the column, or a `let` that only renames it."""
    lets, seen = column.evaluator.model.lets, set[str]()
    while name.text in lets and name.text not in seen:
        seen.add(name.text)
        if not isinstance(value := lets[name.text].value, syntax.Name):
            return False
        name = value
    return column.name in columns_named(column.evaluator, [name])


def _without_dummies(index: Node, column: Attribute) -> Node:
    """The index with zero in place of each term of data that reads the column."""
    reading = set(column.leaves)
    for node in nodes(index):
        if not reading.isdisjoint(node.args):
            reading.add(node)
    return rewrite(index, lambda node: node if node not in reading else ZERO if node.known else None)
