"""Telling an attribute of the alternatives, which has a WTP, from a trait of the person or the task, which has none."""

import re
from collections.abc import Mapping
from functools import cache

import numpy as np

from choicelang.analysis.evaluator.trials import trial
from choicelang.analysis.evaluator.vocabulary import PERSON, Array, Node
from choicelang.analysis.prediction.attributes import Attribute, columns_named
from choicelang.analysis.prediction.steps import Coding
from choicelang.dsl import syntax
from choicelang.dsl.model import CheckedModel
from choicelang.frozen import frozen

SAME_IN_TASK = "a trait: it is the same for all the alternatives of a task"
EVERYWHERE = "a trait: it enters every utility"
SAME_FOR_PERSON = "a trait: it never changes between a person's tasks"
SHIFTS = "a trait: it moves several utilities by different amounts"
STRUCTURAL = "a trait: it also sets `when`, `scale`, `membership` or a weight"
UNCLEAR = "nothing shows that it describes an alternative, not the person or the survey"
DOUBT = "The model does not show whether this describes an alternative or the person, and only the first has a WTP."

SAME_GAIN = 1e-9  # the relative gap within which two gains are one
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


@frozen
class Kind:
    """An attribute has no `reason` against it, but may leave a `doubt`."""

    reason: str = ""
    doubt: str = ""


class Traits:
    """Judges the columns of a block's utilities. `gains` are what a unit or a step of each adds to them."""

    def __init__(self, coding: Coding, gains: Mapping[Attribute, Node]) -> None:
        assert coding.block
        self.block = coding.block
        self.coding = coding
        self.gains = gains
        self._cells = cache(lambda column: coding.entered([gains[column]]))
        self._alternatives = cache(lambda column: coding.alternatives_in(self._cells(column)))
        self._range = cache(self._range_of_gain)
        self._by_alt = columns_named(coding.evaluator, [self.block.statement], through_alt=True)

    def kind_of(self, column: Attribute, has_steps: bool) -> Kind:
        """The first piece of evidence decides. docs/welfare.md lists them in the same order."""
        sample, labels = column.evaluator.sample, self.block.alternatives.labels
        axes = {axis for node in column.leaves for axis in node.axes}
        if self.coding.slots in axes or column.name in self._by_alt:
            return Kind()
        entered = self._alternatives(column)
        if entered == self.coding.alternatives_in(self.coding.offered):
            return Kind(EVERYWHERE)
        if self._has_counterpart(column):
            return Kind()
        if sample.slots:
            return Kind(SAME_IN_TASK)
        stays = PERSON in axes and sample.panel.n_tasks > sample.panel.n_persons
        named = any(_names(column.name, labels[at]) for at in entered) or self._has_namesake(column)
        if named and not (stays and has_steps):
            return Kind()
        if stays:
            return Kind(SAME_FOR_PERSON)
        if not _same(*self._range(column)):
            return Kind(SHIFTS)
        if column.name in columns_named(column.evaluator, _structure(column.evaluator.model)):
            return Kind(STRUCTURAL)
        if len(entered) > 1 and (has_steps or any(other.name in self._by_alt for other in self.gains)):
            return Kind(UNCLEAR)
        return Kind(UNCLEAR) if has_steps and PERSON in axes else Kind(doubt=DOUBT)

    def _range_of_gain(self, column: Attribute) -> tuple[Array, Array]:
        """The least and greatest gain in each task at arbitrary parameters, and NaN where the column has none."""
        values = trial(column.evaluator.program, self.gains[column], self.coding.slots, keep_zeros=False).max(axis=2)
        by_slot = np.where(self._cells(column), values, np.nan).T.copy()  # numpy is slow along a short last axis
        return np.fmin.reduce(by_slot), np.fmax.reduce(by_slot)

    def _has_counterpart(self, column: Attribute) -> bool:
        """Whether another column has the same slope in other alternatives, as bus time has beside car time."""
        return any(
            self._alternatives(column).isdisjoint(self._alternatives(other))
            and _same(self._range(column)[1], self._range(other)[1])
            for other in self.gains
        )

    def _has_namesake(self, column: Attribute) -> bool:
        """Whether an attribute of the same alternatives starts with the same word, as `SM_TT` beside `SM_SEATS`."""
        return any(
            self._alternatives(other) == self._alternatives(column) and self._has_counterpart(other)
            for other in self.gains
            if _WORD.findall(other.name)[:1] == _WORD.findall(column.name)[:1]
        )


def _same(first: Array, second: Array) -> bool:
    """Whether two gains share some tasks, and agree in them all."""
    gaps = np.abs(first - second)
    return not np.isnan(gaps).all() and not (gaps > SAME_GAIN * np.abs(first)).any()


def _names(header: str, label: str) -> bool:
    """Whether the words of a header, such as `TRAIN_HE` or `costCar`, include those of a label."""
    words, wanted = (" ".join(_WORD.findall(text)).casefold() for text in (header, label))
    return f" {wanted} " in f" {words} "


def _structure(model: CheckedModel) -> list[syntax.Syntax | None]:
    lines = (line for block in model.choices for line in block.body if isinstance(line, syntax.Line))
    scales = [line for line in lines if line.keyword == "scale"]
    return [*scales, *(block.when for block in model.choices), *model.formulas.values()]
