"""Telling an attribute of the alternatives, which has a WTP, from a trait of the person or the task, which has none."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from choicelang.analysis.evaluator.trials import trial
from choicelang.analysis.evaluator.vocabulary import PERSON, Array, Node
from choicelang.analysis.prediction.attributes import Attribute
from choicelang.analysis.prediction.steps import Coding
from choicelang.dsl import syntax

SAME_IN_TASK = "a trait: it is the same for all the alternatives of a task"
EVERYWHERE = "a trait: it enters every utility"
SAME_FOR_PERSON = "a trait: it never changes between a person's tasks"
SHIFTS = "a trait: it moves several utilities by different amounts"
STRUCTURAL = "a trait: it also sets `when`, `scale`, `membership` or a weight"
UNCLEAR = "nothing shows that it describes an alternative, not the person or the survey"
DOUBT = "The model does not show whether this describes an alternative or the person, and only the first has a WTP."

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


@dataclass(frozen=True)
class Kind:
    """An attribute has no `reason` against it, but may leave a `doubt`."""

    reason: str = ""
    doubt: str = ""


def kind_of(column: Attribute, gains: Mapping[Attribute, Node], coding: Coding, has_steps: bool) -> Kind:
    """Judge a column of a block's utilities. `gains` are what a unit or a step of each of its columns adds to them."""
    sample, block = column.evaluator.sample, coding.block
    assert block
    axes = {axis for node in column.leaves for axis in node.axes}
    if sample.slots in axes or _has_own_name(column, coding):
        return Kind()
    cells = coding.entered([gains[column]])
    entered = coding.alternatives_in(cells)
    if entered == coding.alternatives_in(coding.offered):
        return Kind(EVERYWHERE)
    if _has_counterpart(column, gains, coding):
        return Kind()
    if sample.slots:
        return Kind(SAME_IN_TASK)
    stays = PERSON in axes and sample.panel.n_tasks > sample.panel.n_persons
    named = any(_names(column.name, block.alternatives.labels[at]) for at in entered)
    if (named or _has_namesake(column, gains, coding)) and not (stays and has_steps):
        return Kind()
    if stays:
        return Kind(SAME_FOR_PERSON)
    own = _gain_in(coding, gains[column], cells)
    if not _same(np.fmin.reduce(own, axis=1), np.fmax.reduce(own, axis=1)):
        return Kind(SHIFTS)
    if column.is_read_by(_structure(column)):
        return Kind(STRUCTURAL)
    if len(entered) > 1 and (has_steps or any(_has_own_name(other, coding) for other in gains)):
        return Kind(UNCLEAR)
    return Kind(UNCLEAR) if has_steps and PERSON in axes else Kind(doubt=DOUBT)


def _has_own_name(column: Attribute, coding: Coding) -> bool:
    """Whether the column is read through `{alt}`."""
    return column.is_read_by([coding.block.statement] if coding.block else [], through_alt=True)


def _gain_in(coding: Coding, gain: Node, cells: np.ndarray) -> Array:
    """A gain at arbitrary parameters as [task, slot], and NaN outside some cells."""
    values = trial(coding.evaluator.program, gain, coding.slots, keep_zeros=False).sum(axis=2)
    return np.where(cells, values, np.nan)


def _has_counterpart(column: Attribute, gains: Mapping[Attribute, Node], coding: Coding) -> bool:
    """Whether another column has the same slope in other alternatives, as bus time has beside car time."""
    cells = coding.entered([gains[column]])
    own = np.fmax.reduce(_gain_in(coding, gains[column], cells), axis=1)
    for gain in gains.values():
        theirs = coding.entered([gain])
        beside = not (cells & theirs).any() and (cells.any(axis=1) & theirs.any(axis=1)).any()
        if beside and _same(own, np.fmax.reduce(_gain_in(coding, gain, theirs), axis=1)):
            return True
    return False


def _has_namesake(column: Attribute, gains: Mapping[Attribute, Node], coding: Coding) -> bool:
    """Whether an attribute of the same alternatives starts with the same word, as `SM_TT` does beside `SM_SEATS`."""
    entered = coding.alternatives_in(coding.entered([gains[column]]))
    return any(
        coding.alternatives_in(coding.entered([gain])) == entered and _has_counterpart(other, gains, coding)
        for other, gain in gains.items()
        if other is not column and _WORD.findall(other.name)[:1] == _WORD.findall(column.name)[:1]
    )


def _same(first: Array, second: Array) -> bool:
    both = ~np.isnan(first + second)
    return bool(np.allclose(first[both], second[both], rtol=1e-9, atol=0))


def _names(header: str, label: str) -> bool:
    """Whether the words of a header, such as `TRAIN_HE` or `costCar`, include those of a label."""
    words, wanted = (" ".join(_WORD.findall(text)).casefold() for text in (header, label))
    return f" {wanted} " in f" {words} "


def _structure(column: Attribute) -> list[syntax.Syntax | None]:
    model = column.evaluator.model
    lines = (line for block in model.choices for line in block.body if isinstance(line, syntax.Line))
    scales = [line for line in lines if line.keyword == "scale"]
    return [*scales, *(block.when for block in model.choices), *model.formulas.values()]
