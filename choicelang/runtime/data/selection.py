"""From a model's data statements to its sample."""

from dataclasses import dataclass
from typing import Any

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON
from choicelang.compiler.lowering.dataset import Purpose
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.registry import Registry
from choicelang.dsl.diagnostics import error
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.arrangement import arrange, one_task_each
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.tables import Table, Wanted, load_table


@dataclass(frozen=True)
class Dropped:
    """What one `keep` did."""

    condition: str
    line: int
    rows_before: int
    rows_after: int


def read_table(model: CheckedModel, data: object = None, with_answers: bool = True) -> Table:
    """`data` is a path or a data frame that replaces the model's own."""
    return load_table(model.tables, Wanted(model.mentioned()), model.source.data_folder, data, with_answers)


def new_sample(model: CheckedModel, data: object, coding: dict[str, Any]) -> Sample:
    """Data to forecast, coded as a fit's were. Their answers may be absent."""
    return select(model, read_table(model, data, with_answers=False), coding, Purpose.FORECAST)[0]


def select(
    model: CheckedModel, table: Table, coding: dict[str, Any] | None = None, purpose: Purpose | None = None
) -> tuple[Sample, list[Dropped]]:
    """Apply each `keep`, and arrange the rows that remain into people and tasks."""
    dropped = []
    for keep in model.keeps:
        rows = Sample(table, one_task_each(table.height), {})
        expressions = Expressions(model, rows, Registry(None))
        condition = expressions.require(expressions.known(keep.value, "`keep`"), keep.span)
        table = table.filter(evaluate(condition, rows.panel, (PERSON,)) != 0)
        dropped.append(Dropped(keep.value.span.text, keep.span.line, rows.table.height, table.height))
        if not table.height:
            raise error("no-rows", keep.span, f"this keeps none of the {rows.table.height:,} rows of {table.name}")
    each_task = sum(bool(variable.each and variable.each.text == "task") for variable in model.randoms.values())
    purpose = purpose or (Purpose.FIT if coding is None else Purpose.SCORE)
    return Sample(table, arrange(table, model.roles), model.roles, coding, purpose, each_task), dropped
