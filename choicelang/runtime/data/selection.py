"""From a model's data statements to its sample."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from choicelang.compiler.lowering.dataset import Purpose
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.registry import Registry
from choicelang.dsl import syntax
from choicelang.dsl.definitions import answer_columns, groups_read, names_in, overlap
from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.model import CheckedModel
from choicelang.frozen import frozen
from choicelang.runtime.data.arrangement import arrange, arrange_for, one_task_each
from choicelang.runtime.data.key_columns import with_key_columns
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.saved_fits import columns_behind
from choicelang.runtime.data.tables import Table, Wanted, load_table


@frozen
class Dropped:
    """What one `keep` did."""

    condition: str
    line: int
    file: str | None  # the included file that holds it, if any
    rows_before: int
    rows_after: int


def read_table(model: CheckedModel, data: object = None, with_answers: bool = True) -> Table:
    """Read the model's table. `data` is a path or a data frame that replaces the model's own."""
    return load_table(model.tables, Wanted(columns_behind(model)), data, with_answers)


def new_sample(model: CheckedModel, data: object, coding: dict[str, Any]) -> Sample:
    """Data to forecast, coded as a fit's were. Their answers may be absent."""
    return select(model, read_table(model, data, with_answers=False), coding, Purpose.FORECAST)[0]


def forecast_sample(model: CheckedModel, table: Table, coding: dict[str, Any]) -> Sample:
    """The same for rows that have been through each `keep` already."""
    return select(replace(model, keeps=[]), table, coding, Purpose.FORECAST)[0]


def select(
    model: CheckedModel, table: Table, coding: dict[str, Any] | None = None, purpose: Purpose | None = None
) -> tuple[Sample, list[Dropped]]:
    """Apply each `keep`, and arrange the rows that remain into people and tasks.

    In a forecast no task is dropped for its answer: what a `keep` says of answers only blanks those that it rejects.
    """
    purpose = purpose or (Purpose.FIT if coding is None else Purpose.SCORE)
    dropped, rejecting = [], []
    coding = dict(coding or {})
    for number, keep in enumerate(model.keeps, 1):
        before = table.height
        condition = _for_any_answer(model, keep.value) if purpose is Purpose.FORECAST else keep.value
        summaries = dict(coding.get(f"summaries in keep {number}", {}))
        kept = _holds(model, table, condition, keep.span, summaries)
        if model.long and model.has_outside and purpose is not Purpose.FORECAST:
            _refuse_lost_choice(model, table, kept, keep.span)
        table = table.filter(kept)
        if summaries:
            coding[f"summaries in keep {number}"] = summaries
        if condition is not keep.value:
            rejecting += _tests_of_answers(model, keep.value)
        file = Path(keep.span.source.name).name if keep.span.source.included_at else None
        dropped.append(Dropped(keep.value.span.text, keep.span.line, file, before, table.height))
        if not table.height:
            raise error("no-rows", keep.span, f"this keeps none of the {before:,} rows of {table.name}")
    table = _without_rejected_answers(model, table, rejecting)
    each_task = sum(bool(variable.each and variable.each.text == "task") for variable in model.randoms.values())
    table = with_key_columns(table, model.roles)
    return Sample(table, arrange_for(model, table), model.roles, coding, purpose, each_task), dropped


def _holds(
    model: CheckedModel, table: Table, condition: syntax.Expression, span: Span | None, summaries: dict[str, Any]
) -> np.ndarray:
    """The rows in which a condition is true. With a `span`, it is an error there if that cannot be told.

    `summaries` holds the means that a fit found here, and gains any that it lacks.
    """
    grouped = bool(groups_read(model, condition))
    arrangement = arrange(table, model.roles) if grouped else one_task_each(table.height)
    rows = Sample(table, arrangement, model.roles if grouped else {}, summaries, Purpose.FIT)
    expressions = Expressions(model, rows, Registry(None))
    node = expressions.known(condition, "`keep`")
    summaries.update(rows.coding)
    return np.nan_to_num(rows.by_row(expressions.require(node, span, rows.present) if span else node)) != 0


def _refuse_lost_choice(model: CheckedModel, table: Table, kept: np.ndarray, span: Span) -> None:
    """A task that loses its chosen row, but not all its rows, would pass for a choice of the outside alternative."""
    keyed = with_key_columns(table, model.roles)
    keys = [keyed.labels(model.roles[role].text).codes for role in ("person", "task") if role in model.roles]
    tasks = np.unique(
        np.ravel_multi_index([key + 1 for key in keys], [int(key.max()) + 2 for key in keys]), return_inverse=True
    )[1]
    remains = np.bincount(tasks, kept)[tasks] > 0
    marked = [block for block in model.choices if block.outside and not (block.tally or block.has_amounts)]
    for block in (block for block in marked if table.find(block.columns[0].text)):
        if (lost := _holds(model, table, block.columns[0], None, {}) & ~kept & remains).any():
            message = (
                f"this drops the chosen row, {table.place(int(lost.argmax()))}, so nothing would seem chosen there"
            )
            raise error("bad-outside", span, message, "drop such tasks whole in an earlier `keep`, or use `available`")


def _for_any_answer(model: CheckedModel, condition: syntax.Expression) -> syntax.Expression:
    """The condition with each test of an answer replaced by the outcome that would keep the row."""
    answers = answer_columns(model)

    @cache
    def relaxed(part: syntax.Expression, wanted: bool, inside: str) -> syntax.Expression:
        if not overlap({name.text for name in names_in(model, [part])}, answers):
            return part
        match part:
            case syntax.Operation(operator="and" | "or" | "not" as operator, operands=operands):
                inner = wanted != (operator == "not")
                return replace(part, operands=tuple(relaxed(operand, inner, inside) for operand in operands))
            case syntax.Name(text=name) if name in model.lets and name != inside and name not in answers:
                return relaxed(model.lets[name].value, wanted, name)
        return syntax.Number(part.span, float(wanted))

    return relaxed(condition, True, "")


def _tests_of_answers(model: CheckedModel, condition: syntax.Expression) -> list[syntax.Expression]:
    """The parts of a condition that can reject an answer. One that reads a person's other tasks only picks people."""
    is_conjunction = isinstance(condition, syntax.Operation) and condition.operator == "and"
    if "person" not in groups_read(model, condition):
        return [condition]
    return [test for part in syntax.operands(condition) if is_conjunction for test in _tests_of_answers(model, part)]


def _without_rejected_answers(model: CheckedModel, table: Table, conditions: list[syntax.Expression]) -> Table:
    """The table with no answers in the rows that fail these conditions, as far as it has the columns to tell."""
    kept = np.ones(table.height, bool)
    for condition in conditions:
        with suppress(ChoiceError):
            kept &= _holds(model, table, condition, None, {})
    if kept.all():
        return table
    answers = {name.casefold() for name in answer_columns(model)}
    columns = [one.blanked(~kept) if overlap([one.header.casefold()], answers) else one for one in table.columns]
    return replace(table, columns=columns)
